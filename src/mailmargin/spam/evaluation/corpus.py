"""Labelled mail in the order that it came."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mailmargin.spam.message import read_message
from mailmargin.spam.reading.headers import delivered_at
from mailmargin.spam.sources import Labelled, MessageRef, read_each, read_index, scan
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
        return np.array([numbers.setdefault(read_message(ref.read()).identity, len(numbers)) for ref in refs])


def corpus_from_index(index: StrPath) -> Corpus:
    entries = read_index(index)
    readable = {ref for ref, _ in read_each(progress.track([entry.ref for entry in entries], "Reading"))}
    return _corpus([entry for entry in entries if entry.ref in readable], from_folders=False)


def corpus_from_folders(spam: Iterable[StrPath], ham: Iterable[StrPath], seed: int = 0) -> Corpus:
    """Sorted by time of delivery. Messages that give none are spread among the others at random."""
    entries, times = [], []
    for label, refs in [("spam", scan(spam)), ("ham", scan(ham))]:
        for ref, raw in progress.track(read_each(refs), f"Reading {label}"):
            entries.append(Labelled("spam" if label == "spam" else "ham", ref))
            times.append(moment.timestamp() if (moment := delivered_at(raw)) else np.nan)
    stamps, random = np.array(times), np.random.default_rng(seed)
    undated = np.isnan(stamps)
    stamps[undated] = 0 if undated.all() else random.choice(stamps[~undated], undated.sum())
    order = np.lexsort((random.random(len(stamps)), stamps))
    return _corpus([entries[position] for position in order], from_folders=True)


def _corpus(entries: list[Labelled], from_folders: bool) -> Corpus:
    truth = np.array([entry.label == "spam" for entry in entries], dtype=bool)
    if min(truth.sum(), (~truth).sum()) < 2:
        raise InputError(f"There are {truth.sum():,} spam and {(~truth).sum():,} ham. Give at least two of each.")
    return Corpus([entry.ref for entry in entries], truth, from_folders)
