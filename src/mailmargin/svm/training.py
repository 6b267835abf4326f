"""Fitting a kernel model: posing each machine's problem, and sending it to the solver that suits it.

Several classes are fitted one against one, as in LIBSVM. Their pairs share one packed copy of the rows.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads
from mailmargin.svm.compute.devices import check_device
from mailmargin.svm.exact import small
from mailmargin.svm.exact.matrices import ComputedMatrix, DoubledMatrix, Matrix, StoredMatrix, kernel_matrix
from mailmargin.svm.exact.problem import KernelSolution, Problem, Solutions, Start, pose
from mailmargin.svm.exact.solver import CACHE_MB, single_suffices, solve_matrix
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.linear_kernel import LINEAR_KINDS, solve_linear_kernel, suits_linear_solver
from mailmargin.svm.lowrank import solve_lowrank
from mailmargin.svm.machines import Machine
from mailmargin.svm.pairwise import PairwiseModel, class_pairs
from mailmargin.svm.stopping import Budget, Stop

# Multiply-adds in a linear kernel's matrix, above which the linear solver is quicker than the small one.
_MOST_SMALL_LINEAR_COST = 1e8
# Rows of all the pairs in one call to the small solver, between looks at the clock.
_BATCH_ROWS = 8000
# Rows of a pair up to which each thread takes its own pairs. Larger ones are solved in turn, by all the threads.
_MOST_ROWS_A_THREAD = 8000
# Seconds that a row of a pair takes to solve, at the least.
_SECONDS_A_ROW = 2e-7
# The share of its size that a one-class intercept gains, so that rounding does not put a row on the boundary outside.
_INSIDE_NUDGE = 1e-9


class Method(NamedTuple):
    """How to solve, as opposed to what."""

    tol: float = 1e-3
    solver: str = "exact"
    rank: int = 1024
    device: str = "cpu"
    cache_mb: float = CACHE_MB
    n_jobs: int | None = None
    seed: int = 0

    def check(self, kernel_name: str, kind: str = "c_svc") -> None:
        """Refuse what cannot be done, before any long work."""
        if self.solver == "lowrank" and kernel_name == "precomputed":
            raise InputError("The lowrank solver needs a named kernel. Use the exact solver with your own.")
        if self.solver == "lowrank" and self.device != "cpu":
            raise InputError("The lowrank solver runs on the CPU only. Use the exact solver on cuda.")
        if self.solver == "lowrank" and kind != "c_svc":
            raise InputError("The lowrank solver fits C-SVC only. Use the exact solver.")
        check_device(self.device)


class Labelled(NamedTuple):
    """Training rows. With a precomputed kernel, `rows` is the square matrix."""

    rows: Any
    labels: np.ndarray  # A classifier's class numbers, from 0; or the values to predict. One-class ignores them.
    weights: np.ndarray  # A row's cost is C times its weight.

    def class_count(self, machine: Machine) -> int:
        return int(self.labels.max()) + 1 if machine.classifies else 2

    def take(self, chosen: np.ndarray, kernel: Kernel) -> "Labelled":
        """Only the `chosen` rows, which are in ascending order."""
        if len(chosen) == len(self.labels):
            return self
        rows = self.rows[np.ix_(chosen, chosen)] if kernel.name == "precomputed" else self.rows[chosen]
        return Labelled(rows, self.labels[chosen], self.weights[chosen])

    def in_pair(self, first: int, second: int) -> np.ndarray:
        return (self.labels == first) | (self.labels == second)

    def signs(self, first: int) -> np.ndarray:
        return np.where(self.labels == first, 1.0, -1.0)


class Fit(NamedTuple):
    model: PairwiseModel
    support: np.ndarray  # The training row of each support vector.
    iterations: np.ndarray  # [pairs], like the next two.
    objectives: np.ndarray
    half_widths: np.ndarray
    violation: float
    stop: Stop


def check_nu(data: Labelled, machine: Machine) -> None:
    """Each class of a nu_svc pair must be able to hold half of nu times the pair's weight."""
    if machine.kind == "nu_svc":
        totals = np.bincount(data.labels, data.weights)
        largest_nu = 2 * totals.min() / (totals.min() + totals.max())
        if machine.nu > largest_nu * (1 + 1e-12):
            raise InputError(f"The specified nu is infeasible: classes of these sizes allow {largest_nu:.4g} at most.")


