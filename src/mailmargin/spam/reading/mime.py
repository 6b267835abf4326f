"""The parts of a body that a mail reader would show, and the names of those it would not."""

import binascii
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from fast_mail_parser import DecodeError, ParseError, PyLazyMimePart, parse_email_tree

from mailmargin.spam.reading.charsets import from_base64, to_utf8
from mailmargin.spam.reading.head import Head

MAX_BODY_BYTES = 64 << 20
MAX_PARTS = 1000

_CHARSET = re.compile(r"""charset\s*+=\s*+["']?([\w.:-]{1,40})""", re.IGNORECASE)
_BASE64_FIELD = re.compile(rb"^(content-transfer-encoding:[ \t]*+base64)", re.IGNORECASE | re.MULTILINE)
_LOOKS_LIKE_HTML = re.compile(rb"<(?:html|body|div|table|p>)", re.IGNORECASE)


class TextPart(NamedTuple):
    utf8: bytes
    is_html: bool


@dataclass(slots=True)
class Body:
    texts: list[TextPart] = field(default_factory=list)
    attachments: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)  # The type of every part below the top.
    unreadable: bool = False


def read_body(head: Head, data: bytes) -> Body:
    content_type = head.content_type.decode("latin-1")
    kind = content_type.partition(";")[0].strip().lower()
    if kind in ("", "text/plain", "text/html") and head.encoding.lower() in (b"", b"7bit", b"8bit"):
        return Body([TextPart(to_utf8(data, charset_of(content_type)), kind == "text/html")])
    fields = b"Content-Type: %s\nContent-Transfer-Encoding: %s\nContent-Disposition: %s\n\n"
    entity = fields % (head.content_type or b"text/plain", head.encoding, head.disposition) + data[:MAX_BODY_BYTES]
    try:
        try:
            return _read_tree(entity)
        except DecodeError:
            # The parser leaves an encoding that it does not know alone, and `_content` is more forgiving.
            return _read_tree(_BASE64_FIELD.sub(rb"\1;", entity))
    except ParseError:
        return Body([TextPart(to_utf8(data), bool(_LOOKS_LIKE_HTML.search(data)))], unreadable=True)


def charset_of(content_type: str) -> str:
    return found[1] if (found := _CHARSET.search(content_type)) else ""


def _read_tree(entity: bytes) -> Body:
    root = parse_email_tree(entity, mode="lazy")
    if root.content_type.startswith("multipart/") and not root.children:
        raise ParseError("no part begins with the declared boundary")
    body = Body()
    body.texts = _shown_texts(root, body)
    return body


def _shown_texts(part: PyLazyMimePart, body: Body) -> list[TextPart]:
    """The texts under `part`. Notes its structure and attachments in `body` on the way."""
    kind = part.content_type
    if children := part.children:
        choices = []
        for child in children:
            if len(body.kinds) < MAX_PARTS:
                body.kinds.append(child.content_type)
                choices.append(_shown_texts(child, body))
        if kind == "multipart/alternative":  # Readers show the last; the others may be decoys.
            return next((texts for texts in reversed(choices) if any(text.utf8.strip() for text in texts)), [])
        return [text for texts in choices for text in texts]
    if part.filename:
        body.attachments.append(part.filename)
    if not kind.startswith("text") and "/" in kind:
        return []
    fields = {name.lower(): values[0] for name, values in part.headers.items()}
    content = _content(part, fields.get("content-transfer-encoding", "").lower())
    return [TextPart(to_utf8(content, charset_of(fields.get("content-type", ""))), kind == "text/html")]


def _content(part: PyLazyMimePart, encoding: str) -> bytes:
    content = part.content or b""
    if encoding in ("base64", "quoted-printable"):
        return content
    # The parser decodes only the exact names; a reader also takes them with a space or a comment behind.
    if encoding.startswith("base64"):
        return from_base64(content)
    return binascii.a2b_qp(content) if encoding.startswith("quoted-printable") else content
