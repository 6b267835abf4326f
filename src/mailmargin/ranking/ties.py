"""Rows grouped by equal score. Every measure starts here, so that none depends on the order of tied rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mailmargin.support.errors import InputError


class Ties(NamedTuple):
    scores: np.ndarray  # The distinct scores, highest first.
    group: np.ndarray  # Each row's position in `scores`.

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, weights=values, minlength=len(self.scores))

    def running_sums(self, values: np.ndarray) -> np.ndarray:
        """Zero, then the sum of `values` down to each distinct score."""
        return np.concatenate([[0.0], np.cumsum(self.sums(values))])


def group_ties(scores: ArrayLike) -> Ties:
    descending = -np.asarray(scores, dtype=np.float64)
    if np.isnan(descending).any():
        raise InputError("A score is NaN, so the rows cannot be ranked.")
    distinct, group = np.unique(descending, return_inverse=True)
    return Ties(-distinct, group)


def both_classes(truth: ArrayLike) -> np.ndarray:
    """`truth` as booleans, where anything above zero is true."""
    positive = np.asarray(truth) > 0
    if positive.all() or not positive.any():
        raise InputError("A ranking can be judged only on rows of both classes. Add examples of the missing one.")
    return positive
