"""Export and import: lessons, senders and settings as lines of JSON, compressed with gzip.

The first line names the format. Each owner then has a line of their own, followed by their facts, their lessons and
the log of their deliveries. Weights are left out, since they can be solved again.
"""

import base64
import gzip
import itertools
import json
import math
import time
import zlib
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mailmargin.spam.learning.features import RECIPE
from mailmargin.spam.learning.hashed import Hashed
from mailmargin.spam.lessons import bulk, provisional
from mailmargin.spam.lessons.facts import Facts, check_fact
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.lessons.settings import SETTINGS, stored_settings
from mailmargin.spam.message import IDENTITY_BYTES
from mailmargin.spam.reading.excerpt import MAX_EXCERPT_BYTES, SECTIONS
from mailmargin.spam.results import Training
from mailmargin.spam.store import SqliteStore, Store
from mailmargin.spam.store.delivery_queries import Delivery, Stage
from mailmargin.spam.store.queries import MAIN, Origin, Queries, manifests
from mailmargin.spam.user_names import user_name
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, atomic_output

FORMAT = "mailmargin-lessons"
VERSION = 2  # Version 1 had no deliveries, and its lessons no origin or margin.
MAX_LINE_BYTES = 1 << 20
_LESSONS_AT_ONCE = 1000
_LARGEST_MARGIN = 1000  # Real ones are under 10.
_LATEST_TIME = 1e11  # Seconds since 1970: the year 5138.


class _Fact(NamedTuple):
    kind: str
    name: str
    value: str


class _Logged(NamedTuple):
    delivery: Delivery
    features: bytes


_Item = bulk.NewLesson | _Fact | _Logged


class _Extras:
    """What an owner's part of a file holds beside its lessons."""

    def __init__(self) -> None:
        self.facts: dict[str, dict[str, str]] = {}
        self.deliveries: deque[_Logged] = deque(maxlen=provisional.MAX_ROWS)
        self.has_record = False

    def lessons_among(self, items: Iterator[_Item]) -> Iterator[bulk.NewLesson]:
        """Keeps the rest."""
        for item in items:
            if isinstance(item, _Fact):
                self.facts.setdefault(item.kind, {})[item.name] = item.value
            elif isinstance(item, _Logged):
                self.deliveries.append(item)
            else:
                self.has_record |= item.margin is not None
                yield item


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
        extras = _Extras()
        total = total.plus(bulk.store_lessons(replica, extras.lessons_among(item for _, item in items)))
        for kind, named in extras.facts.items():
            Facts(replica).write(kind, named)
        bulk.solve_pending(replica, record=not extras.has_record)
        if extras.deliveries and replica.current().settings.learn_from_silence:
            with replica.session(with_model=False) as session:
                provisional.import_deliveries(session, extras.deliveries)
            bulk.rebuild(replica, record=False)
        replica.expire()
    return total


def _rows(store: Store, owner: str) -> Iterator[dict[str, Any]]:
    """Reads in short transactions, since a long one would keep a forgotten lesson from being erased."""
    with store.reading() as connection:
        queries = Queries(connection, owner)
        facts = [_Fact(kind, *fact) for kind in queries.fact_kinds() for fact in sorted(queries.facts(kind).items())]
    yield from (fact._asdict() for fact in facts)
    yield from _lesson_rows(store, owner)
    yield from _delivery_rows(store, owner)


def _lesson_rows(store: Store, owner: str) -> Iterator[dict[str, Any]]:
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
                "origin": entry.origin.name.lower(),
                "margin": entry.margin,
                "excerpt": excerpt.decode(errors="surrogateescape"),
            }


def _delivery_rows(store: Store, owner: str) -> Iterator[dict[str, Any]]:
    last = 0
    while True:
        with store.reading() as connection:
            queries = Queries(connection, owner).deliveries
            deliveries = queries.after(last, _LESSONS_AT_ONCE)
            features = queries.features([delivery.id for delivery in deliveries])
        if not deliveries:
            return
        last = deliveries[-1].id
        for delivery in deliveries:
            row = {
                "delivered": delivery.delivered,
                "identity": delivery.identity.hex(),
                "margin": delivery.margin,
                "verdict": delivery.verdict,
                "taught_spam": delivery.taught_spam,
                "stage": delivery.stage.name.lower(),
            }
            if delivery.id in features:
                row |= {"recipe": RECIPE, "features": base64.b64encode(features[delivery.id]).decode()}
            yield row


def _line(row: dict[str, Any]) -> bytes:
    return json.dumps(row).encode() + b"\n"


def _items(path: StrPath) -> Iterator[tuple[str | None, _Item]]:
    """Each item with its owner, which is None in a file of one owner."""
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
                item = _lesson(row) if "label" in row else _logged(row) if "delivered" in row else _fact(row)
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
        OverflowError,
    ) as error:
        raise InputError(f"{path} is damaged at line {number}. Export the lessons again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a file that `spam export` wrote.") from error


class _Foreign(Exception):
    """The file is not an export that this release can read."""


def _check_heading(line: bytes, path: StrPath) -> None:
    if FORMAT.encode() not in line:
        raise _Foreign(f"{path} is not a file of Mailmargin lessons. Name one that `spam export` wrote.")
    if (version := json.loads(line)["version"]) not in range(1, VERSION + 1):
        raise _Foreign(f"{path} is of version {version!r:.20}; this Mailmargin reads up to {VERSION}. Upgrade it.")


def _lesson(row: dict[str, Any]) -> bulk.NewLesson:
    excerpt = row["excerpt"].encode(errors="surrogateescape")
    if not excerpt.endswith(b"\f") or excerpt.count(b"\f") != SECTIONS or len(excerpt) > MAX_EXCERPT_BYTES:
        raise ValueError("not an excerpt")
    spam = {"spam": True, "ham": False}[row["label"]]
    origin = Origin[row.get("origin", "sorted").upper()]
    margin = None if row.get("margin") is None else _margin(row)
    return bulk.NewLesson(_identity(row), excerpt, spam, origin, _seconds(row["taught"]), margin)


def _logged(row: dict[str, Any]) -> _Logged:
    features = base64.b64decode(row["features"]) if row.get("recipe") == RECIPE else b""
    if features and (np.diff(Hashed.from_bytes(features).columns.astype(np.int64)) <= 0).any():
        raise ValueError("not a set of features")
    if row["verdict"] not in ("ham", "unsure", "spam", "") or not isinstance(row["taught_spam"], bool | None):
        raise ValueError("not a delivery")
    delivered, stage = _seconds(row["delivered"]), Stage[row["stage"].upper()]
    delivery = Delivery(0, _identity(row), delivered, _margin(row), row["verdict"], row["taught_spam"], stage)
    return _Logged(delivery, b"" if stage == Stage.LOGGED else features)


def _identity(row: dict[str, Any]) -> bytes:
    if len(identity := bytes.fromhex(row["identity"])) != IDENTITY_BYTES:
        raise ValueError("not an identity")
    return identity


def _margin(row: dict[str, Any]) -> float:
    if not math.fabs(row["margin"]) < _LARGEST_MARGIN:
        raise ValueError("not a margin")
    return float(row["margin"])


def _seconds(value: float) -> float:
    if not 0 < value < _LATEST_TIME:
        raise ValueError("not a time")
    return min(value, time.time())


def _fact(row: dict[str, Any]) -> _Fact:
    fact = _Fact(row["kind"], row["name"], row["value"])
    check_fact(*fact)
    return fact
