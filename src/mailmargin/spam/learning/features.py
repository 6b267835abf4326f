"""An excerpt as hashed binary features. None of them needs to know the language.

Each part of the features has its own stretch of columns, and is scaled to a fixed length, so that a long text does
not drown a short header. Runs of four or more digits (years, times, serial numbers) all look alike, so that the age
of a message is no feature.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.spam.reading.excerpt import END, FIELDS, ROUTE, SECTIONS, STRUCTURE, TEXT
from mailmargin.spam.reading.find_byte import find_byte
from mailmargin.support.jit import compiled
from mailmargin.svm.linear.rows import BinaryRows

RECIPE = 1  # Raise it when the features of an excerpt change: stores then solve their weights again.

# The kinds of feature.
GRAMS = 0  # Every four bytes.
WORDS = 1  # Whatever their case. A mark that ends no word counts as one.
SHAPES = 2  # Every five kinds of character, with runs cut to two: "Buy NOW!!!" is "Aaa AA!!".


class Part(NamedTuple):
    section: int
    kind: int
    bits: int  # It has 2 ** bits columns.
    squared_length: float  # What its features add up to in the kernel, however many a message has.


LAYOUT = (
    Part(FIELDS, GRAMS, 17, 0.3),
    Part(TEXT, GRAMS, 19, 0.45),
    Part(TEXT, WORDS, 17, 0.25),
    Part(TEXT, SHAPES, 16, 0.15),
    Part(STRUCTURE, GRAMS, 16, 0.1),
    Part(ROUTE, GRAMS, 17, 1.25),
)
PARTS = len(LAYOUT)
WIDTH = sum(1 << part.bits for part in LAYOUT)

# The layout as arrays, which compiled code can read.
_SECTION = np.array([part.section for part in LAYOUT])
_KIND = np.array([part.kind for part in LAYOUT])
_BITS = np.array([part.bits for part in LAYOUT])
SQUARED_LENGTH = np.array([part.squared_length for part in LAYOUT])
FIRST_COLUMN = np.cumsum(1 << _BITS) - (1 << _BITS)
_MOST_PARTS_OF_A_SECTION = int(np.bincount(_SECTION).max())

_END = ord(END)
_ZERO = ord("0")
_NINE = ord("9")
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing: the top bits of a product depend on all of its input.
_FIVE_BYTES = np.uint64(0xFF_FFFF_FFFF)

# Tables with an entry for each byte.
_IN_WORD = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])
_LETTERS = np.where(_IN_WORD, list(bytes(range(256)).lower()), 0).astype(np.uint64)  # Lower case; 0 outside a word.
_WORD_MASKS = np.where(_IN_WORD, ~np.uint64(0), np.uint64(0))  # Keeps a word's hash, or clears it for the next.
_SHAPE = np.frombuffer(  # One stand-in each for digits, capitals, small letters and bytes beyond ASCII.
    bytes(range(48)) + b"0" * 10 + b":;<=>?@" + b"A" * 26 + b"[\\]^_`" + b"a" * 26 + b"{|}~\x7f" + b"\x80" * 128,
    np.uint8,
)


class Occurrences(NamedTuple):
    """Every occurrence of one part's features: its column, and the place of its last byte in the section."""

    columns: np.ndarray
    ends: np.ndarray


def feature_rows(excerpts: Sequence[bytes]) -> BinaryRows:
    """`PARTS` rows for each excerpt."""
    return BinaryRows(*hash_excerpts(b"".join(excerpts), len(excerpts)), WIDTH)


def occurrences(section: bytes, part: int) -> Occurrences:
    text = _with_numbers_folded(section)
    columns, ends = np.empty((2, len(text) + 1), np.uint32)
    count = _scan(text, part, columns, ends)
    return Occurrences(columns[:count], ends[:count])


