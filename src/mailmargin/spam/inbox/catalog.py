"""What is remembered of each message, so that listing, searching, scoring and teaching it never parse it again."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mailmargin.spam.inbox.mail.base import Delivery
from mailmargin.spam.inbox.search import hits, searchable
from mailmargin.spam.inbox.spool import Spool
from mailmargin.spam.message import Message, read_message
from mailmargin.spam.reading.excerpt import END, TEXT
from mailmargin.spam.reading.headers import delivered_at
from mailmargin.support.text import printable

SEARCHED_CHARACTERS = 20_000  # Of each message's text, to bound the temporary files.
_HEAD_BYTES = 64 * 1024  # Of each header block, for the sender rules.
_LINE_CHARACTERS = 300  # Of a sender or subject in the list.
_SNIPPET_CHARACTERS = 120  # About what the widest row shows.
_BEFORE_HIT_CHARACTERS = 15  # Few, so that a narrow row still shows the hit.
_CLOCK_ERROR_SECONDS = 86_400  # How far ahead an honest date may be.
_LOT_BYTES = 6  # Of the identity: as many as a float holds exactly.

_RULED = re.compile(r"[-=_*~#>]{3,}")


class Entry(NamedTuple):
    key: Any  # The mail source's name for it.
    identity: bytes | None  # None if the message could not be read at all, and so has no score.
    sender: str = ""
    subject: str = ""
    snippet: str = ""
    unreadable: bool = True

    @property
    def name(self) -> str:
        return self.sender.rpartition("<")[0].strip(' "') or self.address

    @property
    def address(self) -> str:
        return self.sender.rpartition("<")[2].strip(" >").lower()

    @property
    def lot(self) -> float:
        """A number from 0 to 1 that is as good as random, and the same in every run."""
        return int.from_bytes((self.identity or b"")[:_LOT_BYTES]) / 256**_LOT_BYTES


class Parsed(NamedTuple):
    entry: Entry
    position: int
    time: float = 0
    excerpt: bytes = b""
    head: bytes = b""
    words: bytes = b""
    is_long: bool = False


def parse(delivery: Delivery) -> Parsed:
    if delivery.raw is None:
        return Parsed(Entry(delivery.key, None), delivery.position)
    message = read_message(delivery.raw)
    sender, subject, text = _line(message.sender), _line(message.subject), message.text
    return Parsed(
        Entry(delivery.key, message.identity, sender, subject, _snippet(text), is_unreadable(message)),
        delivery.position,
        delivery.arrived or _arrival(message),
        message.excerpt,
        message.head[:_HEAD_BYTES],
        searchable("\n".join([sender, subject, *message.attachments, text[:SEARCHED_CHARACTERS]])),
        len(text) > SEARCHED_CHARACTERS,
    )


def is_unreadable(message: Message) -> bool:
    """Broken MIME, or something that is not mail at all."""
    return message.unreadable or not (message.sender or message.subject or message.date)


class Catalog:
    """Messages are known by their row. A row is never given to another message, so it is safe for a page to hold."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.copies: dict[bytes | None, list[int]] = defaultdict(list)
        self.present = np.empty(0, bool)  # Whether it is still in the mailbox.
        self.is_long = np.empty(0, bool)  # Whether it has more text than is searched.
        self.positions = np.empty(0, np.int64)
        self.times = np.empty(0)
        self.lots = np.empty(0)
        self.excerpts = Spool()
        self.heads = Spool()
        self._words = Spool()
        self._address_hashes = np.empty(0, np.int64)
        self._subject_hashes = np.empty(0, np.int64)
        self._row_of_key: dict[Any, int] = {}
        self._gone: dict[tuple[bytes | None, int], list[int]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self.entries)

    def extend(self, batch: Sequence[Parsed]) -> None:
        """A message that has gone and comes back, in any folder, gets its old row."""
        new = []
        for parsed in batch:
            if self._gone and (rows := self._gone.get((parsed.entry.identity, hash(parsed.excerpt)))):
                row = rows.pop()
                self.present[row] = True
                self.rename(row, parsed.entry.key)
            else:
                new.append(parsed)
        if new:
            self._append(new)

    def remove(self, key: Any) -> None:
        row = self._row_of_key.pop(key, None)
        if row is not None:
            self.present[row] = False
            self._gone[self.entries[row].identity, hash(self.excerpt(row))].append(row)

    def rename(self, row: int, key: Any) -> None:
        if self._row_of_key.get(self.entries[row].key) == row:
            del self._row_of_key[self.entries[row].key]
        self._row_of_key[key] = row
        self.entries[row] = self.entries[row]._replace(key=key)

    def excerpt(self, row: int) -> bytes:
        return self.excerpts.read([row])[0]

    def related_to(self, rows: Sequence[int]) -> np.ndarray:
        """Whether each message shares its sender or subject with one of `rows`."""
        same_sender = np.isin(self._address_hashes, self._address_hashes[list(rows)])
        return same_sender | np.isin(self._subject_hashes, self._subject_hashes[list(rows)])

    def holding(self, terms: Sequence[str], rows: Sequence[int]) -> Sequence[int]:
        """Those of `rows` that hold all of `terms`."""
        for term in terms:
            rows = self._words.holding(searchable(term), rows)
        return rows

    def snippet(self, row: int, terms: Sequence[str]) -> str:
        """The opening of the text, or the stretch around the first of `terms` that the row does not show anyway."""
        entry = self.entries[row]
        unseen = [term for term in terms if not hits(f"{entry.sender} {entry.subject}", [term])][:1]
        if unseen:
            # The excerpt has only the start and the end of the text, but keeps its capitals.
            for stored in (self.excerpt(row).split(END)[TEXT], self._words.read([row])[0]):
                text = stored.decode(errors="replace")
                for start, _ in hits(text, unseen):
                    start = max(0, start - _BEFORE_HIT_CHARACTERS)
                    return f"…{_snippet(text[start:])}"
        return entry.snippet

    def close(self) -> None:
        for spool in (self.excerpts, self.heads, self._words):
            spool.close()

    def _append(self, batch: Sequence[Parsed]) -> None:
        entries, positions, times, excerpts, heads, words, is_long = zip(*batch, strict=True)
        for spool, pieces in ((self.excerpts, excerpts), (self.heads, heads), (self._words, words)):
            spool.extend(pieces)
        for row, entry in enumerate(entries, len(self)):
            self.copies[entry.identity].append(row)
            self._row_of_key[entry.key] = row
        self.entries += entries
        self.present = np.append(self.present, np.ones(len(batch), bool))
        self.is_long = np.append(self.is_long, is_long)
        self.positions = np.append(self.positions, positions)
        self.times = np.append(self.times, times)
        self.lots = np.append(self.lots, [entry.lot for entry in entries])
        self._address_hashes = np.append(self._address_hashes, [hash(entry.address) for entry in entries])
        self._subject_hashes = np.append(self._subject_hashes, [hash(entry.subject) for entry in entries])


def _line(text: str) -> str:
    return " ".join(printable(text[:_LINE_CHARACTERS]).split())


def _snippet(text: str) -> str:
    opening = " ".join(text[: 8 * _LINE_CHARACTERS].split(maxsplit=_SNIPPET_CHARACTERS // 2))
    return _line(_RULED.sub(" ", opening[: 2 * _LINE_CHARACTERS]))[:_SNIPPET_CHARACTERS]


def _arrival(message: Message) -> float:
    """Spammers date mail in the future to keep it on top, so such a time counts as none."""
    moment = delivered_at(message.head)
    seconds = moment.timestamp() if moment else 0
    return seconds if 0 < seconds < time.time() + _CLOCK_ERROR_SECONDS else 0
