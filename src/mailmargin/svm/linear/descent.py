"""Dual coordinate descent with shrinking, the method of Hsieh and others (2008) that LIBLINEAR uses.

A round sweeps the active rows in random order, dropping those that rest on a bound, then checks every row and makes
a new active set. When a sweep gains little, a few rows that nearly repeat one another are usually the cause, as in
mail, and they get sweeps of their own. A regression that stays slow gets momentum.py instead.

In regression, a sweep visits only the first row of each pair, and steps on whichever of the two alphas is in use.

The intercept is the multiplier of the constraint `sum alpha_i y_i = 0`, found by the method of multipliers: each
step feels a penalty `stiffness * imbalance^2 / 2`, and each sweep ends by moving the intercept by
`stiffness * imbalance`. The penalty vanishes at the solution, so the intercept is not shrunk.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.linear.momentum import Momentum
from mailmargin.svm.linear.problem import LinearProblem, LinearState, row_violation, tolerates_float32, worst_violation
from mailmargin.svm.linear.rows import (
    DenseRows,
    Rows,
    SparseRows,
    chunk_rows,
    margins,
    narrowed,
    row_add,
    row_dot,
    row_prefetch,
)
from mailmargin.svm.stopping import Budget

# Python's share of a sweep, in visits to a row.
SWEEP_OVERHEAD = 400
# Weights that fit the L2 cache.
CACHED_WIDTH = 2**18
# The share of rows still active at which copying them to fit the cache pays.
_NARROW = 0.4
# Passes over all rows that a round may cost, before it checks that it shrank the right ones.
_ROUND_PASSES = 4
# The share of its first violation at which a round ends sooner.
_ROUND_GAIN = 0.03
# The share of the violation that a sweep must leave to count as slow.
_SLOW_SWEEP = 0.7
# Extra visits to each stubborn row after a slow sweep.
_MAX_REPEATS = 30
# Passes after which a regression gets momentum.
_PASSES_BEFORE_MOMENTUM = 8
# Passes that a round may cost from then on.
_MOMENTUM_ROUND_PASSES = 8
# The intercept's stiffness, as a share of a row's curvature. More would slow the steps, and less the intercept.
_STIFFNESS_SHARE = 0.1
# The same in regression, whose centred values leave the intercept less far to go.
_REGRESSION_STIFFNESS_SHARE = 0.01
# That share times the rows, at least. Near 3, the intercept swings from sweep to sweep, and momentum keeps it swinging.
_LEAST_TOTAL_SHARE = 20
# How far ahead in a sweep a row is asked for, so that it has come from memory when its turn does.
_ROWS_AHEAD = 2

# The next three are shares of the last sweep's worst violation.
# A row that is pressed against its bound by more than this is dropped.
_SHRINK = 0.2
# A row that violates by more than this is stubborn.
_STUBBORN = 0.2
# A step for less than this is not worth its writes.
_NEGLIGIBLE = 0.03


@compiled
def dual_step(alpha: float, surplus: float, curvature: float, upper: float, ridge: float = 0.0) -> float:
    """The best alpha for one row while the others stay. `curvature` is the row's squared length."""
    if curvature + ridge == 0:
        return upper if surplus < 0 else 0.0
    return min(max(alpha - (surplus + ridge * alpha) / (curvature + ridge), 0.0), upper)


class _Terms(NamedTuple):
    """What a step reads. Each array is [rows]."""

    signs: np.ndarray
    goals: np.ndarray
    upper: np.ndarray
    ridge: np.ndarray
    curvatures: np.ndarray
    stiffness: float
    paired: bool


