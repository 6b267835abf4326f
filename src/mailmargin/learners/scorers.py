"""Fitted campaign learners as plain arrays, so that a model file needs no pickle and scoring no scikit-learn."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support.errors import InputError


class NetworkScorer(NamedTuple):
    """Linear layers with rectifiers between them. A single layer is a regression."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    @classmethod
    def linear(cls, weights: np.ndarray, intercept: float) -> "NetworkScorer":
        return cls((np.reshape(weights, (-1, 1)),), (np.array([intercept]),))

    def score(self, X: Any) -> np.ndarray:
        signal = X @ self.weights[0] + self.biases[0]
        for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
            signal = np.maximum(signal, 0) @ weights + biases
        return signal[:, 0]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {f"{name}_{at}": array for name, layers in self._asdict().items() for at, array in enumerate(layers)}

    def fits(self, n_columns: int) -> bool:
        widths = [n_columns, *(biases.size for biases in self.biases)]
        return widths[-1] == 1 and all(
            self.weights[at].shape == (widths[at], widths[at + 1]) and self.biases[at].ndim == 1
            for at in range(len(self.weights))
        )


class TreeScorer(NamedTuple):
    """A binary tree whose children come after their parents. A leaf's children are -1."""

    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray  # For values up to the threshold, and above it.
    margins: np.ndarray

    def score(self, X: Any) -> np.ndarray:
        nodes = np.zeros(X.shape[0], dtype=np.intp)
        rows = np.arange(X.shape[0])
        while len(rows := rows[self.children[nodes[rows], 0] >= 0]):
            at = nodes[rows]
            values = np.asarray(X[rows, self.columns[at]], dtype=np.float32).ravel()  # As scikit-learn compares them.
            nodes[rows] = self.children[at, (values > self.thresholds[at]).astype(np.intp)]
        return self.margins[nodes]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return self._asdict()

    def fits(self, n_columns: int) -> bool:
        nodes = self.margins.size
        if not nodes or [array.shape for array in self] != [(nodes,), (nodes,), (nodes, 2), (nodes,)]:
            return False
        inner = np.flatnonzero(self.children[:, 0] >= 0)
        children, columns = self.children[inner], self.columns[inner]
        return bool(
            children.dtype.kind == columns.dtype.kind == "i"
            and ((children > inner[:, None]) & (children < nodes)).all()
            and ((columns >= 0) & (columns < n_columns)).all()
        )


Scorer = NetworkScorer | TreeScorer


def scorer_from_arrays(arrays: Mapping[str, np.ndarray], n_columns: int) -> Scorer:
    """The scorer that `to_arrays` gave, checked so that scoring `n_columns` can neither fail nor run for ever."""
    layers = range(max(len(arrays) // 2, 1))
    scorer: Scorer | None = None
    if set(arrays) == set(TreeScorer._fields):
        scorer = TreeScorer(**arrays)
    elif set(arrays) == {f"{name}_{at}" for name in NetworkScorer._fields for at in layers}:
        scorer = NetworkScorer(*(tuple(arrays[f"{name}_{at}"] for at in layers) for name in NetworkScorer._fields))
    numeric = all(array.dtype.kind in "if" and np.isfinite(array).all() for array in arrays.values())
    if scorer is None or not numeric or not scorer.fits(n_columns):
        raise InputError("The model's arrays do not fit together. Fit the model again.")
    return scorer
