"""`Lines` to text. Values are written as C's `%g` would write them, byte for byte."""

import math
from collections.abc import Iterator

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.libsvm.lines import Lines

CHUNK_PAIRS = 500_000
_PAIR_BYTES = 36  # The longest "index:value ".
_POWERS = np.array([float(10**power) for power in range(23)])  # The powers of ten that a float64 holds exactly.
_NEWLINE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _COLON, _E = b"\n +-.0:e"
_UNSURE = -1


def format_lines(lines: Lines, digits: int) -> Iterator[bytes]:
    """The text in pieces, with heads in full and values to `digits` (at most 14) significant digits."""
    step = max(1, CHUNK_PAIRS * len(lines.heads) // (len(lines.values) + len(lines.heads) + 1))
    for first in range(0, len(lines.heads), step):
        starts = lines.starts[first : first + step + 1]
        indices, values = lines.indices[starts[0] : starts[-1]], lines.values[starts[0] : starts[-1]]
        mantissas, exponents = _decimals(values, digits)
        for k in np.flatnonzero(mantissas == _UNSURE):
            mantissa, exponent = f"{abs(values[k]):.{digits - 1}e}".split("e")
            mantissas[k], exponents[k] = int(mantissa.replace(".", "")), int(exponent)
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
    """Each size as d.ddd x 10^exponent, with the digits as a whole number, or `_UNSURE` if rounding might err."""
    mantissas, exponents = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    for k in range(len(values)):
        size = abs(values[k])
        exponent = math.floor(math.log10(size)) if size else 0
        shift = digits - 1 - exponent
        mantissas[k], exponents[k] = _UNSURE if size else 0, exponent
        if -len(_POWERS) < shift < len(_POWERS):
            scaled = size * _POWERS[shift] if shift >= 0 else size / _POWERS[-shift]
            nearest = math.floor(scaled + 0.5)
            if _POWERS[digits - 1] <= scaled < _POWERS[digits] - 1 and abs(scaled - nearest) < 0.5 - 4e-16 * scaled:
                mantissas[k] = nearest
    return mantissas, exponents


@compiled
def _lay_out(
    heads: np.ndarray, starts: np.ndarray, indices: np.ndarray, negative: np.ndarray, mantissas: np.ndarray,
    exponents: np.ndarray, digits: int, text: np.ndarray,
) -> int:  # fmt: skip
    at = read = 0
    for line in range(len(starts) - 1):
        while heads[read] != _NEWLINE:
            text[at] = heads[read]
            at, read = at + 1, read + 1
        text[at] = _SPACE
        at, read = at + 1, read + 1
        for k in range(starts[line], starts[line + 1]):
            at = _put_fixed(text, at, int(indices[k]), 0)
            text[at], text[at + 1] = _COLON, _MINUS  # The digits overwrite the sign of a positive value.
            at = _put_general(text, at + 1 + negative[k], mantissas[k], exponents[k], digits)
            text[at] = _SPACE
            at += 1
        text[at] = _NEWLINE
        at += 1
    return at


@compiled(forceinline=True)
def _put_general(text: np.ndarray, at: int, mantissa: int, exponent: int, digits: int) -> int:
    plain = -4 <= exponent < digits
    places = digits - 1 - (exponent if plain else 0)
    while places > 0 and mantissa % 10 == 0:
        mantissa, places = mantissa // 10, places - 1
    at = _put_fixed(text, at, mantissa, places)
    if plain:
        return at
    text[at], text[at + 1], text[at + 2] = _E, _MINUS if exponent < 0 else _PLUS, _ZERO
    return _put_fixed(text, at + 2 + (abs(exponent) < 10), abs(exponent), 0)


@compiled(forceinline=True)
def _put_fixed(text: np.ndarray, at: int, number: int, places: int) -> int:
    """Write `number / 10^places` with that many decimal places, and return where it ends."""
    size = places + 1
    while number >= _POWERS[size]:
        size += 1
    end = at + size + (places > 0)
    left = np.uint64(number)
    for position in range(end - 1, at - 1, -1):
        if places > 0 and position == end - 1 - places:
            text[position] = _POINT
        else:
            text[position] = _ZERO + left % np.uint64(10)
            left //= np.uint64(10)
    return end
