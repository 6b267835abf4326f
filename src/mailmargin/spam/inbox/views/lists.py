"""A screenful of a list."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mailmargin.spam.inbox.catalog import SEARCHED_CHARACTERS
from mailmargin.spam.inbox.orders import Order
from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.scoreboard import Band
from mailmargin.spam.inbox.shifts import NEVER
from mailmargin.spam.inbox.suggestions import spot_checks
from mailmargin.spam.inbox.views.highlights import with_hits
from mailmargin.support.text import printable

PAGE_ROWS = 50


class Window(NamedTuple):
    """Which part of a list to show. A later field overrules an earlier one, if the list has what it names."""

    first: int = 0  # The place of the top row.
    top: int | None = None  # The row to keep at the top, wherever newcomers have pushed it.
    around: int | None = None  # A row that must be shown.
    band: Band | None = None  # Show the first row that is filed under this band or a later one.


def list_page(review: Review, order: Order, window: Window) -> dict[str, Any]:
    rows = order.rows
    first, sought = _locate(order, rows, window)
    shown = rows[first : first + PAGE_ROWS]
    review.scores.freshen(shown)
    matching = np.flatnonzero(order.matches & review.catalog.present[: len(order.matches)])
    described = describe_rows(review, shown.tolist(), order.terms)
    return {
        "order": order.number,
        "rows": [row | {"filed_under": Band(order.filed_under[row["id"]]).name} for row in described],
        "first": first,
        "page_rows": PAGE_ROWS,
        "total": len(rows),
        "sought": sought,
        "outdated": order.is_outdated(),
        "counts": band_counts(review.scores.bands()[matching]),
        "unsearched": _unsearched(review, order, len(matching) - len(rows)) if order.terms else None,
    }


def band_counts(bands: np.ndarray) -> dict[str, int]:
    return {band.name: int(np.count_nonzero(bands == band)) for band in Band}


def describe_rows(review: Review, rows: Sequence[int], terms: Sequence[str]) -> list[dict[str, Any]]:
    catalog, scores = review.catalog, review.scores
    bands, shifted, checks = scores.bands(), review.shifted(), spot_checks(catalog.lots)

    def describe(row: int) -> dict[str, Any]:
        entry = catalog.entries[row]
        snippet = catalog.snippet(row, terms) if entry.identity else printable(review.mail.source(entry.key))
        return {
            "id": row,
            "name": with_hits(entry.name, terms),
            "sender": with_hits(entry.sender, terms),
            "subject": with_hits(entry.subject, terms),
            "snippet": with_hits(snippet, terms),
            "time": catalog.times[row],
            "label": Band(bands[row]).name,
            "was": None if shifted.rounds[row] == NEVER else Band(shifted.before[row]).name,
            "margin": scores.margins[row],
            "mark": scores.mark(row),
            "inferred": bool(scores.is_inferred[row]),
            "ruling": scores.ruling(row),
            "unreadable": entry.unreadable,
            "gone": not catalog.present[row],
            "in_junk": review.mail.in_junk(entry.key),
            "spot_check": bool(checks[row]),
        }

    return [describe(row) for row in rows]


def _locate(order: Order, rows: np.ndarray, window: Window) -> tuple[int, int | None]:
    """The place of the top row, and the row that the window asks for if the list has it."""
    top = _first_place(rows == window.top) if window.top is not None else None
    first = window.first if top is None else top
    if first >= len(rows):
        first = _page_start(max(len(rows) - 1, 0))
    if window.band is not None:
        place = _first_place(order.filed_under[rows] >= window.band)
    else:
        place = _first_place(rows == window.around) if window.around is not None else None
    if place is None:
        return first, None
    if window.band is not None and len(rows) > PAGE_ROWS:
        first = place
    elif not first <= place < first + PAGE_ROWS:
        # Newcomers that push a row off the page scroll the page. Otherwise it is turned.
        was_pushed_off = first + PAGE_ROWS <= place < first + 2 * PAGE_ROWS and window.top is not None
        first = place - PAGE_ROWS + 1 if was_pushed_off else _page_start(place)
    return first, int(rows[place])


def _page_start(place: int) -> int:
    return place - place % PAGE_ROWS


def _first_place(is_wanted: np.ndarray) -> int | None:
    return int(is_wanted.argmax()) if is_wanted.any() else None


def _unsearched(review: Review, order: Order, matches_elsewhere: int) -> dict[str, int]:
    catalog = review.catalog
    return {
        "elsewhere": max(matches_elsewhere, 0),
        "long": int(np.count_nonzero(catalog.is_long & catalog.present)),
        "characters": SEARCHED_CHARACTERS,
        "unread": max(review.mail.found - len(catalog), 0) if review.loading else 0,
    }
