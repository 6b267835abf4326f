"""What the record says of new mail, with intervals that allow for mail changing as well as for chance."""

import math

import numpy as np

from mailmargin.ranking.calibration import logistic, logit
from mailmargin.ranking.intervals import Z95, Estimate, share_interval
from mailmargin.ranking.roc import auc_interval
from mailmargin.spam.learning.examples import lessons_of
from mailmargin.spam.learning.model import Model
from mailmargin.spam.learning.record import Evidence
from mailmargin.spam.results import Prediction, Thresholds
from mailmargin.spam.store.queries import Origin, Queries

_LEAST_TO_PREDICT = 10  # Margins of each label.

# How much a figure differs between one thousand messages and the next, beyond chance: the deviation of its log-odds.
_RATE_DRIFT = 0.85
_AUC_DRIFT = 1.0
_NONE_IN_A_THOUSAND = 0.001  # A rate that may be this low may well be zero over that much mail.

# The record is of a filter that is gone when, since its margins were made, there have been
_STALE_LESSONS = 0.4  # other lessons to this share of those that the model rests on,
_STALE_DELIVERIES = 500  # or this many deliveries whose labels nobody gave.


def later_half(evidence: Evidence) -> Evidence:
    """Of each label. The earlier half shows a filter that knew much less."""
    spam, ham = evidence.counts
    return evidence.latest(math.ceil(spam / 2), math.ceil(ham / 2))


def predict(evidence: Evidence, thresholds: Thresholds) -> Prediction | None:
    later = later_half(evidence)
    believed = later.believed()
    if min(believed.counts) < _LEAST_TO_PREDICT:
        return None
    truth, margins = believed.record
    called_spam = margins >= thresholds.spam
    unsure = ~called_spam & (margins >= thresholds.ham)
    area = auc_interval(truth, margins)
    # What was taken for spam among the ham may be ham after all.
    at_worst = share_interval(later.margins[~later.truth] >= thresholds.spam).high
    misfiled = share_interval(called_spam[~truth])
    misfiled = misfiled._replace(high=max(misfiled.high, at_worst))
    return Prediction(
        len(truth),
        ham_misfiled=_future_rate(misfiled),
        spam_missed=_future_rate(share_interval(~called_spam[truth])),
        unsure=_future_rate(share_interval(unsure)),
        one_minus_auc=_with_drift(Estimate(1 - area.value, 1 - area.high, 1 - area.low), _AUC_DRIFT),
    )


def is_stale(evidence: Evidence, queries: Queries, model: Model) -> bool:
    """Whether the filter has learned so much, or so much mail has come, that its record no longer describes it."""
    later = later_half(evidence)
    if not len(later.ids):
        return False
    (middle,) = queries.entries([int(later.ids[len(later.ids) // 2])])
    unlabelled, provisional = queries.deliveries.counts_since(middle.taught)
    since = queries.ids_after(middle.id, [Origin.TAUGHT, Origin.PICKED, Origin.WATCHED])
    support = np.unique(lessons_of(list(model.support)))
    unrecorded = int(np.count_nonzero(np.isin(support, np.setdiff1d(since, evidence.ids))))
    return unlabelled > _STALE_DELIVERIES or unrecorded + provisional > _STALE_LESSONS * len(support)


def _future_rate(past: Estimate) -> Estimate:
    future = _with_drift(past, _RATE_DRIFT)
    return future._replace(low=0.0) if future.low < _NONE_IN_A_THOUSAND else future


def _with_drift(estimate: Estimate, drift: float) -> Estimate:
    """Add the variance of the drift to that of chance, on each side, in log-odds."""
    value, low, high = estimate
    return Estimate(value, _widened(low, value, -Z95 * drift), _widened(high, value, Z95 * drift))


def _widened(bound: float, value: float, reach: float) -> float:
    if not 0 < bound < 1:
        return bound
    if not 0 < value < 1:  # Nothing was seen, so chance already accounts for most of the doubt.
        return float(logistic(logit(bound) + reach / 2))
    return float(logistic(logit(value) + math.copysign(math.hypot(logit(bound) - logit(value), reach), reach)))
