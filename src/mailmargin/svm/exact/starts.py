"""Where the exact solver begins: from the user's coefficients, from the last C of a grid, or from a sample's model."""

import math
import time
from typing import NamedTuple

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.svm.exact import smo
from mailmargin.svm.exact.decomposition import decompose
from mailmargin.svm.exact.matrices import ComputedMatrix, Matrix
from mailmargin.svm.exact.problem import KernelSolution, Problem, Start
from mailmargin.svm.stopping import Budget, Stop

# Variables below which a sample's model costs more than it saves.
_FEWEST_VARIABLES = 3000
# The share of the variables in the sample, and of the time that its model may take.
_SAMPLE_SHARE = 1 / 16
# The violation at which that model is good enough, as a share of the spread of the targets.
_ROUGH_TOL = 0.1
# Variables in the trial that says whether to sample: about one block.
_PILOT_VARIABLES = 500
# The share of the trial's support vectors that must end at a bound.
_MOSTLY = 0.85
# The share of the trial's rows that must be support vectors, to expect that over half of all the rows will be.
_NEARLY_ALL = 0.9


class _Pilot(NamedTuple):
    """How a trial on one block of variables ended."""

    support: int
    free: int
    size: int


def first_start(matrix: Matrix, problem: Problem, budget: Budget, room: int) -> tuple[Matrix, Start]:
    """Where to begin with no earlier solution, and the form of the matrix to go on with.

    The two short cuts each give no model until a long pass is over, so they are not taken if the budget might run out.
    """
    count = np.count_nonzero(problem.costs)
    if count < _FEWEST_VARIABLES or budget.iterations < len(problem.targets):
        return matrix, cold_start(matrix, problem)
    draw = np.random.default_rng(0)
    rough_tol = _ROUGH_TOL * _spread(problem)
    # Where zero is not feasible, any start costs a pass. Otherwise a guess pays only if most of it is right.
    pilot = None if problem.totals.any() else _pilot(matrix, problem, rough_tol / 10, draw)
    if pilot is None or pilot.free < (1 - _MOSTLY) * pilot.support:
        return matrix, _sampled_start(matrix, problem, rough_tol, budget, room, draw) or cold_start(matrix, problem)
    needs_most_rows = pilot.support >= _NEARLY_ALL * pilot.size and count == len(problem.targets)
    if needs_most_rows and isinstance(matrix, ComputedMatrix) and budget.deadline == math.inf:
        matrix = matrix.stored(2 * room // 3) or matrix  # The share of the room that a first cache has.
    return matrix, cold_start(matrix, problem)


def cold_start(matrix: Matrix, problem: Problem) -> Start:
    """Zero where that is feasible. Otherwise, as in LIBSVM, the first variables of each side are at their bounds."""
    if not problem.totals.any():
        return Start(np.zeros(len(problem.targets)), np.zeros(len(problem.targets)))
    coefficients = _filled(problem, np.arange(len(problem.targets)), problem.totals)
    return Start(coefficients, matrix.times(coefficients))


def given_start(matrix: Matrix, problem: Problem, coefficients: np.ndarray) -> Start:
    """For a problem whose sides balance. Clip to the bounds, then scale the heavier side down."""
    if np.shape(coefficients) != problem.targets.shape or not np.isfinite(coefficients).all():
        raise InputError(f"A warm start needs one finite coefficient for each of the {len(problem.targets):,} rows.")
    coefficients = np.clip(coefficients, problem.lower, problem.upper)
    positive = coefficients[coefficients > 0].sum()
    negative = -coefficients[coefficients < 0].sum()
    if not math.isclose(positive, negative, rel_tol=1e-12):
        heavier = coefficients > 0 if positive > negative else coefficients < 0
        coefficients[heavier] *= min(positive, negative) / max(positive, negative)
    return Start(coefficients, matrix.times(coefficients))


def next_cost_start(last: KernelSolution, last_problem: Problem, problem: Problem) -> Start:
    """For a larger C. If most support vectors are at their bound they are likely to stay there, so all grow with C."""
    products = last.margins - last.intercept
    is_support = last.coefficients != 0
    at_bound = is_support & (np.abs(last.coefficients) == last_problem.costs)
    if 2 * np.count_nonzero(at_bound) <= np.count_nonzero(is_support):
        return Start(last.coefficients, products)
    factor = problem.costs.max() / last_problem.costs.max()
    grown = np.clip(factor * last.coefficients, problem.lower, problem.upper)
    return Start(np.where(at_bound, problem.lower + problem.upper, grown), factor * products)


def _sampled_start(
    matrix: Matrix, problem: Problem, rough_tol: float, budget: Budget, room: int, draw: np.random.Generator
) -> Start | None:
    """Put at their bound the variables that a model fitted to a sample of them gets wrong.

    On noisy data that is nearly the answer, and one symmetric pass gives every residual.
    """
    costs = problem.costs
    count = np.count_nonzero(costs)
    chances = np.minimum(1, costs * (_SAMPLE_SHARE * count / costs.sum()))
    stands_for = np.divide(1, chances, out=np.zeros(len(costs)), where=draw.random(len(costs)) < chances)
    sample = _reweighted(problem, stands_for)
    if sample is None:
        return None
    share_of_time = Budget(seconds=(budget.deadline - time.monotonic()) * _SAMPLE_SHARE)
    rough = decompose(matrix, sample, cold_start(matrix, sample), rough_tol, share_of_time, room)
    if rough.stop is not Stop.CONVERGED or share_of_time.spent():
        return None

    signs = problem.signs
    errors = signs * (problem.targets - rough.margins)
    totals = problem.totals
    if not totals.any():  # The sides must balance, so the smallest errors of the heavier one give way.
        wrong = errors > 0
        totals = np.full(2, min(problem.upper[wrong].sum(), -problem.lower[wrong].sum()))
    coefficients = _filled(problem, np.argsort(-errors), totals)
    return Start(coefficients, matrix.times(coefficients))


def _spread(problem: Problem) -> float:
    """The size of a margin that matters: 1, except in regression."""
    targets = problem.targets[problem.costs > 0]
    are_signs = np.isin(targets, (-1, 0, 1)).all()
    return 1.0 if are_signs else float(targets.std()) or 1.0


def _filled(problem: Problem, order: np.ndarray, totals: np.ndarray) -> np.ndarray:
    coefficients = np.zeros(len(order))
    smo.fill_sides(order, totals, smo.Dual(coefficients, coefficients, problem.lower, problem.upper, problem.two_sums))
    return coefficients


def _reweighted(problem: Problem, factors: np.ndarray) -> Problem | None:
    """The problem with each variable's bounds multiplied. None if that leaves a side with no variable."""
    lower = problem.lower * factors
    upper = problem.upper * factors
    old_room = np.array([problem.upper.sum(), -problem.lower.sum()])
    new_room = np.array([upper.sum(), -lower.sum()])
    if ((old_room > 0) & (new_room == 0)).any():
        return None
    fits = min([1.0, *(room / total for room, total in zip(new_room, problem.totals, strict=True) if total)])
    return problem._replace(lower=lower, upper=upper, totals=fits * problem.totals)


def _pilot(matrix: Matrix, problem: Problem, tol: float, draw: np.random.Generator) -> _Pilot:
    """With more variables than the trial has, the share of support vectors that are at a bound tends to be higher."""
    sides = [np.flatnonzero(problem.upper), np.flatnonzero(problem.lower)]
    share = _PILOT_VARIABLES / (len(sides[0]) + len(sides[1]))
    chosen = np.sort(np.concatenate([draw.choice(side, math.ceil(share * len(side)), replace=False) for side in sides]))
    pilot = smo.Dual(np.zeros(len(problem.targets)), problem.targets, problem.lower, problem.upper, False).take(chosen)
    smo.optimise_block(matrix.columns(chosen, 0).block(np.arange(len(chosen))), pilot, tol, 10 * len(chosen))
    return _Pilot(int(np.count_nonzero(pilot.coefficients)), int(np.count_nonzero(pilot.free())), len(chosen))
