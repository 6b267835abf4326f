"""The lists that the page shows: which messages, in what order, a page at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.scoreboard import Band
from mailmargin.spam.inbox.suggestions import most_informative_first, spot_checks

PAGE_ROWS = 50
_SETTLING_ROUNDS = 3


def _arrival(review: Review, rows: np.ndarray) -> np.ndarray:
    catalog = review.catalog
    rows = rows[np.argsort(-catalog.positions[rows])]
    return rows if review.mail.keeps_order else rows[np.argsort(-catalog.times[rows], kind="stable")]


def _ranked(review: Review, rows: np.ndarray) -> np.ndarray:
    rows = rows[np.argsort(review.scores.margins[rows])]
    return rows[np.argsort(review.scores.bands()[rows], kind="stable")]


def _unsure(review: Review, rows: np.ndarray) -> np.ndarray:
    return _ranked(review, rows[review.scores.bands()[rows] == Band.unsure])


def _train(review: Review, rows: np.ndarray) -> np.ndarray:
    scores = review.scores
    rows = rows[(scores.readable & ~scores.marked)[rows]]
    return most_informative_first(rows, scores.margins, review.catalog.lots, review.status)


VIEWS: dict[str, Callable[[Review, np.ndarray], np.ndarray]] = {
    "ranked": _ranked,
    "arrival": _arrival,
    "unsure": _unsure,
    "train": _train,
}


def list_page(
    review: Review, view: str, query: str = "", page: int = 0, *, around: int | None = None, band: Band | None = None
) -> dict[str, Any]:
    """One page of a view: `page`, or else the one that holds the row `around`, or the first row of `band`."""
    matches = review.catalog.search(query) if query else np.arange(len(review.catalog))
    # Scoring the stale rows of a page can move them off it, and bring other stale rows on.
    for _ in range(_SETTLING_ROUNDS):
        order = VIEWS[view](review, matches)
        sought = np.flatnonzero(order == around if band is None else review.scores.bands()[order] >= band)
        pages = max(1, -(-len(order) // PAGE_ROWS))
        page = min(int(sought[0]) // PAGE_ROWS if len(sought) else page, pages - 1)
        shown = order[page * PAGE_ROWS :][:PAGE_ROWS]
        if not review.scores.freshen(shown) or view == "arrival":
            break
    bands, checks = review.scores.bands(), spot_checks(review.catalog.lots)
    return {
        "rows": [describe_row(review, row, bands) | {"spot_check": bool(checks[row])} for row in shown.tolist()],
        "page": page,
        "pages": pages,
        "place": int(sought[0]) % PAGE_ROWS if len(sought) else None,
        "first": page * PAGE_ROWS,
        "total": len(order),
        "counts": band_counts(bands[matches]),
    }


def typical_rows(review: Review, view: str, rows: Sequence[int]) -> set[int]:
    """Those of `rows` that stand for ordinary mail, given that they were picked from `view`.

    The other views sort by margin. Their marks would make the filter's record look better or worse than it is.
    """
    if view == "arrival":
        return set(rows)
    checks = spot_checks(review.catalog.lots)
    return {row for row in rows if view == "train" and checks[row]}


def band_counts(bands: np.ndarray) -> dict[str, int]:
    return {band.name: int(np.count_nonzero(bands == band)) for band in Band}


def describe_row(review: Review, row: int, bands: np.ndarray) -> dict[str, Any]:
    entry, scores = review.catalog.entries[row], review.scores
    return {
        "id": row,
        "name": entry.name,
        "sender": entry.sender,
        "subject": entry.subject,
        "snippet": entry.snippet,
        "time": review.catalog.times[row],
        "label": Band(bands[row]).name,
        "margin": scores.margins[row],
        "mark": scores.mark(row),
        "accepted": bool(scores.accepted[row]),
        "unreadable": entry.unreadable,
        "in_junk": review.mail.in_junk(entry.ref),
    }
