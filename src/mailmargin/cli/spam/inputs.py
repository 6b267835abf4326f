"""Mail named on the command line or piped in."""

import io
import itertools
import os
import sys
from collections.abc import Iterable, Iterator

from mailmargin.spam.sources import MessageRef, mbox, scan
from mailmargin.support import progress
from mailmargin.support.errors import InputError

NOTHING_READABLE = "None of the messages could be read. Check their permissions."
_COUNTED_AHEAD = 100_000


def find_messages(paths: Iterable[str], description: str) -> Iterator[MessageRef]:
    """Each message, under a progress bar. The paths are checked at once."""
    return _with_progress(scan(paths), description)


def read_piped() -> list[bytes]:
    """The message on standard input, or all of them if it is an mbox."""
    raw = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
    if not raw.strip():
        raise InputError("There is no message on standard input. Pipe one in, or name a PATH.")
    start = mbox.first_envelope(raw)
    spans = [] if start is None else list(mbox.spans(io.BytesIO(raw), start))
    return [mbox.unwrap(raw[span.start : span.end], span.quoted) for span in spans] if len(spans) > 1 else [raw]


def _with_progress(refs: Iterator[MessageRef], description: str) -> Iterator[MessageRef]:
    if not sys.stderr.isatty():  # There is no bar, so nothing need wait for a count.
        yield from refs
        return
    first = list(itertools.islice(refs, _COUNTED_AHEAD))
    with progress.task(description, len(first) if len(first) < _COUNTED_AHEAD else None) as bar:
        for done, ref in enumerate(itertools.chain(first, refs), 1):
            yield ref
            if done % 256 == 0:
                bar.update(done, detail=f"{done:,} messages")


def refuse_overlap(spam: Iterable[str], ham: Iterable[str]) -> None:
    wanted = set(map(os.path.realpath, ham))
    if both := [path for path in spam if os.path.realpath(path) in wanted]:
        raise InputError(f"{both[0]} is named as both spam and ham. Give each its own mail.")
