"""What is remembered of each message, so that listing, searching and scoring it again never parse it twice."""

import re
import time
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mailmargin.spam.inbox.mail import Delivery
from mailmargin.spam.inbox.spool import Spool
from mailmargin.spam.message import Message, read_message
from mailmargin.spam.reading.headers import delivered_at
from mailmargin.support.text import printable

SEARCHED_CHARACTERS = 20_000
_HEAD_BYTES = 64 * 1024
_LINE_CHARACTERS, _SNIPPET_CHARACTERS = 300, 120
_DAY = 86_400

_RULED = re.compile(r"[-=_*~#>]{3,}")
_ACCENTS = re.compile("[\u0300-\u036f]")


class Entry(NamedTuple):
    ref: Any
    identity: bytes | None  # None if the message could not be read at all, and so has no score.
    sender: str
    subject: str
    snippet: str
    unreadable: bool

    @property
    def name(self) -> str:
        return self.sender.rpartition("<")[0].strip(' "') or self.address

    @property
    def address(self) -> str:
        return self.sender.rpartition("<")[2].strip(" >").lower()

    @property
    def lot(self) -> float:
        """A number from 0 to 1 that is as good as random, and the same in every run."""
        return int.from_bytes((self.identity or b"")[:6]) / 2**48


class Parsed(NamedTuple):
    entry: Entry
    position: int
    time: float = 0
    excerpt: bytes = b""
    head: bytes = b""
    words: bytes = b""


def parse(delivery: Delivery) -> Parsed:
    if delivery.raw is None:
        return Parsed(Entry(delivery.ref, None, "", "", _line(delivery.ref.source), True), delivery.position)
    message = read_message(delivery.raw)
    sender, subject, text = _line(message.sender), _line(message.subject), message.text[:SEARCHED_CHARACTERS]
    snippet = _line(_RULED.sub(" ", text[: 4 * _SNIPPET_CHARACTERS]))[:_SNIPPET_CHARACTERS]
    entry = Entry(delivery.ref, message.identity, sender, subject, snippet, is_unreadable(message))
    words = _searchable("\n".join([sender, subject, *message.attachments, text]))
    arrived = delivery.arrived or _arrival(message)
    return Parsed(entry, delivery.position, arrived, message.excerpt, message.head[:_HEAD_BYTES], words)


def is_unreadable(message: Message) -> bool:
    """Broken MIME, or something that is not mail at all."""
    return message.unreadable or not (message.sender or message.subject or message.date)


class Catalog:
    """Messages are known by their row: the order in which they were read."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.copies: dict[bytes | None, list[int]] = defaultdict(list)
        self.positions, self.times, self.lots = np.empty(0, np.int64), np.empty(0), np.empty(0)
        self._kinship = np.empty((0, 2), np.int64)
        self.excerpts, self.heads, self._words = Spool(), Spool(), Spool()
        self._last_search: tuple[str, int, list[int]] = ("", 0, [])

    def __len__(self) -> int:
        return len(self.entries)

    def extend(self, batch: Sequence[Parsed]) -> None:
        entries, positions, times, excerpts, heads, words = zip(*batch, strict=True)
        for spool, pieces in ((self.excerpts, excerpts), (self.heads, heads), (self._words, words)):
            spool.extend(pieces)
        for row, entry in enumerate(entries, len(self)):
            self.copies[entry.identity].append(row)
        self.entries += entries
        self.positions, self.times = np.append(self.positions, positions), np.append(self.times, times)
        self.lots = np.append(self.lots, [entry.lot for entry in entries])
        self._kinship = np.vstack([self._kinship, [(hash(entry.address), hash(entry.subject)) for entry in entries]])

    def related_to(self, rows: Sequence[int]) -> np.ndarray:
        """Whether each message shares its sender or subject with one of `rows`."""
        same_sender, same_subject = np.isin(self._kinship, self._kinship[list(rows)]).T
        return same_sender | same_subject

    def search(self, query: str) -> np.ndarray:
        """The rows that hold every word and quoted phrase of `query`."""
        last_query, searched, found = self._last_search
        if query != last_query:
            searched, found = 0, []
        fresh: Sequence[int] = range(searched, len(self))
        for term in _terms(query):
            fresh = self._words.holding(_searchable(term), fresh)
        self._last_search = query, len(self), [*found, *fresh]
        return np.array(self._last_search[2], dtype=np.intp)

    def close(self) -> None:
        for spool in (self.excerpts, self.heads, self._words):
            spool.close()


def _line(text: str) -> str:
    return " ".join(printable(text[:_LINE_CHARACTERS]).split())


def _searchable(text: str) -> bytes:
    """`text` without its capitals, accents or line breaks."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return b" ".join(text.casefold().encode(errors="replace").split())


def _terms(query: str) -> list[str]:
    return [phrase or word for phrase, word in re.findall(r'"([^"]*)"?|(\S+)', query)]


def _arrival(message: Message) -> float:
    """Spammers date mail in the future to keep it on top, so such a time counts as none."""
    moment = delivered_at(message.head)
    return seconds if moment and 0 < (seconds := moment.timestamp()) < time.time() + _DAY else 0
