"""SpamAssassin's spamd protocol, as bytes in and bytes out. Nothing here touches a socket or a filter.

A request is `VERB SPAMC/1.5`, header lines, a blank line and the message. There is one request a connection.
"""

import re
import zlib
from enum import IntEnum
from typing import NamedTuple

MARKING_VERBS = frozenset({"PROCESS", "HEADERS"})
SCANNING_VERBS = MARKING_VERBS | {"CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM"}
BARE_VERBS = frozenset({"PING", "SKIP"})
VERBS = SCANNING_VERBS | BARE_VERBS | {"TELL"}
MAX_HEAD_BYTES = 8192  # Of a request's own headers. Real ones take under 400.

PONG = b"SPAMD/1.5 0 PONG\r\n"

_REQUEST_LINE = re.compile(rb"([A-Z_]+) SPAMC/(\d{1,3})\.(\d{1,3})[ \t]*\r?\n")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_HEADERS_USED = frozenset({"content-length", "user", "compress", "message-class", "set", "remove"})


class Code(IntEnum):
    """The sysexits numbers that a status line carries."""

    EX_USAGE = 64
    EX_DATAERR = 65
    EX_NOUSER = 67
    EX_SOFTWARE = 70
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77
    EX_TIMEOUT = 79


class Refusal(Exception):
    """A request that will not be served. The reason never quotes the request, so it is safe to log."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(reason)
        self.code = code

    def reply(self) -> bytes:
        # No blank line follows: spamc ignores the code, and would take a complete reply to a lesson for success.
        return f"SPAMD/1.0 {self.code.value} {self.code.name}: {self}\r\n".encode()


class Request(NamedTuple):
    verb: str
    version: tuple[int, int]
    headers: dict[str, str]
    payload: bytes

    @property
    def user(self) -> str | None:
        return self.headers.get("user") or None

    @property
    def compressed(self) -> bool:
        return "compress" in self.headers

    def message(self, max_bytes: int) -> bytes:
        if not self.compressed:
            return self.payload
        inflater = zlib.decompressobj()
        try:
            message = inflater.decompress(self.payload, max_bytes + 1)
        except zlib.error:
            raise Refusal(Code.EX_DATAERR, "the message is not a zlib stream") from None
        if len(message) > max_bytes:
            raise _too_large(max_bytes)
        if not inflater.eof or inflater.unused_data.strip():
            raise Refusal(Code.EX_DATAERR, "the zlib stream and Content-length disagree")
        return message

    def names_local(self, header: str) -> bool:
        """Whether TELL's `set` or `remove` header includes this filter, and not only a remote service."""
        return "local" in self.headers.get(header, "").lower().replace(",", " ").split()


