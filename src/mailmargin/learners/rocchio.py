"""Rocchio's classifier, as Drucker, Wu and Vapnik give it."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import Tags

from mailmargin.learners.base import Learner
from mailmargin.ranking.roc import roc_curve

BETAS = (0.0, *(2 ** (half / 2) for half in range(-6, 13)))  # None of the other class, then 1/8 to 64 times it.


class Rocchio(Learner):
    """Takes word counts, and scores their unit TF-IDF vector against one prototype.

    The prototype is the mean vector of `classes_[1]` less `beta` times that of the other class, with negative entries
    cleared, at unit length. The threshold, and `beta` unless it is given, are those with the least training error.

    Fitting sets `idf_`, `prototype_`, `beta_` and `threshold_`.
    """

    _ranges: ClassVar = {"beta": (0.0, np.inf)}

    def __init__(self, beta: float | None = None) -> None:
        self.beta = beta

    def fit(self, X: Any, y: ArrayLike) -> Self:
        counts = sparse.csr_array(self._numbers(X, fitting=True))
        truth = self._begin_fit(counts, y)
        self.idf_ = _inverse_frequencies(counts)
        vectors = self._unit_vectors(counts)
        betas = np.array(BETAS if self.beta is None else [self.beta])
        positive, negative = (vectors.T @ (members / members.sum()) for members in (truth, ~truth))
        prototypes = normalize(np.maximum(positive - betas[:, None] * negative, 0))
        cuts = [_best_cut(truth, scores) for scores in (vectors @ prototypes.T).T]
        best = int(np.argmin([errors for errors, _ in cuts]))
        self.beta_, self.prototype_, self.threshold_ = float(betas[best]), prototypes[best], cuts[best][1]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The cosine with the prototype, less the threshold."""
        return self._unit_vectors(sparse.csr_array(self._numbers(X))) @ self.prototype_ - self.threshold_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # It is made for word counts, not for the checks' two coordinates.
        return tags

    def _unit_vectors(self, counts: sparse.csr_array) -> sparse.csr_array:
        return normalize(counts @ sparse.diags_array(self.idf_), copy=False)


def _inverse_frequencies(counts: sparse.csr_array) -> np.ndarray:
    documents = np.asarray((counts != 0).sum(axis=0))
    idf = np.where(documents > 0, np.log(counts.shape[0] / np.maximum(documents, 1)), 0.0)
    return idf if idf.any() else np.ones(len(idf))  # With no zero anywhere, IDF would erase every column.


def _best_cut(truth: np.ndarray, scores: np.ndarray) -> tuple[int, float]:
    """The fewest errors that a threshold can make, and that threshold, midway between two scores."""
    curve = roc_curve(truth, scores)
    errors = np.rint(curve.false_positive * (~truth).sum() + curve.false_negative * truth.sum())
    best = int(errors.argmin())
    edges = np.concatenate([[scores.max() + 1], curve.thresholds[1:], [scores.min() - 1]])
    return int(errors[best]), float(edges[best : best + 2].mean())
