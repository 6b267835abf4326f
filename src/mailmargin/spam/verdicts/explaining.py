"""Which words and headers made a margin.

A feature's weight is shared equally among its occurrences, and each occurrence goes to the word or field at its
middle. Every weight goes somewhere, so the contributions add up to the margin.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from mailmargin.spam.learning.features import GRAMS, LAYOUT, occurrences
from mailmargin.spam.message import Message
from mailmargin.spam.reading.excerpt import END, SECTIONS, STRUCTURE, TEXT
from mailmargin.spam.results import Contribution, Explanation
from mailmargin.spam.verdicts.judge import Judge

_LINE = re.compile(r"[^\n]+")
_ITEM = re.compile(r"\S+")
_ANYTHING = re.compile(r"(?s).+")
# Scripts that put no spaces between words are shown a few characters at a time.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,4}}|[$£€]?[^\W{_UNSPACED}](?:[^\s{_UNSPACED}]{{0,60}}[^\W{_UNSPACED}])?%?")
_PIECE_OF_SECTION = {TEXT: _WORD, STRUCTURE: _ITEM}  # The other sections are header fields, one a line.


def explain(judge: Judge, message: Message) -> Explanation:
    judge = judge.ready_for(message.excerpt)
    verdict = judge.classify(message)
    dense = judge.weights.dense_copy() + judge.prior.dense_copy()
    opinion = judge.second_opinion(message.excerpt)
    if opinion.share:
        dense -= opinion.share * (judge.prior if judge.leans else judge.weights).dense_copy()
    totals: dict[tuple[str, str], float] = defaultdict(float)
    spellings: dict[tuple[str, str], str] = {}
    for index, section in enumerate(message.excerpt.split(END)[:SECTIONS]):
        for place, text, weight in _shares(index, section, _weights_by_byte(index, section, dense)):
            spellings.setdefault((place, text.lower()), text)
            totals[place, text.lower()] += weight
    contributions = [Contribution(key[0], spellings[key], weight) for key, weight in totals.items() if weight]
    if opinion.share:
        contributions.append(Contribution("meaning", "its likeness to taught mail", opinion.share * opinion.margin))
    contributions.sort(key=lambda contribution: -abs(contribution.weight))
    return Explanation(verdict, verdict.margin - sum(item.weight for item in contributions), contributions)


def _weights_by_byte(index: int, section: bytes, dense: np.ndarray) -> np.ndarray:
    """What each byte of section number `index` adds to the margin."""
    weights = np.zeros(len(section))
    for number, part in enumerate(LAYOUT):
        if part.section != index:
            continue
        columns, ends = occurrences(section, number)
        if not len(columns):
            continue
        distinct, which, counts = np.unique(columns, return_inverse=True, return_counts=True)
        feature_value = np.sqrt(part.squared_length / len(distinct))
        shares = dense[columns] * feature_value / counts[which]
        places = ends.astype(np.int64)
        if part.kind == GRAMS:
            places -= 1  # From the last of its four bytes towards the middle.
        weights += np.bincount(places, shares, len(section))
    return weights


def _shares(index: int, section: bytes, weights: np.ndarray) -> Iterator[tuple[str, str, float]]:
    """(place, text, weight) for each piece of a section. A piece also takes what lies between it and the next."""
    text = section.decode(errors="surrogateescape")
    pieces = list(_PIECE_OF_SECTION.get(index, _LINE).finditer(text)) or list(_ANYTHING.finditer(text))
    if not pieces:
        return
    offsets = np.cumsum([0, *(len(_encoded(character)) for character in text)])
    sums = np.add.reduceat(weights, [0, *(offsets[piece.start()] for piece in pieces[1:])]).tolist()
    subject_end = text.find("\n")
    for piece, weight in zip(pieces, sums, strict=True):
        shown = _encoded(piece[0]).decode(errors="replace").strip()
        if index == TEXT:
            yield "subject" if piece.start() < subject_end else "text", shown, weight
        elif index == STRUCTURE:
            yield "structure", shown, weight
        else:
            name, _, value = shown.partition(":")
            yield name.title(), value.strip() or "(none)", weight


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
