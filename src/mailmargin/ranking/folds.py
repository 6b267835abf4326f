"""Seeded folds for held-out scores. scikit-learn has these too, but takes longer to import than most fits take."""

import numpy as np
from numpy.typing import ArrayLike


def assign_folds(labels: ArrayLike, folds: int, seed: int = 0, groups: ArrayLike | None = None) -> np.ndarray:
    """A fold number for each row, with every class spread evenly. Rows of one group stay in one fold."""
    classes = np.unique(np.asarray(labels), return_inverse=True)[1]
    if groups is None:
        return _deal(classes, folds, seed)
    group = np.unique(np.asarray(groups), return_inverse=True)[1]
    # A group goes with its rarest class, since that is the one that a fold can run out of.
    rarity = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))[classes]
    rarest = np.zeros(group.max() + 1, dtype=np.intp)
    np.maximum.at(rarest, group, rarity)
    return _deal(rarest, folds, seed)[group]


def _deal(classes: np.ndarray, folds: int, seed: int) -> np.ndarray:
    shuffled = np.random.default_rng(seed).permutation(len(classes))
    fold = np.empty(len(classes), dtype=np.intp)
    fold[shuffled[np.argsort(classes[shuffled], kind="stable")]] = np.arange(len(classes)) % folds
    return fold
