"""The export's format: lines of JSON, compressed with gzip, and the one place where older versions are read.

The first line names the format. Each owner then has a line of their own, followed by their facts, their lessons and
the log of their deliveries. In a file of all users, the main model's lessons follow the backings of those that were
pooled. Weights are left out, since they can be solved again.
"""

import base64
import gzip
import json
import math
import time
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mailmargin.spam.learning.features import RECIPE
from mailmargin.spam.learning.hashed import Hashed
from mailmargin.spam.lessons import bulk
from mailmargin.spam.lessons.facts import check_fact
from mailmargin.spam.lessons.settings import SETTINGS, checked_settings
from mailmargin.spam.message import IDENTITY_BYTES
from mailmargin.spam.reading.excerpt import END, MAX_EXCERPT_BYTES, SECTIONS
from mailmargin.spam.store.delivery_queries import Delivery, Stage
from mailmargin.spam.store.queries import MAIN, Entry, Origin
from mailmargin.spam.store.site_queries import PooledRow
from mailmargin.spam.user_names import user_name
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath

FORMAT = "mailmargin-lessons"
VERSION = 2  # Version 1 had no deliveries or backings, and its lessons no origin or margin.
MAX_LINE_BYTES = 1 << 20  # The longest that we write is a fact of 300 KB.
_LARGEST_MARGIN = 1000  # Real ones are under 10.
_LATEST_TIME = 1e11  # Seconds since 1970: the year 5138.
_BAD_VALUES = (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError)


class Fact(NamedTuple):
    kind: str
    name: str
    value: str


class Logged(NamedTuple):
    delivery: Delivery
    features: bytes
    sentence_model: str = ""  # The fingerprint of the model that `vector` is from.
    vector: bytes = b""


Item = bulk.NewLesson | Fact | Logged | PooledRow


def lesson_row(entry: Entry, excerpt: bytes) -> dict[str, Any]:
    return {
        "label": "spam" if entry.spam else "ham",
        "identity": entry.identity.hex(),
        "taught": entry.taught,
        "origin": entry.origin.name.lower(),
        "margin": entry.margin,
        "excerpt": excerpt.decode(errors="surrogateescape"),
    }


def delivery_row(delivery: Delivery, features: bytes | None) -> dict[str, Any]:
    row = {
        "delivered": delivery.delivered,
        "identity": delivery.identity.hex(),
        "margin": delivery.margin,
        "verdict": delivery.verdict,
        "taught_spam": delivery.taught_spam,
        "stage": delivery.stage.name.lower(),
    }
    if features is not None:
        row |= {"recipe": RECIPE, "features": base64.b64encode(features).decode()}
    return row


def backing_row(backing: PooledRow) -> dict[str, Any]:
    return {
        "pooled": backing.identity.hex(),
        "spam": backing.spam,
        "backer": backing.backer,
        "backer_identity": backing.backer_identity.hex(),
    }


def vector_fields(sentence_model: str, vector: bytes | None) -> dict[str, Any]:
    """For a delivery's row. It has no text, so unlike a lesson's its vector cannot be made again."""
    return {} if vector is None else {"sentence_model": sentence_model, "vector": base64.b64encode(vector).decode()}


def item_of(row: dict[str, Any]) -> Item | None:
    """None if the row's values are damaged."""
    try:
        if "label" in row:
            return _lesson(row)
        if "pooled" in row:
            return _backing(row)
        return _logged(row) if "delivered" in row else _fact(row)
    except _BAD_VALUES:
        return None


def is_excerpt(excerpt: bytes) -> bool:
    return excerpt.endswith(END) and excerpt.count(END) == SECTIONS and len(excerpt) <= MAX_EXCERPT_BYTES


def line_of(row: dict[str, Any]) -> bytes:
    return json.dumps(row).encode() + b"\n"


def read_items(path: StrPath) -> Iterator[tuple[str | None, Item | None]]:
    """Each item, or None for a damaged one, with its owner, which is None in a file of one owner."""
    owner, number = None, 1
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
                    owner = MAIN if row["user"] == MAIN else user_name(row["user"])
                    continue
                yield owner, item_of(row)
    except _Foreign as error:
        raise InputError(str(error)) from None
    except (gzip.BadGzipFile, EOFError, zlib.error, *_BAD_VALUES) as error:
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
    if not is_excerpt(excerpt):
        raise ValueError("not an excerpt")
    spam = {"spam": True, "ham": False}[row["label"]]
    origin = Origin[row.get("origin", "sorted").upper()]
    margin = None if row.get("margin") is None else _margin(row)
    return bulk.NewLesson(_identity(row), excerpt, spam, origin, _seconds(row["taught"]), margin)


def _logged(row: dict[str, Any]) -> Logged:
    features = base64.b64decode(row["features"]) if row.get("recipe") == RECIPE else b""
    if features and (np.diff(Hashed.from_bytes(features).columns.astype(np.int64)) <= 0).any():
        raise ValueError("not a set of features")
    if row["verdict"] not in ("ham", "unsure", "spam", "") or not isinstance(row["taught_spam"], bool | None):
        raise ValueError("not a delivery")
    delivered, stage = _seconds(row["delivered"]), Stage[row["stage"].upper()]
    delivery = Delivery(0, _identity(row), delivered, _margin(row), row["verdict"], row["taught_spam"], stage)
    sentence_model, vector = str(row.get("sentence_model", "")), base64.b64decode(row.get("vector", ""))
    return Logged(delivery, b"" if stage == Stage.LOGGED else features, sentence_model, vector)


def _backing(row: dict[str, Any]) -> PooledRow:
    if not isinstance(row["spam"], bool):
        raise ValueError("not a label")
    return PooledRow(_identity(row, "pooled"), row["spam"], user_name(row["backer"]), _identity(row, "backer_identity"))


def _identity(row: dict[str, Any], field: str = "identity") -> bytes:
    if len(identity := bytes.fromhex(row[field])) != IDENTITY_BYTES:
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


def _fact(row: dict[str, Any]) -> Fact:
    fact = Fact(row["kind"], row["name"], row["value"])
    check_fact(*fact)
    if fact.kind == SETTINGS:
        checked_settings({fact.name: json.loads(fact.value)})
    return fact
