"""The scores of a grid search whose fits share their work."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from mailmargin.svm.estimators.inputs import Training
from mailmargin.svm.estimators.kernel_base import KernelEstimator
from mailmargin.svm.estimators.parameters import check_parameters
from mailmargin.svm.estimators.scoring import Metric, RecordedClassifier, RecordedRegressor, Unrecorded
from mailmargin.svm.estimators.svc import KernelClassifier
from mailmargin.svm.grid import Split
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.machines import Machine
from mailmargin.svm.multiclass.cross_validation import HeldOutVotes, held_out_votes
from mailmargin.svm.stopping import Stop

# A machine without its C, the values of C, and the kernels that are each tried with all of them.
_Rectangle = tuple[Machine, tuple[float, ...], list[Kernel]]


class SharedSearch:
    def __init__(
        self, base: KernelEstimator, training: Training, splits: list[Any], metrics: dict[str, Metric], weighted: bool,
        scores_training: bool,
    ) -> None:  # fmt: skip
        self.base = base
        self.training = training
        self.metrics = metrics
        self.weighted = weighted
        self.stop = Stop.CONVERGED
        everyone = np.arange(len(training.repeats))
        counts = training.repeats > 0
        # For each split, the rows that each kind of score is of. A mask or a negative index becomes row numbers.
        self.scored: list[dict[str, np.ndarray]] = []
        self.splits = []
        for train, test in splits:
            parts = {"test": everyone[test]} | ({"train": everyone[train]} if scores_training else {})
            self.scored.append({kind: rows[counts[rows]] for kind, rows in parts.items()})
            self.splits.append(Split(everyone[train], np.concatenate(list(self.scored[-1].values()))))
        if isinstance(base, KernelClassifier):
            self._check_classes(base)

    def _check_classes(self, base: KernelClassifier) -> None:
        """Refuse what the recorded votes would score differently from real fits."""
        data = self.training.data
        class_count = len(self.training.classes)
        if base.decision_function_shape == "ovo" and class_count > 2:
            raise Unrecorded
        if (data.weights == 0)[self.training.repeats > 0].any():  # A class with no weight is tested, but not known.
            raise Unrecorded
        for split in self.splits:
            if np.count_nonzero(np.bincount(data.labels, split.weights(data.weights))) < 2:
                raise Unrecorded

    def run(self, candidates: list[dict[str, Any]]) -> dict[str, np.ndarray]:
        """By a name such as "test_score": [candidates, splits], with NaN where a time limit came first."""
        base = self.base
        data = base.kernel_input(self.training)
        method = base.method()
        self._try_metrics()
        points = list(self._points(candidates, data.rows))
        found: dict[tuple[Machine, Kernel], dict[str, list[float]]] = {}
        with base.running() as budget:
            for machine, costs, kernels in _rectangles(points):
                held_out = held_out_votes(data, self.splits, kernels, machine, costs, method, budget)
                for k, c, scores in self._scores(held_out):
                    found[machine._replace(cost=costs[c]), kernels[k]] = scores
                self.stop = Stop.worst({self.stop, held_out.stop})
                if self.stop == Stop.TIME_LIMIT:
                    break
        names = [f"{kind}_{metric}" for metric in self.metrics for kind in self.scored[0]]
        unscored = {name: [np.nan] * len(self.splits) for name in names}
        return {name: np.array([found.get(point, unscored)[name] for point in points]) for name in names}

    def _points(self, candidates: list[dict[str, Any]], rows: Any) -> Iterator[tuple[Machine, Kernel]]:
        for candidate in candidates:
            check_parameters(candidate)
            estimator = copy.copy(self.base)
            estimator.__dict__.update(candidate)
            yield estimator.machine(), estimator.kernel_for(rows, self.training.repeats)

    def _try_metrics(self) -> None:
        """Score the right answers, to learn before any fit whether a scorer asks for more than is recorded."""
        rows = self.scored[0]["test"]
        labels = self.training.data.labels[rows]
        class_count = len(self.training.classes)
        margins = np.eye(class_count)[labels] if class_count > 2 else labels.astype(np.float64)
        with warnings.catch_warnings(action="ignore"):
            for metric in self.metrics.values():
                self._score(metric, rows, labels, margins)

    def _scores(self, held_out: HeldOutVotes) -> Iterator[tuple[int, int, dict[str, list[float]]]]:
        """For each kernel and C that finished, each score on each split."""
        votes = held_out.votes
        margins = votes.scores()
        answers = self.base.winners(votes) if isinstance(self.base, KernelClassifier) else votes.only_margins()
        for k, c in np.argwhere(held_out.finished):
            scores: dict[str, list[float]] = {}
            first = 0
            for parts in self.scored:
                for kind, rows in parts.items():
                    places = (k, c, slice(first, first + len(rows)))
                    first += len(rows)
                    for name, metric in self.metrics.items():
                        score = self._score(metric, rows, answers[places], margins[places])
                        scores.setdefault(f"{kind}_{name}", []).append(score)
            yield k, c, scores

    def _score(self, metric: Metric, rows: np.ndarray, answers: np.ndarray, margins: np.ndarray) -> float:
        classes = self.training.classes
        truth = self.training.data.labels[rows]
        model = RecordedClassifier(classes[answers], margins, classes) if len(classes) else RecordedRegressor(answers)
        options = {"sample_weight": self.training.repeats[rows]} if self.weighted else {}
        try:
            return metric(model, rows, classes[truth] if len(classes) else truth, **options)
        except (AttributeError, TypeError, ValueError, ZeroDivisionError) as error:
            raise Unrecorded from error


def _rectangles(points: list[tuple[Machine, Kernel]]) -> list[_Rectangle]:
    """Group the kernels that are tried with the same machine and the same values of C.

    The linear kernel is in no group with the others, since it has a solver of its own.
    """
    costs: dict[tuple[Machine, Kernel], set[float]] = {}
    for machine, kernel in points:
        costs.setdefault((machine._replace(cost=1.0), kernel), set()).add(machine.cost)
    kernels: dict[tuple[Machine, tuple[float, ...], bool], list[Kernel]] = {}
    for (machine, kernel), values in costs.items():
        kernels.setdefault((machine, tuple(sorted(values)), kernel.name == "linear"), []).append(kernel)
    return [(machine, values, tried) for (machine, values, _), tried in kernels.items()]
