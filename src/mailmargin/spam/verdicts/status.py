"""What the filter can be expected to do on new mail, and whether it is ready."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from mailmargin.spam.learning import silence
from mailmargin.spam.learning.record import Evidence
from mailmargin.spam.learning.thresholds import choose_thresholds, has_started
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.results import Prediction, RecentMail, Settings, Status, Thresholds
from mailmargin.spam.store.delivery_queries import History
from mailmargin.spam.verdicts.judge import Judge
from mailmargin.spam.verdicts.prediction import is_stale, predict

_LEAST_FOR_READY = 50  # Margins of each label in the record.
_READY_MISFILED = 0.01  # A ready filter junks at most this share of the ham,
_READY_MISSED = 0.5  # and lets through at most this share of the spam.

# Deliveries can show that a filter is not ready, whatever its record says.
_RECENT = 1000  # The latest so many are looked at,
_LEAST_RECENT = 100  # if there are at least so many.
_LEAST_RESCUES = 3  # Fewer than this may be one newsletter.
_READY_UNSURE = 0.1  # Being unsure of more mail than is junked does no harm below this share of all mail.


class _Basis(NamedTuple):
    """The record that speaks for a filter: its own, or else that of the main model that it leans on."""

    evidence: Evidence
    is_stale: bool
    history: History  # Of the model that its deliveries teach.


def report(judge: Judge, own: Replica) -> Status:
    manifest, basis = judge.own.manifest, _basis(judge, own)
    with own.reading() as queries:
        pending = queries.pending_count()
        provisional = queries.deliveries.provisional_count()
    prediction = predict(basis.evidence, judge.thresholds)
    advice = _needs(judge, basis, prediction)
    automatic = choose_thresholds(judge.manifest, judge.calibration, Settings())
    own_threshold_blocks = False
    if advice and automatic != judge.thresholds:
        own_threshold_blocks = not _needs(judge, basis, predict(basis.evidence, automatic))
    if own_threshold_blocks:
        advice = "Your own threshold keeps it from being ready. Run: mailmargin spam settings --spam-threshold auto"
    if pending:
        advice = (
            f"{pending:,} lessons are stored but not learned. If no training is running, run: mailmargin spam rebuild"
        )
    lacking_spam, lacking_ham = _lacking(basis.evidence)
    return Status(
        manifest.spam,
        manifest.ham,
        moment(manifest.last_lesson),
        judge.thresholds,
        ready=not advice,
        advice=advice or "Correct it whenever it is wrong or unsure.",
        leans_on_main=judge.leans,
        prediction=None if basis.is_stale else prediction,
        evidence=1 - (lacking_spam + lacking_ham) / (2 * _LEAST_FOR_READY),
        lacking_spam=lacking_spam,
        lacking_ham=lacking_ham,
        own_threshold_blocks=own_threshold_blocks,
        why_no_prediction=_why_no_prediction(basis, prediction),
        provisional=provisional,
        recent=RecentMail() if judge.leans else _recent_mail(basis.history),
    )


def why_unfit_to_move(judge: Judge, status: Status) -> str | None:
    """Whoever sets the spam threshold by hand has taken that decision, unless the record shows it junking ham."""
    junks_ham = status.prediction is not None and status.prediction.ham_misfiled.low > _READY_MISFILED
    is_chosen = judge.has_own_spam_threshold and has_started(judge.manifest) and status.evidence < 1
    return None if status.ready or (is_chosen and not junks_ham) else status.advice


def predict_at(judge: Judge, own: Replica, thresholds: Thresholds) -> Prediction | None:
    basis = _basis(judge, own)
    return None if basis.is_stale else predict(basis.evidence, thresholds)


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _basis(judge: Judge, own: Replica) -> _Basis:
    with own.reading() as queries:
        history = (queries.of_main() if judge.leans else queries).deliveries.history(silence.WINDOW)
        evidence, model = judge.evidence(queries), judge.own.model
        if judge.main is not None and judge.leans and any(_lacking(evidence)):
            queries, model = queries.of_main(), judge.main.model
            evidence = judge.evidence(queries)
        return _Basis(evidence, is_stale(evidence, queries, model), history)


def _lacking(evidence: Evidence) -> tuple[int, int]:
    """How many more margins of spam and of ham readiness takes."""
    spam, ham = evidence.counts
    return max(_LEAST_FOR_READY - spam, 0), max(_LEAST_FOR_READY - ham, 0)


def _recent_mail(history: History) -> RecentMail:
    latest = History(*(column[-_RECENT:] for column in history))
    flags = latest.junked, latest.unsure, latest.dragged, latest.rescued
    return RecentMail(len(latest.margins), *(int(np.count_nonzero(flag)) for flag in flags))


def _why_no_prediction(basis: _Basis, prediction: Prediction | None) -> str:
    if prediction is None:
        return "Too little ordinary mail has been scored before it was taught."
    if basis.is_stale:
        return (
            "It has changed since it was last tested, and corrections show only the mistakes that someone noticed. "
            "To test it again, sort some recent mail and run: mailmargin spam train --spam PATH --ham PATH"
        )
    return ""


def _needs(judge: Judge, basis: _Basis, prediction: Prediction | None) -> str:
    """What the filter lacks; empty when it is ready."""
    if not judge.manifest.lessons:
        return "It has no lessons. Teach it with: mailmargin spam train --spam PATH --ham PATH"
    lacking = zip(_lacking(basis.evidence), ("spam", "ham"), strict=True)
    if wanted := " and ".join(f"{count} more {label}" for count, label in lacking if count):
        return f"Teach it at least {wanted}, picked from ordinary mail."
    recent = _recent_mail(basis.history)
    has_recent = recent.delivered >= _LEAST_RECENT
    if prediction is None or prediction.ham_misfiled.value > _READY_MISFILED or _is_often_rescued(recent):
        return "It calls too much ham spam. Teach it more ham, and check that no spam was taught as ham."
    if has_recent and recent.unsure > max(recent.spam, _READY_UNSURE * recent.delivered):
        return "It is unsure of much of the mail that it delivers. Teach it more of both spam and ham."
    if prediction.spam_missed.value > _READY_MISSED and not (has_recent and basis.is_stale):
        return "It is still unsure of most spam. Teach it more of both spam and ham."
    return ""


def _is_often_rescued(recent: RecentMail) -> bool:
    most_ham = recent.delivered - recent.spam - recent.dragged + recent.rescued
    return recent.rescued >= _LEAST_RESCUES and recent.rescued > _READY_MISFILED * most_ham