class Descent:
    """Improves `state` in place. Its weights must equal `sum alpha_i y_i x_i`."""

    def __init__(self, problem: LinearProblem, state: LinearState, lengths: np.ndarray, seed: int) -> None:
        self.problem = problem
        self.state = state
        self.violation = math.inf
        self.passes = 0.0  # The work so far, in passes over all rows.
        self._active = self._visited(np.flatnonzero(problem.costs))
        self._lengths = lengths
        self._momentum: Momentum | None = None
        self._violations = np.empty(len(lengths))
        self._chunk = chunk_rows(problem.rows)
        self._random = np.array([seed], np.uint64)
        self._stiffness = 0.0
        if problem.fit_intercept:  # The second term keeps the intercept moving when costs are tiny.
            share = _STIFFNESS_SHARE
            if problem.paired:
                share = max(_REGRESSION_STIFFNESS_SHARE, _LEAST_TOTAL_SHARE / len(self._active))
            self._stiffness = share * (lengths.mean() + 1 / problem.costs[self._active].mean())
        curvatures = lengths + self._stiffness
        self._terms = _Terms(
            problem.signs, problem.goals, problem.upper, problem.ridge, curvatures, self._stiffness, problem.paired
        )
        self._use_all_columns()
        if state.alphas.any():
            self._check()

    def _visited(self, chosen: np.ndarray) -> np.ndarray:
        """The rows that a sweep visits, to step on those `chosen`."""
        return 2 * np.flatnonzero(np.bincount(chosen // 2)) if self.problem.paired else chosen

    def _use_all_columns(self) -> None:
        """Sweeps work on the problem's own rows and weights, or on the active rows and their `_used` columns."""
        self._rows = self.problem.rows
        self._weights = self.state.weights
        self._used: np.ndarray | None = None

    @property
    def converged(self) -> bool:
        return self.violation <= self.problem.tol

    def advance(self, budget: Budget) -> None:
        """Run one round."""
        target = max(0.5 * self.problem.tol, _ROUND_GAIN * min(self.violation, 1.0))
        if self.problem.paired and not self._momentum and self.passes >= _PASSES_BEFORE_MOMENTUM:
            self._start_momentum()
        last_pass = self.passes + (_MOMENTUM_ROUND_PASSES if self._momentum else _ROUND_PASSES)
        worst = min(self.violation, 1.0)
        while True:
            previous = worst
            if self._momentum:
                self._momentum.push()
            else:
                self._narrow()
            self._active, worst = self._sweep(self._active, previous, budget)
            if max(worst, self._imbalance_error()) <= target or self.passes >= last_pass or budget.spent():
                break
            if worst > _SLOW_SWEEP * previous and not self._momentum:
                stubborn = self._active[self._violations[self._active] > _STUBBORN * worst]
                if repeats := min(len(self._active) // (2 * len(stubborn)), _MAX_REPEATS):
                    self._sweep(np.tile(stubborn, repeats), 0.0, budget)
        if self._used is not None:
            self.state.weights[self._used] = self._weights
        if not self._momentum:
            self._use_all_columns()
        self._check()

    def _start_momentum(self) -> None:
        """Many sweeps are to come, so unused columns and the second row of each pair are left out from now on."""
        if not isinstance(self._rows, DenseRows):
            visited = self._visited(np.flatnonzero(self.problem.costs))
            self._rows, self._used = narrowed(self._rows, visited, self._scratch)
            if isinstance(self._rows, SparseRows) and tolerates_float32(self.problem, self._lengths):
                self._rows = self._rows._replace(values=self._rows.values.astype(np.float32))  # Sweeps wait on memory.
        else:
            self._used = np.arange(self._rows.width)
        self._weights = self.state.weights[self._used].astype(np.float64)
        self._momentum = Momentum(self.problem, self.state, self._rows, self._weights, self._stiffness)

    def _narrow(self) -> None:
        rows = self._rows
        few = len(self._active) <= _NARROW * len(self._violations)
        if few and self._used is None and rows.width > CACHED_WIDTH and not isinstance(rows, DenseRows):
            self._rows, self._used = narrowed(rows, self._active, self._scratch)
            self._weights = self.state.weights[self._used]

    @cached_property
    def _scratch(self) -> np.ndarray:
        return np.zeros(self.problem.rows.width, np.uint32)

    def _sweep(self, order: np.ndarray, last_worst: float, budget: Budget) -> tuple[np.ndarray, float]:
        """Step on each row of `order`. Returns the rows that stay active, and the worst violation that it met."""
        state = self.state
        _shuffle(order, self._random)
        worst = 0.0
        kept = 0
        for first in range(0, len(order), self._chunk):
            some = order[first : first + self._chunk]
            worst, stayed, state.intercept = _visit(
                self._rows, self._terms, some, worst, last_worst,
                state.intercept, state.alphas, self._weights, self._violations, order[kept:],
            )  # fmt: skip
            kept += stayed
            if budget.spent():
                break
        self.passes += (len(order) + SWEEP_OVERHEAD) / len(state.alphas)
        state.intercept += self._stiffness * self._imbalance()
        return order[:kept], worst

    def _check(self) -> None:
        """Find every row's violation, and choose the active rows afresh."""
        problem = self.problem
        state = self.state
        copies = 2 if problem.paired else 1
        products = margins(problem.rows, state.weights, np.arange(0, len(problem.signs), copies), problem.n_jobs)
        signed = problem.signs * (products.repeat(copies) + state.intercept)
        gradients = signed - problem.goals + problem.ridge * state.alphas
        self.violation = max(worst_violation(state.alphas, gradients, problem.upper), self._imbalance_error())
        self._active = self._visited(_unsettled(state.alphas, gradients, problem.upper, _SHRINK * self.violation))
        self.passes += 0.5

    def _imbalance(self) -> float:
        return float(np.einsum("i,i", self.problem.signs, self.state.alphas)) if self._stiffness else 0.0

    def _imbalance_error(self) -> float:
        """About how far margins would move if the imbalance were put right."""
        return 10 * self._stiffness * abs(self._imbalance())


@compiled
def _rests(alpha: float, gradient: float, upper: float, slack: float) -> bool:
    """Whether a row is pressed against a bound firmly enough to be left out."""
    return (alpha <= 0 and gradient > slack) or (alpha >= upper and gradient < -slack)


@compiled
def _unsettled(alphas: np.ndarray, gradients: np.ndarray, upper: np.ndarray, slack: float) -> np.ndarray:
    """The rows that have a cost and do not rest. Each array is [rows]."""
    found = np.empty(len(alphas), np.int64)
    count = 0
    for i in range(len(alphas)):
        found[count] = i
        count += 1 if upper[i] > 0 and not _rests(alphas[i], gradients[i], upper[i], slack) else 0
    return found[:count]


@compiled
def _shuffle(order: np.ndarray, random: np.ndarray) -> None:
    """Shuffle `order` in place, and advance the generator whose state is `random` [1]."""
    state = random[0]
    for k in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)  # Knuth's generator.
        other = ((state >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
        order[k], order[other] = order[other], order[k]
    random[0] = state


@compiled
def _visit(
    rows: Rows, terms: _Terms, order: np.ndarray, worst: float, last_worst: float,
    intercept: float, alphas: np.ndarray, weights: np.ndarray, violations: np.ndarray, active: np.ndarray,
) -> tuple[float, int, float]:  # fmt: skip
    """Step on each row of `order`. `worst` is the worst violation of this sweep so far, and `last_worst` of the last.

    Changes `alphas` and `violations` [rows] and `weights` [columns], and lists the rows that stay at the start of
    `active`, which may share memory with `order`. Returns the new `worst`, how many stayed, and the new intercept.
    """
    signs, goals, upper, ridge, curvatures, stiffness, paired = terms
    kept = 0
    for place, row in enumerate(order):
        row_prefetch(rows, order[min(place + _ROWS_AHEAD, len(order) - 1)])
        margin = row_dot(rows, row, weights) + intercept
        i = row
        if paired and alphas[row] == 0:  # The twin's turn, if it is in use or falls shorter of its goal.
            i += 1 if alphas[row + 1] > 0 or -margin - goals[row + 1] < margin - goals[row] else 0
        alpha = alphas[i]
        surplus = signs[i] * margin - goals[i]
        gradient = surplus + ridge[i] * alpha
        if _rests(alpha, gradient, upper[i], _SHRINK * last_worst):
            continue
        active[kept] = row
        kept += 1
        violations[row] = row_violation(alpha, gradient, upper[i])
        worst = max(worst, violations[row])
        if violations[row] > _NEGLIGIBLE * min(last_worst, worst):
            alphas[i] = dual_step(alpha, surplus, curvatures[i], upper[i], ridge[i])
            change = signs[i] * (alphas[i] - alpha)
            row_add(rows, row, change, weights)
            intercept += stiffness * change
    return worst, kept, intercept
