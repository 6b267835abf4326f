"""The outcome from the log itself: who ordered in the days that follow the date, and what they spent."""

import numpy as np

from mailmargin.campaign.columns.mailing_day import spelt_day
from mailmargin.campaign.orders.log import NO_DAY, NOBODY, OrderLog
from mailmargin.support.errors import InputError

_QUIET_FACTOR = 3  # Times the log's longest quiet spell. A longer silence at its end means that the log has stopped.
_FORGIVEN_SHARE = 0.05  # Of the window. A log that ends this early misses too few orders to matter.
_STRAY_SHARE = 0.001  # Of the lines. So few may be dated far ahead by mistake.
_RECENT_DAYS = 365  # Before the window's end, in which quiet spells are measured.


def window_outcomes(log: OrderLog, as_of: int, window: int) -> tuple[np.ndarray, np.ndarray]:
    """For each person, and then for NOBODY: whether they ordered, and what they spent less what they returned."""
    _check_covered(log.day, as_of, window)
    lines = np.flatnonzero((log.day >= as_of) & (log.day < min(as_of + window, NO_DAY)))
    lines = lines[log.person_of_spelling[log.spelling[lines]] != NOBODY]
    people = log.person_of_spelling[log.spelling[lines]]
    responded = np.zeros(log.person_of_spelling.max() + 2, dtype=bool)
    if not len(log.amount):
        responded[people] = True
        return responded, np.where(responded, np.nan, 0)
    responded[people[log.amount[lines] >= 0]] = True
    return responded, np.where(responded, np.bincount(people, log.amount[lines], len(responded)), 0)


def _check_covered(day: np.ndarray, as_of: int, window: int) -> None:
    """Orders that the log does not reach would count as no response."""
    end = min(as_of + window, NO_DAY)
    first = min(as_of, end - _RECENT_DAYS)
    busy = np.flatnonzero(np.bincount(day[(day >= first) & (day < end)] - first)) + first
    if not len(busy) or busy[-1] < as_of:
        raise InputError(
            f"The log has no line from {spelt_day(as_of)} on, so nobody would count as a responder. "
            "To learn, give an earlier --as-of. To score, leave out --window."
        )
    if np.count_nonzero((day >= end) & (day != NO_DAY)) > _STRAY_SHARE * len(day):
        return  # The log goes on after the window, so any silence in it was a real lull.
    silence = end - 1 - busy[-1]
    if len(busy) > 1 and silence > max(_FORGIVEN_SHARE * (end - as_of), _QUIET_FACTOR * np.diff(busy).max()):
        raise InputError(
            f"The log's orders stop on {spelt_day(busy[-1])}, {silence:,} days before the window does, so responses "
            f"would be missed. Give --window {busy[-1] + 1 - as_of}, or an earlier --as-of."
        )
