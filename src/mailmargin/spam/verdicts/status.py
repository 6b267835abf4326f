"""What the filter can be expected to do on new mail, and whether it is ready."""

from datetime import UTC, datetime

import numpy as np

from mailmargin.ranking.intervals import Estimate, share_interval
from mailmargin.ranking.roc import auc_interval
from mailmargin.spam.results import Prediction, Record, Status, Thresholds
from mailmargin.spam.verdicts.judge import Judge

_LEAST_TO_PREDICT = 10  # Recorded margins of each label.
_LEAST_FOR_READY = 50
# Ready: it would misfile at most this share of ham, and keep at least this share of spam from passing as anything else.
_READY_MISFILED, _READY_CAUGHT = 0.01, 0.5


def report(judge: Judge, record: Record, main_record: Record | None, pending: int) -> Status:
    manifest = judge.own.manifest
    prediction = predict(record, judge.thresholds)
    advice = _needs(manifest.spam, manifest.ham, record, prediction)
    if advice and main_record is not None and _evidence(record) < 1:
        record, prediction = main_record, predict(main_record, judge.thresholds)
        advice = _needs(judge.manifest.spam, judge.manifest.ham, record, prediction)
    if pending:
        advice = (
            f"{pending:,} lessons are stored but not learned. If no training is running, run: mailmargin spam rebuild"
        )
    return Status(
        manifest.spam,
        manifest.ham,
        moment(manifest.last_lesson),
        judge.thresholds,
        ready=not advice,
        advice=advice or "Correct it whenever it is wrong or unsure.",
        leans_on_main=judge.leans,
        prediction=prediction,
        evidence=_evidence(record),
    )


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def later_part(record: Record) -> Record:
    """The later half of each label's record. The earlier half shows a filter that knew less."""
    later = np.zeros(len(record.truth), bool)
    for members in (np.flatnonzero(record.truth), np.flatnonzero(~record.truth)):
        later[members[-max(len(members) // 2, _LEAST_FOR_READY) :]] = True
    return Record(record.truth[later], record.margins[later])


def predict(record: Record, thresholds: Thresholds) -> Prediction | None:
    truth, margins = later_part(record)
    if min(truth.sum(), (~truth).sum()) < _LEAST_TO_PREDICT:
        return None
    called_spam = margins >= thresholds.spam
    unsure = ~called_spam & (margins >= thresholds.ham)
    area = auc_interval(truth, margins)
    return Prediction(
        len(truth),
        ham_misfiled=share_interval(called_spam[~truth]),
        spam_missed=share_interval(~called_spam[truth]),
        unsure=share_interval(unsure),
        one_minus_auc=Estimate(1 - area.value, 1 - area.high, 1 - area.low),
    )


def _evidence(record: Record) -> float:
    return sum(min(int(members.sum()) / _LEAST_FOR_READY, 1) for members in (record.truth, ~record.truth)) / 2


def _needs(spam: int, ham: int, record: Record, prediction: Prediction | None) -> str:
    """What the filter lacks; empty when it is ready."""
    if not spam and not ham:
        return "It has no lessons. Teach it with: mailmargin spam train --spam PATH --ham PATH"
    short = {"spam": _LEAST_FOR_READY - record.truth.sum(), "ham": _LEAST_FOR_READY - (~record.truth).sum()}
    if wanted := " and ".join(f"{count} more {label}" for label, count in short.items() if count > 0):
        return f"Teach it at least {wanted}, picked from ordinary mail."
    assert prediction is not None
    if prediction.ham_misfiled.value > _READY_MISFILED:
        return "It calls too much ham spam. Teach it more ham, and check that no spam was taught as ham."
    if prediction.spam_missed.value > 1 - _READY_CAUGHT:
        return "It is still unsure of most spam. Teach it more of both spam and ham."
    return ""
