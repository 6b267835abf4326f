"""The parts of a body that a mail reader would show, and the names of those it would not."""

import binascii
import functools
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from fast_mail_parser import DecodeError, ParseError, PyLazyMimePart, parse_email_tree

from mailmargin.spam.reading.charsets import from_base64, to_utf8
from mailmargin.spam.reading.header_scan import Head

# A body that is longer than this gives its start and its end, and so does a text part.
MAX_BODY_BYTES, MAX_TEXT_BYTES = 8 << 20, 4 << 20
MAX_PARTS = 1000

_MAX_DASHED_LINES = 20 * MAX_PARTS  # Each could start a part, which would cost the parser some 500 bytes.
_CHARSET = re.compile(r"""charset\s*+=\s*+["']?([\w.:-]{1,40})""", re.IGNORECASE)
_BASE64_FIELD = re.compile(rb"^(content-transfer-encoding:[ \t]*+base64)", re.IGNORECASE | re.MULTILINE)
_DASHED_LINE = re.compile(rb"\n--")
_LOOKS_LIKE_HTML = re.compile(rb"<(?:html|body|div|table|p>)", re.IGNORECASE)


class TextPart(NamedTuple):
    utf8: bytes
    is_html: bool


class Body(NamedTuple):
    texts: Sequence[TextPart]
    attachments: Sequence[str] = ()
    kinds: Sequence[str] = ()  # The type of every part below the top.
    unreadable: bool = False


def read_body(head: Head, data: memoryview) -> Body:
    kind, charset = media_type(head.content_type)
    if kind in ("", "text/plain", "text/html") and head.encoding.lower() in (b"", b"7bit", b"8bit"):
        return Body([TextPart(to_utf8(_clipped(data), charset), kind == "text/html")])
    fields = b"Content-Type: %s\nContent-Transfer-Encoding: %s\nContent-Disposition: %s\n\n"
    entity = fields % (head.content_type or b"text/plain", head.encoding, head.disposition) + _parsed_part(data)
    try:
        try:
            return _Walk(entity).body
        except DecodeError:
            # The parser leaves an encoding that it does not know alone, and `_content` is more forgiving.
            return _Walk(_BASE64_FIELD.sub(rb"\1;", entity)).body
    except ParseError:
        text = to_utf8(_clipped(data))
        return Body([TextPart(text, bool(_LOOKS_LIKE_HTML.search(text)))], unreadable=True)


def media_type(content_type: bytes) -> tuple[str, str]:
    """The type and the charset that a Content-Type field names."""
    return (_usual_media_type if len(content_type) < 64 else _media_type)(content_type)


def _media_type(content_type: bytes) -> tuple[str, str]:
    kind, _, parameters = content_type.decode("latin-1").partition(";")
    charset = _CHARSET.search(parameters)
    return kind.strip().lower(), charset[1] if charset else ""


_usual_media_type = functools.lru_cache(256)(_media_type)


class _Walk:
    def __init__(self, entity: bytes) -> None:
        root = parse_email_tree(entity, mode="lazy")
        if root.content_type.startswith("multipart/") and not root.children:
            raise ParseError("no part begins with the declared boundary")
        self._attachments: list[str] = []
        self._kinds: list[str] = []
        texts = [_text(part) for part in self._shown(root)]
        self.body = Body(texts, self._attachments, self._kinds)

    def _shown(self, part: PyLazyMimePart) -> list[PyLazyMimePart]:
        """The text parts under `part` that a reader shows. Notes the structure and attachments on the way."""
        kind = part.content_type
        if not (children := part.children):
            if part.filename:
                self._attachments.append(part.filename)
            return [part] if kind.startswith("text") or "/" not in kind else []
        choices = []
        for child in children:
            if len(self._kinds) < MAX_PARTS:
                self._kinds.append(child.content_type)
                choices.append(self._shown(child))
        if kind == "multipart/alternative":  # Readers prefer HTML, so plain text beside it may be a decoy.
            choices = [parts for parts in choices if any(map(_has_html, parts))] or choices
        return [shown for parts in choices for shown in parts]


def _has_html(part: PyLazyMimePart) -> bool:
    return part.content_type == "text/html" and not (part.content or b" ").isspace()


def _text(part: PyLazyMimePart) -> TextPart:
    fields = {name.lower(): values[0] for name, values in part.headers.items()}
    content = _content(part, fields.get("content-transfer-encoding", "").lower())
    _, charset = media_type(fields.get("content-type", "").encode(errors="replace"))
    return TextPart(to_utf8(_clipped(content), charset), part.content_type == "text/html")


def _content(part: PyLazyMimePart, encoding: str) -> bytes:
    content = part.content or b""
    if encoding in ("base64", "quoted-printable"):
        return content
    # The parser decodes only the exact names; a reader also takes them with a space or a comment behind.
    if encoding.startswith("base64"):
        return from_base64(content)
    return binascii.a2b_qp(content) if encoding.startswith("quoted-printable") else content


def _parsed_part(data: memoryview) -> bytes | memoryview:
    if len(data) < 4 * _MAX_DASHED_LINES:
        return data
    body = _clipped(data, MAX_BODY_BYTES)
    first_unread = next(itertools.islice(_DASHED_LINE.finditer(body), _MAX_DASHED_LINES, None), None)
    return body[: first_unread.start()] if first_unread else body


def _clipped(data: bytes | memoryview, limit: int = MAX_TEXT_BYTES) -> bytes:
    if len(data) <= limit:
        return bytes(data)
    return b"".join([data[: limit // 2], data[-limit // 2 :]])
