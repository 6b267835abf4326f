"""What a file may wrap one message in: Dovecot's compression, or Apple Mail's .emlx. Its bytes say which."""

import errno
import importlib
import io
import re
import sys

MAX_MESSAGE_BYTES = 64 << 20  # Above what mail servers accept. It also bounds what a small file can unpack to.
OPENING_BYTES = 512  # Enough of a file to tell its format.

_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_LZ4_NUMBER_BYTES = 4
_LZ4_CHUNK_BYTES = 1 << 20  # The most that Dovecot reads back. It writes chunks of 64 KB.
# The module whose `open` reads each kind of stream.
_STREAMS = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\0": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    b"\x04\x22\x4d\x18": "lz4.frame",
    **{b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)},
}
_COMPRESSED = (_DOVECOT_LZ4, *_STREAMS)

_NOT_MAIL = {
    (b"PK\x03\x04",): "is an archive. Unpack it first",
    (b"!BDN", b"\xd0\xcf\x11\xe0"): "is in Outlook's own format. Export it as mbox or .eml first",
    (b"\xff\xfe", b"\xfe\xff"): "was saved as UTF-16 text. Export it again, and do not pass it through an editor",
    (b"CRYPTED\x03\x07",): "was encrypted by Dovecot. Read the mail with: mailmargin spam imap",
}
_ANY_NOT_MAIL = sum(_NOT_MAIL, ())
_TAR = b"ustar"
_TAR_OFFSET = 257  # Bytes into the file.

_EMLX_COUNT = re.compile(rb"\d{1,10} *+\r?\n")
_EMLX_END = re.compile(rb"</plist>\s*+\Z")


def is_compressed(opening: bytes) -> bool:
    return opening.startswith(_COMPRESSED)


def why_not_mail(opening: bytes) -> str | None:
    """For a format that cannot be read, the rest of a sentence about the file, with the remedy."""
    if opening.startswith(_TAR, _TAR_OFFSET) and b"\0" in opening[:_TAR_OFFSET]:
        return "is an archive. Unpack it first"
    if not opening.startswith(_ANY_NOT_MAIL):
        return None
    return next(reason for signatures, reason in _NOT_MAIL.items() if opening.startswith(signatures))


def is_plain(opening: bytes) -> bool:
    """Whether `unwrap` is sure to leave a file that opens with these bytes as it is."""
    return not (is_compressed(opening) or why_not_mail(opening) or _EMLX_COUNT.match(opening))


def unwrap(stored: bytes, name: str) -> bytes:
    """The mail in a file's bytes. Raises OSError, for the file `name`, if they are damaged or hold something else."""
    if is_compressed(stored):
        try:
            stored = _decompress(stored)
        except Exception as error:  # Each library has errors of its own.
            raise OSError(errno.EBADMSG, "It is compressed, and damaged", name) from error
    if reason := why_not_mail(stored):
        raise OSError(errno.EBADMSG, f"It {reason}", name)
    return _without_emlx(stored)


def _decompress(stored: bytes) -> bytes:
    if stored.startswith(_DOVECOT_LZ4):
        return _from_dovecot_lz4(io.BytesIO(stored))
    module = next(module for signature, module in _STREAMS.items() if stored.startswith(signature))
    with importlib.import_module(module).open(io.BytesIO(stored), "rb") as stream:
        return stream.read(MAX_MESSAGE_BYTES)


def _from_dovecot_lz4(file: io.BytesIO) -> bytes:
    """After the signature comes the size of a whole chunk, and then LZ4 blocks, each behind its length."""
    import lz4.block

    file.seek(len(_DOVECOT_LZ4))
    chunk_bytes = min(int.from_bytes(file.read(_LZ4_NUMBER_BYTES), "big"), _LZ4_CHUNK_BYTES)
    message = bytearray()
    while len(message) < MAX_MESSAGE_BYTES and (length := file.read(_LZ4_NUMBER_BYTES)):
        message += lz4.block.decompress(file.read(int.from_bytes(length, "big")), uncompressed_size=chunk_bytes)
    return bytes(message[:MAX_MESSAGE_BYTES])


def _without_emlx(stored: bytes) -> bytes:
    """An .emlx file has the message's length on a line, the message, and then a property list."""
    count = _EMLX_COUNT.match(stored)
    if count is None:
        return stored
    # The count is wrong once a copy has changed the line ends, so the list's own start is believed first.
    plist = stored.rfind(b"<?xml")
    if plist >= 0 and _EMLX_END.search(stored, plist):
        return stored[count.end() : plist]
    return stored[count.end() :] if count.end() + int(count[0]) == len(stored) else stored
