"""Stepwise logistic regression as a scikit-learn classifier, and its choice of columns as a transformer."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mailmargin.learners.base import FLOATS, Learner
from mailmargin.learners.stepwise import stepwise_fit


class StepwiseLogistic(Learner):
    """Backward elimination by least squares at p > `linear_p`, then by logistic regression at p > `logistic_p`.

    Fitting sets `intercept_` and, with an entry for each column, `support_`, `coef_`, `pvalues_` and the first
    stage's `linear_pvalues_`. A column that was removed has a weight of 0 and a p-value of NaN.
    """

    _ranges: ClassVar = {"linear_p": (0.0, 1.0), "logistic_p": (0.0, 1.0)}

    def __init__(self, linear_p: float = 0.001, logistic_p: float = 0.05) -> None:
        self.linear_p = linear_p
        self.logistic_p = logistic_p

    def fit(self, X: Any, y: ArrayLike) -> Self:
        X = self._numbers(X, fitting=True)
        selection = stepwise_fit(X, self._begin_fit(X, y), self.linear_p, self.logistic_p)
        self.support_ = np.isin(np.arange(X.shape[1]), selection.columns)
        self.coef_ = np.zeros((1, X.shape[1]))
        self.intercept_ = np.array([selection.intercept])
        self.pvalues_, self.linear_pvalues_ = np.full((2, X.shape[1]), np.nan)
        self.coef_[0, selection.columns] = selection.weights
        self.pvalues_[selection.columns] = selection.p_values
        self.linear_pvalues_[selection.linear_columns] = selection.linear_p_values
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of `classes_[1]`."""
        return self._numbers(X)[:, self.support_] @ self.coef_[0, self.support_] + self.intercept_[0]

    def predict_proba(self, X: Any) -> np.ndarray:
        return expit(np.outer(self.decision_function(X), [-1, 1]))


class StepwiseSelector(SelectorMixin, BaseEstimator):
    """Keeps the columns that `StepwiseLogistic` keeps. The fitted regression is `model_`."""

    def __init__(self, linear_p: float = 0.001, logistic_p: float = 0.05) -> None:
        self.linear_p = linear_p
        self.logistic_p = logistic_p

    def fit(self, X: Any, y: ArrayLike) -> Self:
        X = validate_data(self, X, accept_sparse="csr", dtype=FLOATS)
        self.model_ = StepwiseLogistic(self.linear_p, self.logistic_p).fit(X, y)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.support_
