"""Reading many messages, to score them or to learn from them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from mailmargin.spam.batches import in_batches
from mailmargin.spam.lessons.bulk import NewLesson
from mailmargin.spam.message import identity_of, read_message
from mailmargin.spam.results import Label, Ruling, Scored
from mailmargin.spam.store.queries import Origin
from mailmargin.spam.verdicts.judge import Judge
from mailmargin.support.errors import InputError

_REMEMBERED = 200_000  # Identities, so that a copy of a message need not be read again.


class Readable(Protocol):
    def read(self) -> bytes: ...


Source = bytes | Readable
Screen = Callable[[Iterator[NewLesson]], Iterator[NewLesson]]


def is_spam(label: str) -> bool:
    if label not in ("spam", "ham"):
        raise InputError(f'A label is "spam" or "ham", not {label!r}.')
    return label == "spam"


def score_messages(judge: Judge, messages: Iterable[Source], n_jobs: int | None) -> Iterator[Scored | OSError]:
    judge = judge.ready_for()  # Before any fork, so that the workers share one sentence model.

    def summarise(raw: bytes) -> tuple[float, str, str, str, Ruling | None]:  # A plain tuple crosses a pipe fastest.
        message = read_message(raw)
        return judge.margin(message.excerpt), message.sender, message.subject, message.date, judge.ruling(message)

    def work(batch: Sequence[Source]) -> list[tuple[float, str, str, str, Ruling | None] | OSError]:
        return [raw if isinstance(raw, OSError) else summarise(raw) for raw in map(_read, batch)]

    for row in in_batches(work, messages, n_jobs):
        if isinstance(row, OSError):
            yield row
            continue
        margin, sender, subject, date, ruling = row
        yield Scored(judge.verdict(margin, ruling), sender, subject, date, ruling.reason if ruling else None)


def read_lessons(lessons: Iterable[tuple[Source, Label]], origin: Origin, n_jobs: int | None) -> Iterator[NewLesson]:
    """A message that cannot be read is logged and skipped. A repeated one may come with no excerpt."""
    seen: set[bytes] = set()  # Each worker has its own.

    def prepare(raw: bytes | OSError, label: Label) -> tuple[bytes, bytes, bool] | OSError:
        if isinstance(raw, OSError):
            return raw
        identity = identity_of(raw)
        excerpt = b"" if identity in seen else read_message(raw).excerpt
        if len(seen) < _REMEMBERED:
            seen.add(identity)
        return identity, excerpt, is_spam(label)

    for row in in_batches(lambda batch: [prepare(_read(source), label) for source, label in batch], lessons, n_jobs):
        if isinstance(row, OSError):
            logging.getLogger("mailmargin").warning("Skipped %s: %s", row.filename or "a message", row.strerror or row)
        else:
            yield NewLesson(*row, origin)


def _read(source: Source) -> bytes | OSError:
    try:
        return source.read() if hasattr(source, "read") else source
    except OSError as error:
        return error
