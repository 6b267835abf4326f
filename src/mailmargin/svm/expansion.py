"""A fitted kernel model: margins as weighted sums of kernel values against its support vectors."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.svm.devices import check_device
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.packing import Layout, Packed, as_matrix, choose_layout, row_range, too_large
from mailmargin.svm.panels import Panels, Sources
from mailmargin.svm.threads import Threads, slices

_SINGLE_ERROR = 1e-4  # The most that the bound on a float32 margin's error may be. Real errors are well below it.
_FEWEST_SINGLE_VECTORS = 1000  # Below this, float64 costs next to nothing.
_BATCH_ENTRIES, _BATCH_PAIRS = 1 << 23, 1 << 29


class _Prepared(NamedTuple):
    layout: Layout
    sources: Sources
    largest: float  # The size of row that this precision was judged on.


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

    def __reduce__(self) -> tuple:
        return type(self), (self.kernel, self.vectors, self.coefficients, self.intercept)

    def margins(self, rows: Any, n_jobs: int | None = None, device: str = "cpu") -> np.ndarray:
        """The margins of finite dense or CSR rows, in float64."""
        check_device(device)
        rows = as_matrix(rows)
        (count, width), vectors = rows.shape, self.vectors.shape[0]
        if width != self.vectors.shape[1]:
            raise InputError(f"The rows have {width:,} columns, but the model has {self.vectors.shape[1]:,}.")
        sums = np.zeros((count, *self.coefficients.shape[1:]))
        if count and vectors:
            with Threads(n_jobs) as threads:
                longest = min(_BATCH_ENTRIES * count // (rows.size + 1), _BATCH_PAIRS // vectors)
                parts = slices(count, max(longest, 1024 * threads.count))
                for part in progress.track(parts, "Scoring") if len(parts) > 1 else parts:
                    sums[part] = self._sums(row_range(rows, part), threads).reshape(sums[part].shape)
        return sums + self.intercept

    def _sums(self, rows: Any, threads: Threads) -> np.ndarray:
        packed = self._pack(rows, self._usual, threads)
        usual = packed.regular & (packed.sizes <= self._usual.largest)
        sums = np.empty((len(usual), self._weights.shape[1]))
        if usual.any():
            sums[usual] = self._product(packed, np.flatnonzero(usual), self._usual, threads)
        if not usual.all():
            packed = self._pack(rows[np.flatnonzero(~usual)], self._general, threads)
            sums[~usual] = self._product(packed, np.arange(len(packed.table)), self._general, threads)
            if np.isnan(packed.sizes).any() or not np.isfinite(sums).all():
                raise too_large(self.kernel.plain())
        return sums

    def _pack(self, rows: Any, prepared: _Prepared, threads: Threads) -> Packed:
        return prepared.layout.pack(rows, self.kernel.plain(), prepared.sources.table.dtype, threads)

    def _product(self, packed: Packed, targets: np.ndarray, prepared: _Prepared, threads: Threads) -> np.ndarray:
        panels = Panels(packed, targets, threads)
        return panels.product(prepared.sources, np.arange(len(self._weights)), self._weights).T

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.coefficients.reshape(len(self.coefficients), -1).copy()

    @cached_property
    def _usual(self) -> _Prepared:
        """For rows like the support vectors: with flags as bits, and in float32 if that is accurate enough."""
        kernel, threads = self.kernel.plain(), Threads(1)
        layout = choose_layout(self.vectors, threads)
        packed = None
        if len(self._weights) >= _FEWEST_SINGLE_VECTORS:
            packed = layout.pack(self.vectors, kernel, np.float32, threads)
        if packed is None or not packed.is_representable() or packed.error_bound(self._weights) > _SINGLE_ERROR:
            packed = layout.pack(self.vectors, kernel, np.float64, threads)
        if not packed.is_representable():
            raise too_large(kernel)
        return _Prepared(layout, Sources(packed), 2 * float(packed.sizes.max()))

    @cached_property
    def _general(self) -> _Prepared:
        """For any other row."""
        layout = self._usual.layout.without_flags()
        return _Prepared(layout, Sources(layout.pack(self.vectors, self.kernel.plain(), np.float64, Threads(1))), 0)
