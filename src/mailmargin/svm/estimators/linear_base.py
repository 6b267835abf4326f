"""What the two linear estimators share."""

from typing import Any

import numpy as np

from mailmargin.svm.compute.inputs import is_sparse
from mailmargin.svm.estimators import export
from mailmargin.svm.estimators.base import MarginEstimator
from mailmargin.svm.estimators.inputs import read_rows
from mailmargin.svm.linear.rows import as_rows, margins


class LinearEstimator(MarginEstimator):
    coef_: Any
    intercept_: np.ndarray

    def to_sklearn(self) -> Any:
        """This fitted model as scikit-learn's class of the same name, which needs no Mailmargin to load or predict.

        That class has no probabilities.
        """
        self._check_fitted()
        return export.linear_estimator(self)

    def _margins(self, X: Any) -> np.ndarray:
        """[rows, machines]"""
        self._check_fitted()
        rows = read_rows(self, X)
        if is_sparse(self.coef_):
            products = rows @ self.coef_.T
            return (products.toarray() if is_sparse(products) else products) + self.intercept_
        rows = as_rows(rows)
        products = [margins(rows, weights, n_jobs=self.n_jobs) for weights in np.atleast_2d(self.coef_)]
        return np.array(products).T + self.intercept_

    def _max_iter_warning(self) -> str:
        return "Liblinear failed to converge, increase the number of iterations."
