"""Platt's sigmoid for each pair of classes, fitted to margins that were held out."""

from typing import Any, NamedTuple

import numpy as np

from mailmargin.ranking.calibration import Sigmoid, fit_sigmoids
from mailmargin.ranking.folds import assign_folds
from mailmargin.support import progress
from mailmargin.support.threads import slices
from mailmargin.svm.grid import fold_splits
from mailmargin.svm.machines import Machine
from mailmargin.svm.multiclass.cross_validation import FEWEST_ROWS_SHARED, held_out_votes
from mailmargin.svm.multiclass.small_folds import small_held_out_margins
from mailmargin.svm.pairwise import PairwiseModel, class_pairs
from mailmargin.svm.stopping import Budget, Stop
from mailmargin.svm.training import Labelled, Method, fit_machines

# As in LIBSVM.
_FOLDS = 5
# Margins for a batch of rows (32 MB).
_BATCH_MARGINS = 1 << 22
# Rows of all the pairs whose sigmoids are fitted together. This many stay in the cache.
_BATCH_FITTED_ROWS = 1 << 14


class Calibration(NamedTuple):
    sigmoids: list[Sigmoid]  # For each pair, from its margin to the probability of its first class.
    stop: Stop


def calibration_folds(classes: np.ndarray, seed: int) -> np.ndarray:
    """Folds that each leave every class to train on. The only row of a class is in fold -1."""
    folds = assign_folds(classes, _FOLDS, seed)
    folds[np.bincount(classes)[classes] == 1] = -1
    return folds


def fit_weighted_sigmoids(truth: np.ndarray, margins: np.ndarray, repeats: np.ndarray) -> list[Sigmoid]:
    """As `fit_sigmoids`. Platt's prior adds one row to each class, which would swamp weights below 1: those grow."""
    sides = np.array([truth, ~truth]) & (repeats > 0)
    counts = sides.sum(axis=2)
    means = np.divide((sides * repeats).sum(axis=2), counts, out=np.ones(counts.shape), where=counts > 0)
    return fit_sigmoids(truth, margins, repeats / means.min(axis=0, initial=1)[:, None])


def calibrate_pairs(
    data: Labelled, repeats: np.ndarray, model: PairwiseModel, machine: Machine, method: Method, budget: Budget
) -> Calibration:
    """`repeats` says how many rows each row stands for. Class weights are not in it: they must not bend the odds."""
    counted = np.flatnonzero(data.weights)
    folds = np.full(len(repeats), -1)
    folds[counted] = calibration_folds(data.labels[counted], method.seed)
    class_count = data.class_count(machine)
    # [rows, classes - 1]: each row's margin in the pairs that its own class is in.
    margins = np.full((len(repeats), class_count - 1), np.nan)
    stops = set()
    if (at_once := small_held_out_margins(data, folds, model.kernel, machine, method, budget)) is not None:
        margins = at_once
    elif 2 * len(counted) / class_count >= FEWEST_ROWS_SHARED:
        for first, second in progress.track(class_pairs(class_count).tolist(), "Calibrating"):
            chosen = np.flatnonzero(data.in_pair(first, second) & (data.weights > 0))
            pair = data.take(chosen, model.kernel)
            pair = pair._replace(labels=np.where(pair.labels == first, 0, 1))
            if splits := fold_splits(folds[chosen]):
                votes, _, stop = held_out_votes(pair, splits, [model.kernel], machine, [machine.cost], method, budget)
                tested = np.concatenate([split.test for split in splits])
                margins[chosen[tested], np.where(pair.labels[tested] == 0, second - 1, first)] = votes.only_margins()
                stops.add(stop)
    else:  # Small pairs are quickest a whole fold at a time.
        for split in progress.track(fold_splits(folds), "Calibrating"):
            if budget.spent() is Stop.TIME_LIMIT:
                stops.add(Stop.TIME_LIMIT)
                break
            training = data._replace(weights=split.weights(data.weights))
            fit = fit_machines(training, model.kernel, machine, method, budget)
            margins[split.test] = _own_margins(fit.model, data.rows[split.test], data.labels[split.test], method)
            stops.add(fit.stop)

    # With too few rows, or too little time, the model's own margins must do.
    unscored = counted[np.isnan(margins[counted]).any(axis=1)]
    if len(unscored):
        margins[unscored] = _own_margins(model, data.rows[unscored], data.labels[unscored], method)
    sigmoids = _fit_each_pair(data.labels[counted], margins[counted], repeats[counted], class_count)
    return Calibration(sigmoids, Stop.worst(stops))


def _fit_each_pair(classes: np.ndarray, margins: np.ndarray, repeats: np.ndarray, class_count: int) -> list[Sigmoid]:
    """From the margins of `_own_margins`. Pairs of about one size are padded alike, and fitted together."""
    by_class = np.argsort(classes, kind="stable")
    class_sizes = np.bincount(classes, minlength=class_count)
    class_starts = np.cumsum(class_sizes) - class_sizes
    pairs = class_pairs(class_count)
    pair_sizes = class_sizes[pairs].sum(axis=1)
    waiting = np.argsort(pair_sizes, kind="stable")
    sigmoids: dict[int, Sigmoid] = {}
    while len(waiting):
        smallest = pair_sizes[waiting[0]]
        batch = waiting[: 1 + _BATCH_FITTED_ROWS // smallest]
        batch = batch[pair_sizes[batch] <= 2 * smallest]
        waiting = waiting[len(batch) :]
        # Each of these is [pairs, places]: the first class's rows, the second's, and then the last row again.
        firsts, seconds = pairs[batch].T[..., None]
        sizes = pair_sizes[batch, None]
        places = np.arange(sizes[-1, 0])
        in_first = places < class_sizes[firsts]
        in_second = np.minimum(places, sizes - 1) - class_sizes[firsts]
        rows = by_class[np.where(in_first, class_starts[firsts] + places, class_starts[seconds] + in_second)]
        pair_margins = margins[rows, np.where(in_first, seconds - 1, firsts)]
        fitted = fit_weighted_sigmoids(in_first, pair_margins, np.where(places < sizes, repeats[rows], 0))
        sigmoids.update(zip(batch.tolist(), fitted, strict=True))
    return [sigmoids[number] for number in range(len(pairs))]


def _own_margins(model: PairwiseModel, rows: Any, classes: np.ndarray, method: Method) -> np.ndarray:
    """[rows, classes - 1]"""
    pairs = class_pairs(len(model.counts))
    # Sorting the pairs' members lists each class's pairs in order.
    pairs_of = (np.argsort(pairs.ravel(), kind="stable") // 2).reshape(len(model.counts), -1)
    own = np.empty((len(classes), pairs_of.shape[1]))
    for part in slices(len(classes), _BATCH_MARGINS // len(pairs)):
        margins = model.margins(rows[part], method.n_jobs, method.device)
        own[part] = np.take_along_axis(margins, pairs_of[classes[part]], axis=1)
    return own
