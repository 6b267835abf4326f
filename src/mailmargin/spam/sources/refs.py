"""References to messages: small enough to keep by the million, and read only when wanted."""

import errno
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from mailmargin.spam.reading.headers import header_end
from mailmargin.spam.sources import formats, maildir, mbox
from mailmargin.spam.sources.formats import MAX_MESSAGE_BYTES
from mailmargin.spam.sources.marks import UNMARKED, Marks
from mailmargin.support.text import printable

_HEAD_BYTES = 1 << 16  # Holds nearly any header.

_log = logging.getLogger("mailmargin")


class MessageRef(NamedTuple):
    """A whole file, or message `number` (from 1) of an mbox, which lies at `span`."""

    path: str
    number: int = 0
    span: mbox.Span | None = None
    marks: Marks = UNMARKED

    @property
    def source(self) -> str:
        """The name that a person sees, and can give back as a PATH."""
        return f"{self.path}:{self.number}" if self.number else self.path

    def read(self) -> bytes:
        """The message, unpacked, up to `MAX_MESSAGE_BYTES`. Raises OSError if it is no longer there, or is no mail."""
        if self.span is not None:
            return _read_span(self.path, self.span)
        try:
            return _read_file(self.path)
        except FileNotFoundError:
            if (renamed := maildir.find_renamed(self.path)) is None:
                raise
            return _read_file(renamed)

    def read_head(self) -> bytes:
        """At least the message's header. Of a plain file, the attachments are not read."""
        if self.span is None:
            with suppress(FileNotFoundError):
                opening = _read_start(self.path, _HEAD_BYTES)
                if formats.is_plain(opening) and header_end(opening) < len(opening):
                    return opening
        return self.read()


def read_each(refs: Iterable[MessageRef]) -> Iterator[tuple[MessageRef, bytes]]:
    """Each message with its bytes. One that cannot be read is logged and left out, so that it never stops a run."""
    for ref in refs:
        try:
            yield ref, ref.read()
        except OSError as error:
            log_skipped(ref, error)


def log_skipped(ref: MessageRef, error: OSError) -> None:
    _log.warning("Skipped %s: %s.", printable(ref.source), error.strerror)


def _read_file(path: str) -> bytes:
    return formats.unwrap(_read_start(path, MAX_MESSAGE_BYTES), path)


def _read_start(path: str, most_bytes: int) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, min(os.fstat(descriptor).st_size, most_bytes))
    finally:
        os.close(descriptor)


def _read_span(path: str, span: mbox.Span) -> bytes:
    length = min(span.end - span.start, MAX_MESSAGE_BYTES)
    with open(path, "rb", buffering=0) as file:
        file.seek(span.start)
        stored = file.read(length)
    if len(stored) < length or not stored.startswith(b"From "):
        raise OSError(errno.ESTALE, "The mailbox was rewritten while it was being read", path)
    return mbox.unwrap(stored, span.quoted)
