"""Linear support vector regression, as the classifier's problem on each row twice.

One copy of a row must not fall more than epsilon below its value, and the other must not rise more than that above it.
"""

import math
from typing import Any

import numpy as np

from mailmargin.svm.linear.problem import LinearSolution
from mailmargin.svm.linear.solver import solve_linear


def spread_of(values: np.ndarray, costs: np.ndarray) -> float:
    """The weighted standard deviation of the values or, if they are all the same, 1."""
    largest = float(np.abs(values).max()) or 1.0
    scaled = values / largest  # So that no square overflows.
    shares = costs / costs.sum()
    spread = math.sqrt(shares @ np.square(scaled - shares @ scaled))
    return largest * spread if spread > 1e-12 * np.abs(scaled[costs > 0]).max() else 1.0


def solve_regression(
    matrix: Any, values: np.ndarray, costs: np.ndarray, epsilon: float, *, loss: str, fit_intercept: bool = True,
    **options: Any,
) -> LinearSolution:  # fmt: skip
    """Fit an array or CSR matrix to `values`. The loss and the `options` are `solve_linear`'s.

    `tol` and the violation are shares of `spread_of` the values. Each row has two alphas, one after the other.
    """
    # Both methods are tuned for margins of about 1, so the values are standardised.
    centre = float(np.average(values, weights=costs)) if fit_intercept else 0.0
    spread = spread_of(values, costs)
    signs = np.tile([1.0, -1.0], len(values))
    goals = (signs * np.repeat(values - centre, 2) - epsilon) / spread
    costs = np.repeat(costs / spread if loss == "hinge" else costs, 2)
    doubled = matrix[np.arange(len(signs)) // 2]
    solution = solve_linear(doubled, signs, costs, loss=loss, fit_intercept=fit_intercept, goals=goals, **options)
    solution.weights *= spread
    solution.alphas *= spread
    solution.intercept = centre + spread * solution.intercept
    return solution
