"""Undoing base64 and quoted-printable as mail readers do: a damaged part gives as much as it can."""

import binascii
import itertools
import re

_BASE64_DIGITS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(set(range(256)).difference(_BASE64_DIGITS))
_PADDED_RUN = re.compile(rb"[^=]++=*+")
_MOST_RUNS = 100_000  # In one part. This bounds memory, and lets every line of 4 MB of text have its own padding.
# Python would halve a row of equals signs, and miss a soft line break that has spaces behind it.
_MISREAD_EQUALS = re.compile(rb"=[= \t]")
_SPACED_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")


def decode_transfer(data: bytes, encoding: bytes) -> bytes:
    """`encoding` is a Content-Transfer-Encoding in small letters. It may have a comment behind it."""
    if encoding.startswith(b"base64"):
        return _from_base64_part(data)
    if encoding.startswith(b"quoted-printable"):
        return _from_quoted_printable(data)
    return data


def from_base64(data: bytes) -> bytes:
    """As much of `data` as decodes, up to its first padding."""
    digits = data.translate(None, _NOT_BASE64).partition(b"=")[0]
    if len(digits) % 4 == 1:  # Six bits are less than a byte.
        digits = digits[:-1]
    return binascii.a2b_base64(digits + b"==")


def _from_base64_part(data: bytes) -> bytes:
    """After padding may come more base64, which readers show, or a mailing list's footer, which would be noise."""
    after_padding = data.partition(b"=")[2].strip(b"=\r\n")
    if after_padding.translate(None, _BASE64_DIGITS + b"\r\n"):
        return from_base64(data)
    try:
        if not after_padding:
            return binascii.a2b_base64(data)
        runs = itertools.islice(_PADDED_RUN.finditer(data), _MOST_RUNS)
        return b"".join([binascii.a2b_base64(run[0]) for run in runs])
    except binascii.Error:
        return from_base64(data)


def _from_quoted_printable(data: bytes) -> bytes:
    if _MISREAD_EQUALS.search(data):
        data = _SPACED_SOFT_BREAK.sub(b"=", data).replace(b"==", b"=3D=").replace(b"==", b"=3D=")
    return binascii.a2b_qp(data)
