"""The views' orders. A list is sorted once and then holds still, so that marking never moves mail past the reader."""

import itertools
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.scoreboard import Band
from mailmargin.spam.inbox.search import terms_of
from mailmargin.spam.inbox.shifts import NEVER
from mailmargin.spam.inbox.suggestions import meter_waits, most_informative_first

_KEPT_ORDERS = 24  # For all tabs and their histories. One of 100,000 messages takes 2 MB.
_MARGIN_SPAN = 1000  # Wider than any margin, so that a band's number outweighs it in a sort key.
_POSITIONS_A_SECOND = 1 << 20  # Positions break ties of time, in the bits of a float that seconds leave free.
_TRAIN_SCORING_SECONDS = 0.02  # Enough to score the rows near the boundary again, from which Train picks.


class View(NamedTuple):
    members: Callable[[Review], np.ndarray]  # Whether each row belongs in it.
    keys: Callable[[Review, np.ndarray], np.ndarray]  # What these rows are sorted by, lowest first.
    is_queue: bool  # If so, newcomers join at the end, where someone who is working down it will still meet them.


def _all(review: Review) -> np.ndarray:
    return review.catalog.present


def _unsure(review: Review) -> np.ndarray:
    return review.catalog.present & (review.scores.bands() == Band.unsure)


def _unmarked(review: Review) -> np.ndarray:
    return review.catalog.present & review.scores.readable & ~review.scores.marked


def _shifted(review: Review) -> np.ndarray:
    return review.shifted().rounds != NEVER


def _by_arrival(review: Review, rows: np.ndarray) -> np.ndarray:
    positions = review.catalog.positions[rows]
    if review.mail.keeps_order:
        return -positions
    return -(review.catalog.times[rows] * _POSITIONS_A_SECOND + positions % _POSITIONS_A_SECOND)


def _by_verdict(review: Review, rows: np.ndarray) -> np.ndarray:
    return review.scores.bands()[rows].astype(float) * _MARGIN_SPAN + review.scores.margins[rows]


def _by_what_they_teach(review: Review, rows: np.ndarray) -> np.ndarray:
    review.scores.catch_up(_TRAIN_SCORING_SECONDS)
    status, margins, lots = review.status, review.scores.margins, review.catalog.lots
    picks = most_informative_first(rows, margins, lots, status.ham + status.spam, meter_waits(review))
    places = np.empty(len(lots))
    places[picks] = np.arange(len(picks))
    return places[rows]


def _latest_shift_first(review: Review, rows: np.ndarray) -> np.ndarray:
    """Within a round, mail that has moved towards spam leads, since wanted mail there matters most."""
    rounds, before = review.shifted()
    towards_spam = review.scores.bands()[rows] - before[rows].astype(float)
    return -(rounds[rows] * 2.0 * len(Band) + towards_spam) * _MARGIN_SPAN + review.scores.margins[rows]


VIEWS = {
    "ranked": View(_all, _by_verdict, is_queue=False),
    "arrival": View(_all, _by_arrival, is_queue=False),
    "unsure": View(_unsure, _by_verdict, is_queue=True),
    "train": View(_unmarked, _by_what_they_teach, is_queue=True),
    "changed": View(_shifted, _latest_shift_first, is_queue=True),
}


class Order:
    """One sorting of a view. A row keeps its place, whatever its verdict becomes, until its message is gone."""

    def __init__(self, review: Review, number: int, view: str, query: str, last: Sequence[int] = ()) -> None:
        """The rows in `last` go to the end."""
        self._review = review
        self.number = number
        self.view = view
        self.query = query
        self.terms = terms_of(query)
        self.matches = np.empty(0, bool)  # Whether each row holds the terms.
        self.filed_under = np.empty(0, np.int8)  # Each row's band when it took its place.
        self._keys = np.empty(0)  # NaN for a row that has no place.
        self._rows = np.empty(0, np.intp)
        self.admit_newcomers()
        if len(last):
            self._rows = self._rows[np.argsort(np.isin(self._rows, last), kind="stable")]
            self._keys[self._rows] = np.arange(len(self._rows))

    @property
    def rows(self) -> np.ndarray:
        return self._rows[self._review.catalog.present[self._rows]]

    def admit_newcomers(self) -> None:
        view = VIEWS[self.view]
        self._cover_new_rows()
        newcomers = np.flatnonzero(view.members(self._review) & self.matches & np.isnan(self._keys))
        if not len(newcomers):
            return
        keys = view.keys(self._review, newcomers)
        if view.is_queue and len(self._rows):
            keys = keys - keys.min() + self._keys[self._rows[-1]] + 1
        self._keys[newcomers] = keys
        self.filed_under[newcomers] = self._review.scores.bands()[newcomers]
        rows = np.concatenate([self._rows, newcomers[np.argsort(keys)]])
        self._rows = rows[np.argsort(self._keys[rows], kind="stable")]  # Two sorted runs, so this only merges.

    def is_outdated(self) -> bool:
        """Whether sorting afresh would move or drop rows because their verdicts have changed."""
        rows = self.rows
        return self.view != "arrival" and bool((self.filed_under[rows] != self._review.scores.bands()[rows]).any())

    def _cover_new_rows(self) -> None:
        new = range(len(self._keys), len(self._review.catalog))
        if not new:
            return
        self._keys = np.append(self._keys, np.full(len(new), np.nan))
        self.filed_under = np.append(self.filed_under, np.zeros(len(new), np.int8))
        self.matches = np.append(self.matches, np.full(len(new), not self.terms))
        if self.terms:
            self.matches[list(self._review.catalog.holding(self.terms, new))] = True


class Orders:
    """The orders that tabs have lately asked for, by number."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._kept: OrderedDict[int, Order] = OrderedDict()
        self._numbers = itertools.count()

    def get(self, number: int | None, view: str, query: str, last: Sequence[int] = ()) -> Order:
        """The order of that number; failing that, a new one."""
        order = None if number is None else self._kept.get(number)
        if order is None or (order.view, order.query) != (view, query):
            order = Order(self._review, next(self._numbers), view, query, last)
        self._kept[order.number] = order
        self._kept.move_to_end(order.number)
        if len(self._kept) > _KEPT_ORDERS:
            self._kept.popitem(last=False)
        return order
