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
_CLEAR_SPAM_SHARE = 0.3  # Of the spam. Where everything is taught it is over 0.5, once the filter has grown.
_YOUNG = 1000  # Lessons. Until then little spam is clear, so it is enough that clear ham is
_YOUNG_HAM_SHARE = 0.25  # this share of the whole stretch.

_ENOUGH_FIRST_HAND = 500  # With this many margins of a label, inferred lessons add none.
_INFERRED_WINDOW = 2000  # Margins of each label.
_HARD_HAM = 0.001  # The share of real ham that may outrank the median spam.
_MOST_DOUBTED = 0.25  # If more of the inferred ham than this looks like spam, the fault may be the filter's.


class Evidence(NamedTuple):
    """The record, oldest first, with the id of each lesson."""

    ids: np.ndarray
    truth: np.ndarray
    margins: np.ndarray
    doubted: np.ndarray  # Whether it is inferred ham that is probably spam which someone read and kept.

    @property
    def record(self) -> Record:
        return Record(self.truth, self.margins)

    @property
    def counts(self) -> tuple[int, int]:
        """Of spam, and of ham."""
        spam = int(np.count_nonzero(self.truth))
        return spam, len(self.truth) - spam

    def believed(self) -> "Evidence":
        return self.chosen(~self.doubted)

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
    spam, ham = (_INFERRED_WINDOW if count < _ENOUGH_FIRST_HAND else 0 for count in first_hand.counts)
    inferred = _read(queries, Origin.INFERRED, limit if spam or ham else 0)
    inferred = inferred.joined(_read(queries, Origin.CONFIRMED, limit if spam or ham else 0))
    all_spam = np.append(first_hand.margins[first_hand.truth], inferred.margins[inferred.truth])
    inferred.doubted[~inferred.truth] = _spam_among(inferred.margins[~inferred.truth], all_spam)
    return first_hand.joined(inferred.latest(spam, ham)).latest(limit, limit)


def _read(queries: Queries, origin: Origin, limit: int) -> Evidence:
    rows = [(id, spam, margin) for spam in (False, True) for id, margin in queries.record(origin, spam, limit)]
    ids, spam, margins = np.array(sorted(rows), np.float64).reshape(-1, 3).T
    return Evidence(ids.astype(np.int64), spam > 0, margins, np.zeros(len(ids), bool))


def _spam_among(ham: np.ndarray, spam: np.ndarray) -> np.ndarray:
    """Which of the margins of inferred ham to put down to spam that was kept.

    Little real ham outranks the median spam, and half of the kept spam does. That gives their number. The others
    are then taken to have margins like the lower half of the spam's, and the nearest to those are chosen.
    """
    doubted = np.zeros(len(ham), bool)
    above = np.count_nonzero(ham > np.median(spam)) if len(spam) else 0
    upper = int(above) - 1 - round(_HARD_HAM * len(ham))  # One alone proves nothing.
    if upper <= 0 or 2 * upper > _MOST_DOUBTED * len(ham):
        return doubted
    doubted[np.argsort(ham)[-above:]] = True
    lower = upper + round(upper**0.5)  # One standard deviation more, since any that are left would raise the threshold.
    for margin in np.quantile(spam, np.linspace(0.5, 0, lower, endpoint=False)):
        doubted[np.argmin(np.where(doubted, np.inf, np.abs(ham - margin)))] = True
    return doubted


def _among_easy_lessons(taught: Evidence) -> np.ndarray:
    """Which lessons lie in a stretch where the teacher seems to teach everything, and not just mistakes.

    Clear ham shows it best. Spam needs that too, since missed spam looks clear after a near copy has been corrected.
    """
    ham, spam = ~taught.truth, taught.truth
    clear_ham = _around(ham & (taught.margins < _CLEAR_HAM))
    clear_spam = _around(spam & (taught.margins >= _CLEAR_SPAM))
    is_young = (taught.ids <= _YOUNG) & (clear_ham > _YOUNG_HAM_SHARE * _around(ham | spam))
    ham_counts = clear_ham > _CLEAR_HAM_SHARE * _around(ham)
    spam_counts = is_young | (clear_spam > _CLEAR_SPAM_SHARE * _around(spam))
    return ham_counts & (ham | spam_counts)


def _around(flags: np.ndarray) -> np.ndarray:
    """For each place, how many of the `_STRETCH` flags around it are set."""
    totals, places = np.append(0, np.cumsum(flags)), np.arange(len(flags))
    return totals[np.minimum(places + _STRETCH // 2, len(flags))] - totals[np.maximum(places - _STRETCH // 2, 0)]
