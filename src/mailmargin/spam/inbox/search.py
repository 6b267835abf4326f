"""Matching text as people type it: whatever its case, accents, kind of quotes or line breaks."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence

_MOST_HITS = 500  # In one text. More would only slow the page.

_ACCENTS_AND_UNSEEN = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufeff]")
_APOSTROPHES = re.compile("[‘’‚‛ʼ′´]")
_QUOTES = re.compile("[“”„‟«»″]")
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_PHRASE_OR_WORD = re.compile(r'"([^"]*)"?|(\S+)')


def searchable(text: str) -> bytes:
    return b" ".join(_folded(text).encode(errors="replace").split())


def terms_of(query: str) -> list[str]:
    """Its words and quoted phrases, folded."""
    terms = (phrase or word for phrase, word in _PHRASE_OR_WORD.findall(_folded(query)))
    return [term for term in terms if term.strip()]


def hits(text: str, terms: Sequence[str]) -> list[tuple[int, int]]:
    """The start and end in `text` of each match of any of `terms`."""
    if not terms:
        return []
    folded = list(map(_folded_character, text))
    origins = [place for place, characters in enumerate(folded) for _ in characters]
    choices = (r"\s+".join(map(re.escape, term.split())) for term in sorted(terms, key=len, reverse=True))
    matches = itertools.islice(re.finditer("|".join(choices), "".join(folded)), _MOST_HITS)
    return [(origins[match.start()], origins[match.end() - 1] + 1) for match in matches]


def _folded(text: str) -> str:
    if not text.isascii():
        text = _DASHES.sub("-", _QUOTES.sub('"', _APOSTROPHES.sub("'", text)))
        text = _ACCENTS_AND_UNSEEN.sub("", unicodedata.normalize("NFKD", text))
    return text.casefold()


_folded_character = functools.lru_cache(maxsize=1 << 14)(_folded)
