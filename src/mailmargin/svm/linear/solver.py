"""The linear SVM: coordinate descent first, then Newton's method if descent proves the slower of the two.

`linear_problem` states the problem. The solve ends when no row's violation exceeds `tol`.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.svm.linear.descent import CACHED_WIDTH, SWEEP_OVERHEAD, Descent
from mailmargin.svm.linear.hessians import FACTORED_WIDTH, is_thin
from mailmargin.svm.linear.newton import Newton
from mailmargin.svm.linear.problem import LinearProblem, LinearState
from mailmargin.svm.linear.rows import (
    DenseRows,
    Rows,
    SparseRows,
    add_rows,
    as_rows,
    entry_count,
    margins,
    row_count,
    squared_lengths,
    without_zeros,
)
from mailmargin.svm.stopping import Budget, Stop

__all__ = ["LOSSES", "LinearSolution", "LinearState", "solve_linear"]

LOSSES = ("hinge", "squared_hinge")
_MAX_NEWTON_STEPS = 1000
_FEWEST_PASSES = 12  # Descent seldom converges in fewer, so they would be wasted.
_FAR_FROM_ORIGIN = 1e3
_TINY_ENTRIES = 2000
_LONG_CLIMB = 1e3  # A cost times a squared length: about the number of sweeps that an alpha needs to reach its bound.
_LARGEST_SCALE = 1e100  # Of a cost times a squared length: past it, the Hessian's products could overflow.


@dataclass
class LinearSolution(LinearState):
    iterations: int  # Rounds of descent, plus Newton steps.
    violation: float
    stop: Stop


def solve_linear(
    rows: Rows | Any,
    signs: np.ndarray,
    costs: np.ndarray | float,
    *,
    loss: str = "hinge",
    fit_intercept: bool = True,
    tol: float = 1e-3,
    start: LinearState | None = None,
    budget: Budget | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> LinearSolution:
    """Fit `rows` (or any matrix) to `signs` of +1 and -1. `costs` is C, for all rows or for each.

    `start` continues an earlier solve, and is left unchanged. The costs and the loss may differ from that solve's,
    and rows may have been appended. The weights keep its dtype.
    """
    rows = without_zeros(as_rows(rows))
    rows, centre = _centred(rows) if fit_intercept else (rows, None)
    # Solving a tiny problem to rounding costs nothing, and makes weights agree exactly with repeated rows.
    aim = min(tol, 1e-10) if entry_count(rows) <= _TINY_ENTRIES and rows.width <= _TINY_ENTRIES else tol
    problem = _problem(rows, signs, costs, loss, fit_intercept, aim, n_jobs)
    lengths = squared_lengths(rows)
    if not lengths.max() * max(problem.costs.max(), 1.0) < _LARGEST_SCALE:
        raise InputError("The rows hold NaN, infinity or values too large to square. Fill the gaps and scale them.")
    state = _starting_state(problem, start or _cold_start(problem, lengths), centre)
    budget = budget or Budget()

    method: Descent | Newton = Descent(problem, state, lengths, seed)
    patience = _descent_patience(problem)
    iterations, last_step, stop = 0, math.inf, None
    with progress.task("Fitting the linear SVM") as bar:
        while not method.converged and not stop:
            if isinstance(method, Descent) and method.passes >= patience:
                method, last_step = Newton(problem, state), iterations + _MAX_NEWTON_STEPS
            method.advance(budget)
            iterations += 1
            stop = budget.spent(iterations) or (Stop.STALLED if iterations >= last_step else None)
            bar.update(detail=f"violation {method.violation:.2g}, stopping at {tol:g}")
    weights = state.weights.astype(start.weights.dtype if start else np.float64, copy=False)
    intercept = state.intercept - (0.0 if centre is None else float(weights @ centre))
    near_enough = method.converged or (aim < tol and method.violation <= 1e-3 * tol)
    ending = stop if stop and not near_enough else Stop.CONVERGED
    return LinearSolution(weights, intercept, state.alphas, iterations, float(method.violation), ending)


def _centred(rows: Rows) -> tuple[Rows, np.ndarray | None]:
    """A free intercept absorbs any shift, and both methods do much better on centred columns."""
    count = row_count(rows)
    with np.errstate(invalid="ignore", over="ignore"):  # The caller refuses what is not finite.
        if isinstance(rows, DenseRows) and count:
            centre = rows.values[:: max(1, count // 1000)].mean(axis=0, dtype=np.float64).astype(rows.values.dtype)
            return DenseRows(rows.values - centre), centre.astype(np.float64)
        if isinstance(rows, SparseRows) and count and squared_lengths(rows).min() > _FAR_FROM_ORIGIN:
            full = np.bincount(rows.columns, minlength=rows.width) == count  # These can shift and stay as sparse.
            centre = full * add_rows(rows, np.full(count, 1 / count), np.zeros(rows.width))
            return rows._replace(values=rows.values - centre[rows.columns]), centre
    return rows, None


def _problem(
    rows: Rows, signs: Any, costs: Any, loss: str, fit_intercept: bool, tol: float, n_jobs: int | None
) -> LinearProblem:
    if loss not in LOSSES:
        raise InputError(f"The loss must be 'hinge' or 'squared_hinge', not {loss!r}.")
    signs = np.array(signs, np.float64)
    if signs.shape != (row_count(rows),) or not (np.abs(signs) == 1).all():
        raise InputError(f"Give a sign of +1 or -1 for each of the {row_count(rows):,} rows.")
    costs = np.full(len(signs), costs, np.float64)
    counted = costs > 0
    if not (np.isfinite(costs).all() and counted.any() and costs.min() >= 0):
        raise InputError("Costs must be finite and not negative, and at least one row's must be above zero.")
    if loss == "hinge":
        upper, ridge = costs, np.zeros(len(costs))
    else:
        upper, ridge = np.where(counted, np.inf, 0.0), np.divide(0.5, costs, np.zeros(len(costs)), where=counted)
    return LinearProblem(rows, signs, costs, upper, ridge, loss != "hinge", bool(fit_intercept), tol, n_jobs)


def _cold_start(problem: LinearProblem, lengths: np.ndarray) -> LinearState:
    """Equal rows with opposite labels cancel, so their alphas can start as high as they will end."""
    state = LinearState.zero(problem.rows, _weights_dtype(problem, lengths))
    if not problem.squared and problem.costs.max() * lengths.max() >= _LONG_CLIMB:
        probes = np.random.default_rng(0).random((2, problem.rows.width))
        fingerprints = margins(problem.rows, probes[0]) + 1j * margins(problem.rows, probes[1])
        side = 2 * np.unique(fingerprints, return_inverse=True)[1] + (problem.signs > 0)
        totals = np.bincount(side, problem.costs, 2 * len(side))
        own, opposite = totals[side], totals[side ^ 1]
        state.alphas = problem.costs * np.divide(opposite, own, np.ones(len(side)), where=opposite < own)
    return state


def _weights_dtype(problem: LinearProblem, lengths: np.ndarray) -> type:
    """Descent on very wide rows waits on the cache, so it keeps float32 weights where their rounding is harmless."""
    harmless = problem.tol >= 1e-5 and problem.costs.max() * lengths.max() <= 1e4
    return np.float32 if harmless and problem.rows.width > CACHED_WIDTH else np.float64


def _starting_state(problem: LinearProblem, start: LinearState, centre: np.ndarray | None) -> LinearState:
    """The weights are rebuilt from the alphas, so that a start from other costs or rows is still a valid one."""
    if len(start.weights) != problem.rows.width or len(start.alphas) > len(problem.signs):
        raise InputError("To continue a solve, keep its columns and rows, and only append rows.")
    alphas = np.zeros(len(problem.signs))
    weights = np.zeros(problem.rows.width, start.weights.dtype)
    if len(start.alphas):
        alphas[: len(start.alphas)] = start.alphas.clip(0, problem.upper[: len(start.alphas)])
        add_rows(problem.rows, alphas * problem.signs, weights)
    intercept = start.intercept + (0.0 if centre is None else start.weights @ centre)
    return LinearState(weights, float(intercept) if problem.fit_intercept else 0.0, alphas)


def _descent_patience(problem: LinearProblem) -> float:
    """How many passes descent may take: a share of what Newton's method would cost, both in rough nanoseconds."""
    count, width, entries = len(problem.signs), problem.rows.width, entry_count(problem.rows)
    if width > FACTORED_WIDTH:
        return 200 * (1 + SWEEP_OVERHEAD / count + width / (entries + 1))
    steps = 8 if problem.squared else 50
    hessians = 2 * entries**2 / count if is_thin(problem.rows) else count * width**2 / 25
    newton = steps * (8 * count + 0.3 * entries + width**3 / 40 + 60_000) + hessians
    passes = 0.3 * newton / (25 * count + 0.7 * entries)
    return passes if passes > _FEWEST_PASSES * (1 + SWEEP_OVERHEAD / count) else 0
