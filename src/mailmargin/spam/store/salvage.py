"""What can still be read of a damaged SQLite store: its lessons, who backs the pooled ones, and its facts.

All else in it is a cache or a log.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from mailmargin.spam.store import pages
from mailmargin.spam.store.base import SqlConnection
from mailmargin.spam.store.queries import MAIN, Manifest, Origin, Queries, new_token

_IDENTITY_BYTES = 16

# The indexes hold a second copy of all that a lesson needs beside its excerpt.
_FROM_INDEXES = (
    "SELECT rowid, owner, id, spam FROM lessons INDEXED BY lessons_by_label",
    "SELECT rowid, identity FROM lessons INDEXED BY lessons_by_identity",
    "SELECT rowid, taught FROM lessons INDEXED BY lessons_by_time",
)
_HAS_OTHER_HALF = "EXISTS (SELECT 1 FROM {other} WHERE {other}.owner = {table}.owner AND {other}.id = {table}.id)"


def salvage(path: Path, scratch: Path, empty: SqlConnection, is_excerpt: Callable[[bytes], bool]) -> int:
    """Fill the `empty` store from the file at `path`. Returns how many lessons are known to be lost.

    The store gets no weights. `scratch` is a private folder with room for a copy of the file.
    """
    copy = pages.working_copy(path, scratch)
    indexed = list(_lessons_in_indexes(copy))
    counted = 0
    for row in pages.rows_on_pages(copy):
        match row:
            case (str(), int(), bytes(), 0 | 1, float() | int(), *_):
                _add_lesson(empty, *row)
            # Steps and features have the same three columns.
            case (str(), int(), bytes() as excerpt) if excerpt.startswith(b"From:") and is_excerpt(excerpt):
                empty.execute("INSERT OR IGNORE INTO excerpts VALUES (?, ?, ?)", row)
            case (str(), str(), str(), str()):
                empty.execute("INSERT OR IGNORE INTO facts VALUES (?, ?, ?, ?)", row)
            case (bytes(), 0 | 1, str(), bytes()):
                empty.execute("INSERT OR IGNORE INTO pooled VALUES (?, ?, ?, ?)", row)
            case (str(), str() as manifest):
                counted += _lessons_counted_by(manifest)
    for row in indexed:
        _add_lesson(empty, *row)
    (traces,) = empty.execute(
        "SELECT count(*) FROM (SELECT owner, id FROM lessons UNION SELECT owner, id FROM excerpts)"
    ).fetchone()
    for table, other in (("lessons", "excerpts"), ("excerpts", "lessons")):
        empty.execute(f"DELETE FROM {table} WHERE NOT {_HAS_OTHER_HALF.format(table=table, other=other)}")
    empty.execute("DELETE FROM pooled WHERE identity NOT IN (SELECT identity FROM lessons WHERE owner = ?)", (MAIN,))
    saved = _write_manifests(empty)
    return max(0, (counted or traces) - saved)


def _lessons_in_indexes(copy: Path) -> Iterator[tuple]:
    labels, identities, times = (_by_rowid(copy, query) for query in _FROM_INDEXES)
    for rowid, (owner, id, spam) in labels.items():
        row = (owner, id, *identities.get(rowid, ()), spam, *times.get(rowid, ()))
        match row:
            case (str(), int(), bytes(), 0 | 1, float() | int()):
                yield row


def _by_rowid(copy: Path, query: str) -> dict[int, list]:
    rows = {}
    with closing(pages.open_leniently(copy)) as connection, suppress(*pages.DAMAGE):
        for rowid, *values in connection.execute(query):
            rows[rowid] = values
    return rows


def _add_lesson(
    empty: SqlConnection, owner: str, id: int, identity: bytes, spam: int, taught: float, *rest: object
) -> None:
    """`rest` is the margin, whether it is pending, and the origin, as far as the row has them."""
    margin, _, origin = (*rest, None, None, None)[:3]
    if len(identity) == _IDENTITY_BYTES:
        known_origin = origin if origin in list(Origin) else Origin.SORTED.value
        row = (owner, id, identity, spam, taught, margin if isinstance(margin, float) else None, 0, known_origin)
        empty.execute("INSERT OR IGNORE INTO lessons VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def _lessons_counted_by(manifest: str) -> int:
    with suppress(ValueError, TypeError, KeyError):
        fields = json.loads(manifest)
        return int(fields["spam"] + fields["ham"])
    return 0


def _write_manifests(store: SqlConnection) -> int:
    """Returns the number of lessons."""
    manifests = {owner: Manifest() for (owner,) in store.execute("SELECT DISTINCT owner FROM facts")}
    totals = "SELECT owner, sum(spam), count(*), max(taught), max(id) FROM lessons GROUP BY owner"
    for owner, spam, lessons, last_lesson, last_id in store.execute(totals).fetchall():
        manifests[owner] = Manifest(spam=spam, ham=lessons - spam, last_lesson=last_lesson, next_id=last_id + 1)
    for owner, manifest in manifests.items():
        Queries(store, owner).save_manifest(manifest._replace(facts=new_token()))
    return sum(manifest.lessons for manifest in manifests.values())
