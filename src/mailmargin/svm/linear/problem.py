"""The linear SVM's problem, and the state that its two methods improve.

    minimise  |w|^2 / 2  +  sum_i C_i * loss(goal_i - y_i * (w . x_i + b))      loss(t) = max(0, t), or its square

A classifier's goals are 1; regression.py has others. The intercept b is not penalised. In the dual,
w = sum_i alpha_i * y_i * x_i, with 0 <= alpha_i <= upper_i and, when there is an intercept, sum_i alpha_i * y_i = 0.
The hinge has upper_i = C_i; its square has no upper bound, and adds ridge_i = 1 / (2 C_i) to the diagonal.

A row's surplus is its signed margin less its goal. Its violation is its projected dual gradient, in the same units.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.linear.rows import Rows
from mailmargin.svm.stopping import Stop

# A cost times a squared length, up to which float32 is accurate enough.
_LARGEST_SINGLE_SCALE = 1e4
# The tolerance below which it never is.
_FINEST_SINGLE_TOL = 1e-5


class LinearProblem(NamedTuple):
    """Each array is [rows]."""

    rows: Rows
    signs: np.ndarray
    goals: np.ndarray
    costs: np.ndarray
    upper: np.ndarray
    ridge: np.ndarray
    squared: bool
    fit_intercept: bool
    tol: float
    n_jobs: int | None
    paired: bool  # In regression, rows 2i and 2i + 1 are equal, and have the signs +1 and -1.


@dataclass
class LinearState:
    """Where a solve stands. A row's margin is `weights . row + intercept`."""

    weights: np.ndarray
    intercept: float
    alphas: np.ndarray

    @staticmethod
    def zero(rows: Rows, dtype: type = np.float64) -> "LinearState":
        """A cold start. With float32, weights take half the cache, and margins are good to about 1e-5."""
        return LinearState(np.zeros(rows.width, dtype), 0.0, np.zeros(0))


@dataclass
class LinearSolution(LinearState):
    iterations: int  # Rounds of descent, plus Newton steps.
    violation: float
    stop: Stop


def tolerates_float32(problem: LinearProblem, lengths: np.ndarray) -> bool:
    """Whether descent may round its weights or rows. `lengths` are the rows' squared lengths."""
    return bool(problem.tol >= _FINEST_SINGLE_TOL and problem.costs.max() * lengths.max() <= _LARGEST_SINGLE_SCALE)


@compiled
def row_violation(alpha: float, gradient: float, upper: float) -> float:
    """How far a row is from optimal, given its dual gradient `surplus + ridge * alpha`."""
    return max(gradient if alpha > 0 else 0.0, -gradient if alpha < upper else 0.0)


@compiled
def worst_violation(alphas: np.ndarray, gradients: np.ndarray, upper: np.ndarray) -> float:
    """The largest `row_violation`. Each array is [rows]."""
    worst = 0.0
    for i in range(len(alphas)):
        worst = max(worst, row_violation(alphas[i], gradients[i], upper[i]))
    return worst
