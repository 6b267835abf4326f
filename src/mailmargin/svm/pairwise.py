"""A fitted kernel model in LIBSVM's layout: one machine for each pair of classes.

Classes are numbered from 0. A pair's margin is positive for its first class, as in LIBSVM's model files and
scikit-learn's attributes. A regression or one-class model is a single pair whose vectors are all in the first class.
"""

import functools
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.support.threads import slices
from mailmargin.svm.compute.inputs import as_matrix, row_range
from mailmargin.svm.compute.stored import sums_by_group
from mailmargin.svm.expansion import GroupSums
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.linear_kernel import WIDEST

# Half a million machines. More classes than this are a column of measurements.
MAX_CLASSES = 1000
# Sums for a batch of rows (32 MB), which are twice as many as its margins.
_BATCH_SUMS = 1 << 22


@functools.lru_cache(maxsize=8)
def class_pairs(count: int) -> np.ndarray:
    """[pairs, 2]: (0, 1), (0, 2) ... (1, 2) ..."""
    if count > MAX_CLASSES:
        raise InputError(f"The labels have {count:,} values, and the limit is {MAX_CLASSES:,} classes. Group them.")
    return np.column_stack(np.triu_indices(count, 1))


@dataclass
class PairwiseModel:
    kernel: Kernel
    vectors: Any  # The support vectors, class by class. With a precomputed kernel, their columns in it.
    counts: np.ndarray  # How many each class has.
    coefficients: np.ndarray  # [classes - 1, vectors]: each vector against each other class, in order.
    intercepts: np.ndarray  # [pairs]
    weights: np.ndarray | None = None  # [pairs, columns]: a linear kernel's, if the coefficients cannot give them.

    def __reduce__(self) -> tuple:
        return type(self), (self.kernel, self.vectors, self.counts, self.coefficients, self.intercepts, self.weights)

    def margins(self, rows: Any, n_jobs: int | None = None, device: str = "cpu") -> np.ndarray:
        """[rows, pairs], for an array or a CSR matrix with no repeats."""
        count, width = rows.shape
        pairs = len(self.intercepts)
        if pairs == 0:
            return np.empty((count, 0))
        if self.weights is not None or (self.kernel.name == "linear" and device == "cpu" and pairs * width <= WIDEST):
            return rows @ self._weights_by_column + self.intercepts
        if pairs == 1:
            return self._sums(rows, n_jobs, device)[:, 0] + self.intercepts
        margins = np.empty((count, pairs))
        firsts, seconds = class_pairs(len(self.counts)).T
        for part in slices(count, _BATCH_SUMS // (2 * pairs)):
            sums = self._sums(row_range(rows, part), n_jobs, device)
            np.add(sums[:, firsts, seconds - 1], sums[:, seconds, firsts], out=margins[part])
        margins += self.intercepts
        return margins

    @property
    def linear_weights(self) -> np.ndarray:
        """[pairs, columns], for the linear kernel."""
        return self._weights_by_column.T

    def portable(self) -> "PairwiseModel":
        """The same margins from coefficients alone, as other programs need. Any weights become the vectors."""
        if self.weights is None:
            return self
        firsts, seconds = class_pairs(len(self.counts)).T
        coefficients = np.zeros((len(self.counts) - 1, len(firsts)))
        coefficients[seconds - 1, np.arange(len(firsts))] = 1
        counts = np.bincount(firsts, minlength=len(self.counts))
        return PairwiseModel(self.kernel, self.weights, counts, coefficients, self.intercepts)

    def _sums(self, rows: Any, n_jobs: int | None, device: str) -> np.ndarray:
        """[rows, groups, classes - 1]: each group's part of its pairs' margins."""
        if self.kernel.name == "precomputed":
            return sums_by_group(np.ascontiguousarray(rows), self.vectors, self._starts, self._by_vector)
        return self._group_sums.of(rows, n_jobs, device)

    @cached_property
    def _starts(self) -> np.ndarray:
        """Where each group of vectors begins. A group serves the same pairs: it is a class or, of two, both."""
        starts = np.append(0, np.cumsum(self.counts))
        return starts[::2].copy() if len(self.counts) == 2 else starts

    @cached_property
    def _by_vector(self) -> np.ndarray:
        return np.array(self.coefficients.T, order="C")

    @cached_property
    def _group_sums(self) -> GroupSums:
        return GroupSums(self.kernel, as_matrix(self.vectors), self._by_vector, self._starts)

    @cached_property
    def _weights_by_column(self) -> np.ndarray:
        if self.weights is not None:
            return np.ascontiguousarray(self.weights.T)
        weights = np.zeros((self.vectors.shape[1], len(self.intercepts)))
        for group, (first, end) in enumerate(pairwise(self._starts)):
            served = (class_pairs(len(self.counts)) == group).any(axis=1)
            weights[:, served] += self.vectors[first:end].T @ self._by_vector[first:end]
        return weights
