"""The linear SVM with an L1 penalty, which leaves most weights at exactly zero.

    minimise  |w|_1  +  sum_i C_i * max(0, 1 - y_i * (w . x_i + b))^2

Each step is one of the proximal Newton method (Lee, Sun and Saunders 2014), on a working set of columns: those with a
weight, and those that most want one. The loss is quadratic while the same rows fall short of the margin, so the step
is a lasso on their Gram matrix. Coordinate descent solves that without reading the rows again.
"""

import math
from typing import Any

import numpy as np

from mailmargin.support import progress
from mailmargin.support.jit import compiled
from mailmargin.svm.linear.hessians import gram_matrix, squared_entries
from mailmargin.svm.linear.problem import LinearProblem, LinearSolution, LinearState
from mailmargin.svm.linear.rows import REORDER, add_rows, margins, submatrix
from mailmargin.svm.linear.solver import centring_shift, ending, prepare
from mailmargin.svm.stopping import Budget, Stop

# Columns that a working set may gain in one step, beyond doubling.
_NEW_COLUMNS = 128
# Columns up to which choosing among them costs more than it saves.
_FEW_COLUMNS = 32
# Columns in a working set. Their Gram matrix takes 32 MB. If more have a weight, the worst violators take turns.
_MOST_COLUMNS = 2000
# Steps, after which the solve is called stalled.
_MOST_STEPS = 1000
# The share of the violation that a step's lasso leaves. Going further is wasted while the rows in it change.
_REDUCTION = 0.03
# Multiply-adds of one step's lasso, between looks at the clock.
_LASSO_WORK = 3e8
# Its passes over the columns, however few they are. With a huge C the Gram matrix is singular, and more gain nothing.
_LASSO_PASSES = 3000
# The least violation that a unit of error in a weight's slope counts for. With a huge C, margins say little.
_LEAST_SCALE = 0.01
# The share of the predicted gain that a step must make (Armijo's rule).
_SUFFICIENT_GAIN = 0.01
# Times that the line search may halve a step.
_MOST_HALVINGS = 40


def solve_l1(
    rows: Any,
    signs: np.ndarray,
    costs: np.ndarray | float,
    *,
    fit_intercept: bool = True,
    tol: float = 1e-4,
    start: LinearState | None = None,
    budget: Budget | None = None,
    n_jobs: int | None = None,
) -> LinearSolution:
    """As `solve_linear`, with no alphas.

    A weight's violation is about how far the margins would move, as one vector, if that weight alone were put right.
    """
    problem, centre, _ = prepare(rows, signs, costs, "squared_hinge", fit_intercept, tol, n_jobs)
    start = start or LinearState.zero(problem.rows)
    intercept = start.intercept + centring_shift(start.weights, centre) if fit_intercept else 0.0
    method = _ProximalNewton(problem, start.weights, intercept)
    budget = budget or Budget()
    steps = 0
    stop = None
    with progress.task("Fitting the linear SVM") as bar:
        while method.violation > problem.tol and not stop:
            moved = method.advance()
            steps += 1
            stop = budget.spent(steps) or (None if moved and steps < _MOST_STEPS else Stop.STALLED)
            bar.update(detail=f"violation {method.violation:.2g}, stopping at {tol:g}")
    stop = ending(method.violation <= problem.tol, method.violation, stop, problem, tol)
    intercept = method.intercept - centring_shift(method.weights, centre)
    return LinearSolution(method.weights, intercept, np.zeros(0), steps, method.violation, stop)


class _ProximalNewton:
    def __init__(self, problem: LinearProblem, weights: np.ndarray, intercept: float) -> None:
        self.problem = problem
        self.weights = weights.astype(np.float64)
        self.intercept = intercept
        self._shortfalls = 1 - problem.signs * (margins(problem.rows, self.weights, n_jobs=problem.n_jobs) + intercept)
        curvatures = add_rows(squared_entries(problem.rows), 2 * problem.costs, np.zeros(problem.rows.width))
        self._used = np.flatnonzero(curvatures)
        self.weights[curvatures == 0] = 0
        typical = 2 * problem.costs[problem.costs > 0].mean()
        self._scales = np.maximum(1 / np.sqrt(typical * curvatures[self._used]), _LEAST_SCALE)
        self._intercept_scale = max(1 / math.sqrt(typical * 2 * problem.costs.sum()), _LEAST_SCALE)
        self._violations = np.empty(len(self._used))
        self._measure()

    def _measure(self) -> None:
        """Find the loss's downhill slope for each column in use, and the violations."""
        problem = self.problem
        pulls = 2 * problem.costs * problem.signs * np.maximum(self._shortfalls, 0)
        self._downhill = add_rows(problem.rows, pulls, np.zeros(problem.rows.width))[self._used]
        self._intercept_downhill = float(pulls.sum()) if problem.fit_intercept else 0.0
        worst = _fill_violations(self.weights[self._used], self._downhill, self._scales, self._violations)
        self.violation = max(worst, self._intercept_scale * abs(self._intercept_downhill))

    def advance(self) -> bool:
        """Take one step. False if rounding leaves nothing to gain."""
        problem = self.problem
        places = self._working_set()
        columns = self._used[places]
        changes, intercept_change = self._lasso_step(places)
        direction = np.zeros(problem.rows.width)
        direction[columns] = changes
        gains = problem.signs * (margins(problem.rows, direction, n_jobs=problem.n_jobs) + intercept_change)
        slope = float(changes @ self._downhill[places]) + intercept_change * self._intercept_downhill
        length = _line_search(problem.costs, self._shortfalls, gains, self.weights[columns], changes, slope)
        self.weights[columns] += length * changes
        self.intercept += length * intercept_change
        self._shortfalls -= length * gains
        self._measure()
        return bool(length and gains.any())

    def _working_set(self) -> np.ndarray:
        """Places among the columns in use."""
        if len(self._used) <= _FEW_COLUMNS:
            return np.arange(len(self._used))
        has_weight = self.weights[self._used] != 0
        count = int(np.count_nonzero(has_weight))
        places = np.flatnonzero(has_weight | (self._violations > 0))
        size = min(2 * count + _NEW_COLUMNS, _MOST_COLUMNS)
        if len(places) <= size:
            return places
        priorities = self._violations[places]
        if count + _NEW_COLUMNS <= _MOST_COLUMNS:
            priorities[has_weight[places]] = math.inf
        return np.sort(places[np.argpartition(priorities, -size)[-size:]])

    def _lasso_step(self, places: np.ndarray) -> tuple[np.ndarray, float]:
        """The changes to the working set's weights, and to the intercept, that minimise the quadratic model."""
        problem = self.problem
        short = np.flatnonzero((self._shortfalls > 0) & (problem.costs > 0))
        columns = self._used[places]
        gram = gram_matrix(submatrix(problem.rows, short, columns), 2 * problem.costs[short], problem.fit_intercept)
        weights = self.weights[columns]
        enough = _REDUCTION * self.violation
        intercept_change = _lasso(gram, self._downhill[places], self._intercept_downhill, self._scales[places],
                                  enough, weights)  # fmt: skip
        return weights - self.weights[columns], intercept_change


