"""Newton's method on the primal, for tall or badly scaled data, where coordinate descent crawls.

Both losses are solved through one piecewise quadratic, in which a row's multiplier follows its signed margin m:

    alpha_i(m) = clip(anchor_i + sharpness * C_i * (1 - m), 0, upper_i)

The squared hinge is this with no anchor and a sharpness of 2. For the hinge it is an augmented Lagrangian: once the
quadratic is minimised, the alphas become the anchors and the sharpness grows, until no row violates. Only rows
strictly between their bounds ("curved" rows) enter the Hessian, and each step ends in an exact line search.
"""

import math
from typing import Any

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.linear_problem import LinearProblem, LinearState
from mailmargin.svm.rows import (
    REORDER,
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
_FIRST_STRENGTH = 10.0  # Sharpness times C. Starting gently keeps a huge C from making the first steps crawl.
_SHARPNESS_GROWTH = 4.0
_MAX_SHARPNESS = 1e7
_BLOCK_ROWS = 2048
_MAX_CONJUGATE_STEPS = 250


class Newton:
    """Improves `state` in place, from any weights."""

    def __init__(self, problem: LinearProblem, state: LinearState) -> None:
        self.problem, self.state = problem, state
        self.violation = math.inf
        self.converged = False
        self._sharpness = 2.0 if problem.squared else min(1.0, _FIRST_STRENGTH / problem.costs.mean())
        self._anchors = np.zeros_like(state.alphas) if problem.squared else state.alphas.copy()
        self._hessian = _Factored(problem) if problem.rows.width <= FACTORED_WIDTH else _Iterative(problem)
        self._point = np.append(state.weights.astype(np.float64), state.intercept)
        self._signed = self._signed_margins(self._point)
        if self._loss() > problem.costs.sum():  # Descent on unscaled data can leave weights that are worse than none.
            self._point[:] = self._signed[:] = 0
        self._curved = np.empty(len(state.alphas), np.bool_)
        self._pull = np.zeros(problem.rows.width)  # sum alpha_i y_i x_i
        state.alphas[:] = 0
        self._follow_margins()

    def advance(self, budget: Budget) -> None:
        """Take one Newton step."""
        problem, state = self.problem, self.state
        downhill, was_curved = self._downhill(), self._curved.copy()
        direction = self._hessian.solve(self._curved, self._sharpness, downhill, budget)
        slopes = self._signed_margins(direction)
        length = self._line_search(direction, slopes, float(downhill @ direction))
        self._point += length * direction
        self._signed += length * slopes
        self._follow_margins()
        state.weights, state.intercept = self._point[:-1].copy(), float(self._point[-1])

        # The full Newton step says how far the margins were from the quadratic's minimum.
        distance = max(slopes.max(), -slopes.min())
        gap = 0.0 if problem.squared else problem.violation(state.alphas, self._signed)
        self.violation = max(gap, distance)
        # A short step alone proves nothing: when costs are huge, rows that should let go still pin the margins.
        self.converged = self.violation <= problem.tol and (np.array_equal(was_curved, self._curved) or self._level())
        if gap > problem.tol and distance <= gap:
            self._anchors[:] = state.alphas
            self._sharpness = min(self._sharpness * _SHARPNESS_GROWTH, _MAX_SHARPNESS)
            self._follow_margins()

    def _downhill(self) -> np.ndarray:
        imbalance = np.einsum("i,i", self.problem.signs, self.state.alphas) if self.problem.fit_intercept else 0.0
        return np.append(self._pull - self._point[:-1], imbalance)

    def _level(self) -> bool:
        """Whether the gradient is small beside the terms that make it up."""
        downhill, tol = self._downhill(), self.problem.tol
        balanced = abs(downhill[-1]) <= tol * self.state.alphas.max()
        return balanced and np.linalg.norm(downhill[:-1]) <= tol * np.linalg.norm(self._point[:-1])

    def _loss(self) -> float:
        shortfalls = np.maximum(1 - self._signed, 0)
        return float(self.problem.costs @ (shortfalls**2 if self.problem.squared else shortfalls))

    def _signed_margins(self, point: np.ndarray) -> np.ndarray:
        products = margins(self.problem.rows, point[:-1], n_jobs=self.problem.n_jobs)
        products += point[-1]
        products *= self.problem.signs
        return products

    def _follow_margins(self) -> None:
        problem = self.problem
        changes = _move_alphas(
            self._anchors, self._sharpness, problem.costs, problem.upper, self._signed, self.state.alphas, self._curved
        )
        changes *= problem.signs
        add_rows(problem.rows, changes, self._pull)

    def _line_search(self, direction: np.ndarray, slopes: np.ndarray, descent: float) -> float:
        """The zero of the derivative along `direction`, which is piecewise linear, rising, and `-descent` at 0."""
        problem, norm = self.problem, float(direction[:-1] @ direction[:-1])
        low, high, length = 0.0, math.inf, 1.0
        for _ in range(100):
            rise, curvature = _along_line(
                self._anchors, self._sharpness, problem.costs, problem.upper, self._signed, self.state.alphas,
                slopes, length,
            )  # fmt: skip
            derivative = rise + length * norm - descent
            if abs(derivative) <= 1e-3 * descent or descent <= 0:
                break
            low, high = (length, high) if derivative < 0 else (low, length)
            guess = length - derivative / (curvature + norm) if curvature + norm > 0 else math.nan
            length = guess if low < guess < high else min((low + high) / 2, 4 * length)
        return length


class _Factored:
    """Solves with the Hessian itself, which it updates by the rows that became or ceased to be curved."""

    def __init__(self, problem: LinearProblem) -> None:
        self.problem = problem
        size = problem.rows.width + 1
        self._gram = np.zeros((size, size))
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
        hessian = sharpness * self._gram
        # The relative term outweighs rounding in the updates, and in columns that repeat one another.
        hessian.flat[:: len(hessian) + 1] = np.abs(hessian.diagonal()) * (1 + 1e-13) + self._plain
        scales = hessian.diagonal() ** -0.5
        hessian *= scales
        hessian *= scales[:, None]
        return scales * np.linalg.solve(hessian, scales * downhill)

    def _include(self, chosen: np.ndarray, entering: bool, budget: Budget) -> None:
        problem, size, sparse = self.problem, len(self._gram), is_thin(self.problem.rows)
        step = _BLOCK_ROWS * (20 if sparse else 1)
        for first in range(0, len(chosen), step):
            part = chosen[first : first + step]
            if sparse:
                _add_squares(
                    problem.rows, part, problem.costs, 1.0 if entering else -1.0, problem.fit_intercept, self._gram
                )
            else:
                block = np.zeros((len(part), size))
                _gather(problem.rows, part, problem.costs, problem.fit_intercept, block)
                (np.add if entering else np.subtract)(self._gram, block.T @ block, out=self._gram)
            self._included[part] = entering
            if budget.spent():
                return


class _Iterative:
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
        spread, total = np.zeros(len(self.problem.signs)), np.zeros(rows.width + 1)
        spread[chosen] = amounts
        add_rows(rows, spread, total[:-1])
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
def _add_squares(
    rows: Any, chosen: np.ndarray, costs: np.ndarray, sign: float, fit_intercept: bool, gram: np.ndarray
) -> None:
    """Add each row's outer product with itself, visiting only its entries."""
    for i in chosen:
        cost = sign * costs[i]
        for k in range(rows.starts[i], rows.starts[i + 1]):
            amount = cost * row_entry(rows, i, k)
            row_add(rows, i, amount, gram[rows.columns[k]])
            if fit_intercept:
                gram[rows.columns[k], -1] += amount
        if fit_intercept:
            row_add(rows, i, cost, gram[-1])
            gram[-1, -1] += cost


@compiled
def _move_alphas(
    anchors: np.ndarray, sharpness: float, costs: np.ndarray, upper: np.ndarray, signed_margins: np.ndarray,
    alphas: np.ndarray, curved: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Set `alphas` and `curved` from the margins, and return how much each alpha changed."""
    changes = np.empty(len(alphas))
    for i in range(len(alphas)):
        wanted = anchors[i] + sharpness * costs[i] * (1 - signed_margins[i])
        alpha = min(max(wanted, 0.0), upper[i])
        changes[i], alphas[i], curved[i] = alpha - alphas[i], alpha, (wanted > 0) & (wanted <= upper[i])
    return changes


@compiled(fastmath=REORDER)
def _along_line(
    anchors: np.ndarray, sharpness: float, costs: np.ndarray, upper: np.ndarray, signed_margins: np.ndarray,
    alphas: np.ndarray, slopes: np.ndarray, length: float,
) -> tuple[float, float]:  # fmt: skip
    """How much the loss's derivative has risen at `length` along a line, and its second derivative there."""
    rise = curvature = 0.0
    for i in range(len(alphas)):
        strength = sharpness * costs[i]
        wanted = anchors[i] + strength * (1 - signed_margins[i] - length * slopes[i])
        rise += (alphas[i] - min(max(wanted, 0.0), upper[i])) * slopes[i]
        curvature += strength * slopes[i] * slopes[i] * ((wanted > 0) & (wanted <= upper[i]))
    return rise, curvature
