"""Which messages to ask about first.

A message near the boundary teaches most, but it is unusually hard, so its score says nothing of how the filter does on
ordinary mail. A third of the mail is therefore set aside by lot, and offered at random as spot checks. Only those
enter the record from which the filter predicts its performance and sets its thresholds.
"""

import numpy as np

from mailmargin.spam.results import Status

_SET_ASIDE = 1 / 3
_LESSONS_BEFORE_CHECKING = 100  # By then the ranking has made most of its gain, and checks say how good it is.


def is_spot_check(lots: np.ndarray) -> np.ndarray:
    """A message's lot is a fixed random number from 0 to 1."""
    return lots < _SET_ASIDE


def most_informative_first(margins: np.ndarray, lots: np.ndarray, status: Status) -> np.ndarray:
    """An order for unmarked messages. One in four is a spot check, or three in four while the meter waits for them."""
    checks, others = np.flatnonzero(is_spot_check(lots)), np.flatnonzero(~is_spot_check(lots))
    lessons = status.ham + status.spam + np.arange(len(lots))
    check_turn = (lessons % 4 == 3) ^ ((lessons >= _LESSONS_BEFORE_CHECKING) & (status.evidence < 1))
    # When one kind runs out, the other takes its turns.
    turns = np.concatenate([_turns(~check_turn, len(others)), _turns(check_turn, len(checks))])
    picks = np.concatenate([others[np.argsort(np.abs(margins[others]))], checks[np.argsort(lots[checks])]])
    return picks[np.argsort(turns, kind="stable")]


def _turns(own: np.ndarray, messages: int) -> np.ndarray:
    return np.append(np.flatnonzero(own), np.full(messages, len(own)))[:messages]
