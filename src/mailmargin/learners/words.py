"""Messages as counts of words, in each of the ways that Drucker, Wu and Vapnik (1999) tried."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import snowballstemmer
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mailmargin.support.errors import InputError

Document = str | tuple[str, str]
"""A body, or a subject and a body."""

PARTS = ("subject", "body", "merged", "apart")
SUBJECT_PREFIX = "subject:"
LONGEST_WORD = 40  # Characters. Anything longer is encoded data, not a word.

# Chinese and Japanese put no spaces between words, so each character counts as one. The paper counts "!!!" as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(rf"{_LETTER}+(?:'{_LETTER}+)?|[{_UNSPACED}]|!+|\$+")


@dataclass(frozen=True)
class Spellings:
    """How often each spelling occurs in each subject and body. Text is split once; every variant derives from this."""

    subjects: sparse.csr_array
    bodies: sparse.csr_array
    spellings: list[str]


def count_spellings(documents: Iterable[Document]) -> Spellings:
    if isinstance(documents, str | bytes):
        raise InputError("Give a list of messages, not one string.")
    numbers: dict[str, int] = {}
    starts = [0]
    columns: list[int] = []
    counts: list[int] = []
    for document in documents:
        for text in _subject_and_body(document):
            found = Counter(_WORD.findall(text))
            columns += [numbers.setdefault(spelling, len(numbers)) for spelling in found]
            counts += found.values()
            starts.append(len(columns))
    texts = sparse.csr_array((counts, columns, starts), shape=(len(starts) - 1, len(numbers)), dtype=np.float64)
    return Spellings(texts[0::2], texts[1::2], list(numbers))


def _subject_and_body(document: Any) -> Sequence[str]:
    if isinstance(document, str):
        return "", document
    if isinstance(document, Sequence | np.ndarray) and len(document) == 2 and all(isinstance(t, str) for t in document):
        return list(document)
    raise InputError(f"A message is a string or a (subject, body) pair of strings, not {document!r:.40}.")


class WordCounter(TransformerMixin, BaseEstimator):
    """Turns messages into a sparse matrix of word counts. `WordFeatures` then picks a dictionary and weights it.

    Messages are strings, (subject, body) pairs, or the `Spellings` that `count_spellings` made of them.

    Parameters
    ----------
    parts : "subject", "body", "merged" (one count for both) or "apart" (a word in the subject is another feature)
    stop_words : True for scikit-learn's English list, or a collection of words to leave out
    stem : whether to cut English words to their stems
    keep_capitals : whether FREE and free are two words. Free is always free.
    """

    def __init__(
        self,
        parts: str = "merged",
        *,
        stop_words: bool | Iterable[str] = False,
        stem: bool = False,
        keep_capitals: bool = False,
    ) -> None:
        self.parts = parts
        self.stop_words = stop_words
        self.stem = stem
        self.keep_capitals = keep_capitals

    def fit(self, X: Iterable[Document] | Spellings, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[Document] | Spellings, y: object = None) -> sparse.csr_array:
        counts, names = self._named_counts(X)
        present = np.unique(counts.indices)
        words = sorted({name for column in present if (name := names[column]) is not None})
        self.vocabulary_ = {word: column for column, word in enumerate(words)}
        return self._in_vocabulary(counts, names)

    def transform(self, X: Iterable[Document] | Spellings) -> sparse.csr_array:
        check_is_fitted(self)
        return self._in_vocabulary(*self._named_counts(X))

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(list(self.vocabulary_), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _named_counts(self, X: Iterable[Document] | Spellings) -> tuple[sparse.csr_array, list[str | None]]:
        """Counts by spelling, with the word that each column stands for, or None for one to drop."""
        if self.parts not in PARTS:
            raise InputError(f"parts must be one of {', '.join(PARTS)}, not {self.parts!r}.")
        if not isinstance(X, Spellings):
            X = count_spellings(X.to_numpy() if hasattr(X, "to_numpy") else X)
        words = self._words(X.spellings)
        if self.parts == "apart":
            in_subject = [word and SUBJECT_PREFIX + word for word in words]
            return sparse.hstack([X.subjects, X.bodies], format="csr"), in_subject + words
        if self.parts == "merged":
            return X.subjects + X.bodies, words
        return X.subjects if self.parts == "subject" else X.bodies, words

    def _words(self, spellings: list[str]) -> list[str | None]:
        if isinstance(self.stop_words, str):
            raise InputError("stop_words must be True, False or a collection of words, not one string.")
        listed = ENGLISH_STOP_WORDS if self.stop_words is True else self.stop_words or ()
        stopped = {word.lower() for word in listed}
        stemmer = snowballstemmer.stemmer("english")

        def word_for(spelling: str) -> str | None:
            word = spelling.lower()
            if word in stopped or len(word) > LONGEST_WORD:
                return None
            word = stemmer.stemWord(word) if self.stem else word
            return word.upper() if self.keep_capitals and spelling.isupper() else word

        return [word_for(spelling) for spelling in spellings]

    def _in_vocabulary(self, counts: sparse.csr_array, names: list[str | None]) -> sparse.csr_array:
        target = np.array([self.vocabulary_.get(name or "", -1) for name in names], dtype=np.int32)
        entries = counts.tocoo()
        known = target[entries.col] >= 0
        places = (entries.row[known].astype(np.int32), target[entries.col[known]])
        return sparse.csr_array((entries.data[known], places), shape=(counts.shape[0], len(self.vocabulary_)))
