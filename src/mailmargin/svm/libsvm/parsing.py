"""Text to `Lines`. Every number is the float64 that C's `strtod` would give."""

import bz2
import gzip
import lzma
import re
import zlib
from pathlib import Path
from typing import NoReturn

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, decode_text
from mailmargin.support.jit import compiled
from mailmargin.support.text import printable
from mailmargin.support.threads import Threads
from mailmargin.svm.libsvm.lines import MAX_INDEX, POWERS_OF_TEN, Lines

# Bytes that a thread parses at a time, between looks at Ctrl-C.
_CHUNK_BYTES = 4_000_000
# The first whole number that a float64 may not hold exactly.
_INEXACT = 2**53
# The bit that makes an ASCII letter lower case.
_LOWER_CASE = 32
_UNPACKERS = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_TAB, _NEWLINE, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON, _E = b"\t\n #+-.09:e"
_FINE, _BAD_HEAD, _BAD_PAIR, _BAD_ORDER = range(4)


def read_text(path: StrPath) -> bytes:
    """A file's text as UTF-8 with plain line ends, unpacked if its name ends in .gz, .bz2 or .xz."""
    data = Path(path).read_bytes()
    if unpacker := _UNPACKERS.get(Path(path).suffix.lower()):
        try:
            data = unpacker.decompress(data)
        except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{path} cannot be unpacked ({error}). Check that it is whole.") from error
    if not data.isascii() or b"\0" in data:
        data = decode_text(data, path).replace("\xa0", " ").encode(errors="replace")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def read_data(path: StrPath) -> Lines:
    """A data file. Each line's one head is its label."""
    lines = parse_lines(read_text(path), 1, path)
    if not len(lines.heads):
        raise InputError(f"{path} has no rows. Each line should look like: 1 3:0.5 7:-1")
    return lines


def parse_lines(text: bytes, heads: int, name: StrPath, first: int = 0) -> Lines:
    """Parse `text[first:]`, whose lines start with `heads` numbers. Blank lines and `#` comments are skipped."""
    cuts = [first]
    while len(cuts) < 2 or cuts[-1] < len(text):
        cuts.append(text.find(b"\n", cuts[-1] + _CHUNK_BYTES) + 1 or len(text))

    def parse(number: int) -> Lines:
        bar.advance()
        return _parse_chunk(text, cuts[number], cuts[number + 1], heads, name)

    with Threads() as threads, progress.task(f"Reading {printable(Path(name).name)}", len(cuts) - 1) as bar:
        parts = threads.map(parse, range(len(cuts) - 1))
    sizes = np.concatenate([np.diff(part.starts) for part in parts])
    return Lines(
        np.concatenate([part.heads for part in parts]),
        np.append(0, np.cumsum(sizes)),
        np.concatenate([part.indices for part in parts]),
        np.concatenate([part.values for part in parts]),
    )


def _parse_chunk(text: bytes, first: int, last: int, heads: int, name: StrPath) -> Lines:
    chunk = np.frombuffer(text[first:last] + b"\n", np.uint8)
    most_lines = int(np.count_nonzero(chunk == _NEWLINE))
    most_pairs = int(np.count_nonzero(chunk == _COLON))
    # `numbers` holds heads and values in the order of the text. Each takes at least two bytes.
    numbers = np.empty(min(most_lines * heads + most_pairs, len(chunk)) + 1)
    starts = np.zeros(most_lines + 1, np.int64)
    indices = np.empty(most_pairs, np.int32)
    long_numbers = np.empty(len(chunk), np.uint8)
    fault, at, count, long_size = _scan(chunk, heads, numbers, starts, indices, long_numbers)
    if fault:
        _refuse(text, first + at, fault, name)
    starts = starts[: count + 1]
    numbers = numbers[: count * heads + starts[-1]]
    if long_size:
        words = long_numbers[:long_size].tobytes().split()
        exact = np.array(list(map(float, words)))
        if np.isinf(exact).any():
            word = words[np.isinf(exact).argmax()]
            raise InputError(f"{name} holds {word[:40].decode()}, which is infinity as a float. Scale that feature.")
        numbers[np.isnan(numbers)] = exact
    is_head = np.zeros(len(numbers), np.bool_)
    is_head[(starts[:-1] + heads * np.arange(count))[:, None] + np.arange(heads)] = True
    return Lines(numbers[is_head].reshape(count, heads), starts, indices[: starts[-1]], numbers[~is_head])


