"""Cross-validation of kernel models, for choosing C and the kernel."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.svm.grid import Split, split_margins
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.machines import Machine
from mailmargin.svm.multiclass.votes import Votes
from mailmargin.svm.pairwise import class_pairs
from mailmargin.svm.stopping import Budget, Stop
from mailmargin.svm.training import Labelled, Method, fit_machines

# Classes up to which fits are shared. Sharing carries every row through every pair's solve, which more do not repay.
_MOST_CLASSES_SHARED = 8
# Rows of an average pair, below which the small solver is quicker at each fit than sharing is.
FEWEST_ROWS_SHARED = 500


class HeldOutVotes(NamedTuple):
    votes: Votes  # [kernel, C, each split's test rows, end to end]
    finished: np.ndarray  # [kernel, C]: False where a time limit left rows unscored.
    stop: Stop

    def checked(self) -> "HeldOutVotes":
        if not self.finished.any():
            raise InputError("The time limit came before any cross-validation was complete. Allow more time.")
        return self


def held_out_votes(
    data: Labelled, splits: Sequence[Split], kernels: Sequence[Kernel], machine: Machine, costs: Sequence[float],
    method: Method, budget: Budget,
) -> HeldOutVotes:  # fmt: skip
    """The votes on each split's test rows, from machines fitted to its training rows, for every kernel and C."""
    search = _Search(data, splits, kernels, machine, costs, method, budget)
    if search.can_share():
        search.share_across_fits()
    else:
        search.fit_one_by_one()
    return HeldOutVotes(search.votes, search.votes.complete(), Stop.worst(search.stops))


class _Search:
    def __init__(
        self, data: Labelled, splits: Sequence[Split], kernels: Sequence[Kernel], machine: Machine,
        costs: Sequence[float], method: Method, budget: Budget,
    ) -> None:  # fmt: skip
        self.data = data
        self.splits = splits
        self.kernels = kernels
        self.machine = machine
        self.costs = costs
        self.method = method
        self.budget = budget
        self.class_count = data.class_count(machine)
        self.test_starts = np.cumsum([0, *(len(split.test) for split in splits)])
        self.votes = Votes((len(kernels), len(costs), self.test_starts[-1]), self.class_count)
        self.stops: set[Stop] = set()

    def can_share(self) -> bool:
        """The linear kernel has a faster solver of its own, and a split that lacks a class has fewer pairs."""
        if self.method.solver != "exact" or self.machine.kind not in ("c_svc", "epsilon_svr"):
            return False
        pair_rows = 2 * len(self.data.labels) / self.class_count
        if self.class_count > _MOST_CLASSES_SHARED or pair_rows < FEWEST_ROWS_SHARED:
            return False
        if all(kernel.name == "linear" for kernel in self.kernels):
            return False
        if self.machine.regresses:
            return all(split.weights(self.data.weights).any() for split in self.splits)
        return all(
            np.bincount(self.data.labels, split.weights(self.data.weights), self.class_count).all()
            for split in self.splits
        )

    def share_across_fits(self) -> None:
        data = self.data
        method = self.method
        pairs = class_pairs(self.class_count).tolist()
        for first, second in progress.track(pairs, "Pairs of classes") if len(pairs) > 1 else pairs:
            labels, weights = data.labels, data.weights
            if self.machine.classifies:  # Other classes stay in, with no weight, because every pair votes on every row.
                labels = data.signs(first)
                weights = np.where(data.in_pair(first, second), data.weights, 0)
            grid = split_margins(
                data.rows, self.machine, labels, weights, self.splits, self.kernels, self.costs,
                tol=method.tol, budget=self.budget, n_jobs=method.n_jobs, device=method.device,
                cache_mb=method.cache_mb,
            )  # fmt: skip
            self.votes.add(first, second, grid.margins)
            self.stops |= grid.stops

    def fit_one_by_one(self) -> None:
        fits = list(product(range(len(self.kernels)), range(len(self.costs)), range(len(self.splits))))
        for k, c, number in progress.track(fits, "Cross-validating"):
            places = (k, c, slice(self.test_starts[number], self.test_starts[number + 1]))
            if self.budget.spent() == Stop.TIME_LIMIT:
                self.stops.add(Stop.TIME_LIMIT)
                self.votes.leave_unscored(places)
            else:
                machine = self.machine._replace(cost=self.costs[c])
                self.votes.place(places, *self._fit_and_vote(self.splits[number], self.kernels[k], machine))

    def _fit_and_vote(self, split: Split, kernel: Kernel, machine: Machine) -> tuple[Votes, np.ndarray]:
        """The votes on the test rows, and the classes that the training rows hold."""
        weights = split.weights(self.data.weights)
        kept = np.flatnonzero(weights)
        if not len(kept):
            raise InputError("A fold leaves no rows to learn from. Give more rows, or use fewer folds.")
        training = self.data._replace(weights=weights).take(kept, kernel)
        present = np.arange(2)
        if machine.classifies:
            present, classes = np.unique(training.labels, return_inverse=True)
            training = training._replace(labels=classes)
        if len(present) == 1:
            return Votes((len(split.test),), 1), present
        fit = fit_machines(training, kernel, machine, self.method, self.budget)
        self.stops.add(fit.stop)
        rows = self.data.rows[np.ix_(split.test, kept) if kernel.name == "precomputed" else split.test]
        return Votes.of(fit.model.margins(rows, self.method.n_jobs, self.method.device), len(present)), present
