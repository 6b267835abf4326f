"""Every message's margin and verdict, kept up with a filter that is learning.

A lesson moves every margin, and scoring a large mailbox again takes seconds. So rows go stale, and are scored again
in the order in which their verdicts are likeliest to have changed.
"""

import time
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from mailmargin.spam.filter import Filter
from mailmargin.spam.inbox.catalog import Catalog
from mailmargin.spam.results import Label

_SCORED_AT_A_TIME = 250  # Messages: a few milliseconds' work.
_NO_BAND = -1  # For a row that has no mark, or that no rule covers.


class Band(IntEnum):
    """The parts of the ranked list, from the top. A message that cannot be read is put where the user will look."""

    ham = 0
    unsure = 1
    unreadable = 2
    spam = 3


class Scoreboard:
    def __init__(self, spam_filter: Filter, catalog: Catalog) -> None:
        self._filter = spam_filter
        self._catalog = catalog
        self._taught = spam_filter.taught_labels()
        self._inferred = spam_filter.inferred_identities()
        self._rules_version = self._current_rules_version()
        self.thresholds = spam_filter.thresholds
        self.margins = np.empty(0)
        self.readable = np.empty(0, bool)
        self._marks = np.empty(0, np.int8)
        self.is_inferred = np.empty(0, bool)  # Its mark comes from where it lay, and not from the user.
        self._rulings = np.empty(0, np.int8)
        self._stale = np.empty(0, bool)
        self._ruling_is_stale = np.empty(0, bool)
        self._queue = np.empty(0, np.intp)

    @property
    def stale(self) -> int:
        return len(self._queue)

    @property
    def marked(self) -> np.ndarray:
        """A lesson that was only inferred gives way to a rule, so that blocking a sender shows on their read mail."""
        return (self._marks != _NO_BAND) & ~(self.is_inferred & (self._rulings != _NO_BAND))

    def mark(self, row: int) -> Label | None:
        if self.is_inferred[row] and self._rulings[row] != _NO_BAND:
            return None
        return self._taught.get(self._catalog.entries[row].identity or b"")

    def ruling(self, row: int) -> str | None:
        """The verdict that a rule gives, if one does."""
        return None if self._rulings[row] == _NO_BAND else Band(self._rulings[row]).name

    def bands(self, spam_threshold: float | None = None) -> np.ndarray:
        """Each row's verdict. The user's own mark comes first, then a rule, then the margin."""
        if spam_threshold is None:
            spam_threshold = self.thresholds.spam
        bands = np.where(self.margins < self.thresholds.ham, np.int8(Band.ham), np.int8(Band.unsure))
        bands[self.margins >= spam_threshold] = Band.spam
        bands = np.where(self._rulings == _NO_BAND, bands, self._rulings)
        bands[~self.readable] = Band.unreadable
        return np.where(self.marked, self._marks, bands)

    def score_new_rows(self) -> None:
        rows = np.arange(len(self.margins), len(self._catalog))
        identities = [self._catalog.entries[row].identity for row in rows.tolist()]
        readable = np.array([identity is not None for identity in identities], bool)
        marks = np.array([_band_of(self._taught.get(identity or b"")) for identity in identities], np.int8)
        is_inferred = np.array([identity in self._inferred for identity in identities], bool)
        self.is_inferred = np.append(self.is_inferred, is_inferred)
        self.readable = np.append(self.readable, readable)
        self.margins = np.append(self.margins, np.zeros(len(rows)))
        self._marks = np.append(self._marks, marks)
        self._rulings = np.append(self._rulings, np.full(len(rows), _NO_BAND, np.int8))
        self._stale = np.append(self._stale, readable)
        self._ruling_is_stale = np.append(self._ruling_is_stale, readable)
        self.freshen(rows)

    def note_mark(self, identity: bytes, label: Label | None, *, is_inferred: bool = False) -> None:
        if label is None:
            self._taught.pop(identity, None)
        else:
            self._taught[identity] = label
        (self._inferred.add if is_inferred else self._inferred.discard)(identity)
        copies = self._catalog.copies.get(identity, [])
        self._marks[copies] = _band_of(label)
        self.is_inferred[copies] = is_inferred

    def note_marks(self, taught: dict[bytes, Label], inferred: set[bytes]) -> None:
        """Take `taught` as all the lessons that there are, and `inferred` as those that no person gave."""
        if taught != self._taught or inferred != self._inferred:
            relabelled = {identity for identity, _ in taught.items() ^ self._taught.items()}
            for identity in relabelled | (inferred ^ self._inferred):
                self.note_mark(identity, taught.get(identity), is_inferred=identity in inferred)

    def make_stale(self, touched: Sequence[int]) -> None:
        """Queue every row: `touched`, then those like them, then the rest from the boundary outwards."""
        self.thresholds = self._filter.thresholds
        if (rules_version := self._current_rules_version()) != self._rules_version:
            self._rules_version = rules_version
            self._ruling_is_stale = self.readable.copy()
        distance = np.minimum(np.abs(self.margins), np.abs(self.margins - self.thresholds.spam))
        distance[self._catalog.related_to(touched)] = -1
        distance[list(touched)] = -2
        order = np.argsort(distance)
        self._queue = order[self.readable[order]]
        self._stale = self.readable.copy()

    def catch_up(self, seconds: float) -> None:
        """Score stale rows for about this long."""
        deadline = time.perf_counter() + seconds
        while self.stale and time.perf_counter() < deadline:
            self.score_next()

    def next_excerpts(self) -> list[bytes]:
        """Of the rows that `score_next` would score."""
        return self._catalog.excerpts.read(self._queue[:_SCORED_AT_A_TIME].tolist())

    def score_next(self) -> None:
        self.freshen(self._queue[:_SCORED_AT_A_TIME])
        self._queue = self._queue[_SCORED_AT_A_TIME:]

    def freshen(self, rows: np.ndarray) -> None:
        """Score those of `rows` that are stale."""
        stale = rows[self._stale[rows]].tolist()
        if stale:
            self.margins[stale] = self._filter.margins(self._catalog.excerpts.read(stale))
            self._stale[stale] = False
        unruled = rows[self._ruling_is_stale[rows]].tolist()
        if unruled:
            heads, excerpts = self._catalog.heads.read(unruled), self._catalog.excerpts.read(unruled)
            rulings = map(self._filter.judge().rules.ruling, heads, excerpts)
            self._rulings[unruled] = [_band_of(ruling.label if ruling else None) for ruling in rulings]
            self._ruling_is_stale[unruled] = False

    def _current_rules_version(self) -> list[str]:
        judge = self._filter.judge()
        return [state.manifest.facts for state in (judge.own, judge.main) if state is not None]


def _band_of(label: Label | None) -> int:
    return _NO_BAND if label is None else Band[label]
