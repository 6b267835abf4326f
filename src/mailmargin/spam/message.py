"""A message as the filter reads it: decoded headers, visible text, an identity, and the excerpt that it learns from."""

import codecs
import hashlib
import re

from mailmargin.spam.reading.ascii import ESCAPE, LF
from mailmargin.spam.reading.charsets import header_charset, header_to_utf8
from mailmargin.spam.reading.content_fields import media_type
from mailmargin.spam.reading.excerpt import make_excerpt
from mailmargin.spam.reading.header_scan import split_head
from mailmargin.spam.reading.html import read_html
from mailmargin.spam.reading.mime import Structure, read_body
from mailmargin.support.errors import InputError

# What other filters put in front of a subject: [SPAM], ***SPAM*** (5.2), {Spam?}, [Possible junk], SPAM:
_VERDICT_TAG = re.compile(
    rb"(?:(?:[\[{(]\W{0,5}|\*++ ?)(?:[a-z]{1,10}[ -])?(?:spam|junk|bulk)(?![a-z])[^\]})*]{0,20}+[\]})*]++"
    rb"(?: ?\([\d./ ]{1,12}\))?:?\s*+|spam:\s*+)++",
    re.IGNORECASE,
)

IDENTITY_BYTES = 16  # Of a SHA-256: too many for a sender to match another message's.
_BUFFERS = (bytes, bytearray, memoryview)
_QUOTED_FROM = re.compile(rb"^>++From ", re.MULTILINE)


class Message:
    """Whatever the bytes, reading them succeeds; `unreadable` says that their MIME structure did not parse."""

    __slots__ = ("_body", "_body_start", "_date", "_doubtful", "_raw", "_sender", "_subject", "_text", "excerpt")

    def __init__(self, raw: bytes) -> None:
        head, self._body_start = split_head(raw)
        self._raw = raw
        self._date = head.date
        self._body = body = read_body(head, raw, self._body_start)
        self._subject = head.subject
        self._sender = head.sender
        if not _is_plain(head.subject + head.sender):
            self._subject = self._readable(head.subject, head.content_type)
            self._sender = self._readable(head.sender, head.content_type)
        texts = []
        doubtful_texts = []
        structure = [" ".join([*body.kinds, *body.attachments]).encode()]
        for text, is_html, _ in body.texts:
            if is_html:
                text, doubtful, links = read_html(text)
                structure.append(links)
                if doubtful:
                    doubtful_texts.append(doubtful)
            texts.append(text)
        self._text = b"\n".join(texts)
        self._doubtful = b"\n".join(doubtful_texts)
        subject = _untagged(self._subject)
        self.excerpt = make_excerpt(head, self._sender, subject, self._text, self._doubtful, b" ".join(structure))

    @property
    def subject(self) -> str:
        return self._subject.decode()

    @property
    def sender(self) -> str:
        return self._sender.decode()

    @property
    def date(self) -> str:
        return self._date.decode(errors="replace")

    @property
    def text(self) -> str:
        """What a mail reader would show of the body, and then any text that its HTML seems to hide."""
        text = b"\n".join([self._text, self._doubtful]) if self._doubtful else self._text
        return text.decode().replace("\r\n", "\n")

    @property
    def attachments(self) -> list[str]:
        return list(self._body.attachments)

    @property
    def unreadable(self) -> bool:
        return self._body.unreadable

    @property
    def head(self) -> bytes:
        """The whole header block, as it came."""
        return self._raw[: self._body_start]

    @property
    def identity(self) -> bytes:
        return identity_of(self._raw)

    def structure(self) -> Structure:
        """Its MIME parts, read anew."""
        return Structure(split_head(self._raw)[0], self._raw, self._body_start)

    def _readable(self, value: bytes, content_type: bytes) -> bytes:
        """A header's value as UTF-8. Raw eight-bit text in it is most likely in the charset of the body."""
        if _is_plain(value):
            return value
        charsets = [media_type(content_type)[1], *(text.charset for text in self._body.texts[:1])]
        return header_to_utf8(value, header_charset(value, charsets))


def read_message(raw: bytes) -> Message:
    return Message(_as_mail(raw))


def identity_of(raw: bytes) -> bytes:
    """A hash of sender, subject and whole body that survives other line ends, mbox quoting and added headers."""
    raw = _as_mail(raw)
    head, body_start = split_head(raw)
    sender = _for_identity(head.sender, head.content_type)
    subject = _for_identity(head.subject, head.content_type)
    body = raw[body_start:].replace(b"\r", b"").strip()
    digest = hashlib.sha256(b"".join(b"\0".join([sender, _untagged(subject), b""]).split()))
    digest.update(_QUOTED_FROM.sub(b"From ", body) if body.find(b">From ") >= 0 else body)
    return digest.digest()[:IDENTITY_BYTES]


def _as_mail(raw: object) -> bytes:
    """Bytes, without what an editor may have done in saving them: a byte-order mark, or lines that end in CR alone."""
    if not isinstance(raw, _BUFFERS):
        raise InputError(f"A message must be bytes, not {type(raw).__name__}. Read its file in binary mode.")
    mail = bytes(raw).removeprefix(codecs.BOM_UTF8)
    return mail if LF in mail else mail.replace(b"\r", b"\n")


def _is_plain(value: bytes) -> bool:
    return value.isascii() and value.find(b"=?") < 0 and ESCAPE not in value


def _for_identity(value: bytes, content_type: bytes) -> bytes:
    """A header's value as stored identities have it. No guess goes into it, since a guess changes with its library."""
    if _is_plain(value):
        return value
    return header_to_utf8(value, "" if b"=?" in value else media_type(content_type)[1])


def _untagged(subject: bytes) -> bytes:
    return subject[tag.end() :] if (tag := _VERDICT_TAG.match(subject)) else subject
