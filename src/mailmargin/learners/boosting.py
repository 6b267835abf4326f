"""AdaBoost over C4.5 trees, as in Fig. 1 of Drucker, Wu and Vapnik."""

import math
from collections.abc import Collection
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from mailmargin.learners.attributes import AttributeLearner
from mailmargin.learners.c45.builder import TreeBuilder
from mailmargin.learners.c45.estimator import TREE_RANGES
from mailmargin.learners.c45.tree import Rows, Tree, as_rows, positive_shares


class BoostedC45(AttributeLearner):
    """Each tree learns from rows drawn by weight and is judged on all rows, until their vote gets every row right.

    The paper leaves two rounds undefined. A tree with no error gets a vote that outweighs all the others, and ends
    the run. A tree with an error of a half or more is dropped, and the weights start again from equal.

    n_rounds: the most trees to try.
    stop_at_zero_error: False goes on to `n_rounds`. Three trees can get every row right, and rank coarsely.
    The other parameters are those of `C45Classifier`.

    Fitting sets `trees_`, `n_trees_`, each tree's weighted `errors_` and vote `alphas_`, and `training_error_`.
    """

    _ranges: ClassVar = {**TREE_RANGES, "n_rounds": (1, np.inf)}

    def __init__(
        self,
        n_rounds: int = 100,
        *,
        stop_at_zero_error: bool = True,
        confidence: float | None = 0.25,
        min_leaf: float = 2,
        nominal: Collection[int | str] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_rounds = n_rounds
        self.stop_at_zero_error = stop_at_zero_error
        self.confidence = confidence
        self.min_leaf = min_leaf
        self.nominal = nominal
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        matrix = self._encoded(X, fitting=True)
        truth = self._begin_fit(matrix, y)
        builder = TreeBuilder(matrix, truth, self.encoding_.level_counts(), self.min_leaf)
        random = check_random_state(self.random_state)
        signs = np.where(truth, 1, -1)
        distribution = equal = np.full(len(truth), 1 / len(truth))
        margins = np.zeros(len(truth))
        self.trees_: list[Tree] = []
        self.errors_: list[float] = []
        self.alphas_: list[float] = []
        for _ in range(self.n_rounds):
            drawn = random.choice(len(truth), len(truth), p=distribution)
            tree = builder.build(np.bincount(drawn, minlength=len(truth)), self.confidence)
            votes = _votes(tree, builder.table)
            error = float(distribution[votes != signs].sum())
            if error >= 0.5 - 1e-9:
                distribution = equal
                continue
            alpha = 0.5 * math.log((1 - error) / error) if error > 0 else 1 + sum(self.alphas_)
            self._add(tree, error, alpha)
            margins += alpha * votes
            if error == 0 or (self.stop_at_zero_error and (margins * signs > 0).all()):
                break
            distribution = distribution * np.exp(-alpha * votes * signs)
            distribution /= distribution.sum()
        if not self.trees_:  # No tree beat chance, so the last is as good as any.
            self._add(tree, error, 1.0)
            margins += votes
        self.n_trees_ = len(self.trees_)
        self.training_error_ = float(np.mean((margins > 0) != truth))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The weighted vote, from -1 to 1."""
        table = as_rows(self._encoded(X))
        votes = (alpha * _votes(tree, table) for tree, alpha in zip(self.trees_, self.alphas_, strict=True))
        return np.asarray(sum(votes)) / sum(self.alphas_)

    def _add(self, tree: Tree, error: float, alpha: float) -> None:
        self.trees_.append(tree)
        self.errors_.append(error)
        self.alphas_.append(alpha)


def _votes(tree: Tree, table: Rows) -> np.ndarray:
    return np.where(positive_shares(tree, table, np.arange(len(table.starts) - 1)) > 0.5, 1, -1)