def _refuse(text: bytes, at: int, fault: int, name: StrPath) -> NoReturn:
    word = re.split(rb"\s", text[at : at + 40])[0].decode(errors="replace")
    if re.search(r"(^|:)[+-]?(nan|inf|infinity)$", word, re.IGNORECASE):
        advice = "NaN and infinity cannot be used. Replace the value, or leave the pair out to mean zero"
    elif fault == _BAD_ORDER:
        advice = f"indices must rise along a line, and end by {MAX_INDEX}. Sort the pairs"
    elif "," in word or ";" in word:
        advice = "put spaces between the pairs and a point in decimals, as in: 1 3:0.5 7:-1"
    elif fault == _BAD_HEAD:
        advice = "expected a number, as in: 1 3:0.5 7:-1. Start any heading or remark with #"
    else:
        advice = "expected INDEX:VALUE, as in: 1 3:0.5 7:-1"
    line = text.count(b"\n", 0, at) + 1
    raise InputError(f"{name}, line {line}, at '{word}': {advice}.")


@compiled
def _scan(
    text: np.ndarray, heads: int, numbers: np.ndarray, starts: np.ndarray, indices: np.ndarray, long_numbers: np.ndarray
) -> tuple[int, int, int, int]:
    """Parse the bytes `text`, which end in a newline. Returns (fault, where, lines, bytes of long numbers).

    Fills `numbers` [heads and values], `starts` [lines + 1] and `indices` [pairs]. A number that one multiplication
    cannot give exactly is stored as NaN, and its text goes to the bytes `long_numbers`.
    """
    at = 0
    count = 0
    pairs = 0
    stored = 0
    long_size = 0
    on_line = 0  # Numbers so far on this line.
    last_index = -1
    while at < len(text):
        if text[at] == _SPACE or text[at] == _TAB:
            at += 1
        elif text[at] == _HASH:
            while text[at] != _NEWLINE:
                at += 1
        elif text[at] == _NEWLINE:
            if 0 < on_line < heads:
                return _BAD_HEAD, at, count, long_size
            if on_line:
                count += 1
                starts[count] = pairs
            at += 1
            on_line = 0
            last_index = -1
        else:
            word = at
            if on_line >= heads:
                index, at = _digits(text, at, 0)
                if at == word or text[at] != _COLON:
                    return _BAD_PAIR, word, count, long_size
                if not last_index < index <= MAX_INDEX:
                    return _BAD_ORDER, word, count, long_size
                indices[pairs] = index
                last_index = index
                pairs += 1
                at += 1
            value, end = _number(text, at)
            after = text[end]
            if end == at or not (after == _SPACE or after == _NEWLINE or after == _TAB or after == _HASH):  # noqa: SIM109
                return _BAD_HEAD if on_line < heads else _BAD_PAIR, word, count, long_size
            if np.isnan(value):
                for k in range(at, end + 1):
                    long_numbers[long_size] = text[k] if k < end else _SPACE
                    long_size += 1
            numbers[stored] = value
            stored += 1
            on_line += 1
            at = end
    return _FINE, at, count, long_size


@compiled(forceinline=True)
def _digits(text: np.ndarray, at: int, total: int) -> tuple[int, int]:
    """`total` with the digits at `at` appended, and where they end. It stops growing at `_INEXACT`."""
    while _ZERO <= text[np.uint64(at)] <= _NINE:
        total = min(total * 10 + int(np.int64(text[np.uint64(at)]) - _ZERO), _INEXACT)
        at += 1
    return total, at


@compiled(forceinline=True)
def _number(text: np.ndarray, first: int) -> tuple[float, int]:
    """The decimal at `first`, and where it ends, which is `first` if there is none."""
    begin = _after_sign(text, first)
    mantissa, at = _digits(text, begin, 0)
    whole_digits = at - begin
    power = 0
    if text[at] == _POINT:
        mantissa, end = _digits(text, at + 1, mantissa)
        power = at + 1 - end
        at = end
    if whole_digits == 0 and power == 0:
        return 0.0, first
    if text[at] | _LOWER_CASE == _E:
        begin = _after_sign(text, at + 1)
        exponent, end = _digits(text, begin, 0)
        if end == begin:
            return 0.0, first
        power += -exponent if text[at + 1] == _MINUS else exponent
        at = end
    if mantissa >= _INEXACT or abs(power) >= len(POWERS_OF_TEN):
        return np.nan, at
    value = mantissa * POWERS_OF_TEN[power] if power >= 0 else mantissa / POWERS_OF_TEN[-power]
    return -value if text[first] == _MINUS else value, at


@compiled(forceinline=True)
def _after_sign(text: np.ndarray, at: int) -> int:
    return at + 1 if (text[at] == _MINUS) | (text[at] == _PLUS) else at
