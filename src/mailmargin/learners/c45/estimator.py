"""One C4.5 tree as a scikit-learn estimator."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from mailmargin.learners.attributes import AttributeLearner
from mailmargin.learners.c45.builder import TreeBuilder
from mailmargin.learners.c45.tree import CHILDREN, as_rows, positive_shares
from mailmargin.learners.conditions import Condition, Test
from mailmargin.support.errors import InputError

TREE_RANGES: dict[str, tuple[float, float]] = {"confidence": (1e-9, 0.5), "min_leaf": (1e-3, np.inf)}


class C45Classifier(AttributeLearner):
    """A gain-ratio tree with error-based pruning. NaN, None and a level not seen in training are unknown values.

    confidence: the lower, the more is pruned; None prunes nothing.
    min_leaf: the weight of rows that at least two branches of a test must have.
    nominal: names or positions of numeric columns that hold codes. Columns of text are always nominal.

    Fitting sets `tree_`, `n_nodes_` and `n_leaves_`.
    """

    _ranges: ClassVar = TREE_RANGES

    def __init__(
        self, confidence: float | None = 0.25, min_leaf: float = 2, nominal: Collection[int | str] | None = None
    ) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf
        self.nominal = nominal

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A row of weight 2 counts as two rows."""
        matrix = self._encoded(X, fitting=True)
        truth = self._begin_fit(matrix, y)
        weights = _row_weights(sample_weight, len(truth))
        used = weights > 0
        builder = TreeBuilder(matrix[used], truth[used], self.encoding_.level_counts(), self.min_leaf)
        self.tree_ = builder.build(weights[used], self.confidence)
        self.n_nodes_ = len(self.tree_.links)
        self.n_leaves_ = int((self.tree_.links[:, CHILDREN] == 0).sum())
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The share of each class among the training rows of the leaf."""
        matrix = self._encoded(X)
        shares = positive_shares(self.tree_, as_rows(matrix), np.arange(matrix.shape[0])).clip(0, 1)
        return np.column_stack([1 - shares, shares])

    def decision_function(self, X: Any) -> np.ndarray:
        """From -1 to 1."""
        return 2 * self.predict_proba(X)[:, 1] - 1

    def describe(self, feature_names: Sequence[str] | None = None) -> str:
        """The tree as indented text. A leaf shows its class, then its training rows and how many it gets wrong."""
        check_is_fitted(self)
        return "\n".join(self._lines(self._column_names(feature_names)))

    def _lines(self, names: list[str]) -> Iterator[str]:
        attributes = self.encoding_.attributes()
        links, thresholds, weights = self.tree_
        waiting = [(0, -1, "always")]
        while waiting:
            node, depth, test = waiting.pop()
            attribute, first, count = links[node]
            line = "|   " * depth + test
            if not count and weights[node].any():
                label = self.classes_[weights[node].argmax()]
                yield f"{line}: {label} ({weights[node].sum():.6g} rows, {weights[node].min():.6g} wrong)"
            elif count and node:
                yield line
            for branch in reversed(range(count)):
                if np.isnan(thresholds[node]):
                    condition = Condition(attribute, Test.EQUAL, branch)
                else:
                    condition = Condition(attribute, Test.ABOVE if branch else Test.AT_MOST, thresholds[node])
                waiting.append((first + branch, depth + 1, condition.text(attributes, names)))


def _row_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, ensure_non_negative=True)
    if weights.shape != (rows,) or not weights.any():
        raise InputError("Give one sample weight for each row, not all of them zero.")
    return weights
