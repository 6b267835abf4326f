"""How well verdicts and margins match the labels. Every rate is a share, and `unsure` counts as let through."""

from typing import NamedTuple

import numpy as np

from mailmargin.ranking.intervals import Estimate, share_interval
from mailmargin.ranking.roc import OperatingPoint, auc_interval, roc_curve

HAM_MISFILED_LIMITS = (0.0, 0.001, 0.01)
SPAM_MISSED_LIMITS = (0.01, 0.05)


class Tradeoff(NamedTuple):
    """The best threshold, in hindsight, that keeps one kind of error within `limit`."""

    limit: float
    ham_misfiled: float
    spam_missed: float
    threshold: float


class Measures(NamedTuple):
    spam: int
    ham: int
    error_rate: Estimate
    ham_misfiled: Estimate
    spam_missed: Estimate
    unsure: Estimate
    ham_unsure: Estimate
    one_minus_auc: Estimate
    equal_error: float
    at_ham_misfiled: list[Tradeoff]
    at_spam_missed: list[Tradeoff]


def measure(
    truth: np.ndarray,
    margins: np.ndarray,
    verdicts: np.ndarray,
    ham_misfiled_limits: tuple[float, ...] = HAM_MISFILED_LIMITS,
    spam_missed_limits: tuple[float, ...] = SPAM_MISSED_LIMITS,
) -> Measures:
    wrong = (verdicts == "spam") != truth
    curve, area = roc_curve(truth, margins), auc_interval(truth, margins)
    return Measures(
        spam=int(truth.sum()),
        ham=int((~truth).sum()),
        error_rate=share_interval(wrong),
        ham_misfiled=share_interval(wrong[~truth]),
        spam_missed=share_interval(wrong[truth]),
        unsure=share_interval(verdicts == "unsure"),
        ham_unsure=share_interval(verdicts[~truth] == "unsure"),
        one_minus_auc=Estimate(1 - area.value, 1 - area.high, 1 - area.low),
        equal_error=curve.equal_error(),
        at_ham_misfiled=[_tradeoff(limit, curve.at_false_positive(limit)) for limit in ham_misfiled_limits],
        at_spam_missed=[_tradeoff(limit, curve.at_false_negative(limit)) for limit in spam_missed_limits],
    )


def _tradeoff(limit: float, point: OperatingPoint) -> Tradeoff:
    return Tradeoff(limit, point.false_positive, point.false_negative, point.threshold)
