"""What the Content- fields of a message or part say: its type, charset, encoding, boundary and file name."""

import functools
import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from mailmargin.spam.reading.charsets import header_charset, header_to_utf8, to_utf8
from mailmargin.spam.reading.header_scan import Head, split_head

_SHORT_BYTES = 64  # A Content-Type under this length seldom has a boundary or a name, so it recurs and is cached.
_SHORT_HEADER_BYTES = 128  # The same holds for a part's whole header under this length.
_NAME_BYTES = 1000  # Of a file name, before decoding. File systems allow 255 characters.

_CHARSET = re.compile(r"""charset\s*+=\s*+["']?([\w.:-]{1,40})""", re.IGNORECASE)
_PARAMETER = re.compile(rb'[; ]([^ ;="]++) ?= ?(?:"([^"\\]*+(?:\\.[^"\\]*+)*+)"?|([^;]*+))')
_QUOTED_PAIR = re.compile(rb'\\(["\\])')


class Content(NamedTuple):
    kind: str  # The media type, in small letters. It is empty if none is declared.
    charset: str = ""
    encoding: bytes = b""  # The transfer encoding, in small letters.
    boundary: bytes = b""
    name: str = ""
    is_attachment: bool = False  # By its Content-Disposition.


def content_of(head: Head) -> Content:
    kind, charset = media_type(head.content_type)
    encoding = head.encoding.lower()
    if kind.startswith("multipart/"):
        return Content(kind, charset, encoding, _parameter(head.content_type, b"boundary")[0].rstrip())
    name = _file_name(head.disposition, b"filename") or _file_name(head.content_type, b"name")
    return Content(kind, charset, encoding, b"", name, head.disposition.lower().startswith(b"attachment"))


def read_part_header(header: bytes) -> tuple[Content, int]:
    """What a part's header block says, and where in it the content starts."""
    return (_cached_part_header if len(header) < _SHORT_HEADER_BYTES else _part_header)(header)


def media_type(content_type: bytes) -> tuple[str, str]:
    """The type, in small letters, and the charset."""
    return (_cached_media_type if len(content_type) < _SHORT_BYTES else _media_type)(content_type)


def _part_header(header: bytes) -> tuple[Content, int]:
    head, length = split_head(header)
    return content_of(head), length


def _media_type(content_type: bytes) -> tuple[str, str]:
    kind, _, parameters = content_type.decode("latin-1").partition(";")
    charset = _CHARSET.search(parameters) if "charset" in parameters.lower() else None  # The test is far quicker.
    return kind.strip().lower(), charset[1] if charset else ""


_cached_part_header = functools.lru_cache(256)(_part_header)
_cached_media_type = functools.lru_cache(256)(_media_type)


def _file_name(field: bytes, parameter: bytes) -> str:
    if parameter not in field.lower():
        return ""
    value, charset = _parameter(field, parameter)
    value = value[:_NAME_BYTES].strip()
    return (to_utf8(value, charset) if charset else header_to_utf8(value, header_charset(value, ()))).decode()


def _parameter(field: bytes, name: bytes) -> tuple[bytes, str]:
    """A parameter's value, and its charset if it names one. `field` is unfolded, and has single spaces."""
    values: dict[bytes, bytes] = {}
    for key, quoted, bare in _PARAMETER.findall(field):
        values.setdefault(key.lower(), quoted or bare)
    if name in values:
        value = values[name]
        return _QUOTED_PAIR.sub(rb"\1", value) if b"\\" in value else value, ""
    return _extended_parameter(values, name)


def _extended_parameter(values: dict[bytes, bytes], name: bytes) -> tuple[bytes, str]:
    """RFC 2231: `name*0`, `name*1` and so on are joined, and a final star means `charset'language'percent-encoded`."""
    pieces: list[bytes] = []
    charset = b""
    key = name if name + b"*" in values else name + b"*0"
    while key in values or key + b"*" in values:
        if key in values:
            pieces.append(values[key])
        else:
            encoded = values[key + b"*"]
            if not pieces and encoded.count(b"'") >= 2:
                charset, _, encoded = encoded.split(b"'", 2)
            pieces.append(unquote_to_bytes(encoded))
        key = b"%s*%d" % (name, len(pieces))
    return b"".join(pieces), charset[:40].decode("latin-1")
