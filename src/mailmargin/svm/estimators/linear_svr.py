"""`LinearSVR`."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from mailmargin.svm.estimators.inputs import read_training
from mailmargin.svm.estimators.linear_base import LinearEstimator
from mailmargin.svm.estimators.manual import LINEAR_MAX_ITER, documented
from mailmargin.svm.estimators.parameters import check_parameters, finite_cost, one_of, seed_from
from mailmargin.svm.linear.regression import solve_regression

# Each loss, and the classifier's loss that it is solved as.
_LOSSES = {"epsilon_insensitive": "hinge", "squared_epsilon_insensitive": "squared_hinge"}


@documented(
    "coef_ : array [columns]\nintercept_ : array [1]\nn_iter_ : int\n",
    loss=('"epsilon_insensitive" or "squared_epsilon_insensitive"', "An error beyond epsilon, or the square of that."),
    max_iter=LINEAR_MAX_ITER,
    tol=("float", "Stop when no row violates the optimality conditions by more than this share of y's deviation."),
)
class LinearSVR(RegressorMixin, LinearEstimator):
    """Linear support vector regression, with an unpenalised intercept."""

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = -1,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit X [rows, columns] to the values y. A row's weight acts as that many copies of it."""
        check_parameters(vars(self), loss=one_of(*_LOSSES))
        rows, values, weights = read_training(self, X, y, sample_weight).data
        with self.running() as budget:
            solution = solve_regression(
                rows, values, finite_cost(self.C) * weights, self.epsilon, loss=_LOSSES[self.loss],
                fit_intercept=self.fit_intercept, tol=self.tol, budget=budget, seed=seed_from(self.random_state),
                n_jobs=self.n_jobs,
            )  # fmt: skip
        self.coef_ = solution.weights
        self.intercept_ = np.array([solution.intercept])
        self.n_iter_ = solution.iterations
        self._report(solution.stop, solution.violation)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """[rows]"""
        return self._margins(X)[:, 0]
