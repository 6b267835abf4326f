"""A fitted kernel model: margins as weighted sums of kernel values against its support vectors."""

from functools import cached_property
from typing import Any

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads, slices
from mailmargin.svm.compute.devices import Device, DeviceSources, check_device
from mailmargin.svm.compute.inputs import as_matrix, row_range, thinned
from mailmargin.svm.compute.layout import choose_layout
from mailmargin.svm.compute.packing import Layout, Packed, error_bound, too_large
from mailmargin.svm.kernels import Kernel

_SINGLE_ERROR = 2e-4  # The most that the bound on a float32 margin's error may be.
_FEWEST_SINGLE_VECTORS = 1000  # Below this, float64 costs next to nothing.
_BATCH_ENTRIES, _BATCH_PAIRS = 1 << 23, 1 << 29


class Expansion:
    """`K(x, vectors) @ coefficients + intercept`, for one column of coefficients or several.

    The precision and the order of every sum depend on the model and the row alone, never on the rest of the batch.
    """

    def __init__(self, kernel: Kernel, vectors: Any, coefficients: np.ndarray, intercept: Any = 0.0) -> None:
        if kernel.name == "precomputed":
            raise InputError("A precomputed kernel has no vectors to score against.")
        self.kernel, self.vectors, self.intercept = kernel, as_matrix(vectors), intercept
        self.coefficients = np.asarray(coefficients, np.float64)
        if self.vectors.ndim != 2 or self.coefficients.shape[:1] != self.vectors.shape[:1]:
            raise InputError("A kernel model needs a row of coefficients for each support vector.")
        self._scorers: dict[str, _Scorer] = {}

    def __reduce__(self) -> tuple:
        return type(self), (self.kernel, self.vectors, self.coefficients, self.intercept)

    def margins(self, rows: Any, n_jobs: int | None = None, device: str = "cpu") -> np.ndarray:
        """The margins of finite dense or CSR rows, in float64."""
        on_device, rows = check_device(device), as_matrix(rows)
        (count, width), vectors = rows.shape, self.vectors.shape[0]
        if width != self.vectors.shape[1]:
            raise InputError(f"The rows have {width:,} columns, but the model has {self.vectors.shape[1]:,}.")
        sums = np.zeros((count, *self.coefficients.shape[1:]))
        if count and vectors:
            with Threads(n_jobs) as threads:
                if device not in self._scorers:
                    self._scorers[device] = _Scorer(self, on_device, threads)
                longest = min(_BATCH_ENTRIES * count // (rows.size + 1), _BATCH_PAIRS // vectors)
                parts = slices(count, max(longest, 1024 * threads.count))
                for part in progress.track(parts, "Scoring") if len(parts) > 1 else parts:
                    sums[part] = self._scorers[device].sums(row_range(rows, part), threads).reshape(sums[part].shape)
        return sums + self.intercept


class _Scorer:
    """A model's vectors on one device. Rows like them have flags as bits, and float32 if that is accurate enough."""

    def __init__(self, model: Expansion, device: Device, threads: Threads) -> None:
        self._kernel, self._device, self._vectors = model.kernel.plain(), device, thinned(model.vectors, threads)
        self._weights = model.coefficients.reshape(len(model.coefficients), -1).copy()
        self._layout = choose_layout(self._vectors, threads)
        self._usual = self._single(threads) or self._double(self._layout, threads)
        self._largest_usual = 2 * self._usual.packed.sizes.max()

    def _single(self, threads: Threads) -> DeviceSources | None:
        if len(self._weights) < _FEWEST_SINGLE_VECTORS:
            return None
        packed = self._layout.pack(self._vectors, self._kernel, np.float32, threads)
        if not packed.is_representable():
            return None
        sources = self._device(packed)
        return sources if error_bound(sources.rounding, np.abs(self._weights).max(axis=1)) <= _SINGLE_ERROR else None

    def _double(self, layout: Layout, threads: Threads) -> DeviceSources:
        packed = layout.pack(self._vectors, self._kernel, np.float64, threads)
        if not packed.is_representable():
            raise too_large(self._kernel)
        return self._device(packed)

    @cached_property
    def _general(self) -> DeviceSources:
        """For rows with a third value in a flag, or much larger than any vector."""
        return self._double(self._layout.without_flags(), Threads(1))

    def sums(self, rows: Any, threads: Threads) -> np.ndarray:
        packed = self._layout.pack(rows, self._kernel, self._usual.packed.table.dtype, threads)
        usual = packed.regular & (packed.sizes <= self._largest_usual)
        sums = np.empty((len(usual), self._weights.shape[1]))
        if usual.any():
            sums[usual] = self._product(self._usual, packed, np.flatnonzero(usual), threads)
        if not usual.all():
            packed = self._layout.without_flags().pack(rows[np.flatnonzero(~usual)], self._kernel, np.float64, threads)
            sums[~usual] = self._product(self._general, packed, np.arange(len(packed.table)), threads)
            if not (np.isfinite(packed.sizes).all() and np.isfinite(sums).all()):
                raise too_large(self._kernel)
        return sums

    def _product(self, sources: DeviceSources, packed: Packed, targets: np.ndarray, threads: Threads) -> np.ndarray:
        panels = sources.panels(packed, targets, threads)
        return panels.product(sources, np.arange(len(self._weights)), self._weights).T
