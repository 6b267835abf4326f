"""Several classes from a two-class kernel SVM: one machine for each pair of classes, as in LIBSVM.

Classes are numbered from 0. A pair's margin is positive for its first class, which is the layout of LIBSVM's model
files and of scikit-learn's attributes.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.svm.compute.devices import check_device
from mailmargin.svm.exact.solver import KernelSolution, solve_kernel
from mailmargin.svm.expansion import Expansion
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.linear_kernel import WIDEST, is_hard_for_smo, solve_linear_kernel
from mailmargin.svm.lowrank import solve_lowrank
from mailmargin.svm.stopping import Budget, Stop

MAX_CLASSES = 1000  # Half a million machines. More than this is a column of measurements, not of classes.


class Method(NamedTuple):
    """How to solve, as opposed to what."""

    tol: float = 1e-3
    solver: str = "exact"
    rank: int = 1024
    device: str = "cpu"
    cache_mb: float = 1024
    n_jobs: int | None = None
    seed: int = 0

    def check(self, kernel_name: str) -> None:
        """Refuse what cannot be done, before any long work."""
        if self.solver == "lowrank" and kernel_name == "precomputed":
            raise InputError("The lowrank solver needs a named kernel. Use the exact solver with your own.")
        if self.solver == "lowrank" and self.device != "cpu":
            raise InputError("The lowrank solver runs on the CPU only. Use the exact solver on cuda.")
        check_device(self.device)


class Labelled(NamedTuple):
    """Training rows. With a precomputed kernel, `rows` is the square matrix."""

    rows: Any
    classes: np.ndarray
    weights: np.ndarray  # A row's cost is C times its weight.

    @property
    def class_count(self) -> int:
        return int(self.classes.max()) + 1

    def take(self, chosen: np.ndarray, kernel: Kernel) -> "Labelled":
        """Only the `chosen` rows, which are in ascending order."""
        if len(chosen) == len(self.classes):
            return self
        rows = self.rows[np.ix_(chosen, chosen)] if kernel.name == "precomputed" else self.rows[chosen]
        return Labelled(rows, self.classes[chosen], self.weights[chosen])

    def in_pair(self, first: int, second: int) -> np.ndarray:
        return np.flatnonzero((self.classes == first) | (self.classes == second))

    def signs(self, first: int) -> np.ndarray:
        return np.where(self.classes == first, 1.0, -1.0)


@dataclass
class PairwiseModel:
    kernel: Kernel
    vectors: Any  # The support vectors, class by class. With a precomputed kernel, their columns in it.
    counts: np.ndarray  # How many each class has.
    coefficients: np.ndarray  # [classes - 1, vectors]: each vector against each other class, in order.
    intercepts: np.ndarray  # One for each pair.

    def __reduce__(self) -> tuple:
        return type(self), (self.kernel, self.vectors, self.counts, self.coefficients, self.intercepts)

    def margins(self, rows: Any, n_jobs: int | None = None, device: str = "cpu") -> np.ndarray:
        """[rows, pairs]"""
        if self.kernel.name == "linear" and device == "cpu" and len(self.intercepts) * rows.shape[1] <= WIDEST:
            return rows @ self.linear_weights.T + self.intercepts
        margins = np.tile(self.intercepts, (rows.shape[0], 1))
        for number, (span, pairs) in enumerate(self._groups):
            if self.kernel.name == "precomputed":
                margins[:, pairs] += rows[:, self.vectors[span]] @ self.coefficients[:, span].T
            else:
                margins[:, pairs] += self._expansions[number].margins(rows, n_jobs=n_jobs, device=device)
        return margins

    @cached_property
    def linear_weights(self) -> np.ndarray:
        """[pairs, columns], for the linear kernel."""
        weights = np.zeros((len(self.intercepts), self.vectors.shape[1]))
        for span, pairs in self._groups:
            weights[pairs] += self.coefficients[:, span] @ self.vectors[span]
        return weights

    @cached_property
    def _groups(self) -> list[tuple[slice, np.ndarray]]:
        """Stretches of vectors that serve the same pairs, so that each kernel value is computed once."""
        count = len(self.counts)
        if count == 2:
            groups = [(slice(0, int(self.counts.sum())), np.zeros(1, np.intp))]
        else:
            pairs = np.array(class_pairs(count)).reshape(-1, 2)
            spans = [slice(*ends) for ends in pairwise([0, *np.cumsum(self.counts).tolist()])]
            groups = [(span, np.flatnonzero((pairs == own).any(axis=1))) for own, span in enumerate(spans)]
        return [(span, pairs) for span, pairs in groups if span.stop > span.start and len(pairs)]

    @cached_property
    def _expansions(self) -> list[Expansion]:
        return [
            Expansion(self.kernel, self.vectors[span], self.coefficients[:, span].T.copy(), np.zeros(len(pairs)))
            for span, pairs in self._groups
        ]


class PairwiseFit(NamedTuple):
    model: PairwiseModel
    support: np.ndarray  # The training row of each support vector.
    iterations: np.ndarray  # For each pair.
    objectives: np.ndarray
    violation: float
    stop: Stop


def class_pairs(count: int) -> list[tuple[int, int]]:
    if count > MAX_CLASSES:
        raise InputError(f"The labels have {count:,} values, and the limit is {MAX_CLASSES:,} classes. Group them.")
    return list(combinations(range(count), 2))


def _solve_pair(
    rows: Any, signs: np.ndarray, costs: np.ndarray, kernel: Kernel, method: Method, budget: Budget
) -> KernelSolution:
    shared: dict[str, Any] = {"tol": method.tol, "budget": budget, "n_jobs": method.n_jobs}
    if method.solver == "lowrank":
        return solve_lowrank(rows, signs, costs, kernel, rank=method.rank, seed=method.seed, **shared)
    if kernel.name == "linear" and method.device == "cpu" and is_hard_for_smo(rows, costs):
        return solve_linear_kernel(rows, signs, costs, **shared)
    return solve_kernel(rows, signs, costs, kernel, cache_mb=method.cache_mb, device=method.device, **shared)


def fit_pairwise(data: Labelled, kernel: Kernel, cost: float, method: Method, budget: Budget) -> PairwiseFit:
    pairs = class_pairs(data.class_count)
    coefficients = np.zeros((data.class_count - 1, len(data.classes)))
    intercepts, objectives, violations = np.empty((3, len(pairs)))
    iterations, stops = np.empty(len(pairs), np.int64), set()
    for number, (first, second) in enumerate(progress.track(pairs, "Pairs of classes") if len(pairs) > 1 else pairs):
        chosen = data.in_pair(first, second)
        pair = data.take(chosen, kernel)
        solution = _solve_pair(pair.rows, pair.signs(first), cost * pair.weights, kernel, method, budget)
        coefficients[np.where(pair.classes == first, second - 1, first), chosen] = solution.coefficients
        intercepts[number], objectives[number] = solution.intercept, solution.objective
        iterations[number], violations[number] = solution.iterations, solution.violation
        stops.add(solution.stop)
    support = np.flatnonzero(coefficients.any(axis=0))
    support = support[np.argsort(data.classes[support], kind="stable")]
    counts = np.bincount(data.classes[support], minlength=data.class_count)
    vectors = support if kernel.name == "precomputed" else data.rows[support]
    model = PairwiseModel(kernel, vectors, counts, coefficients[:, support], intercepts)
    return PairwiseFit(model, support, iterations, objectives, float(violations.max()), Stop.worst(stops))
