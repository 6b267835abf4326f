"""Small, narrow problems in one compiled call: the method of newton.py, with every row in play throughout.

Python's share of a Newton step would cost ten times what such a problem's arithmetic does. This is only a first
attempt. A problem that it does not finish is left to solver.py.
"""

import math

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.linear import newton
from mailmargin.svm.linear.hessians import DIAGONAL_GROWTH, design_matrix, regulariser_diagonal
from mailmargin.svm.linear.newton import InPlay
from mailmargin.svm.linear.problem import LinearProblem, LinearSolution, worst_violation
from mailmargin.svm.linear.rows import REORDER
from mailmargin.svm.stopping import Budget, Stop

# Rows above which it pays to set some aside.
_MOST_ROWS = 2000
# Columns above which LAPACK factors the Hessian sooner.
_MOST_COLUMNS = 64
# Rows times columns squared, above which BLAS builds it sooner.
_MOST_PRODUCTS = 1_000_000
# Newton steps in the attempt. Most problems need fewer than half as many.
_MOST_STEPS = 200


def solve_small(problem: LinearProblem, budget: Budget) -> LinearSolution | None:
    """The solution, if the problem is small and the attempt succeeds."""
    count = len(problem.signs)
    width = problem.rows.width
    if count > _MOST_ROWS or width > _MOST_COLUMNS or count * width**2 > _MOST_PRODUCTS:
        return None
    if budget.spent(_MOST_STEPS):  # An attempt that is cut short leaves no model.
        return None
    anchors = np.zeros(count)
    alphas = np.zeros(count)
    play = InPlay(np.arange(count), problem.signs, problem.costs, problem.upper, anchors, alphas, -problem.goals)
    point = np.zeros(width + 1)
    steps, violation = _take_steps(
        design_matrix(problem), regulariser_diagonal(problem), play, problem.squared, newton.first_penalty(problem),
        float(problem.tol), point,
    )  # fmt: skip
    if not violation <= problem.tol:
        return None
    return LinearSolution(point[:-1], float(point[-1]), alphas, steps, violation, Stop.CONVERGED)


@compiled(fastmath=REORDER)
def _take_steps(
    design: np.ndarray, plain: np.ndarray, play: InPlay, squared: bool, penalty: float, tol: float, point: np.ndarray
) -> tuple[int, float]:
    """Move `point` [columns + 1] and `play` from zero to the optimum. Returns the steps, and the violation or infinity.

    `design` is [rows, columns + 1], and `plain` [columns + 1] is the diagonal of the regulariser's Hessian.
    """
    count, size = design.shape
    free = np.zeros(count, np.bool_)
    was_free = np.zeros(count, np.bool_)
    slopes = np.zeros(count)
    downhill = np.zeros(size)
    direction = np.zeros(size)
    hessian = np.zeros((size, size))
    _follow_margins(design, play, penalty, free, downhill)
    for step in range(1, _MOST_STEPS + 1):
        _fill_hessian(design, plain, play.costs, penalty, free, hessian)
        _solve_by_cholesky(hessian, downhill, direction)
        descent = _dot(downhill, direction)
        if not math.isfinite(descent):
            break
        distance = 0.0
        for i in range(count):
            was_free[i] = free[i]
            slopes[i] = play.signs[i] * _dot(design[i], direction)
            distance = max(distance, abs(slopes[i]))
        length = newton.line_search(play, penalty, slopes, _dot(direction[:-1], direction[:-1]), descent)
        for j in range(size):
            point[j] += length * direction[j]
        for j in range(size - 1):
            downhill[j] -= length * direction[j]
        for i in range(count):
            play.surpluses[i] += length * slopes[i]
        _follow_margins(design, play, penalty, free, downhill)

        worst = 0.0 if squared else worst_violation(play.alphas, play.surpluses, play.upper)
        same_rows_are_free = True
        for i in range(count):
            same_rows_are_free &= free[i] == was_free[i]
        if max(worst, distance) <= tol and same_rows_are_free:
            return step, max(worst, distance)
        if worst > tol and distance <= worst:
            for i in range(count):
                play.anchors[i] = play.alphas[i]
            penalty = min(penalty * newton.PENALTY_GROWTH, newton.MAX_PENALTY)
            _follow_margins(design, play, penalty, free, downhill)
    return _MOST_STEPS, math.inf


@compiled(fastmath=REORDER, forceinline=True)
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@compiled(fastmath=REORDER)
def _follow_margins(design: np.ndarray, play: InPlay, penalty: float, free: np.ndarray, downhill: np.ndarray) -> None:
    """Set the alphas and `free` [rows] from the surpluses, and add what that changes to `downhill` [columns + 1]."""
    changes = newton.move_alphas(play, penalty, play.alphas, free)
    for i in range(len(changes)):
        if changes[i] != 0:
            for j in range(len(downhill)):
                downhill[j] += changes[i] * design[i, j]


@compiled(fastmath=REORDER)
def _fill_hessian(
    design: np.ndarray, plain: np.ndarray, costs: np.ndarray, penalty: float, free: np.ndarray, hessian: np.ndarray
) -> None:
    """Fill `hessian` [columns + 1, columns + 1] from the `free` rows. Whole rows of it vectorise best."""
    size = len(plain)
    for j in range(size):
        for k in range(size):
            hessian[j, k] = 0.0
    for i in range(len(free)):
        if free[i]:
            for j in range(size):
                amount = penalty * costs[i] * design[i, j]
                for k in range(size):
                    hessian[j, k] += amount * design[i, k]
    for j in range(size):
        hessian[j, j] = hessian[j, j] * DIAGONAL_GROWTH + plain[j]


@compiled(fastmath=REORDER)
def _solve_by_cholesky(matrix: np.ndarray, right: np.ndarray, solution: np.ndarray) -> None:
    """Fill `solution` [size], with NaN if rounding has left `matrix` indefinite. Its lower half becomes the factor."""
    size = len(right)
    for j in range(size):
        for k in range(j):
            matrix[j, k] = (matrix[j, k] - _dot(matrix[j, :k], matrix[k, :k])) / matrix[k, k]
        matrix[j, j] = np.sqrt(matrix[j, j] - _dot(matrix[j, :j], matrix[j, :j]))
        solution[j] = (right[j] - _dot(matrix[j, :j], solution[:j])) / matrix[j, j]
    for j in range(size - 1, -1, -1):
        solution[j] /= matrix[j, j]
        for k in range(j):
            solution[k] -= solution[j] * matrix[j, k]
