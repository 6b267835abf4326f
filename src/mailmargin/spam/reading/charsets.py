"""Decoding by the charset that a message declares, as mail readers do: leniently."""

import binascii
import codecs
import functools
import itertools
import re

ESCAPE = 27  # ISO-2022 text is seven-bit, and shifts between scripts with this byte.

# Labels that Python does not know, and those that mail programs put on text in a larger character set.
_ALIASES = {
    "gb2312": "gb18030", "gbk": "gb18030", "x-gbk": "gb18030", "big5": "cp950", "ks_c_5601-1987": "cp949",
    "euc-kr": "cp949", "shift_jis": "cp932", "x-sjis": "cp932", "windows-31j": "cp932", "windows-874": "cp874",
    "iso-8859-8-i": "iso-8859-8", "iso-2022-jp": "iso2022_jp_ext", "x-euc-jp": "euc-jp",
}  # fmt: skip
_UNINFORMATIVE = {"ascii", "iso8859-1", "utf-8"}
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined", "charmap"}
_ASCII, _DAMAGE = bytes(range(128)), 0.05
_WESTERN = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))

_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40}+)[^?\s]{0,40}+\?([bq])\?([^?]*+)\?=(?:\s++(?==\?))?", re.IGNORECASE)
_NOT_BASE64 = bytes(set(range(256)).difference(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="))


def to_utf8(data: bytes, charset: str = "") -> bytes:
    """`data` as UTF-8. Without a usable charset it is UTF-8 if it can be, else Windows-1252, which loses nothing."""
    codec = _codec(charset)
    if codec:
        return data.decode(codec, "replace").encode(errors="replace")
    if data.isascii():
        return to_utf8(data, "iso-2022-jp") if ESCAPE in data and b"\x1b$" in data else data
    text = data.decode(errors="ignore").encode()
    # A few bad bytes are UTF-8 that was cut or damaged, where the eight-bit bytes of other charsets are nearly all bad.
    bad, eight_bit = len(data) - len(text), len(data.translate(None, _ASCII))
    return text if bad <= _DAMAGE * eight_bit else codecs.charmap_decode(data, "strict", _WESTERN)[0].encode()


def header_to_utf8(value: bytes, charset: str = "") -> bytes:
    """A header's value with its encoded words decoded. `charset` is for bare eight-bit text that is not UTF-8."""
    if b"=?" not in value:
        return to_utf8(value, "" if _is_utf8(value) else charset)
    pieces, at = [], 0
    for word in _ENCODED_WORD.finditer(value):
        if word.start() > at:
            pieces.append((b"", value[at : word.start()]))
        data = from_base64(word[3]) if word[2] in b"bB" else binascii.a2b_qp(word[3], header=True)
        pieces.append((word[1].lower(), data))
        at = word.end()
    pieces.append((b"", value[at:]))
    # Joined before they are decoded, since a character may be split between two words.
    runs = itertools.groupby(pieces, key=lambda piece: piece[0])
    return b"".join(to_utf8(b"".join(data for _, data in run), label.decode("latin-1")) for label, run in runs)


def from_base64(data: bytes) -> bytes:
    """As much of `data` as decodes."""
    digits = data.translate(None, _NOT_BASE64).partition(b"=")[0]
    return binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or len(data.decode(errors="ignore").encode()) == len(data)


@functools.lru_cache(256)
def _codec(charset: str) -> str | None:
    label = charset.lower()
    try:
        name = codecs.lookup(_ALIASES.get(label, label)).name
        if name in _UNINFORMATIVE or name in _NOT_CHARSETS:
            return None
        b"test".decode(name, "replace")  # Refuses codecs such as zlib, which are not for text.
    except (LookupError, ValueError):
        return None
    return name
