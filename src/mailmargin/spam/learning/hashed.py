"""A message's features without its text, which is all that a provisional lesson keeps.

They are a sorted set of column numbers, so the order of the words is gone, and so is how often each came.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mailmargin.spam.learning.features import FIRST_COLUMN, GRAMS, LAYOUT, PARTS, SQUARED_LENGTH, WIDTH, feature_rows
from mailmargin.spam.reading.excerpt import ROUTE, TEXT
from mailmargin.svm.linear.rows import BinaryRows

_PAGE = 1 << 16  # Columns. A stored column takes two bytes: its place within its page.
_PAGE_STARTS = np.arange(0, WIDTH + 1, _PAGE, dtype=np.uint32)
_PAGES = len(_PAGE_STARTS) - 1
_PART_STARTS = np.append(FIRST_COLUMN, WIDTH).astype(np.uint32)
_ROUTE_START = _PART_STARTS[[part.section for part in LAYOUT].index(ROUTE)]  # The route is the last part.

SKETCH_BINS = 64  # Two sketches then give the likeness of their texts to about 0.06.
TEXT_PART = [(part.section, part.kind) for part in LAYOUT].index((TEXT, GRAMS))
_BIN_STARTS = np.linspace(_PART_STARTS[TEXT_PART], _PART_STARTS[TEXT_PART + 1], SKETCH_BINS + 1).astype(np.uint32)


class Hashed(NamedTuple):
    columns: np.ndarray  # Ascending, uint32.

    @classmethod
    def of(cls, excerpt: bytes) -> "Hashed":
        return cls(np.sort(feature_rows([excerpt]).columns))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Hashed":
        """Raises ValueError if the counts do not match the columns."""
        numbers = np.frombuffer(data, "<u2")
        return cls(np.repeat(_PAGE_STARTS[:-1], numbers[:_PAGES]) + numbers[_PAGES:])

    def to_bytes(self) -> bytes:
        """The number of columns in each page, and then each column's place in its page."""
        counts = np.diff(self.columns.searchsorted(_PAGE_STARTS))
        return counts.astype("<u2").tobytes() + (self.columns % _PAGE).astype("<u2").tobytes()

    def content_and_route(self) -> tuple["Hashed", "Hashed"]:
        route = self.columns.searchsorted(_ROUTE_START)
        return Hashed(self.columns[:route]), Hashed(self.columns[route:])

    def sketch(self) -> bytes:
        """A one-permutation MinHash of the text: the lowest column in each bin, counted from 1, or 0 if it has none."""
        firsts = self.columns.searchsorted(_BIN_STARTS)
        lowest = np.append(self.columns, WIDTH)[firsts[:-1]] - _BIN_STARTS[:-1] + 1
        return np.where(np.diff(firsts) > 0, lowest, 0).astype("<u2").tobytes()


def sketch_table(sketches: Sequence[bytes]) -> np.ndarray:
    """Shape (sketches, SKETCH_BINS)."""
    return np.frombuffer(b"".join(sketches), "<u2").reshape(-1, SKETCH_BINS)


def likeness(sketch: np.ndarray, table: np.ndarray) -> np.ndarray:
    """For each row of `table`, an estimate of the share of its and `sketch`'s 4-grams that both texts have."""
    shared = np.count_nonzero((table == sketch) & (sketch > 0), axis=1)
    either = np.count_nonzero(table | sketch, axis=1)
    return shared / np.maximum(either, 1)


def rows_of(messages: Sequence[bytes | Hashed]) -> BinaryRows:
    """`PARTS` rows for each excerpt or set of features."""
    runs = [(kind, list(run)) for kind, run in groupby(messages, type)] or [(bytes, [])]
    parts = [_hashed_rows(run) if kind is Hashed else feature_rows(run) for kind, run in runs]  # type: ignore[arg-type]
    if len(parts) == 1:
        return parts[0]
    lengths = np.concatenate([[0], *(np.diff(rows.starts) for rows in parts)])
    columns = np.concatenate([rows.columns for rows in parts])
    return BinaryRows(np.cumsum(lengths), columns, np.concatenate([rows.scales for rows in parts]), WIDTH)


def _hashed_rows(messages: Sequence[Hashed]) -> BinaryRows:
    lengths = np.diff([message.columns.searchsorted(_PART_STARTS) for message in messages]).reshape(-1, PARTS)
    scales = np.sqrt(SQUARED_LENGTH / np.maximum(lengths, 1))
    columns = np.concatenate([message.columns for message in messages])
    return BinaryRows(np.append(0, np.cumsum(lengths)), columns, scales.ravel(), WIDTH)
