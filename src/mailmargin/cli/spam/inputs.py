"""Mail named on the command line or piped in."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from mailmargin.spam.sources import MessageRef, formats, mbox, scan
from mailmargin.support import progress
from mailmargin.support.errors import InputError

T = TypeVar("T")

NOTHING_READABLE = "No message could be read: each is marked as deleted, or cannot be opened. Check the path."
_COUNTED_AHEAD = 100_000  # Messages that are listed first, to give the bar a total. More would keep the user waiting.
_MESSAGES_PER_UPDATE = 256  # Of the bar, since drawing it takes longer than reading a message.


def find_messages(paths: Iterable[str], description: str) -> Iterator[MessageRef]:
    """Each message, under a progress bar. The paths are checked at once."""
    return with_progress(scan(paths), description)


def read_piped() -> list[bytes]:
    """The message on standard input, or all of them if it is an mbox of one kind of mail."""
    raw = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
    if not raw.strip():
        raise InputError("There is no message on standard input. Pipe one in, or name a PATH.")
    try:
        raw = formats.unwrap(raw, "standard input")
    except OSError as error:
        raise InputError(f"The input cannot be read. {error.strerror}.") from error
    spans = mbox.spans_in(raw)
    if len(spans) <= 1:
        return [raw]
    present = [span for span in spans if not span.marks.is_gone]
    if not present:
        raise InputError(NOTHING_READABLE)
    if {span.marks.gmail_role == "junk" for span in present} == {True, False}:
        raise mixed_mail_error("The input")
    return [mbox.unwrap(raw[span.start : span.end], span.quoted) for span in present]


def mixed_mail_error(name: str) -> InputError:
    return InputError(
        f"{name} holds both Junk and other mail. To give each its label: mailmargin spam train --ham PATH"
    )


def with_progress(refs: Iterator[T], description: str) -> Iterator[T]:
    if not sys.stderr.isatty():  # There is no bar, so nothing need wait for a count.
        yield from refs
        return
    first = list(itertools.islice(refs, _COUNTED_AHEAD))
    with progress.task(description, len(first) if len(first) < _COUNTED_AHEAD else None) as bar:
        for done, ref in enumerate(itertools.chain(first, refs), 1):
            yield ref
            if done % _MESSAGES_PER_UPDATE == 0:
                bar.update(done, detail=f"{done:,} messages")
