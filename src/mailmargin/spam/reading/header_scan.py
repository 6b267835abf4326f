"""One compiled pass over a header block: where the body starts, and which fields may become features.

Features come only from the fields listed here, so that no filter's verdict and no client's status can become one,
whatever it is called. Indexes are cast to unsigned in the inner loops, which spares Numba's check for negative ones.
"""

from typing import NamedTuple

import numpy as np

from mailmargin.spam.reading.ascii import COLON, CR, ESCAPE, LAST_ASCII, LF, LOWER_CASE_BIT, SEMICOLON, SPACE, TAB
from mailmargin.spam.reading.find_byte import find_byte
from mailmargin.support.jit import compiled

MAX_VALUE_BYTES = 16384  # Of a field that is decoded. Real ones have a few hundred.
FIELD_BYTES = 160  # Of each kept field, so that a long one cannot crowd out the others.
RELAYS = 6  # Received fields that are kept, counted from the sender's end.

# The fields whose values are decoded, in the order of `Head`; and those that are kept, as they came, for features.
_DECODED = ("subject", "from", "date", "content-type", "content-transfer-encoding", "content-disposition")
_KEPT = (
    "content-type", "content-transfer-encoding", "content-disposition", "mime-version", "to", "cc", "reply-to",
    "sender", "return-path", "errors-to", "message-id", "in-reply-to", "references", "organization", "x-mailer",
    "user-agent", "x-mimeole", "x-priority", "x-msmail-priority", "importance", "precedence", "list-id",
    "list-unsubscribe", "x-originating-ip", "received",
)  # fmt: skip
_NAMES = tuple(dict.fromkeys(_DECODED + _KEPT))  # A field's "kind" is its place here.
_DECODED_COUNT = len(_DECODED)
_FIRST_KEPT = _NAMES.index(_KEPT[0])
_RECEIVED = _NAMES.index("received")
_LENGTHS = np.array([len(name) for name in _NAMES])
_SPELLINGS = np.array([list(name.encode().ljust(_LENGTHS.max())) for name in _NAMES], np.uint8)
_IN_NAME = np.array([SPACE < byte < LAST_ASCII and byte != COLON for byte in range(256)])

# The columns of a field's span. All are 0 if the field is absent.
_START = 0
_COLON = 1
_END = 2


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
    """The head of a message or part, and where its body starts."""
    values, body = _read_head(raw)
    return tuple.__new__(Head, values.tobytes().split(b"\0")), body  # `Head._make`, in half the time.


@compiled
def _read_head(message: bytes) -> tuple[np.ndarray, int]:
    """The members of `Head` with NULs between them, as uint8 (length,); and where the body starts."""
    raw = np.frombuffer(message, np.uint8)
    spans = np.zeros((_RECEIVED + RELAYS, 3), np.int64)
    body, relays = _locate(raw, spans)
    size = len(spans) * (FIELD_BYTES + 2)
    for kind in range(_DECODED_COUNT):
        size += min(spans[kind, _END] - spans[kind, _COLON], MAX_VALUE_BYTES)
    out = np.empty(size, np.uint8)
    length = 0
    for kind in range(_DECODED_COUNT):
        length = _copy_line(raw, spans[kind, _COLON] + 1, spans[kind, _END], out, length, MAX_VALUE_BYTES)
        out[length - 1] = 0
    for kind in range(_FIRST_KEPT, _RECEIVED):
        if spans[kind, _END] > 0:
            length = _copy_field(raw, spans[kind], kind >= _DECODED_COUNT, out, length)
    out[length] = 0
    length += 1
    for relay in range(max(0, relays - RELAYS), relays):
        length = _copy_field(raw, spans[_RECEIVED + relay % RELAYS], True, out, length)
    return out[:length], body


@compiled
def _locate(raw: np.ndarray, spans: np.ndarray) -> tuple[int, int]:
    """Find the known fields in `raw`, uint8 (n,). Returns the start of the body and the number of Received fields.

    Fills `spans`, int64 (kinds - 1 + RELAYS, 3): a row for the first field of each kind, then a ring of rows for the
    last Received fields. Text that follows the last known field with no empty line before it is body.
    """
    at = 0
    relays = 0
    stray = -1  # The first line since the last known field that is no field at all.
    while at < len(raw):
        end = _line_end(raw, at)
        if raw[at] == LF or (raw[at] == CR and end == at + 2):
            return (end if stray < 0 else stray), relays
        colon, kind = _name(raw, at, end)
        is_field = colon > 0
        while is_field and end < len(raw) and (raw[end] == SPACE or raw[end] == TAB):
            end = _line_end(raw, end)
        if kind >= 0:
            stray = -1
            row = kind
            if kind == _RECEIVED:
                row += relays % RELAYS
                relays += 1
            if kind == _RECEIVED or spans[row, _END] == 0:
                spans[row, _START] = at
                spans[row, _COLON] = colon
                spans[row, _END] = end
        elif not is_field and stray < 0:
            stray = at
        at = end
    return (at if stray < 0 else stray), relays


@compiled(inline="always")
def _line_end(raw: np.ndarray, at: int) -> int:
    return min(find_byte(raw, LF, at) + 1, len(raw))


@compiled(inline="always")
def _name(raw: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Where the colon of the line `raw[start:end]` is (0 if it is no field), and its kind (-1 if unknown)."""
    at = start
    while at < end and _IN_NAME[raw[np.uint64(at)]]:
        at += 1
    if not start < at < end or raw[at] != COLON:
        return 0, -1
    for kind in range(len(_LENGTHS)):
        if _LENGTHS[kind] == at - start:
            same = 0
            while start + same < at and raw[start + same] | LOWER_CASE_BIT == _SPELLINGS[kind, same]:
                same += 1
            if start + same == at:
                return at, kind
    return at, -1


@compiled
def _copy_field(raw: np.ndarray, span: np.ndarray, may_end_in_time: bool, out: np.ndarray, length: int) -> int:
    """Append the field at `span`, int64 (3,), to `out[:length]`. Returns the new length.

    In Received, and In-Reply-To as some programs write it, a time follows the first semicolon. It is left out.
    """
    end = find_byte(raw[: span[_END]], SEMICOLON, span[_COLON]) if may_end_in_time else span[_END]
    return _copy_line(raw, span[_START], end, out, length, FIELD_BYTES)


@compiled
def _copy_line(raw: np.ndarray, start: int, end: int, out: np.ndarray, length: int, limit: int) -> int:
    """Append `raw[start:end]` to `out[:length]` as one line of at most `limit` bytes, with single spaces.

    Both are uint8 (n,). Returns the new length.
    """
    first = length
    after_blank = True
    for at in range(start, end):
        byte = raw[np.uint64(at)]
        blank = (byte <= SPACE) & (byte != ESCAPE)
        out[np.uint64(length)] = SPACE if blank else byte
        length += 0 if blank & after_blank else 1
        after_blank = blank
        if length - first == limit:
            break
    if after_blank and length > first:
        length -= 1
    out[length] = LF
    return length + 1
