"""Hashes by which a message is recognised after a move. They are stored, so they must not change."""

import hashlib
import re
from typing import NamedTuple

from mailmargin.spam.reading.headers import header_end

# Enough for the text of nearly all mail. What follows is usually attachments, whose contents the filter never reads.
OPENING_BYTES = 256 << 10
HEAD_FIELDS = ("Message-ID", "Date", "From", "Subject")

_KEY_BYTES = 16
_NAMES = [name.lower().encode() for name in ("Received", *HEAD_FIELDS)]
_FIELD = re.compile(rb"\n(%s)[ \t]*+:(.*+(?:\n[ \t].*+)*+)" % b"|".join(_NAMES), re.IGNORECASE)


class Keys(NamedTuple):
    delivery: bytes  # The same wherever the message is moved, and another for a second delivery of the same text.
    head: bytes  # Coarser, but known without reading the body.


def keys_of(raw: bytes, limit: int | None = OPENING_BYTES) -> Keys:
    """Only the first `limit` bytes count. Journals of format 1 had no limit."""
    opening = raw[:limit]
    body = header_end(opening)
    topmost = {name.lower(): value for name, value in reversed(_FIELD.findall(b"\n" + opening[:body]))}
    values = [repr([topmost[name].decode(errors="replace")]) if name in topmost else "[]" for name in _NAMES]
    delivery = hashlib.blake2b(memoryview(opening)[body:], digest_size=_KEY_BYTES)
    delivery.update("".join(values).encode())
    head = hashlib.blake2b("".join(values[1:]).encode(), digest_size=_KEY_BYTES)
    return Keys(delivery.digest(), head.digest())
