"""Nesterov's momentum between sweeps of coordinate descent, with a restart whenever the objective worsens.

When about as many rows are free as there are columns, as in regression on text, each sweep moves the alphas a little
further the same way. Going on in that direction cuts the sweeps to about their square root.
"""

import math

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.linear.problem import LinearProblem, LinearState
from mailmargin.svm.linear.rows import REORDER, Rows, row_add

# Nesterov's schedule repeats k / (k + this) of the last move, k sweeps after a restart.
_SCHEDULE_DELAY = 3


class Momentum:
    """Pushes `state` on after each sweep. `weights` are float64 and stand for its own, on the columns of `rows`."""

    def __init__(
        self, problem: LinearProblem, state: LinearState, rows: Rows, weights: np.ndarray, stiffness: float
    ) -> None:
        self._problem = problem
        self._state = state
        self._rows = rows
        self._weights = weights
        self._stiffness = stiffness
        self._last = LinearState(weights.copy(), state.intercept, state.alphas.copy())
        self._objective = math.inf
        self._sweeps = 0

    def push(self) -> None:
        problem = self._problem
        state = self._state
        last = self._last
        objective = _objective(
            self._weights, state.intercept, state.alphas, problem.signs, problem.goals, problem.ridge
        )
        self._sweeps = self._sweeps + 1 if objective < self._objective else 0
        self._objective = objective
        share = self._sweeps / (self._sweeps + _SCHEDULE_DELAY)
        _extrapolate(self._weights, last.weights, share)
        _extrapolate(state.alphas, last.alphas, share)
        clipped = _clip(self._rows, problem.signs, problem.upper, state.alphas, self._weights)
        moved = state.intercept - last.intercept
        last.intercept = state.intercept
        state.intercept += share * moved + self._stiffness * clipped


@compiled(fastmath=REORDER)
def _objective(
    weights: np.ndarray, intercept: float, alphas: np.ndarray, signs: np.ndarray, goals: np.ndarray, ridge: np.ndarray
) -> float:
    """The dual's Lagrangian, which descent lowers. `weights` is [columns], and the other arrays are [rows]."""
    total = 0.0
    for j in range(len(weights)):
        total += weights[j] * weights[j] / 2
    for i in range(len(alphas)):
        total += alphas[i] * (ridge[i] * alphas[i] / 2 + signs[i] * intercept - goals[i])
    return total


@compiled
def _extrapolate(values: np.ndarray, last: np.ndarray, share: float) -> None:
    """Move `values` on by a `share` of their move from `last`, and leave in `last` where they were."""
    for k in range(len(values)):
        moved = values[k] - last[k]
        last[k] = values[k]
        values[k] += share * moved


@compiled
def _clip(rows: Rows, signs: np.ndarray, upper: np.ndarray, alphas: np.ndarray, weights: np.ndarray) -> float:
    """Bring `alphas` [rows] within their bounds, and `weights` into line. Returns the change in their signed sum."""
    total = 0.0
    for i in range(len(alphas)):
        alpha = min(max(alphas[i], 0.0), upper[i])
        if alpha != alphas[i]:
            change = signs[i] * (alpha - alphas[i])
            alphas[i] = alpha
            row_add(rows, i - i % 2, change, weights)  # The first of a pair of rows stands for both.
            total += change
    return total
