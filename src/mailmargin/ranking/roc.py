"""The ROC curve, its operating points, and the area under it with DeLong's intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mailmargin.ranking.intervals import Estimate, normal_interval, proportion_interval
from mailmargin.ranking.ties import both_classes, group_ties


class OperatingPoint(NamedTuple):
    """What happens when scores of `threshold` or more are called positive. Both errors are shares of their class."""

    threshold: float
    false_positive: float  # Ham misfiled.
    false_negative: float  # Spam missed.


class RocCurve(NamedTuple):
    """An operating point for each distinct score, from calling nothing positive to calling everything positive."""

    thresholds: np.ndarray
    false_positive: np.ndarray
    false_negative: np.ndarray

    def at_false_positive(self, most: float) -> OperatingPoint:
        """The point that misses fewest positives while misfiling at most this share of negatives."""
        allowed = self.false_positive <= most + 1e-12
        return self._point(np.argmin(np.where(allowed, self.false_negative, np.inf)))

    def at_false_negative(self, most: float) -> OperatingPoint:
        """The point that misfiles fewest negatives while missing at most this share of positives."""
        allowed = self.false_negative <= most + 1e-12
        fewest = self.false_positive[allowed].min()
        return self.at_false_positive(fewest)

    def equal_error(self) -> float:
        """The error rate where the two kinds of error are equally common, between neighbouring points."""
        return float(np.interp(0.0, self.false_positive - self.false_negative, self.false_positive))

    def _point(self, at: np.intp) -> OperatingPoint:
        return OperatingPoint(*(float(column[at]) for column in self))


def roc_curve(truth: ArrayLike, scores: ArrayLike) -> RocCurve:
    positive, ties = both_classes(truth), group_ties(scores)
    caught, misfiled = ties.running_sums(positive), ties.running_sums(~positive)
    return RocCurve(np.concatenate([[np.inf], ties.scores]), misfiled / misfiled[-1], 1 - caught / caught[-1])


def auc(truth: ArrayLike, scores: ArrayLike, weights: np.ndarray | None = None) -> float:
    """The chance that a positive outranks a negative, a tie counting half. `weights` are sampling weights."""
    positive = both_classes(truth)
    return _mean_and_error(positive, _placements(positive, scores, weights), weights)[0]


def auc_interval(truth: ArrayLike, scores: ArrayLike, weights: np.ndarray | None = None) -> Estimate:
    """The AUC with DeLong's interval, taken in log-odds so that it stays below 1."""
    positive = both_classes(truth)
    area, error = _mean_and_error(positive, _placements(positive, scores, weights), weights)
    if error == 0:  # A perfect or constant ranking of a few rows is still no certainty.
        trials = min(positive.sum(), (~positive).sum())
        return proportion_interval(area * trials, trials)
    log_odds = normal_interval(math.log(area / (1 - area)), error / (area * (1 - area)))
    return Estimate(area, 1 / (1 + math.exp(-log_odds.low)), 1 / (1 + math.exp(-log_odds.high)))


def paired_auc_interval(
    truth: ArrayLike, scores: ArrayLike, rival: ArrayLike, weights: np.ndarray | None = None
) -> Estimate:
    """How far the AUC of `scores` leads that of `rival` on the same rows. A lead that covers 0 is noise."""
    positive = both_classes(truth)
    leads = _placements(positive, scores, weights) - _placements(positive, rival, weights)
    return normal_interval(*_mean_and_error(positive, leads, weights))


def _placements(positive: np.ndarray, scores: ArrayLike, weights: np.ndarray | None) -> np.ndarray:
    """For each row, the share of the other class that it is ranked correctly against."""
    ties = group_ties(scores)

    def share_above(members: np.ndarray) -> np.ndarray:
        running = ties.running_sums(members if weights is None else np.where(members, weights, 0))
        return ((running[:-1] + running[1:]) / (2 * running[-1]))[ties.group]

    return np.where(positive, 1 - share_above(~positive), share_above(positive))


def _mean_and_error(positive: np.ndarray, placements: np.ndarray, weights: np.ndarray | None) -> tuple[float, float]:
    means = []
    variance = 0.0
    for members in (positive, ~positive):
        own = placements[members]
        counts = np.ones(len(own)) if weights is None else weights[members] / weights[members].mean()
        means.append(float(np.average(own, weights=counts)))
        variance += np.mean((counts * (own - means[-1])) ** 2) / max(len(own) - 1, 1)
    return means[0], math.sqrt(variance)
