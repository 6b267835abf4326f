"""What the filter can be expected to do on new mail, and whether it is ready."""

from collections import Counter
from datetime import UTC, datetime

import numpy as np

from mailmargin.ranking.intervals import Estimate, share_interval
from mailmargin.ranking.roc import auc_interval
from mailmargin.spam.learning.record import read_evidence
from mailmargin.spam.learning.thresholds import choose_thresholds, has_started
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.results import Prediction, RecentMail, Record, Settings, Status, Thresholds
from mailmargin.spam.store.queries import Queries
from mailmargin.spam.verdicts.judge import Judge

_RECENT_DELIVERIES = 2000
_LEAST_TO_PREDICT = 10  # Recorded margins of each label.
_LEAST_FOR_READY = 50
# Ready: it would misfile at most this share of ham, and keep at least this share of spam from passing as anything else.
_READY_MISFILED, _READY_CAUGHT = 0.01, 0.5


def report(judge: Judge, own: Replica) -> Status:
    manifest, record = judge.own.manifest, _record_for(judge, own)
    with own.reading() as queries:
        pending = queries.pending_count()
        provisional, recent = queries.deliveries.provisional_count(), _recent_mail(queries)
    prediction = predict(record, judge.thresholds)
    advice = _needs(judge.manifest.spam, judge.manifest.ham, record, prediction)
    automatic = predict(record, choose_thresholds(judge.manifest, judge.calibration, Settings()))
    own_threshold_blocks = bool(advice) and not _needs(judge.manifest.spam, judge.manifest.ham, record, automatic)
    if own_threshold_blocks:
        advice = "Your own threshold keeps it from being ready. Run: mailmargin spam settings --spam-threshold auto"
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
        lacking_spam=max(_LEAST_FOR_READY - int(record.truth.sum()), 0),
        lacking_ham=max(_LEAST_FOR_READY - int((~record.truth).sum()), 0),
        own_threshold_blocks=own_threshold_blocks,
        why_no_prediction="" if prediction else "Too little ordinary mail has been scored without its label.",
        provisional=provisional,
        recent=recent,
    )


def why_unfit_to_move(judge: Judge, status: Status) -> str | None:
    """Whoever sets the spam threshold by hand has taken that decision, and needs no record to back it."""
    if status.ready or (judge.has_own_spam_threshold and has_started(judge.manifest) and status.evidence < 1):
        return None
    return status.advice


def predict_at(judge: Judge, own: Replica, thresholds: Thresholds) -> Prediction | None:
    return predict(_record_for(judge, own), thresholds)


def _recent_mail(queries: Queries) -> RecentMail:
    outcomes = Counter(queries.deliveries.outcomes(queries.deliveries.last_id() - _RECENT_DELIVERIES))
    return RecentMail(
        delivered=outcomes.total(),
        spam=sum(count for (verdict, _), count in outcomes.items() if verdict == "spam"),
        unsure=sum(count for (verdict, _), count in outcomes.items() if verdict == "unsure"),
        dragged=outcomes["ham", True] + outcomes["unsure", True],
        rescued=outcomes["spam", False],
    )


def _record_for(judge: Judge, own: Replica) -> Record:
    with own.reading() as queries:
        record = read_evidence(queries).record
        return read_evidence(queries.of_main()).record if judge.leans and _evidence(record) < 1 else record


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
