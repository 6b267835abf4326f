"""Splitting an mbox of any dialect (mboxo, mboxrd, mboxcl, mboxcl2), in constant memory.

Nothing in a file names its dialect, so each message decides for itself. A Content-Length is believed when it ends
exactly where another message, or the file, does. Otherwise the message runs to the next envelope line.
"""

import io
import os
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from mailmargin.spam.reading.headers import header_end
from mailmargin.spam.sources.marks import UNMARKED, Marks, of_mbox_header

BLOCK_BYTES = 1 << 20  # Read at a time: few system calls, in little memory.
_HEADER_BYTES = 1 << 16  # How far into a message its Content-Length and marks are looked for.
_ENVELOPE_BYTES = 1200  # The longest legal line, and the start of the next.

_FIRST_ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]*+(?=From (?![ \t]*:))")
_DATED = (
    rb"From (?=.*\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b)(?=.*\b\d{4}\b)(?=.*\d:\d\d)"
    rb'(?:\S*+|".*"\S*+) ++(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b'
)
# Some writers leave the date out or translate it. Then it takes a header on the next line to tell it from prose.
_THEN_HEADER = rb"\n[A-Za-z][\w-]*+:(?!//)"
_UNDATED = rb"From (?:\S*+[ \r]*+|(?:-|MAILER-DAEMON|[^\s@]*+@\S++) .*+|.*\d:\d\d:\d\d.*+)" + _THEN_HEADER
_USUAL_ENVELOPE = re.compile(_DATED + b"|" + _UNDATED)
_ANY_ENVELOPE = re.compile(_DATED + rb"|From .*+" + _THEN_HEADER)  # For a file that opens with an unusual one.
_CONTENT_LENGTH = re.compile(rb"\n(?i:content-length):[ \t]*+(\d{1,12})[ \t\r]*+\n")
_SEPARATOR = re.compile(rb"(?:\r?\n){0,2}")
_QUOTED_FROM = re.compile(rb"\n>(?=>*+From )")


class Span(NamedTuple):
    """A message's place in its file, envelope line included. `quoted` says that its `From ` lines were given a `>`."""

    start: int
    end: int
    quoted: bool
    marks: Marks = UNMARKED


class _Envelope(NamedTuple):
    start: int
    declared_end: int | None
    marks: Marks


def first_envelope(opening: bytes) -> int | None:
    """Where the first message starts, if a file that opens with these bytes is an mbox."""
    found = _FIRST_ENVELOPE.match(opening)
    return found.end() if found else None


def spans(file: BinaryIO, start: int = 0) -> Iterator[Span]:
    """Each message of an mbox whose first envelope line is at `start`. Together they cover the rest of the file."""
    file.seek(start)
    style = _USUAL_ENVELOPE if _USUAL_ENVELOPE.match(file.read(_ENVELOPE_BYTES)) else _ANY_ENVELOPE
    size = file.seek(0, os.SEEK_END)
    counted_end = None
    marks = UNMARKED
    for envelope in _envelopes(file, start, size, style):
        if counted_end is not None and envelope.start < counted_end:
            continue
        if envelope.start > start:
            yield Span(start, envelope.start, counted_end is None, marks)
        start, counted_end, marks = envelope
        if counted_end is not None and not _ends_a_message(file, counted_end, size, style):
            counted_end = None
    yield Span(start, size, counted_end is None, marks)


def spans_in(data: bytes) -> list[Span]:
    """The messages of an mbox that is in memory; none if `data` is no mbox."""
    start = first_envelope(data)
    return [] if start is None else list(spans(io.BytesIO(data), start))


def unwrap(stored: bytes, quoted: bool) -> bytes:
    """The message in a span: without its envelope line, the empty line after it, and the quoting of `From `."""
    start = stored.find(b"\n") + 1 or len(stored)
    end = len(stored)
    if stored.endswith(b"\n\r\n"):
        end -= 2
    elif stored.endswith(b"\n\n"):
        end -= 1
    message = stored[start:end]
    return _QUOTED_FROM.sub(b"\n", message) if quoted and b">From " in message else message


def _envelopes(file: BinaryIO, start: int, size: int, style: re.Pattern[bytes]) -> Iterator[_Envelope]:
    """Every line that looks like the start of a message. Blocks overlap, so that none is cut from its header."""
    for base in range(start, size, BLOCK_BYTES):
        file.seek(base)
        block = file.read(min(BLOCK_BYTES + _HEADER_BYTES, size - base))
        line = 0 if base == start else _next_from_line(block, 0)
        while line <= BLOCK_BYTES and line < len(block):
            following = _next_from_line(block, line)
            if line == 0 or style.match(block, line, line + _ENVELOPE_BYTES):
                body = header_end(block, line, following)
                length = _CONTENT_LENGTH.search(block, line, body)
                declared_end = base + body + int(length[1]) if length else None
                yield _Envelope(base + line, declared_end, of_mbox_header(block, line, body))
            line = following


def _next_from_line(block: bytes, position: int) -> int:
    return block.find(b"\nFrom ", position) + 1 or len(block)


def _ends_a_message(file: BinaryIO, position: int, size: int, style: re.Pattern[bytes]) -> bool:
    if position > size:
        return False
    file.seek(position - 1)
    around = file.read(_ENVELOPE_BYTES)
    separator = _SEPARATOR.match(around, 1)
    following = separator.end() if separator else 1
    if position - 1 + following >= size:
        return True
    return around[following - 1 : following] == b"\n" and style.match(around, following) is not None
