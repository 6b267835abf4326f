"""Trees from one set of rows under any weights. Boosting asks for many, so the rows are prepared once."""

from statistics import NormalDist

import numpy as np
from scipy import sparse

from mailmargin.learners.c45.growth import grow
from mailmargin.learners.c45.pruning import collapse, prune
from mailmargin.learners.c45.splits import split_search
from mailmargin.learners.c45.tree import ATTRIBUTE, CHILDREN, Tree, as_rows, without_dead_nodes
from mailmargin.learners.tallies import bin_rows


class TreeBuilder:
    def __init__(self, matrix: sparse.csr_array, truth: np.ndarray, level_counts: np.ndarray, min_leaf: float) -> None:
        self.table = as_rows(matrix)
        self._data = bin_rows(matrix, truth, level_counts)
        self._search = split_search(self._data, min_leaf)
        self._first_bins = np.searchsorted(self._data.bin_attribute, np.arange(len(level_counts) + 1))
        self._has_zero = np.bincount(matrix.indices, minlength=len(level_counts)) < len(truth)

    def build(self, row_weights: np.ndarray, confidence: float | None) -> Tree:
        """A row of weight 2 counts as two rows. Without a `confidence`, the tree is not pruned."""
        rows = np.flatnonzero(row_weights)
        weights = row_weights[rows].astype(np.float64)
        tree = grow(self._data, self.table, rows, weights, self._search)
        collapse(tree)
        self._lower_thresholds(tree)
        if confidence is not None:
            limit = float(confidence), NormalDist().inv_cdf(1 - confidence)
            prune(tree, self.table, self._data.labels, rows, weights, limit)
        return without_dead_nodes(tree)

    def _lower_thresholds(self, tree: Tree) -> None:
        """Move each cut from between two values down to the nearest training value, which reads better."""
        for node in np.flatnonzero((tree.links[:, CHILDREN] > 0) & ~np.isnan(tree.thresholds)):
            attribute, middle = tree.links[node, ATTRIBUTE], tree.thresholds[node]
            values = self._data.bin_value[self._first_bins[attribute] : self._first_bins[attribute + 1]]
            below = values.searchsorted(middle, side="right")
            nearest = values[below - 1] if below else -np.inf
            tree.thresholds[node] = max(nearest, 0.0) if self._has_zero[attribute] and middle >= 0 else nearest
