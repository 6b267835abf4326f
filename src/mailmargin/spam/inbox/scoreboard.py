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

_SCORED_AT_A_TIME = 250
_UNMARKED = -1


class Band(IntEnum):
    """The parts of the ranked list, from the top. A message that cannot be read is put where the user will look."""

    ham = 0
    unsure = 1
    unreadable = 2
    spam = 3


class Scoreboard:
    def __init__(self, spam_filter: Filter, catalog: Catalog) -> None:
        self._filter, self._catalog = spam_filter, catalog
        self._taught = spam_filter.taught_labels()
        self.thresholds = spam_filter.thresholds
        self.margins = np.empty(0)
        self.readable, self.accepted, self._stale = (np.empty(0, bool) for _ in range(3))
        self._marks = np.empty(0, np.int8)
        self._queue = np.empty(0, np.intp)
        self._rules_changed = False

    @property
    def stale(self) -> int:
        return len(self._queue)

    @property
    def marked(self) -> np.ndarray:
        return self._marks != _UNMARKED

    def mark(self, row: int) -> Label | None:
        return self._taught.get(self._catalog.entries[row].identity or b"")

    def bands(self, spam_threshold: float | None = None) -> np.ndarray:
        """Each row's verdict. The user's own mark comes first, then a rule, then the margin."""
        bands = np.where(self.margins < self.thresholds.ham, np.int8(Band.ham), np.int8(Band.unsure))
        bands[self.margins >= (self.thresholds.spam if spam_threshold is None else spam_threshold)] = Band.spam
        bands[self.accepted] = Band.ham
        bands[~self.readable] = Band.unreadable
        return np.where(self.marked, self._marks, bands)

    def score_new_rows(self) -> None:
        rows = np.arange(len(self.margins), len(self._catalog))
        self.readable = np.append(self.readable, [self._catalog.entries[row].identity is not None for row in rows])
        self.margins = np.append(self.margins, np.zeros(len(rows)))
        self.accepted = np.append(self.accepted, np.zeros(len(rows), bool))
        self._stale = np.append(self._stale, np.zeros(len(rows), bool))
        self._marks = np.append(self._marks, self._marks_of(rows))
        self._score(rows[self.readable[rows]], check_rules=True)

    def note_mark(self, row: int, label: Label | None) -> None:
        identity = self._catalog.entries[row].identity
        assert identity is not None
        if label is None:
            self._taught.pop(identity, None)
        else:
            self._taught[identity] = label
        copies = self._catalog.copies[identity]
        self._marks[copies] = self._marks_of(copies)

    def reload_marks(self) -> None:
        self._taught = self._filter.taught_labels()
        self._marks = self._marks_of(range(len(self.margins)))

    def make_stale(self, touched: Sequence[int], *, rules_changed: bool) -> None:
        """Queue every row: first those like the ones `touched`, then by their distance from a threshold."""
        self.thresholds = self._filter.thresholds
        self._rules_changed = rules_changed or (self._rules_changed and self.stale > 0)
        distance = np.minimum(*(np.abs(self.margins - threshold) for threshold in self.thresholds))
        distance[self._catalog.related_to(touched)] = -1
        distance[list(touched)] = -2
        order = np.argsort(distance)
        self._queue, self._stale = order[self.readable[order]], self.readable.copy()

    def catch_up(self, seconds: float) -> None:
        """Score stale rows for about this long."""
        deadline = time.perf_counter() + seconds
        while self.stale and time.perf_counter() < deadline:
            self.freshen(self._queue[:_SCORED_AT_A_TIME])
            self._queue = self._queue[_SCORED_AT_A_TIME:]

    def freshen(self, rows: np.ndarray) -> bool:
        """Score those of `rows` that are stale, and say whether any was."""
        stale = rows[self._stale[rows]]
        self._score(stale, check_rules=self._rules_changed)
        self._stale[stale] = False
        return len(stale) > 0

    def _score(self, rows: np.ndarray, *, check_rules: bool) -> None:
        if not len(rows):
            return
        self.margins[rows] = self._filter.margins(self._catalog.excerpts.read(rows.tolist()))
        if check_rules:
            rules, heads = self._filter.judge().rules, self._catalog.heads.read(rows.tolist())
            self.accepted[rows] = [ruling is not None and ruling.label == "ham" for ruling in map(rules.ruling, heads)]

    def _marks_of(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        return np.array([Band[label] if (label := self.mark(row)) else _UNMARKED for row in rows], np.int8)
