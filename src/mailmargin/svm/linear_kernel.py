"""The linear kernel's dual solution, found by the linear solver.

With many rows, a large C or unscaled columns, SMO needs millions of steps to get where Newton's method gets in fifty.
A kernel model keeps only coefficients, so it is they, and not the solver's weights, that are checked before returning.
"""

from typing import Any

import numpy as np

from mailmargin.svm.exact.solver import KernelSolution
from mailmargin.svm.linear.rows import Rows, add_rows, as_rows, margins
from mailmargin.svm.linear.solver import LinearSolution, solve_linear
from mailmargin.svm.stopping import Budget, Stop

WIDEST = 2**24  # The linear solver keeps a weight for every column, used or not.
_EASY_FOR_SMO = 2000  # Rows, times C, times the largest square.
_MOST_REFINED = 300_000  # Free rows times columns.


def is_hard_for_smo(rows: Any, costs: np.ndarray) -> bool:
    largest = float(max(rows.max(), -rows.min()))
    return rows.shape[1] <= WIDEST and len(costs) * float(costs.max()) * largest * largest > _EASY_FOR_SMO


def solve_linear_kernel(
    matrix: Any, signs: np.ndarray, costs: np.ndarray, *, tol: float, budget: Budget, n_jobs: int | None
) -> KernelSolution:
    """As `solve_kernel`, and to the same stopping rule."""
    rows, start, iterations = as_rows(matrix), None, 0
    for aim in (tol / 10, tol / 1000):
        primal = solve_linear(rows, signs, costs, tol=aim, start=start, budget=budget, n_jobs=n_jobs)
        start, iterations = primal, iterations + primal.iterations
        coefficients = _coefficients(matrix, rows, signs, costs, primal)
        weights = add_rows(rows, coefficients, np.zeros(rows.width))
        products = margins(rows, weights, n_jobs=n_jobs)
        # Any intercept from `top` to `bottom` is optimal. LIBSVM takes the middle.
        top = (signs - products)[coefficients < np.maximum(signs * costs, 0)].max(initial=-np.inf)
        bottom = (signs - products)[coefficients > np.minimum(signs * costs, 0)].min(initial=np.inf)
        if top - bottom <= tol or primal.stop != Stop.CONVERGED:
            break
    stop = Stop.CONVERGED if top - bottom <= tol else Stop.worst({primal.stop, Stop.STALLED})
    intercept = float((top + bottom) / 2)
    if stop != Stop.CONVERGED or not np.isfinite(intercept):
        intercept = primal.intercept + float(np.mean(margins(rows, primal.weights, n_jobs=n_jobs) - products))
    objective = float(coefficients @ signs - weights @ weights / 2)
    return KernelSolution(
        coefficients, intercept, products + intercept, objective, max(top - bottom, 0), iterations, stop
    )


def _coefficients(matrix: Any, rows: Rows, signs: np.ndarray, costs: np.ndarray, primal: LinearSolution) -> np.ndarray:
    """Sign times alpha, with the free ones nudged so that they balance and, if that is cheap, add up to the weights."""
    coefficients = signs * primal.alphas
    free = np.flatnonzero((primal.alphas > 0) & (primal.alphas < costs))
    if len(free):
        coefficients[free] -= coefficients.sum() / len(free)
    if 0 < len(free) * rows.width <= _MOST_REFINED:
        block = matrix[free] if isinstance(matrix, np.ndarray) else matrix[free].toarray()
        shortfall = primal.weights - add_rows(rows, coefficients, np.zeros(rows.width))
        nudges = np.linalg.lstsq((block - block.mean(axis=0, dtype=np.float64)).T, shortfall, rcond=1e-10)[0]
        coefficients[free] += nudges - nudges.mean()
    return signs * (signs * coefficients).clip(0, costs)
