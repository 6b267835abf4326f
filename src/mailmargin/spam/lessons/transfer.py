"""Export and import: lessons, senders and settings as lines of JSON, compressed with gzip.

The first line names the format. Each owner then has a line of their own, followed by their facts and their lessons.
Weights are left out, since they can be solved again.
"""

import gzip
import itertools
import json
import time
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from mailmargin.spam.lessons import bulk
from mailmargin.spam.lessons.facts import Facts, check_fact
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.lessons.settings import SETTINGS, stored_settings
from mailmargin.spam.message import IDENTITY_BYTES
from mailmargin.spam.reading.excerpt import MAX_EXCERPT_BYTES, SECTIONS
from mailmargin.spam.results import Training
from mailmargin.spam.store import SqliteStore, Store
from mailmargin.spam.store.queries import MAIN, Queries, manifests
from mailmargin.spam.user_names import user_name
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, atomic_output

FORMAT, VERSION = "mailmargin-lessons", 1
MAX_LINE_BYTES = 1 << 20
_LESSONS_AT_ONCE = 1000


class _Fact(NamedTuple):
    kind: str
    name: str
    value: str


def export_lessons(store: Store, owner: str | None, path: StrPath) -> int:
    """Write one owner's data, or with None everyone's. Returns the number of lessons."""
    with store.reading() as connection:
        owners = list(manifests(connection)) if owner is None else [owner]
    inputs, count = [store.path] if isinstance(store, SqliteStore) else [], 0
    with (
        atomic_output(path, inputs, private=True) as scratch,
        scratch.open("wb") as file,
        gzip.GzipFile("", "wb", 3, file) as packed,
    ):
        packed.write(_line({"format": FORMAT, "version": VERSION}))
        for name in owners:
            if owner is None:
                packed.write(_line({"user": name}))
            for row in progress.track(_rows(store, name), "Exporting"):
                packed.write(_line(row))
                count += "label" in row
    return count


def import_lessons(own: Replica, path: StrPath) -> Training:
    """The whole file is checked before any of it is taken in."""
    for _ in progress.track(_items(path), "Checking"):
        pass
    main, total = own.main or own, Training()
    for owner, items in itertools.groupby(_items(path), key=lambda pair: pair[0]):
        if owner is not None and own is not main:
            raise InputError(f"{path} holds every user's lessons. Import it without naming a user.")
        replica = own if owner in (None, MAIN) else Replica(own.store, str(owner), bulk.rebuild, main)
        facts: dict[str, dict[str, str]] = {}
        total = total.plus(bulk.store_lessons(replica, _lessons((item for _, item in items), facts)))
        for kind, named in facts.items():
            Facts(replica).write(kind, named)
        bulk.solve_pending(replica)
        replica.expire()
    return total


def _rows(store: Store, owner: str) -> Iterator[dict[str, Any]]:
    """Reads in short transactions, since a long one would keep a forgotten lesson from being erased."""
    with store.reading() as connection:
        queries = Queries(connection, owner)
        facts = [_Fact(kind, *fact) for kind in queries.fact_kinds() for fact in sorted(queries.facts(kind).items())]
    yield from (fact._asdict() for fact in facts)
    first = 0
    while True:
        with store.reading() as connection:
            queries = Queries(connection, owner)
            entries = queries.entries_from(first, _LESSONS_AT_ONCE)
            lessons = queries.labelled_excerpts([entry.id for entry in entries])
        if not entries:
            return
        first = entries[-1].id + 1
        for entry, (_, _, excerpt) in zip(entries, lessons, strict=True):
            yield {
                "label": "spam" if entry.spam else "ham",
                "identity": entry.identity.hex(),
                "taught": entry.taught,
                "excerpt": excerpt.decode(errors="surrogateescape"),
            }


def _line(row: dict[str, Any]) -> bytes:
    return json.dumps(row).encode() + b"\n"


def _lessons(items: Iterator[bulk.NewLesson | _Fact], facts: dict[str, dict[str, str]]) -> Iterator[bulk.NewLesson]:
    """The lessons among `items`. The rest go into `facts`."""
    for item in items:
        if isinstance(item, _Fact):
            facts.setdefault(item.kind, {})[item.name] = item.value
        else:
            yield item


def _items(path: StrPath) -> Iterator[tuple[str | None, bulk.NewLesson | _Fact]]:
    """Each fact and lesson with its owner, which is None in a file of one owner."""
    owner, number = None, 1
    settings: dict[str, str] = {}
    try:
        with open(path, "rb") as file:
            lines = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            _check_heading(lines.readline(MAX_LINE_BYTES), path)
            while line := lines.readline(MAX_LINE_BYTES):
                number += 1
                if not line.strip():
                    continue
                row = json.loads(line)
                if "user" in row:
                    owner, settings = MAIN if row["user"] == MAIN else user_name(row["user"]), {}
                    continue
                item = _lesson(row) if "label" in row else _fact(row)
                if isinstance(item, _Fact) and item.kind == SETTINGS:
                    settings[item.name] = item.value
                    stored_settings(settings)
                yield owner, item
    except _Foreign as error:
        raise InputError(str(error)) from None
    except (
        gzip.BadGzipFile,
        EOFError,
        zlib.error,
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        RecursionError,
    ) as error:
        raise InputError(f"{path} is damaged at line {number}. Export the lessons again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a file that `spam export` wrote.") from error


class _Foreign(Exception):
    """The file is not an export that this release can read."""


def _check_heading(line: bytes, path: StrPath) -> None:
    if FORMAT.encode() not in line:
        raise _Foreign(f"{path} is not a file of Mailmargin lessons. Name one that `spam export` wrote.")
    if (version := json.loads(line)["version"]) != VERSION:
        raise _Foreign(f"{path} is of version {version!r:.20}; this Mailmargin reads {VERSION}. Upgrade Mailmargin.")


def _lesson(row: dict[str, Any]) -> bulk.NewLesson:
    identity, excerpt = bytes.fromhex(row["identity"]), row["excerpt"].encode(errors="surrogateescape")
    is_whole = excerpt.endswith(b"\f") and excerpt.count(b"\f") == SECTIONS and len(excerpt) <= MAX_EXCERPT_BYTES
    if not is_whole or len(identity) != IDENTITY_BYTES or not 0 < row["taught"] < 1e11:
        raise ValueError("not a lesson")
    return bulk.NewLesson(
        identity, excerpt, {"spam": True, "ham": False}[row["label"]], min(row["taught"], time.time())
    )


def _fact(row: dict[str, Any]) -> _Fact:
    fact = _Fact(row["kind"], row["name"], row["value"])
    check_fact(*fact)
    return fact
