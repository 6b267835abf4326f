"""Cross-validation of one-against-one machines: votes for choosing C and the kernel, and sigmoids for probabilities."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.calibration import Sigmoid, fit_sigmoid
from mailmargin.ranking.folds import assign_folds
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.svm.grid import held_out_margins
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.multiclass.votes import Votes
from mailmargin.svm.pairwise import Labelled, Method, PairwiseModel, class_pairs, fit_pairwise
from mailmargin.svm.stopping import Budget, Stop

_CALIBRATION_FOLDS = 5
_MOST_CLASSES_SHARED = 8  # Sharing carries every row through every pair's solve, which more classes do not repay.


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
    search = _Search(data, folds, kernels, costs, method, budget).run()
    finished = search.votes.complete()
    if not finished.any():
        raise InputError("The time limit came before any cross-validation was complete. Allow more time.")
    return HeldOutVotes(search.votes, finished, Stop.worst(search.stops))


def calibration_folds(truth: np.ndarray, seed: int) -> np.ndarray | None:
    """Folds that each leave both classes to train on, or None if a class has a single row."""
    fewest = int(np.bincount(truth, minlength=2).min())
    return assign_folds(truth, min(_CALIBRATION_FOLDS, fewest), seed) if fewest > 1 else None


def calibrate_pairs(
    data: Labelled, repeats: np.ndarray, model: PairwiseModel, cost: float, method: Method, budget: Budget
) -> Calibration:
    """`repeats` says how many rows each row stands for. Class weights are not in it: they must not bend the odds."""
    sigmoids, stops = [], set()
    for number, (first, second) in enumerate(progress.track(class_pairs(data.class_count), "Calibrating")):
        chosen = data.in_pair(first, second)
        chosen = chosen[data.weights[chosen] > 0]
        truth, margins = data.classes[chosen] == first, np.full(len(chosen), np.nan)
        if (folds := calibration_folds(truth, method.seed)) is not None:
            pair = data.take(chosen, model.kernel)._replace(classes=truth.astype(np.intp))
            search = _Search(pair, folds, [model.kernel], [cost], method, budget).run()
            margins = search.votes.scores()[0, 0]
            stops |= search.stops
        if (unscored := np.isnan(margins)).any():  # Too few rows, or too little time: the model's own must do.
            margins[unscored] = model.margins(data.rows[chosen[unscored]], method.n_jobs, method.device)[:, number]
        sigmoids.append(fit_sigmoid(truth, margins, repeats[chosen]))
    return Calibration(sigmoids, Stop.worst(stops))


class _Search:
    def __init__(
        self, data: Labelled, folds: np.ndarray, kernels: Sequence[Kernel], costs: Sequence[float], method: Method,
        budget: Budget,
    ) -> None:  # fmt: skip
        self.data, self.folds, self.kernels, self.costs = data, folds, kernels, costs
        self.method, self.budget = method, budget
        self.pairs = class_pairs(data.class_count)
        self.votes = Votes((len(kernels), len(costs), len(folds)), data.class_count)
        self.stops: set[Stop] = set()

    def run(self) -> "_Search":
        # The linear kernel has a faster solver of its own, and a fold that lacks a class has fewer pairs.
        curved = any(kernel.name != "linear" for kernel in self.kernels)
        few = self.data.class_count <= _MOST_CLASSES_SHARED
        if self.method.solver == "exact" and curved and few and self._always_trains_on_every_class():
            self._share_across_fits()
        else:
            self._fit_one_by_one()
        return self

    def _always_trains_on_every_class(self) -> bool:
        counted = self.data.weights > 0
        found_in = [self.folds[counted & (self.data.classes == own)] for own in range(self.data.class_count)]
        return all(folds.min() < max(folds.max(), 0) for folds in found_in)

    def _share_across_fits(self) -> None:
        data, method = self.data, self.method
        for first, second in progress.track(self.pairs, "Pairs of classes") if self.pairs[1:] else self.pairs:
            # The other classes' rows stay in, with no weight, because every pair votes on every row.
            weights = data.weights * ((data.classes == first) | (data.classes == second))
            grid = held_out_margins(
                data.rows, data.signs(first), weights, self.folds, self.kernels, self.costs,
                tol=method.tol, budget=self.budget, n_jobs=method.n_jobs, device=method.device,
            )  # fmt: skip
            self.votes.add(first, second, np.where(self.folds >= 0, grid.margins, 0))
            self.stops |= grid.stops

    def _fit_one_by_one(self) -> None:
        fits = list(product(range(len(self.kernels)), range(len(self.costs)), np.unique(self.folds[self.folds >= 0])))
        for k, c, fold in progress.track(fits, "Cross-validating"):
            held_out = np.flatnonzero(self.folds == fold)
            if self.budget.spent() == Stop.TIME_LIMIT:
                self.stops.add(Stop.TIME_LIMIT)
                self.votes.leave_unscored((k, c, held_out))
                continue
            kernel, kept = self.kernels[k], np.flatnonzero((self.folds != fold) & (self.data.weights > 0))
            present, classes = np.unique(self.data.classes[kept], return_inverse=True)
            margins = np.empty((len(held_out), 0))
            if len(present) > 1:
                training = self.data.take(kept, kernel)._replace(classes=classes)
                fit = fit_pairwise(training, kernel, self.costs[c], self.method, self.budget)
                rows = self.data.rows[np.ix_(held_out, kept) if kernel.name == "precomputed" else held_out]
                margins = fit.model.margins(rows, self.method.n_jobs, self.method.device)
                self.stops.add(fit.stop)
            self.votes.place((k, c, held_out), Votes.of(margins, len(present)), present)
