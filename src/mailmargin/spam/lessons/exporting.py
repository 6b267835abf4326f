"""Writing an export. From a damaged store it saves all that can be read, and it writes nothing that import refuses."""

import gzip
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mailmargin.spam.lessons.backup import salvaged
from mailmargin.spam.lessons.export_file import (
    FORMAT,
    VERSION,
    Fact,
    backing_row,
    delivery_row,
    item_of,
    lesson_row,
    line_of,
    vector_fields,
)
from mailmargin.spam.lessons.fact_kinds import JOURNAL_STAMPS
from mailmargin.spam.store import SqliteStore, Store, site_queries
from mailmargin.spam.store.base import DamagedStore
from mailmargin.spam.store.queries import MAIN, Queries, manifests
from mailmargin.support import progress
from mailmargin.support.files import StrPath, atomic_output, check_output
from mailmargin.support.text import count, printable

_ROWS_AT_ONCE = 1000  # In one transaction. A long one would keep a forgotten lesson from being erased.
_NAMES_SHOWN = 5  # Of the users who were left out.

log = logging.getLogger("mailmargin")


def export_lessons(store: Store, owner: str | None, path: StrPath) -> int:
    """Write one owner's data, or with None everyone's. Returns the number of lessons, and logs what it left out."""
    check_output(path, store.files())
    if not isinstance(store, SqliteStore):
        return _export(store, owner, path)
    # SQLite does not look inside a value, so a flipped bit may show only when the value is used.
    with suppress(DamagedStore, ValueError, TypeError, AttributeError):
        if store.is_sound():
            return _export(store, owner, path)
    with salvaged(store) as (saved, lost):
        with saved.reading() as connection:
            if not manifests(connection):
                raise DamagedStore(f"Nothing can be read from {store.path}. Run `mailmargin spam restore`.")
        log.warning("The store is damaged: %s could not be read. Run `mailmargin spam repair`.", count(lost, "lesson"))
        return _export(saved, owner, path)


def _export(store: Store, owner: str | None, path: StrPath) -> int:
    with store.reading() as connection:
        everyone = [name for name in manifests(connection) if name.isprintable()]
    tally: Counter[str] = Counter()
    with (
        atomic_output(path, private=True) as scratch,
        scratch.open("wb") as file,
        gzip.GzipFile("", "wb", 3, file) as packed,
    ):
        packed.write(line_of({"format": FORMAT, "version": VERSION}))
        for name in everyone if owner is None else [owner]:
            if owner is None:
                packed.write(line_of({"user": name}))
            for row in progress.track(_rows(store, name, with_backings=owner is None and name == MAIN), "Exporting"):
                kind = "lesson" if "label" in row else "other row"
                if item_of(row) is None:
                    tally[f"damaged {kind}"] += 1
                else:
                    packed.write(line_of(row))
                    tally[kind] += 1
    for kind in ("damaged lesson", "damaged other row"):
        if tally[kind]:
            log.warning("Left out %s.", count(tally[kind], kind))
    if owner == MAIN and (users := [name for name in everyone if name != MAIN]):
        names = ", ".join(users[:_NAMES_SHOWN]) + (" and others" if len(users) > _NAMES_SHOWN else "")
        log.warning(
            "Left out %s (%s). For everyone, add --all-users, or run `mailmargin spam backup`.",
            count(len(users), "user"),
            printable(names),
        )
    return tally["lesson"]


def _rows(store: Store, owner: str, *, with_backings: bool) -> Iterator[dict[str, Any]]:
    with store.reading() as connection:
        queries = Queries(connection, owner)
        kinds = [kind for kind in queries.fact_kinds() if kind != JOURNAL_STAMPS]
        facts = [Fact(kind, *fact) for kind in kinds for fact in sorted(queries.facts(kind).items())]
        backings = site_queries.pooled_rows(connection) if with_backings else []
    yield from (fact._asdict() for fact in facts)
    yield from map(backing_row, backings)
    yield from _lesson_rows(store, owner)
    yield from _delivery_rows(store, owner)


def _lesson_rows(store: Store, owner: str) -> Iterator[dict[str, Any]]:
    first = 0
    while True:
        with store.reading() as connection:
            queries = Queries(connection, owner)
            entries = queries.entries_from(first, _ROWS_AT_ONCE)
            excerpts = {id: excerpt for id, _, excerpt in queries.labelled_excerpts([entry.id for entry in entries])}
        if not entries:
            return
        first = entries[-1].id + 1
        yield from (lesson_row(entry, excerpts.get(entry.id, b"")) for entry in entries)


def _delivery_rows(store: Store, owner: str) -> Iterator[dict[str, Any]]:
    last = 0
    while True:
        with store.reading() as connection:
            queries = Queries(connection, owner)
            deliveries = queries.deliveries.after(last, _ROWS_AT_ONCE)
            features = queries.deliveries.features([delivery.id for delivery in deliveries])
            vectors = {-row.id: row.vector for row in queries.vectors.rows([-id for id in features])}
            sentence_model = queries.manifest().sentence_model
        if not deliveries:
            return
        last = deliveries[-1].id
        for each in deliveries:
            yield delivery_row(each, features.get(each.id)) | vector_fields(sentence_model, vectors.get(each.id))
