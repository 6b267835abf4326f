"""`Lines` to text. Values are written as C's `%g` would write them, byte for byte."""

import math
from collections.abc import Iterator

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.libsvm.lines import POWERS_OF_TEN, Lines

# Pairs in one piece of text, which is about 10 MB.
CHUNK_PAIRS = 500_000
# Bytes in the longest "index:value ".
_PAIR_BYTES = 36
# The most that rounding can move a value that was scaled by a power of ten, as a share of it.
_SCALING_ERROR = 4e-16
# A mantissa that Python's formatting must find, because the value is too near a tie or too far from 1.
_UNSURE = -1
_NEWLINE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _COLON, _E = b"\n +-.0:e"


def format_lines(lines: Lines, digits: int) -> Iterator[bytes]:
    """The text in pieces, with heads in full and values to `digits` (at most 14) significant digits."""
    step = max(1, CHUNK_PAIRS * len(lines.heads) // (len(lines.values) + len(lines.heads) + 1))
    for first in range(0, len(lines.heads), step):
        starts = lines.starts[first : first + step + 1]
        indices = lines.indices[starts[0] : starts[-1]]
        values = lines.values[starts[0] : starts[-1]]
        mantissas, exponents = _decimals(values, digits)
        for k in np.flatnonzero(mantissas == _UNSURE):
            mantissa, exponent = f"{abs(values[k]):.{digits - 1}e}".split("e")
            mantissas[k] = int(mantissa.replace(".", ""))
            exponents[k] = int(exponent)
        heads = lines.heads[first : first + step]
        head_text = np.frombuffer(format_table(heads, " ".join(["%.17g"] * heads.shape[1])), np.uint8)
        text = np.empty(len(head_text) + len(heads) + _PAIR_BYTES * len(values), np.uint8)
        size = _lay_out(head_text, starts - starts[0], indices, values < 0, mantissas, exponents, digits, text)
        yield text[:size].tobytes()


def format_table(table: np.ndarray, line_format: str) -> bytes:
    """A line for each row of `table`, by a printf format."""
    return (((line_format + "\n") * len(table)) % tuple(table.ravel().tolist())).encode()


@compiled
def _decimals(values: np.ndarray, digits: int) -> tuple[np.ndarray, np.ndarray]:
    """The size of each of `values` as d.ddd x 10^exponent. Returns (mantissas, exponents), both as long as `values`.

    A mantissa is the digits as a whole number, or `_UNSURE`.
    """
    mantissas = np.empty(len(values), np.int64)
    exponents = np.empty(len(values), np.int64)
    for k in range(len(values)):
        size = abs(values[k])
        exponent = math.floor(math.log10(size)) if size else 0
        exponents[k] = exponent
        mantissas[k] = _UNSURE if size else 0
        shift = digits - 1 - exponent
        if abs(shift) < len(POWERS_OF_TEN):
            scaled = size * POWERS_OF_TEN[shift] if shift >= 0 else size / POWERS_OF_TEN[-shift]
            nearest = math.floor(scaled + 0.5)
            has_the_digits = POWERS_OF_TEN[digits - 1] <= scaled < POWERS_OF_TEN[digits] - 1
            if has_the_digits and abs(scaled - nearest) < 0.5 - _SCALING_ERROR * scaled:
                mantissas[k] = nearest
    return mantissas, exponents


@compiled
def _lay_out(
    heads: np.ndarray, starts: np.ndarray, indices: np.ndarray, negative: np.ndarray, mantissas: np.ndarray,
    exponents: np.ndarray, digits: int, text: np.ndarray,
) -> int:  # fmt: skip
    """Write the lines into the bytes `text`, and return how many it used.

    `heads` is the bytes of each line's leading numbers, with a newline after each. `starts` is [lines + 1], and the
    next four arrays are [pairs].
    """
    at = 0
    read = 0
    for line in range(len(starts) - 1):
        while heads[read] != _NEWLINE:
            at = _put(text, at, heads[read])
            read += 1
        read += 1
        at = _put(text, at, _SPACE)
        for k in range(starts[line], starts[line + 1]):
            at = _put_fixed(text, at, int(indices[k]), 0)
            at = _put(text, at, _COLON)
            text[at] = _MINUS  # The digits overwrite the sign of a positive value, which spares a branch.
            at = _put_general(text, at + 1 if negative[k] else at, mantissas[k], exponents[k], digits)
            at = _put(text, at, _SPACE)
        at = _put(text, at, _NEWLINE)
    return at


@compiled(forceinline=True)
def _put(text: np.ndarray, at: int, byte: int) -> int:
    """Write one byte. Like the next two, it changes `text` from `at` on, and returns where it ends."""
    text[at] = byte
    return at + 1


@compiled(forceinline=True)
def _put_general(text: np.ndarray, at: int, mantissa: int, exponent: int, digits: int) -> int:
    """Write a size from `_decimals` as `%g` does: without trailing zeros, and with an exponent if it is far from 1."""
    plain = -4 <= exponent < digits
    places = digits - 1 - (exponent if plain else 0)
    while places > 0 and mantissa % 10 == 0:
        mantissa //= 10
        places -= 1
    at = _put_fixed(text, at, mantissa, places)
    if plain:
        return at
    at = _put(text, at, _E)
    at = _put(text, at, _MINUS if exponent < 0 else _PLUS)
    if abs(exponent) < 10:
        at = _put(text, at, _ZERO)
    return _put_fixed(text, at, abs(exponent), 0)


@compiled(forceinline=True)
def _put_fixed(text: np.ndarray, at: int, number: int, places: int) -> int:
    """Write `number / 10^places` with that many decimal places."""
    size = places + 1
    while number >= POWERS_OF_TEN[size]:
        size += 1
    end = at + size + (1 if places > 0 else 0)
    left = np.uint64(number)
    for position in range(end - 1, at - 1, -1):
        if places > 0 and position == end - 1 - places:
            text[position] = _POINT
        else:
            text[position] = _ZERO + left % np.uint64(10)
            left //= np.uint64(10)
    return end
