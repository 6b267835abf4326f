"""Turning mail's text into UTF-8, as mail readers do: by the declared charset if there is one, and never failing.

A lesson's identity covers its decoded sender and subject. So what `to_utf8` and `header_to_utf8` return for given
arguments must never change. Better reading goes into the choice of charset: `decode_part` and `header_charset`.
"""

import binascii
import codecs
import encodings.aliases
import functools
import itertools
import pkgutil
import re
from collections.abc import Iterable

import numpy as np
from chardetng_py import EncodingDetector

from mailmargin.spam.reading.ascii import ESCAPE, LAST_ASCII, NINE, QUESTION, SPACE, ZERO
from mailmargin.spam.reading.transfer_encodings import from_base64
from mailmargin.support.jit import compiled

# Labels that Python does not know, and those that mail programs put on text in a larger character set.
_ALIASES = {
    "gb2312": "gb18030", "gbk": "gb18030", "x-gbk": "gb18030", "big5": "cp950", "ks_c_5601-1987": "cp949",
    "euc-kr": "cp949", "shift_jis": "cp932", "x-sjis": "cp932", "windows-31j": "cp932", "windows-874": "cp874",
    "iso-8859-8-i": "iso-8859-8", "iso-2022-jp": "iso2022_jp_ext", "x-euc-jp": "euc-jp",
}  # fmt: skip
_UNINFORMATIVE = {"ascii", "iso8859-1", "utf-8"}  # Programs write these by default, whatever the text is.
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined", "charmap"}
_PUNCTUATION = re.compile(r"[^a-z0-9.]+")

_ASCII = bytes(range(LAST_ASCII + 1))
_MOST_DAMAGE = 0.05  # The share of eight-bit bytes that may be invalid in UTF-8. In other charsets nearly all are.
# Windows-1252, with its five unassigned bytes kept, so that nothing is lost.
_WESTERN = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))

_META_BYTES = 8192  # How far into HTML a meta tag is looked for. The standard asks for 1,024; mail has long preambles.
_META_CHARSET = re.compile(rb"""<meta\s[^<>]{0,200}?charset\s*+=\s*+["']?([\w.:-]{1,40})""", re.IGNORECASE)
_SAMPLE_BYTES = 160  # What the detector sees. More takes longer, and is no more often right.
_BLOCK_BYTES = 128  # Skipped at once, by vector instructions, if all of them are ASCII.
_LEAST_EVIDENCE = 6  # Eight-bit bytes. Fewer are most often a Western symbol or accent, and too few to judge.
_WESTERN_DOMAIN = b"uk"  # Makes the detector settle close cases as Western, so that £ does not become Ł.

_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40}+)[^?\s]{0,40}+\?([bq])\?([^?]*+)\?=(?:\s++(?==\?))?", re.IGNORECASE)


def decode_part(data: bytes, declared: str, is_html: bool) -> tuple[bytes, str]:
    """A text part as UTF-8, and the charset that it was read in. That is empty for UTF-8 and the Western default."""
    if _codec(declared) or data.isascii():
        return to_utf8(data, declared), declared
    if (utf8 := _if_utf8(data)) is not None:
        return utf8, ""
    charset = (is_html and _meta_charset(data)) or _detected_charset(data)
    return _decode(data, _codec(charset)), charset


def header_charset(value: bytes, candidates: Iterable[str]) -> str:
    """The charset of raw eight-bit text in a header: the first of `candidates` that fits it, or else a guess."""
    if _is_utf8(value):
        return ""
    return next((charset for charset in candidates if _fits(value, charset)), "") or _detected_charset(value)


def to_utf8(data: bytes, charset: str = "") -> bytes:
    """`data` as UTF-8. Without a usable charset it is UTF-8 if it can be, and else Western."""
    if codec := _codec(charset):
        return _decode(data, codec)
    if data.isascii():
        return to_utf8(data, "iso-2022-jp") if ESCAPE in data and b"\x1b$" in data else data
    utf8 = _if_utf8(data)
    return _decode(data, None) if utf8 is None else utf8


