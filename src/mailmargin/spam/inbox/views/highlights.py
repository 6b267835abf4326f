"""Text in pieces that join up to it again, each with what makes it stand out: "hit", "spam", "ham" or nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from mailmargin.spam.inbox.search import hits
from mailmargin.spam.results import Contribution
from mailmargin.spam.verdicts.reasons import is_telling

_HIGHLIGHTED_WORDS = 10  # Different words. With more, none stands out.
_MOST_HIGHLIGHTS = 500  # In one text. More would only slow the page.
_FAINTEST = 0.2  # Of the strongest word's weight.
_FIRST_UNSPACED = "\u0e00"  # From Thai on, scripts may put no spaces between words.

Pieces = list[tuple[str, str]]


def with_hits(text: str, terms: Sequence[str]) -> Pieces:
    return _pieces(text, ((start, end, "hit") for start, end in hits(text, terms)))


def with_strong_words(text: str, contributions: Iterable[Contribution]) -> Pieces:
    weights: dict[str, float] = defaultdict(float)
    for found in contributions:
        if found.place in ("subject", "text") and is_telling(found.text):
            weights[found.text.lower()] += found.weight
    words = sorted(weights, key=lambda word: -abs(weights[word]))[:_HIGHLIGHTED_WORDS]
    words = [word for word in words if abs(weights[word]) > _FAINTEST * abs(weights[words[0]])]
    if not words:
        return _pieces(text, [])
    choices = "|".join(map(_whole_word, sorted(words, key=len, reverse=True)))
    matches = zip(range(_MOST_HIGHLIGHTS), re.finditer(choices, text, re.IGNORECASE), strict=False)
    return _pieces(text, ((*match.span(), "spam" if weights[match[0].lower()] > 0 else "ham") for _, match in matches))


def _pieces(text: str, spans: Iterable[tuple[int, int, str]]) -> Pieces:
    pieces = []
    done = 0
    for start, end, kind in spans:
        start = max(start, done)  # Two hits can share a character that folds to several.
        pieces += [(text[done:start], ""), (text[start:end], kind)]
        done = end
    pieces.append((text[done:], ""))
    return [piece for piece in pieces if piece[0]]


def _whole_word(word: str) -> str:
    """A pattern that does not match inside a longer word."""
    before = r"(?<![^\W_])" if _needs_boundary(word[0]) else ""
    after = r"(?![^\W_])" if _needs_boundary(word[-1]) else ""
    return before + re.escape(word) + after


def _needs_boundary(character: str) -> bool:
    return character.isalnum() and character < _FIRST_UNSPACED
