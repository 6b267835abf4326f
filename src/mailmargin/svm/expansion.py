"""A fitted kernel model: margins as weighted sums of kernel values against its support vectors."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads, slices
from mailmargin.svm.compute.cpu import Panels, Sources
from mailmargin.svm.compute.devices import Device, check_device
from mailmargin.svm.compute.inputs import as_matrix, row_range, thinned
from mailmargin.svm.compute.layout import choose_layout
from mailmargin.svm.compute.packing import Layout, Packed
from mailmargin.svm.compute.precision import AUDITED_ROWS, error_bound, too_large
from mailmargin.svm.compute.stored import sums_by_group
from mailmargin.svm.kernels import Kernel

# The most that float32 may move a margin: a fifth of the solver's default tolerance.
_SINGLE_ERROR = 2e-4
# How many times the worst error of an audit is allowed for, to cover the rows that it did not try.
_AUDIT_SAFETY = 3
# Support vectors below which float64 costs next to nothing.
_FEWEST_SINGLE_VECTORS = 1000
# Entries of the rows in a batch, and of their sums. It bounds the memory of scoring.
_BATCH_ENTRIES = 1 << 23
# Kernel values in a batch. It paces the progress bar.
_BATCH_VALUES = 1 << 29
# Rows in a batch for each thread, however large the model is.
_FEWEST_BATCH_ROWS = 1024
# Rows that would leave most lanes of a panel empty. Up to this many, the vectors fill the lanes instead.
_FEW_ROWS = 16
# Kernel values up to which that is also quicker, because the vectors are laid out already.
_FEW_VALUES = 1 << 15


class Expansion:
    """`K(x, vectors) @ coefficients + intercept`, for one column of coefficients or several.

    The precision and the order of every sum depend on the model and the row alone, never on the rest of the batch.
    """

    def __init__(self, kernel: Kernel, vectors: Any, coefficients: np.ndarray, intercept: Any = 0.0) -> None:
        if kernel.name == "precomputed":
            raise InputError("A precomputed kernel has no vectors to score against.")
        self.kernel = kernel
        self.vectors = as_matrix(vectors)
        self.coefficients = np.asarray(coefficients, np.float64)
        self.intercept = intercept
        if self.vectors.ndim != 2 or self.coefficients.shape[:1] != self.vectors.shape[:1]:
            raise InputError("A kernel model needs a row of coefficients for each support vector.")
        weights = self.coefficients[:, None] if self.coefficients.ndim == 1 else self.coefficients
        self._sums = GroupSums(kernel, self.vectors, weights, np.array([0, len(weights)]))

    def __reduce__(self) -> tuple:
        return type(self), (self.kernel, self.vectors, self.coefficients, self.intercept)

    def margins(self, rows: Any, n_jobs: int | None = None, device: str = "cpu") -> np.ndarray:
        """The margins of finite dense or CSR rows, in float64."""
        sums = self._sums.of(as_matrix(rows), n_jobs, device)
        return sums.reshape(len(sums), *self.coefficients.shape[1:]) + self.intercept


class GroupSums:
    """`K(x, vectors) @ weights`, summed apart for each group of vectors: those between two `starts`.

    `weights` is [vectors, outputs]. Rows are packed and laid out once for all the groups, such as a model's classes.
    """

    def __init__(self, kernel: Kernel, vectors: Any, weights: np.ndarray, starts: np.ndarray) -> None:
        self.kernel = kernel.plain()
        self.vectors = vectors
        self.weights = np.array(weights, order="C")
        self.starts = starts
        self._scorers: dict[str, _Scorer] = {}

    def of(self, rows: Any, n_jobs: int | None, device: str) -> np.ndarray:
        """[rows, groups, outputs], for rows from `as_matrix`."""
        on_device = check_device(device)
        count, width = rows.shape
        if width != self.vectors.shape[1]:
            raise InputError(f"The rows have {width:,} columns, but the model has {self.vectors.shape[1]:,}.")
        shape = (count, len(self.starts) - 1, self.weights.shape[1])
        if count == 0 or len(self.weights) == 0:
            return np.zeros(shape)
        with Threads(n_jobs) as threads:
            if device not in self._scorers:
                self._scorers[device] = _Scorer(self, on_device, threads)
            scorer = self._scorers[device]
            longest = min(_BATCH_ENTRIES * count // (rows.size + 1), _BATCH_VALUES // len(self.weights))
            longest = max(longest, _FEWEST_BATCH_ROWS * threads.count)
            if count <= longest:
                return scorer.sums(rows, threads)
            sums = np.empty(shape)
            for part in progress.track(slices(count, longest), "Scoring"):
                sums[part] = scorer.sums(row_range(rows, part), threads)
            return sums


class _Scorer:
    """A model on one device. Rows like its vectors keep their flags, and are float32 if that is accurate enough."""

    def __init__(self, model: GroupSums, device: Device, threads: Threads) -> None:
        self._model = model
        self._device = device
        self._vectors = thinned(model.vectors, threads)
        self._layout = choose_layout(self._vectors, model.kernel, threads, device.lists_flags)
        self._usual = self._most_economical(threads)
        self._largest_usual = 2 * self._usual.sources.packed.sizes.max()

    def sums(self, rows: Any, threads: Threads) -> np.ndarray:
        packed = self._usual.pack(rows, threads)
        is_usual = packed.regular & (packed.sizes <= self._largest_usual)
        if is_usual.all():
            return self._usual.sums(packed, threads)
        odd = self._general.pack(rows[np.flatnonzero(~is_usual)], threads)
        odd_sums = self._general.sums(odd, threads)
        if not (np.isfinite(odd.sizes).all() and np.isfinite(odd_sums).all()):
            raise too_large(self._model.kernel)
        if not is_usual.any():
            return odd_sums
        sums = np.empty((len(is_usual), *odd_sums.shape[1:]))
        sums[~is_usual] = odd_sums
        sums[is_usual] = self._usual.sums(packed.take(np.flatnonzero(is_usual)), threads)
        return sums

    def _most_economical(self, threads: Threads) -> "_PackedModel":
        """The vectors in float32, if a bound or an audit shows that it will do. Otherwise in float64."""
        model = self._model
        if len(model.weights) < _FEWEST_SINGLE_VECTORS:
            return self._double(self._layout, threads)
        packed = self._layout.pack(self._vectors, model.kernel, np.float32, threads)
        if not packed.is_representable():
            return self._double(self._layout, threads)
        single = _PackedModel(model, self._layout, self._device(packed))
        # The machines of several classes are each balanced, though no one column of their weights is.
        imbalance = np.abs(model.weights.sum(axis=0)).max() if len(model.starts) == 2 else 0.0
        if error_bound(single.sources.rounding(), np.abs(model.weights).max(axis=1), imbalance) <= _SINGLE_ERROR:
            return single

        # The audit scores the largest vectors, and an even spread of the rest, in both precisions.
        double = self._double(self._layout, threads)
        by_size = np.argsort(packed.sizes, kind="stable")
        half = AUDITED_ROWS // 2
        sample = self._vectors[np.union1d(by_size[-half:], by_size[:: len(by_size) // (half - 1)])]
        rough, exact = (each.sums(each.pack(sample, threads), threads) for each in (single, double))
        return single if _AUDIT_SAFETY * np.abs(rough - exact).max() <= _SINGLE_ERROR else double

    def _double(self, layout: Layout, threads: Threads) -> "_PackedModel":
        packed = layout.pack(self._vectors, self._model.kernel, np.float64, threads)
        if not packed.is_representable():
            raise too_large(self._model.kernel)
        return _PackedModel(self._model, layout, self._device(packed))

    @cached_property
    def _general(self) -> "_PackedModel":
        """For rows with a third value in a flag, or much larger than any vector."""
        return self._double(self._layout.without_flags(), Threads(1))


class _PackedModel:
    """A model's vectors, in one layout and one precision."""

    def __init__(self, model: GroupSums, layout: Layout, sources: Any) -> None:
        self.sources = sources
        self._kernel = model.kernel
        self._weights = model.weights
        self._starts = model.starts
        self._layout = layout
        self._everyone = np.arange(len(model.weights))

    def pack(self, rows: Any, threads: Threads) -> Packed:
        return self._layout.pack(rows, self._kernel, self.sources.packed.table.dtype, threads)

    def sums(self, packed: Packed, threads: Threads) -> np.ndarray:
        rows = np.arange(len(packed.table))
        are_few = len(rows) <= _FEW_ROWS or len(rows) * len(self._everyone) <= _FEW_VALUES
        if are_few and isinstance(self.sources, Sources):
            values = self._as_panels.values(Sources(packed), rows)
            return sums_by_group(values, self._everyone, self._starts, self._weights)
        panels = self.sources.panels(packed, rows, threads)
        sums = np.empty((len(self._starts) - 1, self._weights.shape[1], len(rows)))
        for group, (first, end) in enumerate(pairwise(self._starts)):
            sums[group] = panels.product(self.sources, self._everyone[first:end], self._weights[first:end])
        return sums.transpose(2, 0, 1)

    @cached_property
    def _as_panels(self) -> Panels:
        return Panels(self.sources.packed, self._everyone, Threads(1))
