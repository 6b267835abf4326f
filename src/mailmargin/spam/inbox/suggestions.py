"""Which messages to ask about first, and whether this mail can make the filter ready at all.

A message near the boundary teaches most, but it is unusually hard, so its score says nothing of how the filter does on
ordinary mail. Part of the mail is therefore set aside by lot, and offered at random as spot checks. Only those enter
the record from which the filter predicts its performance and sets its thresholds.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.scoreboard import Band
from mailmargin.spam.results import Label, Status

_CHECKS_WANTED = 500  # Enough to hold the spam that the meter needs, where one message in ten is spam.
_LESSONS_BEFORE_CHECKING = 100  # By then the ranking has made most of its gain, and checks say how good it is.
_LESSONS_BEFORE_JUDGING_THE_MIX = 20  # By then the filter can tell roughly how much of the mail is spam.
_RARE_SHARE = 0.08  # With less of one label than this, the meter would need over 600 spot checks.
_ROUND = 4  # Offers, of which one is a spot check, or else all but one.
_LESSONS_PART = 0.3  # Of the progress bar.
_CHECKS_PART = 0.6


class Shortage(NamedTuple):
    """What this mail has too little of to fill the meter."""

    of: Literal["spam", "ham", "mail"]
    lacking: int  # Spot checks of that kind that the meter still needs.
    available: int  # About how many are left to offer.


def spot_checks(lots: np.ndarray) -> np.ndarray:
    """Which messages are set aside: a third of a large mailbox, and up to two thirds of a small one.

    Each message's lot is a fixed random number from 0 to 1.
    """
    return lots < np.clip(_CHECKS_WANTED / max(len(lots), 1), 1 / 3, 2 / 3)


def most_informative_first(
    rows: np.ndarray, margins: np.ndarray, lots: np.ndarray, lessons: int, meter_waits: bool
) -> np.ndarray:
    """The unmarked `rows` in order. One in four is a spot check, or three in four while the meter waits for them."""
    is_check = spot_checks(lots)[rows]
    checks, others = rows[is_check], rows[~is_check]
    lessons_by_then = lessons + np.arange(len(rows))
    ends_round = lessons_by_then % _ROUND == _ROUND - 1
    mostly_checks = meter_waits & (lessons_by_then >= _LESSONS_BEFORE_CHECKING)
    check_turn = np.where(mostly_checks, ~ends_round, ends_round)
    turns = np.concatenate([_turns(~check_turn, len(others)), _turns(check_turn, len(checks))])
    picks = np.concatenate([others[np.argsort(np.abs(margins[others]))], checks[np.argsort(lots[checks])]])
    return picks[np.argsort(turns, kind="stable")]


def how_picked(review: Review, view: str, rows: Sequence[int], label: Label | None) -> dict[int, bool]:
    """True for a row that was picked at random, and False for one picked by its margin. The rest are corrections.

    A mark that agrees with a sorted view is no correction, and would make the filter's record look too good.
    """
    if view == "train":
        is_check = spot_checks(review.catalog.lots)
        return {row: bool(is_check[row]) for row in rows}
    bands = review.scores.bands()
    return {row: False for row in rows if view != "arrival" and Band(bands[row]).name == label}


def meter_waits(review: Review) -> bool:
    """Whether the meter needs spot checks that this mail can give."""
    return review.status.evidence < 1 and shortage(review) is None


def shortage(review: Review) -> Shortage | None:
    status, scores, present = review.status, review.scores, review.catalog.present
    if status.ready or review.loading:
        return None
    checks = int(np.count_nonzero(spot_checks(review.catalog.lots) & present & scores.readable & ~scores.marked))
    if status.ham + status.spam >= _LESSONS_BEFORE_JUDGING_THE_MIX and present.any():
        bands = scores.bands()
        spam_share = float(np.where(bands == Band.unsure, scores.margins > 0, bands == Band.spam)[present].mean())
        if _is_short(spam_share, checks, status.lacking_spam):
            return Shortage("spam", status.lacking_spam, round(spam_share * checks))
        if _is_short(1 - spam_share, checks, status.lacking_ham):
            return Shortage("ham", status.lacking_ham, round((1 - spam_share) * checks))
    lacking = status.lacking_spam + status.lacking_ham
    return Shortage("mail", lacking, checks) if checks < lacking else None


def progress(status: Status) -> float:
    """How far training has come, from 0 to 1: first the lessons, then the checks. Only a ready filter is at 1."""
    lessons = min((status.ham + status.spam) / _LESSONS_BEFORE_CHECKING, 1)
    return 1.0 if status.ready else _LESSONS_PART * lessons + _CHECKS_PART * status.evidence


def _is_short(share: float, checks: int, lacking: int) -> bool:
    """Whether a label with this share of the mail would take too many marks to find, or cannot be found at all."""
    return share * min(checks, _CHECKS_WANTED) < lacking and share < _RARE_SHARE


def _turns(own: np.ndarray, messages: int) -> np.ndarray:
    """The places in the order that are `own`. Messages left over go to the end."""
    return np.append(np.flatnonzero(own), np.full(messages, len(own)))[:messages]
