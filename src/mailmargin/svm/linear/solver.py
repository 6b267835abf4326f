"""The linear SVM: coordinate descent first, then Newton's method if descent proves the slower of the two.

problem.py states the problem. The solve ends when no row's violation exceeds `tol`.
"""

import math
from typing import Any

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.svm.linear.descent import CACHED_WIDTH, SWEEP_OVERHEAD, Descent
from mailmargin.svm.linear.hessians import FACTORED_WIDTH, is_thin
from mailmargin.svm.linear.newton import Newton
from mailmargin.svm.linear.problem import LinearProblem, LinearSolution, LinearState, tolerates_float32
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
from mailmargin.svm.linear.small import solve_small
from mailmargin.svm.stopping import Budget, Stop

__all__ = ["LOSSES", "LinearSolution", "LinearState", "solve_linear"]

LOSSES = ("hinge", "squared_hinge")
# Newton steps, after which the solve is called stalled. Most need fewer than a hundred.
_MAX_NEWTON_STEPS = 1000
# Passes of descent. It seldom converges in fewer, so a shorter turn would be wasted.
_FEWEST_PASSES = 12
# Passes that descent gets on rows too wide for a factored Hessian, where Newton's steps are slow.
_WIDE_PASSES = 200
# Passes that it may go on for there, while its rate so far would finish within them.
_STEADY_WIDE_PASSES = 5000
# The share of the cost of Newton's method that descent may spend first.
_DESCENT_SHARE = 0.3
# A squared length. If every sparse row is longer, some column is far from zero and is worth centring.
_FAR_FROM_ORIGIN = 1e3
# Rows that are enough to estimate the columns' means.
_CENTRING_ROWS = 1000
# Entries, and columns, of a problem so small that solving it to rounding costs nothing.
_TINY_ENTRIES = 2000
# The tolerance for such a problem, at which weights agree exactly with repeated rows.
_TINY_TOL = 1e-10
# A cost times a squared length is about the number of sweeps that an alpha needs to reach its bound. This is too many.
_LONG_CLIMB = 1e3
# The same product, past which the Hessian's entries could overflow.
_LARGEST_SCALE = 1e100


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
    goals: np.ndarray | None = None,
) -> LinearSolution:
    """Fit `rows` (or any matrix) to `signs` of +1 and -1. `costs` is C, for all rows or for each.

    `start` continues an earlier solve, and is left unchanged. The costs and the loss may differ from that solve's,
    and rows may have been appended. The weights keep its dtype. `goals` are for regression.py.
    """
    problem, centre, lengths = prepare(rows, signs, costs, loss, fit_intercept, tol, n_jobs, goals)
    budget = budget or Budget()
    if start is None and (solution := solve_small(problem, budget)):
        solution.intercept -= centring_shift(solution.weights, centre)
        return solution

    state = _starting_state(problem, start or _cold_start(problem, lengths), centre)
    method: Descent | Newton = Descent(problem, state, lengths, seed)
    patience = _descent_patience(problem)
    iterations = 0
    last_iteration = math.inf
    stop = None
    with progress.task("Fitting the linear SVM") as bar:
        while not method.converged and not stop:
            if isinstance(method, Descent) and method.passes >= patience and not _is_on_course(method):
                method = Newton(problem, state)
                last_iteration = iterations + _MAX_NEWTON_STEPS
            method.advance(budget)
            iterations += 1
            stop = budget.spent(iterations) or (Stop.STALLED if iterations >= last_iteration else None)
            bar.update(detail=f"violation {method.violation:.2g}, stopping at {tol:g}")
    weights = state.weights.astype(start.weights.dtype if start else np.float64, copy=False)
    intercept = state.intercept - centring_shift(weights, centre)
    stop = ending(method.converged, method.violation, stop, problem, tol)
    return LinearSolution(weights, intercept, state.alphas, iterations, float(method.violation), stop)


def prepare(
    rows: Any, signs: Any, costs: Any, loss: str, fit_intercept: bool, tol: float, n_jobs: int | None,
    goals: np.ndarray | None = None,
) -> tuple[LinearProblem, np.ndarray | None, np.ndarray]:  # fmt: skip
    """The checked problem, what was taken from each column if they were centred, and the rows' squared lengths."""
    if loss not in LOSSES:
        raise InputError(f"The loss must be 'hinge' or 'squared_hinge', not {loss!r}.")
    rows = without_zeros(as_rows(rows))
    rows, centre = _centred(rows) if fit_intercept else (rows, None)
    signs = np.array(signs, np.float64)
    if signs.shape != (row_count(rows),) or not (np.abs(signs) == 1).all():
        raise InputError(f"Give a sign of +1 or -1 for each of the {row_count(rows):,} rows.")
    costs = np.full(len(signs), costs, np.float64)
    counted = costs > 0
    if not (np.isfinite(costs).all() and counted.any() and costs.min() >= 0):
        raise InputError("Costs must be finite and not negative, and at least one row's must be above zero.")
    lengths = squared_lengths(rows)
    if not lengths.max() * max(costs.max(), 1.0) < _LARGEST_SCALE:
        raise InputError("The rows hold NaN, infinity or values too large to square. Fill them in, and scale them.")

    squared = loss != "hinge"
    upper = np.where(counted, np.inf, 0.0) if squared else costs
    ridge = np.divide(0.5, costs, np.zeros(len(costs)), where=counted & squared)
    paired = goals is not None
    copies = 2 if paired else 1
    if entry_count(rows) <= copies * _TINY_ENTRIES and rows.width <= _TINY_ENTRIES:
        tol = min(tol, _TINY_TOL)
    goals = np.ones(len(signs)) if goals is None else goals
    problem = LinearProblem(rows, signs, goals, costs, upper, ridge, squared, bool(fit_intercept), tol, n_jobs, paired)
    return problem, centre, lengths


