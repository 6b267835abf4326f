"""The parts of a body, and which of them a mail reader would show.

The structure is split here, not by a MIME library, because a sender chooses it: limits have to apply while it is being
read, also inside encoded messages, which no check beforehand can see into. Parts are views of the message, and only
those that are shown get decoded. Whatever lies past a limit is read as text, so that a limit hides nothing.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mailmargin.spam.reading.charsets import decode_part
from mailmargin.spam.reading.content_fields import Content, content_of, media_type, read_part_header
from mailmargin.spam.reading.header_scan import Head
from mailmargin.spam.reading.headers import header_end
from mailmargin.spam.reading.transfer_encodings import decode_transfer

MAX_BODY_BYTES = 8 << 20  # A longer body gives its start and its end.
MAX_TEXT_BYTES = 4 << 20  # So does a longer text part.
MAX_PARTS = 1000  # A long digest has a few hundred.
MAX_DEPTH = 100  # Levels of nesting; Postfix and Dovecot stop there too.

# Each level of nesting searches its bytes again, so all the searching shares an allowance, counted in bytes.
_FREE_WORK = 4 << 20  # Lets a message of ordinary size nest to any depth.
_WORK_PER_BYTE = 16  # Lets the bulk of a large message lie this many multiparts deep.
_DECODING_WORK = 8  # For each byte of an encoded message within the message, whose copy also takes memory.
_NEAR_MISS_WORK = 200  # For a line that only starts like a delimiter, which takes as long as searching these bytes.

_MESSAGES = ("message/rfc822", "message/global")
_UNENCODED = (b"", b"7bit", b"8bit", b"binary")
_DELIMITER_END = re.compile(rb"(--)|[ \t\r]*+(?:\n|\Z)")
_NOT_BLANK = re.compile(rb"\S")
_LOOKS_LIKE_HTML = re.compile(rb"<(?:html|body|div|table|p>)", re.IGNORECASE)


class Text(NamedTuple):
    utf8: bytes
    is_html: bool
    charset: str  # What it was decoded from, if that is neither UTF-8 nor the Western default.


class Part(NamedTuple):
    """A part that holds no others."""

    kind: str  # Its media type, such as "text/html".
    stored: memoryview  # Its content, still in its transfer encoding.
    encoding: bytes = b""
    charset: str = ""
    name: str = ""
    is_attachment: bool = False  # By its Content-Disposition.

    @property
    def is_text(self) -> bool:
        return self.kind.startswith("text") or "/" not in self.kind

    @property
    def is_html(self) -> bool:
        return self.kind == "text/html"

    def content(self) -> bytes:
        return decode_transfer(bytes(self.stored), self.encoding)

    def text(self) -> Text:
        return _text(self.content(), self.charset, self.is_html)


class Body(NamedTuple):
    texts: Sequence[Text]  # Those that a reader shows.
    attachments: Sequence[str] = ()  # The names of the parts that have one.
    kinds: Sequence[str] = ()  # The type of every part below the top.
    unreadable: bool = False


def read_body(head: Head, raw: bytes, start: int) -> Body:
    """The body that begins at `raw[start]`."""
    kind, charset = media_type(head.content_type)
    if kind in ("", "text/plain", "text/html") and head.encoding.lower() in _UNENCODED:
        return Body([_text(memoryview(raw)[start:], charset, kind == "text/html")])
    structure = Structure(head, raw, start)
    names = [part.name for part in structure.parts if part.name]
    return Body([part.text() for part in structure.shown], names, structure.kinds, structure.unreadable)


class Structure:
    """All the `parts` of the body at `raw[start:]` in order, and the text parts among them that are `shown`."""

    def __init__(self, head: Head, raw: bytes, start: int) -> None:
        if len(raw) - start > MAX_BODY_BYTES:
            raw = _ends(memoryview(raw)[start:], MAX_BODY_BYTES)
            start = 0
        self.parts: list[Part] = []
        self.kinds: list[str] = []
        self.unreadable = False
        self._work_left = _FREE_WORK + _WORK_PER_BYTE * len(raw)
        self.shown = self._read("text/plain", content_of(head), raw, start, len(raw), 0)

    def _read(self, default_kind: str, content: Content, raw: bytes, start: int, end: int, depth: int) -> list[Part]:
        """The shown parts of the entity whose content is `raw[start:end]`."""
        kind = content.kind or default_kind
        if depth > 0:
            self.kinds.append(kind)
        if kind.startswith("multipart/"):
            return self._read_multipart(content, raw, start, end, depth)
        if kind in _MESSAGES:
            return self._read_message(content, raw, start, end, depth)
        stored = memoryview(raw)[start:end]
        part = Part(kind, stored, content.encoding, content.charset, content.name, content.is_attachment)
        self.parts.append(part)
        return [part] if part.is_text and _NOT_BLANK.search(raw, start, end) else []

    def _read_child(self, default_kind: str, raw: bytes, start: int, end: int, depth: int) -> list[Part]:
        """The shown parts of the entity whose header begins at `raw[start]`."""
        if depth == MAX_DEPTH or len(self.kinds) >= MAX_PARTS:
            return self._read_as_text(raw, start, end)
        content, header_length = read_part_header(raw[start : header_end(raw, start, end)])
        return self._read(default_kind, content, raw, start + header_length, end, depth + 1)

    def _read_message(self, content: Content, raw: bytes, start: int, end: int, depth: int) -> list[Part]:
        if content.encoding in _UNENCODED:
            return self._read_child("text/plain", raw, start, end, depth)
        if not self._spend(_DECODING_WORK * (end - start)):
            return self._read_as_text(raw, start, end)
        decoded = decode_transfer(raw[start:end], content.encoding)
        return self._read_child("text/plain", decoded, 0, len(decoded), depth)

    def _read_multipart(self, content: Content, raw: bytes, start: int, end: int, depth: int) -> list[Part]:
        default_kind = "message/rfc822" if content.kind == "multipart/digest" else "text/plain"
        can_split = content.boundary and self._spend(end - start)
        spans = self._spans(b"--" + content.boundary, raw, start, end) if can_split else ()
        choices = [self._read_child(default_kind, raw, *span, depth) for span in spans]
        if not choices:
            return self._read_as_text(raw, start, end)
        if content.kind == "multipart/alternative":  # Readers prefer HTML, so plain text beside it may be a decoy.
            choices = [parts for parts in choices if "text/html" in [part.kind for part in parts]] or choices
        return [part for parts in choices for part in parts]

    def _spans(self, delimiter: bytes, raw: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Where each part of a multipart starts and ends. At a limit, the last one takes all the rest."""
        part_start = None
        at = start
        while len(self.kinds) < MAX_PARTS and (found := raw.find(delimiter, at, end)) >= 0:
            at = found + len(delimiter)
            starts_line = found == start or raw.startswith(b"\n", found - 1)
            line_end = _DELIMITER_END.match(raw, at, end) if starts_line else None
            if line_end is None:
                if not self._spend(_NEAR_MISS_WORK):
                    break
                continue
            if part_start is not None:
                line_break = 2 if raw.endswith(b"\r\n", part_start, found) else 1
                yield part_start, max(part_start, found - line_break)
            if line_end[1]:  # The closing delimiter.
                return
            part_start = at = line_end.end()
        if part_start is not None:
            yield part_start, end

    def _read_as_text(self, raw: bytes, start: int, end: int) -> list[Part]:
        self.unreadable = True
        kind = "text/html" if _LOOKS_LIKE_HTML.search(raw, start, end) else "text/plain"
        part = Part(kind, memoryview(raw)[start:end])
        self.parts.append(part)
        return [part]

    def _spend(self, work: int) -> bool:
        """Whether the allowance covers `work`."""
        self._work_left -= work
        return self._work_left >= 0


def _text(content: bytes | memoryview, declared: str, is_html: bool) -> Text:
    if len(content) > MAX_TEXT_BYTES:
        content = _ends(content, MAX_TEXT_BYTES)
    utf8, charset = decode_part(bytes(content), declared, is_html)
    return Text(utf8, is_html, charset)


def _ends(data: bytes | memoryview, limit: int) -> bytes:
    return b"".join([data[: limit // 2], data[-limit // 2 :]])
