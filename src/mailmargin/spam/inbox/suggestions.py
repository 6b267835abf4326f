"""Which messages to ask about first.

A message near the boundary teaches most, but it is unusually hard, so its score says nothing of how the filter does on
ordinary mail. Part of the mail is therefore set aside by lot, and offered at random as spot checks. Only those enter
the record from which the filter predicts its performance and sets its thresholds.
"""

import numpy as np

from mailmargin.spam.results import Status

_CHECKS_WANTED = 500  # Enough to hold the spam that the meter needs, where one message in ten is spam.
_LESSONS_BEFORE_CHECKING = 100  # By then the ranking has made most of its gain, and checks say how good it is.


def spot_checks(lots: np.ndarray) -> np.ndarray:
    """Which messages are set aside: a third of a large mailbox, and up to two thirds of a small one.

    Each message's lot is a fixed random number from 0 to 1.
    """
    return lots < np.clip(_CHECKS_WANTED / max(len(lots), 1), 1 / 3, 2 / 3)


def most_informative_first(rows: np.ndarray, margins: np.ndarray, lots: np.ndarray, status: Status) -> np.ndarray:
    """The unmarked `rows` in order. One in four is a spot check, or three in four while the meter waits for them."""
    is_check = spot_checks(lots)[rows]
    checks, others = rows[is_check], rows[~is_check]
    lessons = status.ham + status.spam + np.arange(len(rows))
    check_turn = (lessons % 4 == 3) ^ ((lessons >= _LESSONS_BEFORE_CHECKING) & (status.evidence < 1))
    turns = np.concatenate([_turns(~check_turn, len(others)), _turns(check_turn, len(checks))])
    picks = np.concatenate([others[np.argsort(np.abs(margins[others]))], checks[np.argsort(lots[checks])]])
    return picks[np.argsort(turns, kind="stable")]


def progress(status: Status) -> float:
    """How far training has come, from 0 to 1: first the lessons, then the checks. Only a ready filter is at 1."""
    lessons = min((status.ham + status.spam) / _LESSONS_BEFORE_CHECKING, 1)
    return 1.0 if status.ready else 0.3 * lessons + 0.6 * status.evidence


def _turns(own: np.ndarray, messages: int) -> np.ndarray:
    """The places in the order that are `own`. Messages left over go to the end."""
    return np.append(np.flatnonzero(own), np.full(messages, len(own)))[:messages]
