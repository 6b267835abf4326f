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
from mailmargin.svm.linear.rows import add_rows, margins, submatrix
from mailmargin.svm.linear.solver import centring_shift, ending, prepare
from mailmargin.svm.stopping import Budget, Stop

# Columns that a working set may gain in one step, beyond doubling.
_NEW_COLUMNS = 128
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
        self._measure()

    def _measure(self) -> None:
        """Find the loss's downhill slope for each column in use, and the violations."""
        problem = self.problem
        pulls = 2 * problem.costs * problem.signs * np.maximum(self._shortfalls, 0)
        self._downhill = add_rows(problem.rows, pulls, np.zeros(problem.rows.width))[self._used]
        self._intercept_downhill = float(pulls.sum()) if problem.fit_intercept else 0.0
        weights = self.weights[self._used]
        excess = np.where(weights != 0, np.abs(self._downhill - np.sign(weights)), np.abs(self._downhill) - 1)
        self._violations = self._scales * np.maximum(excess, 0)
        worst = float(self._violations.max(initial=0))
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
        length = self._line_search(self.weights[columns], changes, gains, slope)
        self.weights[columns] += length * changes
        self.intercept += length * intercept_change
        self._shortfalls -= length * gains
        self._measure()
        return bool(length and gains.any())

    def _working_set(self) -> np.ndarray:
        """Places among the columns in use."""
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

    def _line_search(self, weights: np.ndarray, changes: np.ndarray, gains: np.ndarray, slope: float) -> float:
        """The share of the step to take. `gains` is what the whole step adds to each signed margin."""
        was_short = self._shortfalls > 0
        if np.array_equal(was_short, self._shortfalls > gains):
            return 1.0  # The quadratic model is exact, and near the end its gain is too small to measure.
        before = np.maximum(self._shortfalls, 0)
        predicted = slope - float((np.abs(weights + changes) - np.abs(weights)).sum())
        length = 1.0
        for _ in range(_MOST_HALVINGS):
            after = np.maximum(self._shortfalls - length * gains, 0)
            loss_saved = self.problem.costs @ ((before - after) * (before + after))
            penalty_added = (np.abs(weights + length * changes) - np.abs(weights)).sum()
            if loss_saved - penalty_added >= _SUFFICIENT_GAIN * length * predicted:
                return length
            length /= 2
        return 0.0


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
            excess = abs(downhill[j] - np.sign(weights[j])) if weights[j] != 0 else abs(downhill[j]) - 1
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
