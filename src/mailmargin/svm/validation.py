"""Cross-validation of one-against-one machines: votes for choosing C and the kernel, and sigmoids for probabilities."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.calibration import Sigmoid, fit_sigmoid
from mailmargin.ranking.folds import assign_folds
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.svm.grid import Grid, held_out_margins
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.pairwise import Labelled, Method, PairwiseModel, Votes, class_pairs, solve_pair
from mailmargin.svm.stopping import Budget, Stop

CALIBRATION_FOLDS = 5


class HeldOutVotes(NamedTuple):
    votes: Votes  # [kernel, C, row]
    finished: np.ndarray  # [kernel, C]: False where a time limit left rows unscored.
    stop: Stop


class Calibration(NamedTuple):
    sigmoids: list[Sigmoid]  # For each pair, from its margin to the probability of its first class.
    stop: Stop


def held_out_votes(
    data: Labelled, folds: np.ndarray, kernels: Sequence[Kernel], costs: Sequence[float], method: Method, budget: Budget
) -> HeldOutVotes:
    """Each row's votes from the machines that were fitted without its fold, for every kernel and C."""
    pairs, stops = class_pairs(data.class_count), set()
    votes = Votes((len(kernels), len(costs), len(folds)), data.class_count)
    finished = np.ones((len(kernels), len(costs)), np.bool_)
    for first, second in progress.track(pairs, "Pairs of classes") if len(pairs) > 1 else pairs:
        # The other classes' rows stay in, with no weight, because every pair votes on every row.
        pair = data._replace(weights=data.weights * ((data.classes == first) | (data.classes == second)))
        has_first, has_second = (_trained_on(pair, own, folds) for own in (first, second))
        margins = np.broadcast_to(1.0 * has_first - has_second, (len(kernels), len(costs), len(folds)))
        if (contested := has_first & has_second & (folds >= 0)).any():  # Elsewhere, the class that is left wins.
            grid = _held_out(pair, first, np.where(contested, folds, -1), kernels, costs, method, budget)
            margins = np.where(contested, grid.margins, margins)
            stops |= grid.stops
        votes.add(first, second, margins)
        finished &= ~np.isnan(margins).any(axis=-1)
    if not finished.any():
        raise InputError("The time limit came before any cross-validation was complete. Allow more time.")
    return HeldOutVotes(votes, finished, Stop.worst(stops))


def calibration_folds(truth: np.ndarray, seed: int) -> np.ndarray | None:
    """Folds that each leave both classes to train on, or None if a class has a single row."""
    fewest = int(np.bincount(truth, minlength=2).min())
    return assign_folds(truth, min(CALIBRATION_FOLDS, fewest), seed) if fewest > 1 else None


def calibrate_pairs(
    data: Labelled, repeats: np.ndarray, model: PairwiseModel, cost: float, method: Method, budget: Budget
) -> Calibration:
    """`repeats` says how many rows each row stands for. Class weights are not in it: they must not bend the odds."""
    sigmoids, stops = [], set()
    for number, (first, second) in enumerate(class_pairs(data.class_count)):
        chosen = data.in_pair(first, second)
        chosen = chosen[data.weights[chosen] > 0]
        pair = data.take(chosen, model.kernel)
        truth = pair.classes == first
        margins = np.full(len(chosen), np.nan)
        if (folds := calibration_folds(truth, method.seed)) is not None:
            grid = _held_out(pair, first, folds, [model.kernel], [cost], method, budget)
            margins = grid.margins[0, 0]
            stops |= grid.stops
        if (unscored := np.isnan(margins)).any():  # Too few rows, or too little time: the model's own must do.
            margins[unscored] = model.margins(data.rows[chosen[unscored]], method.n_jobs, method.device)[:, number]
        sigmoids.append(fit_sigmoid(truth, margins, repeats[chosen]))
    return Calibration(sigmoids, Stop.worst(stops))


def _trained_on(data: Labelled, own: int, folds: np.ndarray) -> np.ndarray:
    """For each row, whether class `own` has any rows outside that row's fold."""
    held_in = np.unique(folds[(data.classes == own) & (data.weights > 0)])
    return folds != held_in[0] if len(held_in) == 1 else np.ones(len(folds), np.bool_)


def _held_out(
    pair: Labelled, first: int, folds: np.ndarray, kernels: Sequence[Kernel], costs: Sequence[float], method: Method,
    budget: Budget,
) -> Grid:  # fmt: skip
    signs = pair.signs(first)
    linear = all(kernel.name == "linear" for kernel in kernels)  # It has a faster solver, and no distances to share.
    if method.solver == "exact" and not linear:
        return held_out_margins(
            pair.rows, signs, pair.weights, folds, list(kernels), list(costs),
            tol=method.tol, budget=budget, n_jobs=method.n_jobs, device=method.device,
        )  # fmt: skip
    margins, stops = np.full((len(kernels), len(costs), len(folds)), np.nan), set()
    fits = list(product(enumerate(kernels), enumerate(costs), np.unique(folds[folds >= 0])))
    for (k, kernel), (c, cost), fold in progress.track(fits, "Cross-validating"):
        if budget.spent() == Stop.TIME_LIMIT:
            return Grid(margins, {Stop.TIME_LIMIT})
        solution = solve_pair(pair.rows, signs, cost * pair.weights * (folds != fold), kernel, method, budget)
        margins[k, c, folds == fold] = solution.margins[folds == fold]
        stops.add(solution.stop)
    return Grid(margins, stops)