def fit_machines(data: Labelled, kernel: Kernel, machine: Machine, method: Method, budget: Budget) -> Fit:
    """Fit finite rows. Every class must have a row with a weight above zero."""
    # `alone` is left first, which after Ctrl-C ends the solves that `threads` is about to wait for.
    with Threads(method.n_jobs) as threads, Threads(1) as alone:
        return _Fitter(data, kernel, machine, method, budget, threads, alone).run()


class _Fitter:
    def __init__(
        self, data: Labelled, kernel: Kernel, machine: Machine, method: Method, budget: Budget, threads: Threads,
        alone: Threads,
    ) -> None:  # fmt: skip
        self.data = data
        self.kernel = kernel
        self.machine = machine
        self.method = method
        self.budget = budget
        self.threads = threads
        self.class_count = data.class_count(machine)
        self.pairs = class_pairs(self.class_count)
        self.classes = data.labels if machine.classifies else np.zeros(len(data.weights), np.intp)
        self.counted = np.flatnonzero(data.weights)
        self.class_sizes = np.bincount(self.classes[self.counted], minlength=self.class_count)
        self.pair_sizes = self.class_sizes[self.pairs].sum(axis=1)
        self.largest_pair = int(self.pair_sizes.max())
        several = len(self.pairs) > 1
        is_exact_on_cpu = method.solver == "exact" and method.device == "cpu"
        self.side_by_side = several and is_exact_on_cpu and self.largest_pair <= _MOST_ROWS_A_THREAD
        self.solving = alone if self.side_by_side else threads
        self.reach = small.NO_REACH
        if method.solver == "exact":
            self.reach = small.Reach.of(self.pair_sizes, data.rows.shape[1], self._most_small_cost(), method.cache_mb)
        self.small = small.SmallSolver(self.reach, method.tol, budget, len(self.counted) <= small.POLISHED_ROWS)

        self.coefficients = np.zeros((self.class_count - 1, len(data.weights)))
        self.intercepts, self.half_widths, self.objectives, self.violations = np.empty((4, len(self.pairs)))
        self.iterations = np.empty(len(self.pairs), np.int64)
        self.linear_weights: dict[int, np.ndarray] = {}
        self.stops: set[Stop] = set()

    def _most_small_cost(self) -> float:
        if self.kernel.name == "linear" and self.machine.kind in LINEAR_KINDS:
            return _MOST_SMALL_LINEAR_COST
        return small.MOST_COST_SIDE_BY_SIDE if self.side_by_side else small.MOST_COST_ALONE

    def run(self) -> Fit:
        self.small_rows = small.kernel_rows(self.matrix, self.pair_sizes, self.reach) if self.reach.rows else None
        if len(self.pairs) == 1:
            self._solve_batch(np.zeros(1, np.intp))
            return self._fit()
        if self.side_by_side and self.kernel.name != "linear":
            _ = self.matrix  # Packed now, by all the threads, and not by each one that needs it.
        ends = np.cumsum(np.where(self.pair_sizes <= self.reach.kernel_rows, self.pair_sizes, _BATCH_ROWS))
        batches = np.split(np.arange(len(ends)), 1 + np.flatnonzero(np.diff(ends // self._batch_rows())))
        with progress.task("Pairs of classes", len(self.pairs)) as bar, progress.shown(False):

            def solve(numbers: np.ndarray) -> None:
                self._solve_batch(numbers)
                bar.advance(len(numbers))

            self.threads.map(solve, batches, _SECONDS_A_ROW * int(ends[-1]) if self.side_by_side else 0)
        return self._fit()

    def _batch_rows(self) -> int:
        """Fewer when rows are so wide that Ctrl-C would be kept waiting."""
        if self.small_rows is None:
            return _BATCH_ROWS
        cost_of_a_row = self.reach.rows * self.small_rows.table.panel_depth
        return min(_BATCH_ROWS, math.ceil(small.MOST_COST_SIDE_BY_SIDE / cost_of_a_row))

    @cached_property
    def matrix(self) -> ComputedMatrix | StoredMatrix:
        """The kernel among all the rows."""
        single = single_suffices(self.largest_pair, self.method.tol)
        return kernel_matrix(self.data.rows, self.kernel, single, self.threads, self.method.device)

    def _solve_batch(self, numbers: np.ndarray) -> None:
        """Solve some pairs, and record the results."""
        data = self.data
        sizes = self.pair_sizes[numbers]
        starts = np.zeros(len(numbers) + 1, np.intp)
        sizes.cumsum(out=starts[1:])
        rows = self._rows_of(numbers)
        firsts, seconds = self.pairs[numbers].T.repeat(sizes, axis=1)
        in_first = self.classes[rows] == firsts
        labels = data.labels[rows] if self.machine.regresses else np.where(in_first, 1.0, -1.0)
        problems = pose(self.machine, labels, data.weights[rows], starts)

        found = self.small.attempt(self.small_rows, rows, problems)
        for place in np.flatnonzero(~found.solved).tolist():
            own_rows = rows[starts[place] : starts[place + 1]]
            # A lost gamble got less far than a sampled start does.
            start = None if self.reach.is_a_gamble else found.so_far(place, problems)
            solution = self._solve_one(own_rows, problems.one(place), start)
            found.record(place, problems, solution)
            self.stops.add(solution.stop)
            if solution.weights is not None:
                self.linear_weights[numbers[place]] = solution.weights

        coefficients = found.coefficients
        if self.machine.regresses:
            coefficients = coefficients[::2] + coefficients[1::2]
        if self.machine.kind == "nu_svc":
            scales = self._margin_scales(found)
            coefficients *= scales.repeat(sizes)
            found.intercepts[:] *= scales
            found.objectives[:] *= scales**2
        if self.machine.kind == "one_class":
            found.intercepts[:] += _INSIDE_NUDGE * np.abs(found.intercepts)
        self.coefficients[np.where(in_first, seconds - 1, firsts), rows] = coefficients
        self.intercepts[numbers] = found.intercepts
        self.half_widths[numbers] = found.half_widths
        self.objectives[numbers] = found.objectives
        self.violations[numbers] = found.violations
        self.iterations[numbers] = found.iterations

    def _rows_of(self, numbers: np.ndarray) -> np.ndarray:
        """The rows of these pairs, end to end."""
        if len(self.pairs) == 1:
            return self.counted
        return np.concatenate([self._members[own] for own in self.pairs[numbers].ravel().tolist()])

    @cached_property
    def _members(self) -> list[np.ndarray]:
        """The rows of each class."""
        classes = self.classes[self.counted].astype(np.int16)  # NumPy sorts these by radix, in linear time.
        by_class = self.counted[np.argsort(classes, kind="stable")]
        return np.split(by_class, np.cumsum(self.class_sizes)[:-1])

    def _solve_one(self, rows: np.ndarray, problem: Problem, start: Start | None) -> KernelSolution:
        method = self.method
        is_everything = len(self.pairs) == 1 and len(rows) == len(self.classes)
        shared: dict[str, Any] = {"tol": method.tol, "budget": self.budget, "n_jobs": self.solving.count}
        if method.solver == "lowrank" or (self.kernel.name == "linear" and method.device == "cpu"):
            own = self.data.rows if is_everything else self.data.rows[rows]
            if method.solver == "lowrank":
                return solve_lowrank(
                    own, problem.signs, problem.costs, self.kernel, rank=method.rank, seed=method.seed, **shared
                )
            if suits_linear_solver(self.machine, own, problem):
                return solve_linear_kernel(own, self.machine, problem, **shared)
        matrix: Matrix = self.matrix if is_everything else self.matrix.take(rows, self.solving)
        if self.machine.regresses:
            matrix = DoubledMatrix(matrix)
        return solve_matrix(matrix, problem, start, method.tol, self.budget, method.cache_mb)

    def _margin_scales(self, found: Solutions) -> np.ndarray:
        """nu_svc's margins are at plus and minus rho, and are scaled to 1. With too small a nu there is no margin."""
        rhos = -found.half_widths
        if (rhos <= found.violations).any():
            self.stops.add(Stop.STALLED)
        rhos = np.maximum(rhos, found.violations)
        return 1 / np.where(rhos > 1e-100, rhos, 1)

    def _fit(self) -> Fit:
        support = np.flatnonzero(self.coefficients.any(axis=0))
        support = support[np.argsort(self.classes[support], kind="stable")]
        counts = np.bincount(self.classes[support], minlength=self.class_count)
        vectors = support if self.kernel.name == "precomputed" else self.data.rows[support]
        model = PairwiseModel(self.kernel, vectors, counts, self.coefficients[:, support], self.intercepts)
        if self.linear_weights:
            weights = model.linear_weights.copy()
            weights[list(self.linear_weights)] = list(self.linear_weights.values())
            model = PairwiseModel(self.kernel, vectors, counts, model.coefficients, self.intercepts, weights)
        violation = float(self.violations.max())
        return Fit(
            model, support, self.iterations, self.objectives, self.half_widths, violation, Stop.worst(self.stops)
        )
