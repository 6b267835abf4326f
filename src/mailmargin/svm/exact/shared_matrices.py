"""The matrices of several kernels on the same rows, made from one set of distances or dot products."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support.threads import Threads, slices
from mailmargin.svm.compute import tiles
from mailmargin.svm.compute.cpu import Sources
from mailmargin.svm.compute.inputs import thinned
from mailmargin.svm.compute.layout import choose_layout
from mailmargin.svm.compute.precision import is_representable, rounding
from mailmargin.svm.compute.simd import aligned_empty, lane_count
from mailmargin.svm.exact.matrices import ComputedMatrix, StoredMatrix, kernel_matrix
from mailmargin.svm.exact.solver import single_suffices
from mailmargin.svm.kernels import Kernel

# Bytes for the shared arguments and the kernel matrices made from them. Two float32 matrices of 16,000 rows fit.
_ROOM = 2 << 30
# Rows of a matrix that one compiled call turns into kernel values.
_CALL_ROWS = 1024


class _Arguments(NamedTuple):
    """The argument of every pair's kernel function, for one gamma and no coef0."""

    arguments: np.ndarray  # [rows, rows or more]
    form: tiles.Form
    sizes: np.ndarray
    gamma: float

    def described(self, kernel: Kernel) -> tuple[tiles.Form, np.ndarray]:
        """The form and sizes that packing the rows for `kernel` would give."""
        form = self.form._replace(function=tiles.FUNCTIONS[kernel.name], degree=kernel.degree)
        return form, self.sizes * (kernel.gamma / self.gamma) + abs(kernel.coef0)


class SharedMatrices:
    """Makes each kernel's matrix: from shared arguments when they fit in memory and are dear to compute.

    `threads` make the matrices, and `solving` are the threads that each matrix then uses.
    """

    def __init__(
        self, rows: Any, kernels: Sequence[Kernel], tol: float, threads: Threads, solving: Threads, device: str
    ) -> None:
        self._rows = rows if kernels and kernels[0].name == "precomputed" else thinned(rows, threads)
        self._kernels = [kernel.plain() for kernel in kernels]
        self._single = single_suffices(rows.shape[0], tol)
        self._threads = threads
        self._solving = solving
        self._device = device

    def waves(self, most: int) -> Iterator[list[tuple[int, ComputedMatrix | StoredMatrix]]]:
        """Numbered matrices, at most `most` at a time. Each wave reuses the memory of the last."""
        families: dict[str, list[int]] = {}
        for number, kernel in enumerate(self._kernels):
            families.setdefault("dot" if kernel.name in ("poly", "sigmoid") else kernel.name, []).append(number)
        for name, family in families.items():
            shareable = name != "precomputed" and self._device == "cpu"
            shared = self._shared([self._kernels[number] for number in family]) if shareable else None
            if shared is None:
                for part in slices(len(family), most):
                    yield [(number, self._alone(self._kernels[number], self._single)) for number in family[part]]
                continue
            count = min(most, len(family), _ROOM // shared.arguments.nbytes - 1)
            spaces = [aligned_empty(shared.arguments.shape, shared.arguments.dtype) for _ in range(count)]
            for part in slices(len(family), count):
                yield [
                    (number, self._stored(shared, self._kernels[number], space))
                    for number, space in zip(family[part], spaces, strict=False)
                ]

    def _alone(self, kernel: Kernel, single: bool) -> ComputedMatrix | StoredMatrix:
        return kernel_matrix(self._rows, kernel, single, self._solving, self._device)

    def _shared(self, kernels: list[Kernel]) -> _Arguments | None:
        count = self._rows.shape[0]
        if not _two_fit(count, np.float32):
            return None
        gamma = max(kernel.gamma for kernel in kernels) or 1.0
        base = Kernel("rbf" if kernels[0].name == "rbf" else "poly", gamma, 1)
        layout = choose_layout(self._rows, base, self._threads)
        for dtype in (np.float32, np.float64) if self._single else (np.float64,):
            packed = layout.pack(self._rows, base, dtype, self._threads)
            sources = Sources(packed._replace(form=packed.form._replace(function=tiles.POWER)))
            if not sources.keeps_rows or not _two_fit(count, dtype):
                return None
            shared = _Arguments(np.empty(0), packed.form, packed.sizes, gamma)
            if all(is_representable(*shared.described(kernel), dtype) for kernel in kernels):
                return shared._replace(arguments=sources.whole_matrix(self._threads))
        return None

    def _stored(self, shared: _Arguments, kernel: Kernel, values: np.ndarray) -> StoredMatrix:
        form, sizes = shared.described(kernel)
        scale = kernel.gamma / shared.gamma
        self._threads.map(
            lambda part: tiles.apply_kernel(
                shared.arguments[part], scale, kernel.coef0, form.function, form.degree, values[part]
            ),
            slices(len(values), _CALL_ROWS, self._threads.count),
        )
        precise = partial(self._alone, kernel, False) if values.dtype == np.float32 else None
        return StoredMatrix(values, rounding(form, sizes, values.dtype), precise, self._solving)


def _two_fit(rows: int, dtype: Any) -> bool:
    """Whether there is room for the shared arguments and one kernel's values."""
    return 2 * rows * (rows + lane_count(dtype)) * np.dtype(dtype).itemsize <= _ROOM
