"""Held-out margins for every kernel, C and fold, sharing all that can be shared.

Distances (or dot products) are computed once and turned into each kernel's matrix. A fold is the same problem with
its rows' costs set to zero, so the solver's own residuals are their held-out margins. Each C starts from the last.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads
from mailmargin.svm.compute.devices import check_device
from mailmargin.svm.compute.inputs import as_matrix
from mailmargin.svm.exact import small
from mailmargin.svm.exact.matrices import ComputedMatrix, DoubledMatrix, Matrix, StoredMatrix
from mailmargin.svm.exact.problem import pose, variables_a_row
from mailmargin.svm.exact.shared_matrices import SharedMatrices
from mailmargin.svm.exact.solver import CACHE_MB, check_problem, solve_matrix
from mailmargin.svm.exact.starts import next_cost_start
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.machines import Machine
from mailmargin.svm.stopping import Budget, Stop

# Rows up to which each thread takes its own folds. Larger problems are solved one at a time, by all the threads.
_MOST_ROWS_A_THREAD = 16_000


class Split(NamedTuple):
    train: np.ndarray  # The rows to learn from. One that is listed twice counts twice.
    test: np.ndarray  # The rows to score.

    def weights(self, weights: np.ndarray) -> np.ndarray:
        """Each row's weight in this split's fit."""
        return weights * np.bincount(self.train, minlength=len(weights))


class Grid(NamedTuple):
    margins: np.ndarray  # By kernel, C and row. NaN for a row in no fold, or one that a time limit left unscored.
    stops: set[Stop]


class _Path(NamedTuple):
    """One kernel and split, solved for each C in rising order."""

    kernel: int
    matrix: Matrix
    small_rows: small.KernelRows | None
    split: int


def fold_splits(folds: np.ndarray) -> list[Split]:
    """A split for each fold. Rows in fold -1 are always learned from."""
    return [
        Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds[folds >= 0])
    ]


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
    """Each row's margin under the two-class model fitted without its fold. A row costs C times its weight.

    Rows in fold -1 are always learned from. The time in `budget` is for the whole grid, its iterations for each solve.
    """
    rows = as_matrix(rows)
    signs = np.asarray(signs, np.float64)
    weights = np.asarray(weights, np.float64)
    folds = np.asarray(folds)
    if folds.shape != signs.shape or not all(0 < cost < math.inf for cost in costs):
        raise InputError("A grid needs a fold for each row, and values of C that are finite and above zero.")
    splits = fold_splits(folds)
    for split in splits:
        check_problem(rows.shape[0], signs, split.weights(weights), tol)
    grid = split_margins(
        rows, Machine(), signs, weights, splits, kernels, costs,
        tol=tol, budget=budget or Budget(), n_jobs=n_jobs, device=device,
    )  # fmt: skip
    margins = np.full((len(kernels), len(costs), len(signs)), np.nan)
    if splits:
        margins[:, :, np.concatenate([split.test for split in splits])] = grid.margins
    return Grid(margins, grid.stops)


def split_margins(
    rows: Any,
    machine: Machine,
    labels: np.ndarray,
    weights: np.ndarray,
    splits: Sequence[Split],
    kernels: Sequence[Kernel],
    costs: Sequence[float],
    *,
    tol: float,
    budget: Budget,
    n_jobs: int | None,
    device: str,
    cache_mb: float = CACHE_MB,
) -> Grid:
    """As `held_out_margins`, for a checked c_svc or epsilon_svr. The rows are each split's test rows, end to end."""
    check_device(device)
    test_starts = np.cumsum([0, *(len(split.test) for split in splits)])
    grid = Grid(np.full((len(kernels), len(costs), test_starts[-1]), np.nan), set())

    def follow(path: _Path) -> None:
        split = splits[path.split]
        split_weights = split.weights(weights)
        margins = grid.margins[path.kernel, :, test_starts[path.split] : test_starts[path.split + 1]]
        matrix = DoubledMatrix(path.matrix) if machine.regresses else path.matrix
        last = None
        for place in np.argsort(costs):
            if budget.spent() is Stop.TIME_LIMIT:
                grid.stops.add(Stop.TIME_LIMIT)
                return
            problems = pose(machine._replace(cost=costs[place]), labels, split_weights, np.array([0, len(labels)]))
            problem = problems.one(0)
            start = None if last is None else next_cost_start(*last, problem)
            found = small_solver.attempt(path.small_rows, everyone, problems, start)
            if found.solved[0]:
                solution = found.only()
            else:
                with progress.shown(False):
                    solution = solve_matrix(matrix, problem, found.so_far(0, problems) or start, tol, budget, cache_mb)
            margins[place] = solution.margins[variables_a_row(machine) * split.test]
            last = solution, problem
            grid.stops.add(solution.stop)
            bar.advance()

    def paths_of(kernel: int, matrix: ComputedMatrix | StoredMatrix) -> list[_Path]:
        small_rows = small.kernel_rows(matrix, sizes, reach) if reach.kernel_rows == len(labels) else None
        return [_Path(kernel, matrix, small_rows, split) for split in range(len(splits))]

    def follow_queues(queues: list[Iterator[_Path]], thread: int) -> None:
        """A thread keeps to one kernel, whose rows it has cached, and then helps with the others."""
        own = thread % len(queues)
        for path in chain(*queues[own:], *queues[:own]):
            alone.check()
            follow(path)

    fits = len(kernels) * len(costs) * len(splits)
    side_by_side = device == "cpu" and len(labels) <= _MOST_ROWS_A_THREAD and fits > len(costs)
    everyone = np.arange(len(labels))
    sizes = np.array([len(labels)])
    most_cost = small.MOST_COST_SIDE_BY_SIDE if side_by_side else small.MOST_COST_ALONE
    reach = small.Reach.of(sizes, rows.shape[1], most_cost, cache_mb)
    small_solver = small.SmallSolver(reach, tol, budget)
    # `alone` is left first, which after Ctrl-C ends the solves that `threads` is about to wait for.
    with Threads(n_jobs) as threads, Threads(1) as alone, progress.task("Searching the grid", fits) as bar:
        source = SharedMatrices(rows, kernels, tol, threads, alone if side_by_side else threads, device)
        for wave in source.waves(threads.count if side_by_side else 1):
            queues = [iter(paths_of(kernel, matrix)) for kernel, matrix in wave]
            threads.map(partial(follow_queues, queues), range(threads.count if side_by_side else 1))
            if Stop.TIME_LIMIT in grid.stops:
                break
    return grid
