"""RIPPER as a scikit-learn estimator."""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mailmargin.learners.attributes import AttributeLearner
from mailmargin.learners.conditions import Test
from mailmargin.learners.ripper.induction import Constraints, Induction
from mailmargin.learners.ripper.priors import Priors
from mailmargin.learners.ripper.rules import Coverage, tidied
from mailmargin.support.errors import InputError


class Ripper(AttributeLearner):
    """If-then rules for one class, with the other as the default. Words are sets in a cell, or columns of 0 and 1.

    loss_ratio: the cost of wrongly predicting `classes_[1]` (ham misfiled) over the cost of missing it.
    n_passes: optimisation passes.
    rules_for: the label that the rules describe; by default the rarer.
    nominal: names or positions of numeric columns that hold codes. Columns of text are always nominal.

    Prior constraints, where a test is one of "<=", ">", "=", "has" and "lacks":
    given_rules: rules that always stand, each a list of (column, test, value).
    forbid: what no learned rule may ask, each a column, (column, test) or (column, "has" or "lacks", word).
    absent_words: whether a learned rule may ask that a word be absent.
    max_conditions, min_cover: the longest a learned rule may be, and the fewest rows that it must get right.

    Fitting sets `rules_`, `rules_for_`, and `counts_`: the training rows (wrong, right) of each rule and the default.
    """

    _ranges: ClassVar = {
        "loss_ratio": (1e-6, 1e6),
        "n_passes": (0, np.inf),
        "max_conditions": (1, np.inf),
        "min_cover": (1, np.inf),
    }

    def __init__(
        self,
        loss_ratio: float = 1.0,
        n_passes: int = 2,
        *,
        rules_for: Any = None,
        nominal: Collection[int | str] | None = None,
        given_rules: Sequence[Sequence[tuple]] = (),
        forbid: Sequence[Any] = (),
        absent_words: bool = True,
        max_conditions: int | None = None,
        min_cover: int = 2,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.loss_ratio = loss_ratio
        self.n_passes = n_passes
        self.rules_for = rules_for
        self.nominal = nominal
        self.given_rules = given_rules
        self.forbid = forbid
        self.absent_words = absent_words
        self.max_conditions = max_conditions
        self.min_cover = min_cover
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        matrix = self._encoded(X, fitting=True)
        second = self._begin_fit(matrix, y)
        self.rules_for_ = self._described_class(second)
        described = second if self.rules_for_ == self.classes_[1] else ~second
        level_counts = self.encoding_.level_counts()
        other_values = np.bincount(matrix.indices[matrix.data != 1], minlength=matrix.shape[1])
        self.binary_ = (other_values == 0) & (level_counts == 0)
        weights = np.where(second, 1.0, self.loss_ratio)
        weights /= weights.mean()
        constraints = self._constraints(row_weight=weights[described][0])
        random = check_random_state(self.random_state)
        induction = Induction(matrix, described, weights, level_counts, constraints, random)
        self.rules_ = [*constraints.given, *map(tidied, induction.learn(self.n_passes))]
        tallies = [np.bincount(described[induction.cover.rule(rule)], minlength=2) for rule in self.rules_]
        default = np.bincount(~described[~induction.cover.any_rule(self.rules_)], minlength=2)
        self.counts_ = np.array([*tallies, default])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The training precision of the surest rule that covers a row, or of the default, signed by its class."""
        cover = Coverage(self._encoded(X))
        precisions = (self.counts_[:, 1] + 1) / (self.counts_.sum(axis=1) + 2)
        margins = np.full(cover.rows, -precisions[-1])
        for position in np.argsort(precisions[:-1]):
            margins[cover.rule(self.rules_[position])] = precisions[position]
        return margins if self.rules_for_ == self.classes_[1] else -margins

    def describe(self, feature_names: Sequence[str] | None = None) -> str:
        """A line for each rule, with the training rows that it covers and how many of those it gets wrong."""
        check_is_fitted(self)
        attributes, names = self.encoding_.attributes(), self._column_names(feature_names)
        lines = []
        for rule in self.rules_:
            tests = (
                test.text(attributes, names, binary=self.binary_[test.attribute] and 0 <= test.value < 1)
                for test in rule
            )
            lines.append(f"{self.rules_for_} if {' and '.join(tests)}")
        lines.append(f"otherwise {self.classes_[self.classes_ != self.rules_for_][0]}")
        counts = (f"({wrong + right} rows, {wrong} wrong)" for wrong, right in self.counts_)
        return "\n".join(map(" ".join, zip(lines, counts, strict=True)))

    def _described_class(self, second: np.ndarray) -> Any:
        if self.rules_for is None:
            if self.given_rules:
                raise InputError("Say which label given_rules describe, with rules_for.")
            return self.classes_[int(second.mean() <= 0.5)]
        if self.rules_for not in self.classes_.tolist():
            raise InputError(f"rules_for is {self.rules_for!r}. Choose one of the labels, {self.classes_.tolist()}.")
        return self.rules_for

    def _constraints(self, row_weight: float) -> Constraints:
        priors = Priors(self.encoding_.attributes(), self._column_number)
        allowed = priors.allowed(self.forbid)
        allowed[self.binary_, Test.AT_MOST] &= self.absent_words
        given = [tuple(map(priors.condition, rule)) for rule in self.given_rules]
        return Constraints(allowed, given, self.max_conditions or np.inf, self.min_cover * row_weight)