@compiled
def hash_excerpts(data: bytes, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The starts, columns and scales of the rows of `count` excerpts that lie end to end in `data`.

    Their shapes are (count * PARTS + 1,), (starts[-1],) and (count * PARTS,), as in `BinaryRows`.
    """
    starts = np.zeros(count * PARTS + 1, np.int64)
    scales = np.zeros(count * PARTS)
    columns = np.empty(_MOST_PARTS_OF_A_SECTION * len(data) + 1, np.uint32)
    ends = np.empty(len(data) + 1, np.uint32)
    text = _with_numbers_folded(data)
    seen = np.empty(WIDTH // 32, np.uint32)
    at, row = 0, 0
    for section in range(count * SECTIONS):
        end = find_byte(text, _END, at)
        while row < len(scales) and row // PARTS * SECTIONS + _SECTION[row % PARTS] == section:
            part, found = row % PARTS, columns[starts[row] :]
            distinct = _drop_repeats(found[: _scan(text[at:end], part, found, ends)], part, seen)
            starts[row + 1] = starts[row] + distinct
            scales[row] = np.sqrt(SQUARED_LENGTH[part] / max(distinct, 1))
            row += 1
        at = min(end + 1, len(text))
    return starts, columns[: starts[-1]], scales


@compiled
def _with_numbers_folded(data: bytes) -> np.ndarray:
    """A copy in which runs of four or more digits are zeros. Two passes with no carried state, which vectorise."""
    text, folded = np.frombuffer(data, np.uint8), np.empty(len(data), np.uint8)
    run_starts = np.zeros(len(text) + 3, np.bool_)  # Whether four digits start at a place, three places later.
    for at in range(len(text) - 3):
        run_starts[at + 3] = (
            _is_digit(text[at]) & _is_digit(text[at + 1]) & _is_digit(text[at + 2]) & _is_digit(text[at + 3])
        )
    for at in range(len(text)):
        in_run = run_starts[at] | run_starts[at + 1] | run_starts[at + 2] | run_starts[at + 3]
        folded[at] = _ZERO if in_run else text[at]
    return folded


@compiled(inline="always")
def _is_digit(byte: int) -> bool:
    return (byte >= _ZERO) & (byte <= _NINE)


@compiled
def _scan(text: np.ndarray, part: int, columns: np.ndarray, ends: np.ndarray) -> int:
    """Write the occurrences of a part's features in `text`, and return their number.

    `text` is bytes, of shape (n,). The starts of `columns` and `ends`, each of at least (n + 1,), are overwritten.
    The loops always write, and add a flag to the count as 0 or 1, since a branch for each byte would cost far more.
    """
    first, shift = np.uint64(FIRST_COLUMN[part]), np.uint64(64 - _BITS[part])
    count, key, byte_bits = np.uint64(0), np.uint64(0), np.uint64(8)
    if _KIND[part] == GRAMS:
        for at in range(len(text) - 3):
            gram = np.uint32(text[at]) | text[at + 1] << 8 | text[at + 2] << 16 | text[at + 3] << 24
            columns[at], ends[at] = first + (np.uint64(gram) * _GOLDEN >> shift), at + 3
        return max(len(text) - 3, 0)
    if _KIND[part] == WORDS:
        for at in range(len(text) + 1):
            byte = text[at] if at < len(text) else np.uint8(32)
            letter, in_word = _LETTERS[byte], _WORD_MASKS[byte]
            columns[count] = first + ((key + np.uint64(byte) * np.uint64(key == 0)) * _GOLDEN >> shift)
            ends[count] = at - (key != 0)
            count += np.uint64((letter == 0) & ((key != 0) | (byte > 32)))
            key = ((key << np.uint64(7) | key >> np.uint64(57)) ^ letter) & in_word
        return int(np.int64(count))
    last, before_last = 0, 0
    for at in range(len(text)):
        shape = _SHAPE[text[at]]
        is_new = (shape != last) | (shape != before_last)
        key = (key << byte_bits | np.uint64(shape)) & _FIVE_BYTES if is_new else key
        columns[count], ends[count] = first + (key * _GOLDEN >> shift), at
        count += np.uint64(is_new)
        last, before_last = shape, last
    return int(np.int64(count))


@compiled
def _drop_repeats(columns: np.ndarray, part: int, seen: np.ndarray) -> int:
    """Move the distinct columns to the front, in place, and return their number.

    `seen`, of shape (WIDTH // 32,), is scratch space with a bit for each column. Like `_scan`, it has no branch.
    """
    if len(columns):
        seen[FIRST_COLUMN[part] // 32 :][: 1 << (_BITS[part] - 5)].fill(0)
    count = np.uint64(0)
    for at in range(len(columns)):
        column = np.uint64(columns[at])
        word, place = column >> np.uint64(5), column & np.uint64(31)
        bits = np.uint64(seen[word])
        columns[count] = column
        count += ~bits >> place & np.uint64(1)
        seen[word] = bits | np.uint64(1) << place
    return int(np.int64(count))
