"""From word counts to the feature vectors of Drucker, Wu and Vapnik: a dictionary, then a weighting."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mailmargin.learners.word_ranking import CRITERIA, UNSUPERVISED, document_frequency
from mailmargin.support.errors import InputError

WEIGHTINGS = ("tf", "tfidf", "binary")


class WordFeatures(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Picks a dictionary from the training rows of a count matrix, and weights its words.

    Parameters
    ----------
    weighting : "tf" (counts), "tfidf" (counts times log(messages / messages with the word)) or "binary"
    unit_length : whether each row is scaled to length one
    min_messages : a word must occur in this many training messages
    best : keep only this many words, or None for all
    criterion : what ranks the words for `best`: "information_gain", "mutual_information", "chi_squared",
        "term_strength" or "document_frequency". Of two words that tie, the commoner wins.

    Attributes
    ----------
    columns_ : the dictionary, as columns of the count matrix
    idf_ : the inverse document frequency of each of them
    """

    def __init__(
        self,
        weighting: str = "binary",
        *,
        unit_length: bool = True,
        min_messages: int = 3,
        best: int | None = None,
        criterion: str = "information_gain",
    ) -> None:
        self.weighting = weighting
        self.unit_length = unit_length
        self.min_messages = min_messages
        self.best = best
        self.criterion = criterion

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        self._check_parameters()
        present = self._counts(X, reset=True).sign()
        classes = self._classes(y, present.shape[0])
        frequency = document_frequency(present, classes)
        columns = np.flatnonzero(frequency >= self.min_messages)
        if self.best is not None and self.best < len(columns):
            # Rounding makes scores that are equal but for arithmetic noise tie.
            scores = CRITERIA[self.criterion](present[:, columns], classes).round(12)
            columns = np.sort(columns[np.lexsort((-frequency[columns], -scores))[: self.best]])
        self.columns_ = columns
        self.idf_ = np.log(present.shape[0] / frequency[columns])
        return self

    def transform(self, X: Any) -> sparse.csr_array:
        check_is_fitted(self)
        features = self._counts(X, reset=False)[:, self.columns_]
        if self.weighting == "binary":
            features.data[:] = 1
        elif self.weighting == "tfidf":
            features.data *= self.idf_[features.indices]
            features.eliminate_zeros()
        return normalize(features, copy=False) if self.unit_length and features.nnz else features

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        return super().get_feature_names_out(input_features)[self.columns_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        return tags

    def _check_parameters(self) -> None:
        for name, choices in (("weighting", WEIGHTINGS), ("criterion", tuple(CRITERIA))):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        for name, value in (("min_messages", self.min_messages), ("best", 1 if self.best is None else self.best)):
            if not isinstance(value, Integral) or value < 1:
                raise InputError(f"{name} must be a whole number from 1, not {value!r}.")

    def _counts(self, X: Any, *, reset: bool) -> sparse.csr_array:
        checked = validate_data(self, X, accept_sparse="csr", dtype=np.float64, ensure_non_negative=True, reset=reset)
        counts = sparse.csr_array(checked, copy=True)
        counts.sum_duplicates()
        counts.eliminate_zeros()
        return counts

    def _classes(self, y: ArrayLike | None, messages: int) -> np.ndarray:
        if self.best is None or self.criterion in UNSUPERVISED:
            return np.zeros(messages)
        if y is None or np.size(y) != messages:
            raise InputError(f"Ranking words by {self.criterion} needs y, with a class for each message.")
        return np.ravel(y)
