"""Held-out margins for every kernel, C and fold, sharing all that can be shared.

Distances (or dot products) are computed once and turned into each kernel's matrix. A fold is the same problem with
its rows' costs set to zero, so the solver's own residuals are their held-out margins. Each C starts from the last.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads, slices
from mailmargin.svm.compute import tiles
from mailmargin.svm.compute.cpu import Panels, Sources
from mailmargin.svm.compute.devices import check_device
from mailmargin.svm.compute.inputs import as_matrix, thinned
from mailmargin.svm.compute.layout import choose_layout
from mailmargin.svm.compute.packing import is_representable, rounding
from mailmargin.svm.compute.simd import aligned_empty, lane_count
from mailmargin.svm.exact.matrices import Matrix, StoredMatrix, kernel_matrix
from mailmargin.svm.exact.solver import check_problem, single_suffices, solve_matrix
from mailmargin.svm.exact.starts import next_cost_start
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.stopping import Budget, Stop

_ROOM = 2 << 30  # Bytes, for the shared distances and the kernel matrices made from them.
_MOST_ROWS_A_THREAD = 16_000  # Larger problems are solved one at a time, by all the threads.


class Grid(NamedTuple):
    margins: np.ndarray  # By kernel, C and row. NaN for a row in no fold, or one that a time limit left unscored.
    stops: set[Stop]


class _Path(NamedTuple):
    """One kernel and fold, solved for each C in rising order."""

    kernel: int
    matrix: Matrix
    fold: int


def held_out_margins(
    rows: Any,
    signs: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    kernels: Sequence[Kernel],
    costs: Sequence[float],
    *,
    tol: float = 1e-3,
    budget: Budget | None = None,
    n_jobs: int | None = None,
    device: str = "cpu",
) -> Grid:
    """Each row's margin under the model fitted without its fold. A row costs C times its weight.

    Rows in fold -1 are always learned from. The time in `budget` is for the whole grid, its iterations for each solve.
    """
    check_device(device)
    rows, signs, folds = as_matrix(rows), np.asarray(signs, np.float64), np.asarray(folds)
    if folds.shape != signs.shape or not all(0 < cost < math.inf for cost in costs):
        raise InputError("A grid needs a fold for each row, and values of C that are finite and above zero.")
    fold_numbers = np.unique(folds[folds >= 0])
    grid, budget = Grid(np.full((len(kernels), len(costs), len(signs)), np.nan), set()), budget or Budget()

    def follow(path: _Path) -> None:
        held_out, last = folds == path.fold, None
        for place in np.argsort(costs):
            if budget.spent() is Stop.TIME_LIMIT:
                grid.stops.add(Stop.TIME_LIMIT)
                return
            row_costs = np.where(held_out, 0.0, costs[place] * np.asarray(weights))
            check_problem(rows.shape[0], signs, row_costs, tol)
            start = None if last is None else next_cost_start(last[0], signs, last[1], row_costs)
            with progress.shown(False):
                solution = solve_matrix(path.matrix, signs, row_costs, start, tol, budget)
            grid.margins[path.kernel, place, held_out], last = solution.margins[held_out], (solution, row_costs)
            grid.stops.add(solution.stop)
            bar.advance()

    fits = len(kernels) * len(costs) * len(fold_numbers)
    side_by_side = device == "cpu" and len(signs) <= _MOST_ROWS_A_THREAD and fits > len(costs)
    # `alone` is left first, which after Ctrl-C ends the solves that `threads` is about to wait for.
    with Threads(n_jobs) as threads, Threads(1) as alone, progress.task("Searching the grid", fits) as bar:
        source = _Matrices(rows, kernels, tol, threads, alone if side_by_side else threads, device)
        for wave in source.waves(threads.count if side_by_side else 1):
            paths = [_Path(kernel, matrix, fold) for kernel, matrix in wave for fold in fold_numbers]
            (threads if side_by_side else alone).map(follow, paths)
            if Stop.TIME_LIMIT in grid.stops:
                break
    return grid


def _two_fit(rows: int, dtype: Any) -> bool:
    """Whether there is room for the shared arguments and one kernel's values."""
    return 2 * rows * (rows + lane_count(dtype)) * np.dtype(dtype).itemsize <= _ROOM


class _Matrices:
    """Makes each kernel's matrix: from shared arguments when they fit in memory and are dear to compute."""

    def __init__(
        self, rows: Any, kernels: Sequence[Kernel], tol: float, threads: Threads, solving: Threads, device: str
    ) -> None:
        self._rows = rows if kernels and kernels[0].name == "precomputed" else thinned(rows, threads)
        self._threads, self._solving, self._device = threads, solving, device
        self._kernels, self._single = [kernel.plain() for kernel in kernels], single_suffices(rows.shape[0], tol)

    def waves(self, most: int) -> Iterator[list[tuple[int, Matrix]]]:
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

    def _alone(self, kernel: Kernel, single: bool) -> Matrix:
        return kernel_matrix(self._rows, kernel, single, self._solving, self._device)

    def _shared(self, kernels: list[Kernel]) -> "_Arguments | None":
        count, gamma = self._rows.shape[0], max(kernel.gamma for kernel in kernels) or 1.0
        if not _two_fit(count, np.float32):
            return None
        layout = choose_layout(self._rows, self._threads)
        base = Kernel("rbf" if kernels[0].name == "rbf" else "poly", gamma, 1)
        for dtype in (np.float32, np.float64) if self._single else (np.float64,):
            packed = layout.pack(self._rows, base, dtype, self._threads)
            sources = Sources(packed._replace(form=packed.form._replace(function=tiles.POWER)))
            if not sources.keeps_rows or not _two_fit(count, dtype):
                return None
            shared = _Arguments(np.empty(0), packed.form, packed.sizes, gamma)
            if all(is_representable(*shared.described(kernel), dtype) for kernel in kernels):
                everyone = np.arange(count)
                return shared._replace(arguments=Panels(packed, everyone, self._threads).values(sources, everyone))
        return None

    def _stored(self, shared: "_Arguments", kernel: Kernel, values: np.ndarray) -> Matrix:
        form, sizes = shared.described(kernel)
        scale = kernel.gamma / shared.gamma
        self._threads.map(
            lambda part: tiles.apply_kernel(
                shared.arguments[part], scale, kernel.coef0, form.function, form.degree, values[part]
            ),
            slices(len(values), 1024, self._threads.count),
        )
        precise = partial(self._alone, kernel, False) if values.dtype == np.float32 else None
        return StoredMatrix(values, rounding(form, sizes, values.dtype), precise, self._solving)


class _Arguments(NamedTuple):
    """The argument of every pair's kernel function, for one gamma and no coef0."""

    arguments: np.ndarray
    form: tiles.Form
    sizes: np.ndarray
    gamma: float

    def described(self, kernel: Kernel) -> tuple[tiles.Form, np.ndarray]:
        """The form and sizes that packing the rows for `kernel` would give."""
        form = self.form._replace(function=tiles.FUNCTIONS[kernel.name], degree=kernel.degree)
        return form, self.sizes * (kernel.gamma / self.gamma) + abs(kernel.coef0)
