"""Two ways to solve for a Newton step, whose last entry is the intercept's.

The Hessian is `I + penalty * sum C_i x_i x_i'` over the free rows, with a 1 appended to x if there is an intercept.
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

# Columns past which factoring the Hessian would hold up Ctrl-C, and conjugate gradients take over.
FACTORED_WIDTH = 2500
# What the diagonal is multiplied by, to outweigh rounding in the updates and in columns that repeat one another.
DIAGONAL_GROWTH = 1 + 1e-13
# Rows in one call to BLAS, between looks at the clock.
_BLOCK_ROWS = 2048
# The same for thin rows, each of which is far less work.
_THIN_BLOCK_ROWS = 40_000
# The share of entries filled, below which rows are thin. BLAS is some 50 times as fast on each product, and 7^2 is 49.
_THIN = 1 / 7
# Conjugate gradient steps for one Newton step. An inexact step still goes downhill.
_MAX_CONJUGATE_STEPS = 250
# The gain of a step, times the steps so far, as a share of the whole gain, at which they stop (Nash's test).
_LEVELLED = 1e-3


class FactoredHessian:
    """Solves with the Hessian itself, which it updates by the rows that became or ceased to be free."""

    def __init__(self, problem: LinearProblem) -> None:
        self.problem = problem
        size = problem.rows.width + 1
        self._gram = np.zeros((size, size))  # For thin rows, the half that its transpose completes.
        self._thin = is_thin(problem.rows)
        self._included = np.zeros(len(problem.signs), np.bool_)
        self._plain = regulariser_diagonal(problem)

    def solve(self, free: np.ndarray, penalty: float, downhill: np.ndarray, budget: Budget) -> np.ndarray:
        changed = np.flatnonzero(free != self._included)
        if len(changed) >= np.count_nonzero(free):
            self._gram[:] = 0
            self._included[:] = False
            changed = np.flatnonzero(free)
        entering = free[changed]
        self._include(changed[entering], True, budget)
        self._include(changed[~entering], False, budget)
        hessian = penalty * (self._gram + self._gram.T if self._thin else self._gram)
        hessian.flat[:: len(hessian) + 1] = np.abs(hessian.diagonal()) * DIAGONAL_GROWTH + self._plain
        scales = hessian.diagonal() ** -0.5
        hessian *= scales
        hessian *= scales[:, None]
        return scales * np.linalg.solve(hessian, scales * downhill)

    def _include(self, chosen: np.ndarray, entering: bool, budget: Budget) -> None:
        problem = self.problem
        sign = 1.0 if entering else -1.0
        for part in _blocks(chosen, self._thin):
            _add_outer_products(problem.rows, self._thin, part, problem.costs, sign, problem.fit_intercept, self._gram)
            self._included[part] = entering
            if budget.spent():
                return


def gram_matrix(rows: Rows, costs: np.ndarray, fit_intercept: bool) -> np.ndarray:
    """`sum costs_i x_i x_i'`, with a 1 appended to x if there is an intercept, and a 0 if not."""
    gram = np.zeros((rows.width + 1, rows.width + 1))
    thin = is_thin(rows)
    for part in _blocks(np.arange(len(costs)), thin):
        _add_outer_products(rows, thin, part, costs, 1.0, fit_intercept, gram)
    return gram + gram.T if thin else gram


def design_matrix(problem: LinearProblem) -> np.ndarray:
    """[rows, columns + 1]: each row, with a 1 appended if there is an intercept, and a 0 if not."""
    count = len(problem.signs)
    design = np.zeros((count, problem.rows.width + 1))
    _gather(problem.rows, np.arange(count), np.ones(count), problem.fit_intercept, design)
    return design


def _blocks(chosen: np.ndarray, thin: bool) -> list[np.ndarray]:
    step = _THIN_BLOCK_ROWS if thin else _BLOCK_ROWS
    return [chosen[first : first + step] for first in range(0, len(chosen), step)]


def _add_outer_products(
    rows: Rows, thin: bool, chosen: np.ndarray, costs: np.ndarray, sign: float, fit_intercept: bool, gram: np.ndarray
) -> None:
    if thin:
        _add_half_squares(rows, chosen, costs, sign, fit_intercept, gram)
    else:
        block = np.zeros((len(chosen), len(gram)))
        _gather(rows, chosen, costs, fit_intercept, block)
        (np.add if sign > 0 else np.subtract)(gram, block.T @ block, out=gram)


class IterativeHessian:
    """Solves by conjugate gradients, scaled by the Hessian's diagonal so that the columns' units do not matter."""

    def __init__(self, problem: LinearProblem) -> None:
        self.problem = problem
        self._squares = squared_entries(problem.rows)
        self._plain = regulariser_diagonal(problem)

    def solve(self, free: np.ndarray, penalty: float, downhill: np.ndarray, budget: Budget) -> np.ndarray:
        chosen = np.flatnonzero(free)
        strengths = penalty * self.problem.costs[chosen]
        diagonal = self._plain + self._combine(self._squares, chosen, strengths)
        solution = np.zeros_like(downhill)
        residual = downhill.copy()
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
            if step * length * size <= _LEVELLED * gained or budget.spent():
                break
            scaled = residual / diagonal
            previous = size
            size = residual @ scaled
            search = scaled + size / previous * search
        return solution

    def _combine(self, rows: Rows, chosen: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        total = np.zeros(rows.width + 1)
        add_rows(rows, amounts, total[:-1], chosen)
        total[-1] = amounts.sum() if self.problem.fit_intercept else 0.0
        return total


def is_thin(rows: Rows) -> bool:
    """Whether the Hessian is built sooner entry by entry than by BLAS."""
    return not isinstance(rows, DenseRows) and entry_count(rows) < _THIN * row_count(rows) * rows.width


def regulariser_diagonal(problem: LinearProblem) -> np.ndarray:
    """The Hessian of |w|^2 / 2, with a trace for the intercept so that it can be inverted when no row is free."""
    return np.append(np.ones(problem.rows.width), 1e-6 * min(problem.costs.mean(), 1.0))


def squared_entries(rows: Rows) -> Rows:
    if isinstance(rows, BinaryRows):
        return rows._replace(scales=rows.scales**2)
    return DenseRows(rows.values**2) if isinstance(rows, DenseRows) else rows._replace(values=rows.values**2)


@compiled
def _gather(rows: Rows, chosen: np.ndarray, costs: np.ndarray, fit_intercept: bool, block: np.ndarray) -> None:
    """Fill the zeros of `block` [chosen, columns + 1] with each row times the root of its entry in `costs` [rows]."""
    for k in range(len(chosen)):
        root = math.sqrt(costs[chosen[k]])
        row_add(rows, chosen[k], root, block[k])
        block[k, -1] = root if fit_intercept else 0.0


@compiled
def _add_half_squares(
    rows: Any, chosen: np.ndarray, costs: np.ndarray, sign: float, fit_intercept: bool, gram: np.ndarray
) -> None:
    """Add half of each `chosen` row's outer product to `gram` [columns + 1, columns + 1], visiting only its entries.

    The transpose is the other half. `costs` is [rows].
    """
    appended = 1.0 if fit_intercept else 0.0
    for i in chosen:
        cost = sign * costs[i]
        first = np.uint64(rows.starts[i])
        for k in range(first, np.uint64(rows.starts[i + 1])):
            column = rows.columns[k]
            amount = cost * row_entry(rows, i, k)
            for earlier in range(first, k):
                gram[column, rows.columns[earlier]] += amount * row_entry(rows, i, earlier)
            gram[column, column] += amount * row_entry(rows, i, k) / 2
            gram[column, -1] += amount * appended
        gram[-1, -1] += cost * appended / 2
