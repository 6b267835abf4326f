"""Two ways to solve for a Newton step, whose last entry is the intercept's.

The Hessian is `I + sharpness * sum C_i x_i x_i'` over the curved rows, with a 1 appended to x if there is an intercept.
"""

import math
from typing import Any

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.linear.problem import LinearProblem
from mailmargin.svm.linear.rows import (
    BinaryRows,
    DenseRows,
    Rows,
    add_rows,
    entry_count,
    margins,
    row_add,
    row_count,
    row_entry,
)
from mailmargin.svm.stopping import Budget

FACTORED_WIDTH = 2500  # Past this, factoring the Hessian would hold up Ctrl-C, and conjugate gradients take over.
_BLOCK_ROWS = 2048
_MAX_CONJUGATE_STEPS = 250


class FactoredHessian:
    """Solves with the Hessian itself, which it updates by the rows that became or ceased to be curved."""

    def __init__(self, problem: LinearProblem) -> None:
        self.problem = problem
        size = problem.rows.width + 1
        self._gram = np.zeros((size, size))
        self._thin = is_thin(problem.rows)
        self._included = np.zeros(len(problem.signs), np.bool_)
        self._plain = _penalty_diagonal(problem)

    def solve(self, curved: np.ndarray, sharpness: float, downhill: np.ndarray, budget: Budget) -> np.ndarray:
        changed = np.flatnonzero(curved != self._included)
        if len(changed) >= np.count_nonzero(curved):
            self._gram[:] = self._included[:] = 0
            changed = np.flatnonzero(curved)
        entering = curved[changed]
        self._include(changed[entering], True, budget)
        self._include(changed[~entering], False, budget)
        hessian = sharpness * (self._gram + self._gram.T if self._thin else self._gram)
        # The relative term outweighs rounding in the updates, and in columns that repeat one another.
        hessian.flat[:: len(hessian) + 1] = np.abs(hessian.diagonal()) * (1 + 1e-13) + self._plain
        scales = hessian.diagonal() ** -0.5
        hessian *= scales
        hessian *= scales[:, None]
        return scales * np.linalg.solve(hessian, scales * downhill)

    def _include(self, chosen: np.ndarray, entering: bool, budget: Budget) -> None:
        problem, size = self.problem, len(self._gram)
        step = _BLOCK_ROWS * (20 if self._thin else 1)
        for first in range(0, len(chosen), step):
            part = chosen[first : first + step]
            if self._thin:
                _add_half_squares(
                    problem.rows, part, problem.costs, 1.0 if entering else -1.0, problem.fit_intercept, self._gram
                )
            else:
                block = np.zeros((len(part), size))
                _gather(problem.rows, part, problem.costs, problem.fit_intercept, block)
                (np.add if entering else np.subtract)(self._gram, block.T @ block, out=self._gram)
            self._included[part] = entering
            if budget.spent():
                return


class IterativeHessian:
    """Solves by conjugate gradients, scaled by the Hessian's diagonal so that the columns' units do not matter."""

    def __init__(self, problem: LinearProblem) -> None:
        self.problem = problem
        self._squares = _squared_entries(problem.rows)
        self._plain = _penalty_diagonal(problem)

    def solve(self, curved: np.ndarray, sharpness: float, downhill: np.ndarray, budget: Budget) -> np.ndarray:
        chosen = np.flatnonzero(curved)
        strengths = sharpness * self.problem.costs[chosen]
        diagonal = self._plain + self._combine(self._squares, chosen, strengths)
        solution, residual = np.zeros_like(downhill), downhill.copy()
        search = residual / diagonal
        size = residual @ search
        gained = 0.0
        for step in range(1, _MAX_CONJUGATE_STEPS + 1):
            if size <= 0:
                break
            products = margins(self.problem.rows, search[:-1], chosen, self.problem.n_jobs) + search[-1]
            image = self._plain * search + self._combine(self.problem.rows, chosen, strengths * products)
            length = size / (search @ image)
            solution += length * search
            residual -= length * image
            gained += length * size
            if step * length * size <= 1e-3 * gained or budget.spent():  # Nash's test: the quadratic has levelled.
                break
            scaled = residual / diagonal
            previous, size = size, residual @ scaled
            search = scaled + size / previous * search
        return solution

    def _combine(self, rows: Rows, chosen: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        total = np.zeros(rows.width + 1)
        add_rows(rows, amounts, total[:-1], chosen)
        total[-1] = amounts.sum() if self.problem.fit_intercept else 0.0
        return total


def is_thin(rows: Rows) -> bool:
    """Whether the Hessian is built sooner entry by entry than by BLAS, which is some 50 times as fast on each."""
    return not isinstance(rows, DenseRows) and 7 * entry_count(rows) < row_count(rows) * rows.width


def _penalty_diagonal(problem: LinearProblem) -> np.ndarray:
    """The Hessian of |w|^2 / 2, with a trace for the intercept so that it can be inverted when no row is curved."""
    return np.append(np.ones(problem.rows.width), 1e-6 * min(problem.costs.mean(), 1.0))


def _squared_entries(rows: Rows) -> Rows:
    if isinstance(rows, BinaryRows):
        return rows._replace(scales=rows.scales**2)
    return DenseRows(rows.values**2) if isinstance(rows, DenseRows) else rows._replace(values=rows.values**2)


@compiled
def _gather(rows: Rows, chosen: np.ndarray, costs: np.ndarray, fit_intercept: bool, block: np.ndarray) -> None:
    for k in range(len(chosen)):
        root = math.sqrt(costs[chosen[k]])
        row_add(rows, chosen[k], root, block[k])
        block[k, -1] = root * fit_intercept


@compiled
def _add_half_squares(
    rows: Any, chosen: np.ndarray, costs: np.ndarray, sign: float, fit_intercept: bool, gram: np.ndarray
) -> None:
    """Add half of each row's outer product with itself, visiting only its entries. The transpose is the rest."""
    for i in chosen:
        cost, first = sign * costs[i], np.uint64(rows.starts[i])
        for k in range(first, np.uint64(rows.starts[i + 1])):
            column, amount = rows.columns[k], cost * row_entry(rows, i, k)
            for earlier in range(first, k):
                gram[column, rows.columns[earlier]] += amount * row_entry(rows, i, earlier)
            gram[column, column] += amount * row_entry(rows, i, k) / 2
            gram[column, -1] += amount * fit_intercept
        gram[-1, -1] += cost * fit_intercept / 2
