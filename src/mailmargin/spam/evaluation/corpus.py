"""Labelled mail in the order that it came."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mailmargin.spam.message import identity_of
from mailmargin.spam.reading.headers import delivered_at
from mailmargin.spam.sources import Labelled, MessageRef, read_each, read_index
from mailmargin.spam.sources.sorting import SortedMail
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath


class Corpus(NamedTuple):
    """`from_folders` says that the classes were kept apart, so that they may cover different times."""

    refs: list[MessageRef]
    truth: np.ndarray  # True for spam.
    from_folders: bool

    def identities(self) -> np.ndarray:
        """A number for each message, shared by copies of it."""
        numbers: dict[bytes, int] = {}
        refs = progress.track(self.refs, "Finding copies")
        return np.array([numbers.setdefault(identity_of(ref.read()), len(numbers)) for ref in refs])


def corpus_from_index(index: StrPath) -> Corpus:
    entries = read_index(index)
    readable = {ref for ref, _ in read_each(progress.track([entry.ref for entry in entries], "Reading"))}
    return _corpus([entry for entry in entries if entry.ref in readable], from_folders=False)


def corpus_from_folders(spam: Iterable[StrPath], ham: Iterable[StrPath], seed: int = 0) -> Corpus:
    """Sorted by time of delivery. Messages that give none are spread among the others at random."""
    mail = SortedMail(spam, ham)
    read = list(mail.settle(_read_sorted(progress.track(mail, "Reading"))))
    ends_as_spam = {message.identity: message.spam for message in read}
    read = [message for message in read if message.spam == ends_as_spam[message.identity]]
    entries = [message.entry for message in read]
    stamps, random = np.array([message.time for message in read]), np.random.default_rng(seed)
    undated = np.isnan(stamps)
    stamps[undated] = 0 if undated.all() else random.choice(stamps[~undated], undated.sum())
    order = np.lexsort((random.random(len(stamps)), stamps))
    return _corpus([entries[position] for position in order], from_folders=True)


class _Read(NamedTuple):
    entry: Labelled
    identity: bytes
    spam: bool
    time: float  # Seconds since 1970, or NaN.


def _read_sorted(entries: Iterable[Labelled]) -> Iterator[_Read]:
    for entry in entries:
        for _, raw in read_each([entry.ref]):
            moment = delivered_at(raw)
            yield _Read(entry, identity_of(raw), entry.label == "spam", moment.timestamp() if moment else np.nan)


def _corpus(entries: list[Labelled], from_folders: bool) -> Corpus:
    truth = np.array([entry.label == "spam" for entry in entries], dtype=bool)
    if min(truth.sum(), (~truth).sum()) < 2:
        raise InputError(f"There are {truth.sum():,} spam and {(~truth).sum():,} ham. Give at least two of each.")
    return Corpus([entry.ref for entry in entries], truth, from_folders)
