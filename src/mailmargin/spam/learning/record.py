"""The record: the margins that lessons had before their labels were known, from those that stand for ordinary mail.

Thresholds and predictions come from it, so it must not depend on what people choose to correct.
"""

from typing import NamedTuple

import numpy as np

from mailmargin.spam.results import Record
from mailmargin.spam.store.queries import Origin, Queries

RECORD_WINDOW = 4000  # Margins of each label.

# Lessons that are given one at a time count only where the teacher also teaches what the filter already has right.
_STRETCH = 100  # Consecutive lessons that are judged together.
_CLEAR_HAM = -0.3  # A margin below this is ham at any automatic threshold, so nobody would correct it.
_CLEAR_SPAM = 0.6  # A margin from this up is spam at the usual thresholds.
_CLEAR_HAM_SHARE = 0.5  # Of the ham in a stretch. Where everything is taught it is over 0.8.
_CLEAR_SPAM_SHARE = 0.3  # Of the spam. Where everything is taught it is over 0.5, after the first hundred lessons.

_ENOUGH_FIRST_HAND = 500  # With this many margins of a label, inferred lessons add none.
_INFERRED_WINDOW = 1000  # Margins of each label.


class Evidence(NamedTuple):
    """The record, oldest first, with the id and the origin of each lesson."""

    ids: np.ndarray
    truth: np.ndarray
    margins: np.ndarray
    inferred: np.ndarray  # Whether its label only comes from where the message lay.

    @property
    def record(self) -> Record:
        return Record(self.truth, self.margins)

    def chosen(self, which: np.ndarray) -> "Evidence":
        return Evidence(*(column[which] for column in self))

    def joined(self, other: "Evidence") -> "Evidence":
        both = Evidence(*map(np.append, self, other))
        return both.chosen(np.argsort(both.ids))

    def latest(self, spam: int, ham: int) -> "Evidence":
        """At most so many of each label."""
        later_spam = np.cumsum(self.truth[::-1])[::-1]
        later_ham = np.cumsum(~self.truth[::-1])[::-1]
        return self.chosen(np.where(self.truth, later_spam <= spam, later_ham <= ham))


def read_evidence(queries: Queries, limit: int = RECORD_WINDOW) -> Evidence:
    taught = _read(queries, Origin.TAUGHT, limit)
    first_hand = _read(queries, Origin.SORTED, limit).joined(taught.chosen(_among_easy_lessons(taught)))
    spam, ham = (
        0 if np.count_nonzero(members) >= _ENOUGH_FIRST_HAND else _INFERRED_WINDOW
        for members in (first_hand.truth, ~first_hand.truth)
    )
    inferred = _read(queries, Origin.INFERRED, max(spam, ham)).latest(spam, ham)
    return first_hand.joined(inferred).latest(limit, limit)


def _read(queries: Queries, origin: Origin, limit: int) -> Evidence:
    rows = [(id, spam, margin) for spam in (False, True) for id, margin in queries.record(origin, spam, limit)]
    ids, spam, margins = np.array(sorted(rows), np.float64).reshape(-1, 3).T
    return Evidence(ids.astype(np.int64), spam > 0, margins, np.full(len(ids), origin == Origin.INFERRED))


def _among_easy_lessons(taught: Evidence) -> np.ndarray:
    """Which lessons lie in a stretch where the teacher seems to teach everything, and not just mistakes.

    Clear ham shows it best. Spam needs that too, since missed spam looks clear after a near copy has been corrected.
    """
    ham, spam = ~taught.truth, taught.truth
    ham_counts = _around(ham & (taught.margins < _CLEAR_HAM)) > _CLEAR_HAM_SHARE * _around(ham)
    spam_counts = _around(spam & (taught.margins >= _CLEAR_SPAM)) > _CLEAR_SPAM_SHARE * _around(spam)
    return ham_counts & (ham | spam_counts)


def _around(flags: np.ndarray) -> np.ndarray:
    """For each place, how many of the `_STRETCH` flags around it are set."""
    totals, places = np.append(0, np.cumsum(flags)), np.arange(len(flags))
    return totals[np.minimum(places + _STRETCH // 2, len(flags))] - totals[np.maximum(places - _STRETCH // 2, 0)]
