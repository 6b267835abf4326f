"""The linear kernel's dual solution, found by the linear solver.

With many rows, a large C or unscaled columns, SMO needs millions of steps to get where Newton's method gets in fifty.
A kernel model is its coefficients, so it is they that are checked before returning. With a column such as a
timestamp, no float64 coefficients add up to the right weights, and the solution carries the weights as well.
"""

from typing import Any

import numpy as np

from mailmargin.svm.exact import smo
from mailmargin.svm.exact.problem import KernelSolution, Problem
from mailmargin.svm.linear.problem import LinearSolution
from mailmargin.svm.linear.regression import solve_regression, spread_of
from mailmargin.svm.linear.rows import Rows, add_rows, as_rows, margins, squared_lengths
from mailmargin.svm.linear.solver import solve_linear
from mailmargin.svm.machines import Machine
from mailmargin.svm.stopping import Budget, Stop

# The machines that the linear solver can fit.
LINEAR_KINDS = ("c_svc", "epsilon_svr")
# Weights that are affordable (128 MB). The linear solver keeps one for every column, used or not.
WIDEST = 2**24
# Rows, times C, times the largest square, which is roughly how many steps SMO needs. Below this it is the faster.
_EASY_FOR_SMO = 2000
# Free variables times columns, up to which a least-squares correction of the coefficients is cheap.
_MOST_REFINED = 300_000


def suits_linear_solver(machine: Machine, rows: Any, problem: Problem) -> bool:
    if machine.kind not in LINEAR_KINDS or rows.shape[1] > WIDEST:
        return False
    largest = float(max(rows.max(), -rows.min()))
    return len(problem.targets) * float(problem.costs.max()) * largest * largest > _EASY_FOR_SMO


def solve_linear_kernel(
    matrix: Any, machine: Machine, problem: Problem, *, tol: float, budget: Budget, n_jobs: int | None
) -> KernelSolution:
    """As `solve_matrix`, and to the same stopping rule. Every row must have a cost."""
    signs = problem.signs
    costs = problem.costs
    row_of = np.arange(len(signs)) // (2 if machine.regresses else 1)
    rows = as_rows(matrix)
    primal = None
    iterations = 0
    for aim in (tol / 10, tol / 1000):
        options: dict[str, Any] = {"budget": budget, "n_jobs": n_jobs, "loss": "hinge"}
        if machine.regresses:
            values = problem.targets[::2] + machine.epsilon
            spread = spread_of(values, costs[::2])
            primal = solve_regression(matrix, values, costs[::2], machine.epsilon, tol=aim / spread, **options)
            primal.violation *= spread
        else:
            primal = solve_linear(rows, signs, costs, tol=aim, start=primal, **options)
        iterations += primal.iterations
        coefficients = _coefficients(matrix, rows, row_of, problem, primal)
        weights = add_rows(rows, coefficients, np.zeros(rows.width), row_of)
        products = margins(rows, weights, row_of, n_jobs)
        dual = smo.Dual(coefficients, problem.targets - products, problem.lower, problem.upper, False)
        violation, intercept, _ = smo.summarise(dual)
        can_be_summed = _rounding_of_sums(rows, row_of, coefficients) <= tol
        if violation <= tol and can_be_summed:
            objective = float(coefficients @ problem.targets - weights @ weights / 2)
            return KernelSolution(
                coefficients, intercept, products + intercept, objective, violation, iterations, Stop.CONVERGED
            )
        if primal.stop != Stop.CONVERGED or not can_be_summed:
            break
    assert primal is not None
    own_margins = margins(rows, primal.weights, row_of, n_jobs) + primal.intercept
    objective = float(coefficients @ problem.targets - primal.weights @ primal.weights / 2)
    return KernelSolution(
        coefficients, primal.intercept, own_margins, objective, primal.violation, iterations, primal.stop,
        weights=primal.weights,
    )  # fmt: skip


def _rounding_of_sums(rows: Rows, row_of: np.ndarray, coefficients: np.ndarray) -> float:
    """About the error of a margin that another program adds up from kernel values, in float64."""
    lengths = np.sqrt(squared_lengths(rows))
    return float(np.finfo(np.float64).eps * lengths.max() * (np.abs(coefficients) @ lengths[row_of]))


def _coefficients(matrix: Any, rows: Rows, row_of: np.ndarray, problem: Problem, primal: LinearSolution) -> np.ndarray:
    """Sign times alpha, with the free ones nudged so that they balance and, if that is cheap, add up to the weights."""
    costs = problem.costs
    at_bound = primal.alphas >= costs * (1 - 1e-15)  # Regression's were scaled, and scaled back.
    coefficients = problem.signs * np.where(at_bound, costs, primal.alphas)
    free = np.flatnonzero((primal.alphas > 0) & ~at_bound)
    if len(free):
        coefficients[free] -= coefficients.sum() / len(free)
    if 0 < len(free) * rows.width <= _MOST_REFINED:
        block = matrix[row_of[free]]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        shortfall = primal.weights - add_rows(rows, coefficients, np.zeros(rows.width), row_of)
        nudges = np.linalg.lstsq((block - block.mean(axis=0, dtype=np.float64)).T, shortfall, rcond=1e-10)[0]
        coefficients[free] += nudges - nudges.mean()
    return coefficients.clip(problem.lower, problem.upper)
