"""The bounded excerpt that features are made from, and that the store keeps of a lesson.

It has four sections, each ended by a form feed:

- FIELDS: header fields, one a line.
- TEXT: a line for the subject, one for the visible text, and one for text that HTML seems to hide, if there is any.
- STRUCTURE: the types of the parts, the names of attachments and the targets of links.
- ROUTE: the Received fields, one a line.
"""

import numpy as np

from mailmargin.spam.reading.ascii import LF, SPACE
from mailmargin.spam.reading.header_scan import FIELD_BYTES, Head
from mailmargin.support.jit import compiled

SECTIONS = 4
FIELDS, TEXT, STRUCTURE, ROUTE = range(SECTIONS)
END = b"\f"
MAX_EXCERPT_BYTES = 16384  # Above the sum of all the budgets, so an import can refuse anything longer.

# A long text gives its start and its end, so that no amount of padding in front can hide all of it.
TEXT_START_BYTES = 2000
TEXT_END_BYTES = 700
# Text that seems hidden may be padding, or a pitch that does show. These hold a few sentences of a pitch, yet leave
# padding too small to drown the visible text.
DOUBTFUL_START_BYTES = 350
DOUBTFUL_END_BYTES = 150
SUBJECT_BYTES = 200  # More than a mail program's list shows.
STRUCTURE_BYTES = 600  # The types, and about eight links.

_TEXTS_BYTES = TEXT_START_BYTES + TEXT_END_BYTES + DOUBTFUL_START_BYTES + DOUBTFUL_END_BYTES
_LINES_BYTES = FIELD_BYTES + SUBJECT_BYTES + STRUCTURE_BYTES + _TEXTS_BYTES + 4  # Five lines have four breaks.

_VISIBLE, _BLANK, _INVISIBLE = range(3)
# Characters that show as a space or as nothing: (first code point, last code point, how they show).
_UNSEEN = (
    (0xA0, 0xA0, _BLANK), (0xAD, 0xAD, _INVISIBLE), (0x34F, 0x34F, _INVISIBLE), (0x2000, 0x200A, _BLANK),
    (0x200B, 0x200F, _INVISIBLE), (0x2028, 0x202F, _BLANK), (0x205F, 0x206F, _INVISIBLE), (0x2800, 0x2800, _BLANK),
    (0x3000, 0x3000, _BLANK), (0x3164, 0x3164, _BLANK), (0xFE00, 0xFE0F, _INVISIBLE), (0xFEFF, 0xFEFF, _INVISIBLE),
)  # fmt: skip
_STARTS_UNSEEN = np.isin(np.arange(256), [chr(code).encode()[0] for code, _, _ in _UNSEEN])
_STARTS_THREE_BYTES = 0xE0  # In UTF-8, a first byte from here on has at least two more after it.


def _look_table() -> np.ndarray:
    looks = np.full(1 << 16, _VISIBLE, np.uint8)
    for first, last, look in _UNSEEN:
        looks[first : last + 1] = look
    return looks


_LOOKS = _look_table()  # By code point.


def make_excerpt(head: Head, sender: bytes, subject: bytes, text: bytes, doubtful: bytes, structure: bytes) -> bytes:
    """All but `head` are UTF-8."""
    lines = _squeezed_lines(sender, subject, structure, text, doubtful).tobytes()
    sender, subject, structure, texts = lines.split(b"\n", 3)
    sections = sender, subject, head.fields, subject, texts, structure, head.route
    return b"From: %s\nSubject: %s\n%s\f%s\n%s\f%s\f%s\f" % sections


@compiled
def _squeezed_lines(sender: bytes, subject: bytes, structure: bytes, text: bytes, doubtful: bytes) -> np.ndarray:
    """Each argument as one line within its budget, as uint8 (length,). The last has no line if it shows nothing."""
    out = np.empty(_LINES_BYTES, np.uint8)
    length = 0
    for value, limit in ((sender, FIELD_BYTES), (subject, SUBJECT_BYTES), (structure, STRUCTURE_BYTES)):
        length += _squeeze(value, 0, out[length : length + limit])[0]
        out[length] = LF
        length += 1
    length += _squeeze_ends(text, TEXT_START_BYTES, TEXT_END_BYTES, out[length:])
    doubtful_length = _squeeze_ends(doubtful, DOUBTFUL_START_BYTES, DOUBTFUL_END_BYTES, out[length + 1 :])
    if doubtful_length > 0:
        out[length] = LF
        length += 1 + doubtful_length
    return out[:length]


@compiled
def _squeeze_ends(text: bytes, start_bytes: int, end_bytes: int, out: np.ndarray) -> int:
    """Write the squeezed start and end of `text` to `out`, uint8 (start_bytes + end_bytes,). Returns their length."""
    length, used = _squeeze(text, 0, out[:start_bytes])
    reach = len(text)
    ending = out[:0]
    while len(ending) < end_bytes and reach > used:  # Go twice as far back each time, until enough of it shows.
        reach = max(used, 2 * reach - len(text) - 3 * end_bytes // 2)
        ending = np.empty(len(text) - reach, np.uint8)
        ending = ending[: _squeeze(text, reach, ending)[0]]
    for byte in ending[-end_bytes:]:
        out[length] = byte
        length += 1
    return length


@compiled
def _squeeze(text: bytes, at: int, out: np.ndarray) -> tuple[int, int]:
    """Fill `out`, uint8 (n,), from `text[at:]`, with single spaces and no characters that show nothing.

    Returns the number of bytes written, and the place in `text` that was reached.
    """
    length = 0
    after_blank = at == 0
    while at < len(text) and length < len(out):
        # Most bytes take this inner loop, which has no branch that depends on the spaces.
        source = text[at : at + len(out) - length]
        copied = len(source)
        written = np.uint64(length)
        for offset in range(len(source)):
            byte = source[offset]
            if _STARTS_UNSEEN[byte] and _look(text, at + offset)[0] != _VISIBLE:
                copied = offset
                break
            blank = byte <= SPACE
            out[written] = max(byte, SPACE)
            written += np.uint64(0 if blank & after_blank else 1)
            after_blank = blank
        length = int(np.int64(written))
        at += copied
        if copied < len(source):
            look, width = _look(text, at)
            at += width
            if look == _BLANK and not after_blank:
                out[length] = SPACE
                length += 1
                after_blank = True
    if after_blank and length > 0 and at == len(text):
        length -= 1
    return length, at


@compiled(inline="always")
def _look(text: bytes, at: int) -> tuple[int, int]:
    """How the UTF-8 character at `at` shows, and whether it takes two bytes or three."""
    width = 3 if text[at] >= _STARTS_THREE_BYTES else 2
    if at + width > len(text):
        return _VISIBLE, width
    code = (text[at] & 0x1F) << 6 | text[at + 1] & 0x3F
    if width == 3:
        code = code << 6 | text[at + 2] & 0x3F
    return _LOOKS[code], width
