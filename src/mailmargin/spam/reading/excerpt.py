"""The bounded excerpt that features are made from, and that the store keeps of a lesson.

It has four sections, each ended by a form feed: header fields, one a line; the subject and the visible text; the
types of the parts, the names of attachments and the targets of links; and the Received fields, one a line.
"""

import numpy as np

from mailmargin.spam.reading.header_scan import FIELD_BYTES, Head
from mailmargin.support.jit import compiled

SECTIONS = 4
FIELDS, TEXT, STRUCTURE, ROUTE = range(SECTIONS)
END = b"\f"
MAX_EXCERPT_BYTES = 16384

# A long text gives its start and its end, so that no amount of padding in front can hide all of it.
TEXT_START_BYTES, TEXT_END_BYTES = 2000, 700
SUBJECT_BYTES, STRUCTURE_BYTES = 200, 600

_LF, _SPACE = b"\n "
_VISIBLE, _BLANK, _INVISIBLE = range(3)
_UNSEEN = np.array([
    (0xA0, 0xA0, _BLANK), (0xAD, 0xAD, _INVISIBLE), (0x34F, 0x34F, _INVISIBLE), (0x2000, 0x200A, _BLANK),
    (0x200B, 0x200F, _INVISIBLE), (0x2028, 0x202F, _BLANK), (0x205F, 0x206F, _INVISIBLE), (0x2800, 0x2800, _BLANK),
    (0x3000, 0x3000, _BLANK), (0x3164, 0x3164, _BLANK), (0xFE00, 0xFE0F, _INVISIBLE), (0xFEFF, 0xFEFF, _INVISIBLE),
])  # fmt: skip
_STARTS_UNSEEN = np.isin(np.arange(256), [chr(code).encode()[0] for code in _UNSEEN[:, 0]])


def make_excerpt(head: Head, sender: bytes, subject: bytes, text: bytes, structure: bytes) -> bytes:
    """All but `head` are UTF-8."""
    sender, subject, structure, text = _squeezed_lines(sender, subject, structure, text).tobytes().split(b"\n", 3)
    sections = sender, subject, head.fields, subject, text, structure, head.route
    return b"From: %s\nSubject: %s\n%s\f%s\n%s\f%s\f%s\f" % sections


@compiled
def _squeezed_lines(sender: bytes, subject: bytes, structure: bytes, text: bytes) -> np.ndarray:
    out = np.empty(FIELD_BYTES + SUBJECT_BYTES + STRUCTURE_BYTES + TEXT_START_BYTES + TEXT_END_BYTES + 3, np.uint8)
    at = 0
    for value, limit in ((sender, FIELD_BYTES), (subject, SUBJECT_BYTES), (structure, STRUCTURE_BYTES)):
        at += _squeeze(value, 0, out[at : at + limit])[0] + 1
        out[at - 1] = _LF
    length, used = _squeeze(text, 0, out[at : at + TEXT_START_BYTES])
    at += length
    start, rest = len(text), out[:0]
    while len(rest) < TEXT_END_BYTES and start > used:  # Reach further back until there is enough that shows.
        start = max(used, 2 * start - len(text) - 3 * TEXT_END_BYTES // 2)
        rest = np.empty(len(text) - start, np.uint8)
        rest = rest[: _squeeze(text, start, rest)[0]]
    for byte in rest[-TEXT_END_BYTES:]:
        out[at] = byte
        at += 1
    return out[:at]


@compiled
def _squeeze(text: bytes, at: int, out: np.ndarray) -> tuple[int, int]:
    """Fill `out` from `text[at:]`, with single spaces and no characters that show nothing.

    Returns the number of bytes written, and the place in `text` that was reached.
    """
    length, gap = 0, at == 0
    while at < len(text) and length < len(out):
        byte = text[np.uint64(at)]
        blank = byte <= _SPACE
        if _STARTS_UNSEEN[byte] and at + 1 + (byte >= 0xE0) < len(text):
            look = _look(text, at)
            if look != _VISIBLE:
                at += 1 + (byte >= 0xE0)
                blank = True
            if look == _INVISIBLE:
                at += 1
                continue
        out[np.uint64(length)] = _SPACE if blank else byte
        length += 1 - (blank & gap)
        gap = blank
        at += 1
    return length - (gap and length > 0 and at == len(text)), at


@compiled(inline="always")
def _look(text: bytes, at: int) -> int:
    """How the character of two or three bytes at `at` shows."""
    code = (text[at] & 0x1F) << 6 | text[at + 1] & 0x3F
    if text[at] >= 0xE0:
        code = code << 6 | text[at + 2] & 0x3F
    for row in range(len(_UNSEEN)):
        if _UNSEEN[row, 0] <= code <= _UNSEEN[row, 1]:
            return _UNSEEN[row, 2]
    return _VISIBLE