@compiled(forceinline=True)
def _excess(weight: float, downhill: float) -> float:
    """By how much the loss's slope exceeds what the penalty can hold."""
    return abs(downhill - np.sign(weight)) if weight != 0 else max(abs(downhill) - 1, 0.0)


@compiled
def _fill_violations(weights: np.ndarray, downhill: np.ndarray, scales: np.ndarray, violations: np.ndarray) -> float:
    """Fill `violations`, and return the worst. Each array is [columns]."""
    worst = 0.0
    for j in range(len(weights)):
        violations[j] = scales[j] * _excess(weights[j], downhill[j])
        worst = max(worst, violations[j])
    return worst


@compiled(fastmath=REORDER)
def _line_search(
    costs: np.ndarray, shortfalls: np.ndarray, gains: np.ndarray, weights: np.ndarray, changes: np.ndarray, slope: float
) -> float:
    """The share of the step to take. The first three arrays are [rows], and the next two [working set].

    The whole step adds `gains` to the signed margins, and `changes` to the weights.
    """
    crossings = 0
    for i in range(len(gains)):
        crossings += 0 if (shortfalls[i] > 0) == (shortfalls[i] > gains[i]) else 1
    if not crossings:
        return 1.0  # The quadratic model is exact, and near the end its gain is too small to measure.
    predicted = slope - _penalty_added(weights, changes, 1.0)
    length = 1.0
    for _ in range(_MOST_HALVINGS):
        loss_saved = 0.0
        for i in range(len(gains)):
            before = max(shortfalls[i], 0.0)
            after = max(shortfalls[i] - length * gains[i], 0.0)
            loss_saved += costs[i] * ((before - after) * (before + after))
        if loss_saved - _penalty_added(weights, changes, length) >= _SUFFICIENT_GAIN * length * predicted:
            return length
        length /= 2
    return 0.0


@compiled
def _penalty_added(weights: np.ndarray, changes: np.ndarray, length: float) -> float:
    added = 0.0
    for j in range(len(weights)):
        added += abs(weights[j] + length * changes[j]) - abs(weights[j])
    return added


@compiled(fastmath={"contract"})
def _lasso(
    gram: np.ndarray, downhill: np.ndarray, intercept_downhill: float, scales: np.ndarray, enough: float,
    weights: np.ndarray,
) -> float:  # fmt: skip
    """Coordinate descent on `weights` until no violation exceeds `enough`. Returns the change in the intercept.

    `gram` is [columns + 1, columns + 1], with the intercept last; the other arrays are [columns]. Changes `weights`,
    and spoils `gram` and `downhill`.
    """
    size = len(weights)
    # The best intercept follows from the weights. Putting it in centres the columns, which descent does far better on.
    total = gram[size, size] if gram[size, size] > 0 else np.inf
    intercept_change = intercept_downhill / total
    for j in range(size):
        mean = gram[size, j] / total
        floor = 1e-12 * gram[j, j] + 1e-300  # Outweighs rounding, and sends the weight of an empty column to zero.
        downhill[j] -= mean * intercept_downhill
        for k in range(size):
            gram[j, k] -= mean * gram[size, k]
        gram[j, j] = max(gram[j, j], floor)

    work = 0.0
    for _ in range(_LASSO_PASSES):
        worst = 0.0
        work += 20 * size  # A visit to a column costs about this many multiply-adds.
        for j in range(size):
            excess = _excess(weights[j], downhill[j])
            worst = max(worst, scales[j] * excess)
            if scales[j] * excess > enough / 2:
                pull = weights[j] * gram[j, j] + downhill[j]
                weight = np.sign(pull) * max(abs(pull) - 1, 0.0) / gram[j, j]
                change = weight - weights[j]
                weights[j] = weight
                intercept_change -= change * gram[size, j] / total
                for k in range(size):
                    downhill[k] -= change * gram[j, k]
                work += size
        if worst <= enough or work >= _LASSO_WORK:
            break
    return intercept_change