def ending(converged: bool, violation: float, stop: Stop | None, problem: LinearProblem, tol: float) -> Stop:
    """A tiny problem aims far below the user's `tol`, and may fall a little short of that."""
    near_enough = converged or (problem.tol < tol and violation <= 1e-3 * tol)
    return stop if stop and not near_enough else Stop.CONVERGED


def centring_shift(weights: np.ndarray, centre: np.ndarray | None) -> float:
    """What centring the columns takes from every margin."""
    return 0.0 if centre is None else float(weights @ centre)


def _centred(rows: Rows) -> tuple[Rows, np.ndarray | None]:
    """A free intercept absorbs any shift, and both methods do much better on centred columns."""
    count = row_count(rows)
    with np.errstate(invalid="ignore", over="ignore"):  # The caller refuses what is not finite.
        if isinstance(rows, DenseRows) and count:
            sample = rows.values[:: max(1, count // _CENTRING_ROWS)]
            centre = sample.mean(axis=0, dtype=np.float64).astype(rows.values.dtype)
            return DenseRows(rows.values - centre), centre.astype(np.float64)
        if isinstance(rows, SparseRows) and count and squared_lengths(rows).min() > _FAR_FROM_ORIGIN:
            is_full = np.bincount(rows.columns, minlength=rows.width) == count  # These can shift and stay as sparse.
            centre = np.where(is_full, add_rows(rows, np.full(count, 1 / count), np.zeros(rows.width)), 0)
            return rows._replace(values=rows.values - centre[rows.columns]), centre
    return rows, None


def _cold_start(problem: LinearProblem, lengths: np.ndarray) -> LinearState:
    """Equal rows with opposite labels cancel, so their alphas can start as high as they will end."""
    state = LinearState.zero(problem.rows, _weights_dtype(problem, lengths))
    if not problem.paired and not problem.squared and problem.costs.max() * lengths.max() >= _LONG_CLIMB:
        probes = np.random.default_rng(0).random((2, problem.rows.width))
        fingerprints = margins(problem.rows, probes[0]) + 1j * margins(problem.rows, probes[1])
        copies_of = np.unique(fingerprints, return_inverse=True)[1]
        sides = np.where(problem.signs > 0, 1, 0)
        totals = np.zeros((len(sides), 2))
        np.add.at(totals, (copies_of, sides), problem.costs)
        own = totals[copies_of, sides]
        opposite = totals[copies_of, 1 - sides]
        state.alphas = problem.costs * np.divide(opposite, own, np.ones(len(sides)), where=opposite < own)
    return state


def _weights_dtype(problem: LinearProblem, lengths: np.ndarray) -> type:
    """Descent on very wide rows waits on the cache, so it keeps float32 weights where their rounding is harmless."""
    return np.float32 if problem.rows.width > CACHED_WIDTH and tolerates_float32(problem, lengths) else np.float64


def _starting_state(problem: LinearProblem, start: LinearState, centre: np.ndarray | None) -> LinearState:
    """The weights are rebuilt from the alphas, so that a start from other costs or rows is still a valid one."""
    if len(start.weights) != problem.rows.width or len(start.alphas) > len(problem.signs):
        raise InputError("To continue a solve, keep its columns and rows, and only append rows.")
    alphas = np.zeros(len(problem.signs))
    weights = np.zeros(problem.rows.width, start.weights.dtype)
    if len(start.alphas):
        alphas[: len(start.alphas)] = start.alphas.clip(0, problem.upper[: len(start.alphas)])
        add_rows(problem.rows, alphas * problem.signs, weights)
    intercept = start.intercept + centring_shift(start.weights, centre)
    return LinearState(weights, float(intercept) if problem.fit_intercept else 0.0, alphas)


def _descent_patience(problem: LinearProblem) -> float:
    """How many passes descent may take: a share of what Newton's method would cost, both in rough nanoseconds."""
    count = len(problem.signs)
    width = problem.rows.width
    entries = entry_count(problem.rows)
    overhead = 1 + SWEEP_OVERHEAD / count
    if width > FACTORED_WIDTH:
        return _WIDE_PASSES * (overhead + width / (entries + 1))
    newton_steps = 8 if problem.squared else 50
    all_hessians = 2 * entries**2 / count if is_thin(problem.rows) else count * width**2 / 25
    one_step = 8 * count + 0.3 * entries + width**3 / 40 + 60_000  # The rows, their entries, factoring, and Python.
    one_pass = 25 * count + 0.7 * entries
    passes = _DESCENT_SHARE * (newton_steps * one_step + all_hessians) / one_pass
    return passes if passes > _FEWEST_PASSES * overhead else 0


def _is_on_course(descent: Descent) -> bool:
    """Whether descent on wide rows will soon be done, if the violation goes on falling geometrically from 1."""
    if descent.problem.rows.width <= FACTORED_WIDTH or not 0 < descent.violation < 1:
        return False
    return descent.passes * math.log(descent.problem.tol) / math.log(descent.violation) <= _STEADY_WIDE_PASSES