class RequestReader:
    """Collects one request from the pieces in which it arrives."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._start = b""
        self._head: Request | None = None
        self._length: int | None = None
        self._pieces: list[bytes] = []
        self._received = 0

    def feed(self, data: bytes) -> Request | None:
        """The request, once it is whole."""
        if self._head is None:
            data = self._read_head(self._start + data)
        if self._head is None or self._head.verb in BARE_VERBS:
            return self._head
        self._pieces.append(data)
        self._received += len(data)
        if self._length is not None and self._received >= self._length:
            return self._whole(self._head, self._length)
        if self._received > self._max_bytes:
            raise _too_large(self._max_bytes)
        return None

    def end(self) -> Request | None:
        """The client has finished sending. None if it sent nothing, as a port check does."""
        if self._head is None and not self._start:
            return None
        if self._head is None:
            raise Refusal(Code.EX_PROTOCOL, "the request ended inside its headers")
        if self._length is not None:
            raise Refusal(Code.EX_PROTOCOL, "the message is shorter than Content-length")
        return self._whole(self._head, self._received)

    def _read_head(self, data: bytes) -> bytes:
        """Parse the head if it is all there, and return what follows it."""
        self._start = data
        line = _REQUEST_LINE.match(data, 0, MAX_HEAD_BYTES)
        if line is None and b"\n" not in data and len(data) <= MAX_HEAD_BYTES:
            return b""
        if line is None or (verb := line[1].decode()) not in VERBS:
            raise Refusal(Code.EX_PROTOCOL, "the first line is not a spamd command")
        version = int(line[2]), int(line[3])
        if verb in BARE_VERBS:  # Before version 1.5 no blank line follows these.
            self._head = Request(verb, version, {}, b"")
            return b""
        blank = _BLANK_LINE.search(data, line.end() - 1, MAX_HEAD_BYTES)
        if blank is None:
            if len(data) > MAX_HEAD_BYTES:
                raise Refusal(Code.EX_PROTOCOL, f"the request's headers are over {MAX_HEAD_BYTES} bytes")
            return b""
        headers = _parse_headers(data[line.end() : blank.start()])
        self._length = _declared_length(headers, self._max_bytes)
        self._head, self._start = Request(verb, version, headers, b""), b""
        return data[blank.end() :]

    def _whole(self, head: Request, length: int) -> Request:
        payload = b"".join(self._pieces)
        self._pieces.clear()
        # Some clients add a line end. Anything more, and PROCESS would hand back a message cut short.
        if payload[length:].strip():
            raise Refusal(Code.EX_PROTOCOL, "the message is longer than Content-length")
        return Request(head.verb, head.version, head.headers, payload[:length])


def scan_reply(request: Request, is_spam: bool, score: float, threshold: float, body: bytes | None) -> bytes:
    # spamc needs the length, and so does hMailServer, which sends PROCESS at version 1.2. Exim sends REPORT at that
    # version, and defers the mail unless Spam is the only header.
    length_from = (1, 2) if request.verb in MARKING_VERBS else (1, 3)
    length = f"Content-length: {len(body)}\r\n" if body is not None and request.version >= length_from else ""
    head = f"SPAMD/1.1 0 EX_OK\r\n{length}Spam: {is_spam} ; {score:.1f} / {threshold:.1f}\r\n\r\n"
    return head.encode() + (body or b"")


def tell_reply(done: str | None) -> bytes:
    """`done` is DidSet or DidRemove. Without either, spamc says that the message was already known."""
    return b"SPAMD/1.1 0 EX_OK\r\n" + (f"{done}: local\r\n".encode() if done else b"") + b"\r\n"


def _parse_headers(block: bytes) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in block.split(b"\n") if block else ():
        raw_name, colon, raw_value = line.partition(b":")
        if not colon:
            raise Refusal(Code.EX_PROTOCOL, "a header line has no colon")
        name = raw_name.strip().decode("latin-1").lower()
        if name in _HEADERS_USED:
            try:
                value = raw_value.strip().decode()
            except UnicodeDecodeError:
                raise Refusal(Code.EX_PROTOCOL, f"the {name} header is not UTF-8") from None
            if headers.setdefault(name, value) != value:
                raise Refusal(Code.EX_PROTOCOL, f"the {name} header has two values")
    if headers.get("compress", "zlib").lower() != "zlib":
        raise Refusal(Code.EX_PROTOCOL, "the only compression is zlib")
    return headers


def _declared_length(headers: dict[str, str], max_bytes: int) -> int | None:
    """None means that the message runs until the client stops sending."""
    text = headers.get("content-length")
    if text is None:
        if "compress" in headers:
            raise Refusal(Code.EX_PROTOCOL, "a compressed message needs Content-length")
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 20):
        raise Refusal(Code.EX_PROTOCOL, "Content-length is not a number of bytes")
    if int(text) > max_bytes:
        raise _too_large(max_bytes)
    return int(text)


def _too_large(max_bytes: int) -> Refusal:
    return Refusal(Code.EX_DATAERR, f"the message is over {max_bytes} bytes; --max-size raises the limit")