def header_to_utf8(value: bytes, charset: str = "") -> bytes:
    """A header's value with its RFC 2047 encoded words decoded. `charset` is for raw text that is not UTF-8."""
    if _is_utf8(value):
        charset = ""
    if b"=?" not in value:
        return to_utf8(value, charset)
    pieces = []
    at = 0
    for word in _ENCODED_WORD.finditer(value):
        if word.start() > at:
            pieces.append((charset, value[at : word.start()]))
        data = from_base64(word[3]) if word[2] in b"bB" else binascii.a2b_qp(word[3], header=True)
        pieces.append((word[1].lower().decode("latin-1"), data))
        at = word.end()
    pieces.append((charset, value[at:]))
    # Joined before they are decoded, since a character may be split between two words.
    runs = itertools.groupby(pieces, key=lambda piece: piece[0])
    return b"".join(to_utf8(b"".join(data for _, data in run), label) for label, run in runs)


def _decode(data: bytes, codec: str | None) -> bytes:
    text = data.decode(codec, "replace") if codec else codecs.charmap_decode(data, "strict", _WESTERN)[0]
    return text.encode(errors="replace")


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or len(data.decode(errors="ignore").encode()) == len(data)


def _if_utf8(data: bytes) -> bytes | None:
    """The valid part of `data`, if it is UTF-8 that was at most cut or slightly damaged."""
    valid = data.decode(errors="ignore").encode()
    invalid_count = len(data) - len(valid)
    if invalid_count and (valid.isascii() or invalid_count > _MOST_DAMAGE * len(data.translate(None, _ASCII))):
        return None
    return valid


def _fits(value: bytes, charset: str) -> bool:
    codec = _codec(charset)
    if not codec or codec.startswith("utf"):  # Any even number of bytes would pass for UTF-16.
        return False
    return "\ufffd" not in value.decode(codec, "replace")[:-1]  # The last character may have been cut in two.


def _meta_charset(html: bytes) -> str:
    found = _META_CHARSET.search(html, 0, _META_BYTES)
    charset = found[1].decode() if found else ""
    codec = _codec(charset)
    return charset if codec and not codec.startswith("utf") else ""  # A tag that reads as ASCII is not in UTF-16.


def _detected_charset(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return _charset_of_sample(_eight_bit_words(data).tobytes())


@functools.lru_cache(256)  # The detector takes as long as all the rest of a verdict, and spam comes in runs.
def _charset_of_sample(sample: bytes) -> str:
    if len(sample.translate(None, _ASCII)) < _LEAST_EVIDENCE:
        return ""
    detector = EncodingDetector()
    detector.feed(sample, last=False)  # The sample may end inside a character.
    charset = detector.guess(tld=_WESTERN_DOMAIN, allow_utf8=False)
    return "" if charset == "windows-1252" else charset


@compiled
def _eight_bit_words(data: bytes) -> np.ndarray:
    """Up to `_SAMPLE_BYTES` of the words in `data`, each from its first eight-bit byte, as uint8 (length,).

    Digits and letters continue a word, since they can be the second byte of a character in Big5, GBK or Shift JIS.
    """
    sample = np.empty(_SAMPLE_BYTES, np.uint8)
    length = 0
    in_word = False
    text = np.frombuffer(data, np.uint8)
    for start in range(0, len(text), _BLOCK_BYTES):
        block = text[start : start + _BLOCK_BYTES]
        highest = np.uint8(0)
        for at in range(len(block)):
            highest = max(highest, block[at])
        if not in_word and highest <= LAST_ASCII:
            continue
        for byte in block:
            if in_word or byte > LAST_ASCII:
                in_word = byte > QUESTION or ZERO <= byte <= NINE
                sample[length] = byte if in_word else SPACE
                length += 1
                if length == _SAMPLE_BYTES:
                    return sample
    return sample[:length]


@functools.lru_cache(256)
def _codec(charset: str) -> str | None:
    """Python's name for a charset, unless that is unknown or says nothing."""
    label = charset.lower()
    label = _PUNCTUATION.sub("_", _ALIASES.get(label, label)).strip("_")
    # Python remembers for ever each name that it is asked for, so it is asked only for those that it has.
    aliases = encodings.aliases.aliases
    module = aliases.get(label) or aliases.get(label.replace(".", "_"))
    if not module and (not label or label not in _codec_modules()):
        return None
    try:
        name = codecs.lookup(module or label).name
        if name in _UNINFORMATIVE or name in _NOT_CHARSETS:
            return None
        b"test".decode(name, "replace")  # Refuses codecs such as zlib, which are not for text.
    except (LookupError, ValueError):
        return None
    return name


@functools.cache
def _codec_modules() -> frozenset[str]:
    return frozenset(module.name for module in pkgutil.iter_modules(encodings.__path__))
