"""One compiled pass over a header block: where the body starts, and which fields may become features.

Features come only from the fields listed here, so that no filter's verdict and no client's status can become one,
whatever it is called.
"""

from typing import NamedTuple

import numpy as np

from mailmargin.spam.reading.charsets import ESCAPE
from mailmargin.spam.reading.find_byte import find_byte
from mailmargin.support.jit import compiled

_FIELDS = ("subject", "from", "date", "content-type", "content-transfer-encoding", "content-disposition")
_KEPT = (
    "content-type", "content-transfer-encoding", "content-disposition", "mime-version", "to", "cc", "reply-to",
    "sender", "return-path", "errors-to", "message-id", "in-reply-to", "references", "organization", "x-mailer",
    "user-agent", "x-mimeole", "x-priority", "x-msmail-priority", "importance", "precedence", "list-id",
    "list-unsubscribe", "x-originating-ip", "received",
)  # fmt: skip
_NAMES = tuple(dict.fromkeys(_FIELDS + _KEPT))
_FIELD_COUNT, _FIRST_KEPT, _RECEIVED = len(_FIELDS), _NAMES.index(_KEPT[0]), _NAMES.index("received")
_SPELLINGS = np.array([list(name.encode().ljust(32, b":")) for name in _NAMES], np.uint8)
_LENGTHS = np.array([len(name) for name in _NAMES])

MAX_VALUE_BYTES = 16384  # Of a field that is decoded.
FIELD_BYTES = 160  # Of each kept field, so that a long one cannot crowd out the others.
RELAYS = 6  # Received fields, counted from the sender's end.

_TAB, _LF, _CR, _SPACE, _COLON, _SEMICOLON = b"\t\n\r :;"
_IN_NAME = np.array([_SPACE < byte < 127 and byte != _COLON for byte in range(256)])


class Head(NamedTuple):
    """The first value of some fields, unfolded but not decoded; then whole lines for the features."""

    subject: bytes
    sender: bytes
    date: bytes
    content_type: bytes
    encoding: bytes
    disposition: bytes
    fields: bytes
    route: bytes  # The Received fields, without their times.


def split_head(raw: bytes) -> tuple[Head, int]:
    """The head of `raw`, and where its body starts."""
    lines, body = _read_head(raw)
    return Head._make(lines.tobytes().split(b"\0")), body


@compiled
def _read_head(message: bytes) -> tuple[np.ndarray, int]:
    raw = np.frombuffer(message, np.uint8)
    # A row for each name, then for the last Received fields in a ring: (start of name, colon, end of value).
    spans = np.zeros((_RECEIVED + RELAYS, 3), np.int64)
    body, relays = _locate(raw, spans)
    size = len(spans) * (FIELD_BYTES + 2)
    for kind in range(_FIELD_COUNT):
        size += min(spans[kind, 2] - spans[kind, 1], MAX_VALUE_BYTES)
    out = np.empty(size, np.uint8)
    length = 0
    for kind in range(_FIELD_COUNT):
        length = _copy_line(raw, spans[kind, 1] + 1, spans[kind, 2], out, length, MAX_VALUE_BYTES)
        out[length - 1] = 0
    for kind in range(_FIRST_KEPT, _RECEIVED):
        if spans[kind, 2]:
            length = _copy_field(raw, spans[kind], kind >= _FIELD_COUNT, out, length)
    out[length] = 0
    length += 1
    for relay in range(max(0, relays - RELAYS), relays):
        length = _copy_field(raw, spans[_RECEIVED + relay % RELAYS], True, out, length)
    return out[:length], body


@compiled
def _locate(raw: np.ndarray, spans: np.ndarray) -> tuple[int, int]:
    """Fill `spans`. Returns the start of the body and the number of Received fields.

    Text that follows the last known field with no empty line before it is body, not a broken header.
    """
    at, relays, stray = 0, 0, -1
    while at < len(raw):
        end = _line_end(raw, at)
        if raw[at] == _LF or (raw[at] == _CR and end == at + 2):
            return (end if stray < 0 else stray), relays
        colon, kind = _name(raw, at, end)
        while colon and end < len(raw) and (raw[end] == _SPACE or raw[end] == _TAB):
            end = _line_end(raw, end)
        if kind >= 0:
            stray, row = -1, kind
            if kind == _RECEIVED:
                row += relays % RELAYS
                relays += 1
            if kind == _RECEIVED or not spans[row, 2]:
                spans[row, 0], spans[row, 1], spans[row, 2] = at, colon, end
        elif not colon and stray < 0:
            stray = at
        at = end
    return (at if stray < 0 else stray), relays


@compiled(inline="always")
def _line_end(raw: np.ndarray, at: int) -> int:
    return min(find_byte(raw, _LF, at) + 1, len(raw))


@compiled(inline="always")
def _name(raw: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Where the colon of the field at `start` is (0 if it is no field), and its place in `_NAMES` (or -1)."""
    at = start
    while at < end and _IN_NAME[raw[np.uint64(at)]]:
        at += 1
    if not start < at < end or raw[at] != _COLON:
        return 0, -1
    for kind in range(len(_LENGTHS)):
        if _LENGTHS[kind] == at - start:
            same = 0
            while start + same < at and raw[start + same] | 32 == _SPELLINGS[kind, same]:
                same += 1
            if start + same == at:
                return at, kind
    return at, -1


@compiled
def _copy_field(raw: np.ndarray, span: np.ndarray, may_end_in_time: bool, out: np.ndarray, length: int) -> int:
    """In Received, and In-Reply-To as some programs write it, a time follows the first semicolon."""
    end = find_byte(raw[: span[2]], _SEMICOLON, span[1]) if may_end_in_time else span[2]
    return _copy_line(raw, span[0], end, out, length, FIELD_BYTES)


@compiled
def _copy_line(raw: np.ndarray, start: int, end: int, out: np.ndarray, length: int, limit: int) -> int:
    """Append `raw[start:end]` as one line of at most `limit` bytes, with single spaces. Returns the new length."""
    first, gap = length, True
    for at in range(start, end):
        byte = raw[np.uint64(at)]
        blank = (byte <= _SPACE) & (byte != ESCAPE)
        out[np.uint64(length)] = _SPACE if blank else byte
        length += 1 - (blank & gap)
        gap = blank
        if length - first == limit:
            break
    length -= gap and length > first
    out[length] = _LF
    return length + 1
