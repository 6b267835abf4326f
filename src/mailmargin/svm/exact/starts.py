"""Where the exact solver begins: from the user's coefficients, from the last C of a grid, or from a sample's model."""

import math
import time

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.svm.exact import smo
from mailmargin.svm.exact.decomposition import KernelSolution, Start, decompose
from mailmargin.svm.exact.matrices import Matrix
from mailmargin.svm.stopping import Budget, Stop

_FEWEST_ROWS = 3000
_PILOT_ROWS = 500
_MOSTLY = 0.85
_SAMPLE_SHARE = 1 / 16
_ROUGH_TOL = 0.1


def given_start(matrix: Matrix, signs: np.ndarray, costs: np.ndarray, coefficients: np.ndarray) -> Start:
    """Clip to the bounds, then scale the heavier class down until the two balance."""
    if np.shape(coefficients) != signs.shape or not np.isfinite(coefficients).all():
        raise InputError(f"A warm start needs one finite coefficient for each of the {len(signs):,} rows.")
    alphas = (signs * coefficients).clip(0, costs)
    positive, negative = alphas[signs > 0].sum(), alphas[signs < 0].sum()
    if not math.isclose(positive, negative, rel_tol=1e-12):
        alphas[signs * (positive - negative) > 0] *= min(positive, negative) / max(positive, negative)
    return Start(signs * alphas, matrix.times(signs * alphas))


def next_cost_start(last: KernelSolution, signs: np.ndarray, old_costs: np.ndarray, costs: np.ndarray) -> Start:
    """For a larger C. If most support vectors are at their bound they are likely to stay there, so all grow with C."""
    alphas, products = signs * last.coefficients, last.margins - last.intercept
    at_bound = (alphas == old_costs) & (alphas > 0)
    if 2 * np.count_nonzero(at_bound) <= np.count_nonzero(alphas):
        return Start(last.coefficients, products)
    factor = costs.max() / old_costs.max()
    return Start(signs * np.where(at_bound, costs, np.minimum(factor * alphas, costs)), factor * products)


def sampled_start(matrix: Matrix, signs: np.ndarray, costs: np.ndarray, budget: Budget, room: int) -> Start | None:
    """Put at their bound the rows inside the margin of a model fitted to a sample of them.

    On noisy data that is nearly the answer, and one symmetric pass gives every residual. Where many support vectors
    end between their bounds it would be a poor guess, so there is no start. Nor is there when the budget might run
    out first: this gives no model until its pass is over, whereas a cold solve can stop after any round.
    """
    if np.count_nonzero(costs) < _FEWEST_ROWS or budget.iterations < len(costs):
        return None
    draw = np.random.default_rng(0)
    if not _ends_mostly_at_bounds(matrix, signs, costs, draw):
        return None
    chances = np.minimum(1, costs * (_SAMPLE_SHARE * np.count_nonzero(costs) / costs.sum()))
    sampled = np.divide(costs, chances, out=np.zeros(len(costs)), where=draw.random(len(costs)) < chances)
    if not (sampled[signs > 0].any() and sampled[signs < 0].any()):
        return None
    share_of_time = Budget(seconds=(budget.deadline - time.monotonic()) * _SAMPLE_SHARE)
    rough = decompose(matrix, signs, sampled, None, _ROUGH_TOL, share_of_time, room)
    if rough.stop is not Stop.CONVERGED or share_of_time.spent():
        return None
    sureness = signs * rough.margins
    alphas = np.where(sureness < 1, costs, 0.0)
    excess = (signs * alphas).sum()
    heavier = np.flatnonzero(signs * alphas * excess > 0)
    heavier = heavier[np.argsort(-sureness[heavier])]  # The classes must balance, so the surest rows give way.
    alphas[heavier] = (alphas[heavier].cumsum() - abs(excess)).clip(0, alphas[heavier])
    return Start(signs * alphas, matrix.times(signs * alphas))


def _ends_mostly_at_bounds(matrix: Matrix, signs: np.ndarray, costs: np.ndarray, draw: np.random.Generator) -> bool:
    """Judged on one block of rows. With more rows the share at a bound tends to be higher still."""
    classes = [np.flatnonzero(signs * costs > 0), np.flatnonzero(signs * costs < 0)]
    share = _PILOT_ROWS / np.count_nonzero(costs)
    rows = np.sort(np.concatenate([draw.choice(each, math.ceil(share * len(each)), replace=False) for each in classes]))
    pilot, block = smo.Dual.at_zero(signs[rows], costs[rows]), matrix.columns(rows, 0).block(np.arange(len(rows)))
    smo.optimise_block(block, pilot, _ROUGH_TOL / 10, 10 * len(rows), np.empty((3, len(rows))))
    return bool(np.count_nonzero(pilot.free()) < (1 - _MOSTLY) * np.count_nonzero(pilot.coefficients))
