"""`LinearSVC`."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from mailmargin.ranking.calibration import Sigmoid, fit_sigmoid, logistic
from mailmargin.support import progress
from mailmargin.svm.estimators.base import MarginClassifier, Training, gives_probabilities
from mailmargin.svm.estimators.parameters import seed_from
from mailmargin.svm.linear.rows import Rows, as_rows, margins
from mailmargin.svm.linear.solver import LinearSolution, LinearState, solve_linear
from mailmargin.svm.multiclass.cross_validation import calibration_folds
from mailmargin.svm.stopping import Budget, Stop


class LinearSVC(MarginClassifier):
    """A linear SVM with an unpenalised intercept. Several classes are fitted one against the rest.

    The parameters are scikit-learn's. `dual` and `intercept_scaling` have no effect, since the method is chosen from
    the data and the intercept is free. In addition:

    calibrate : fit `predict_proba` on held-out margins.
    warm_start : continue from the last fit, whose rows must come first and in the same order to be of help.
    time_limit : seconds after which `fit` returns the model that it has, with a warning.
    n_jobs : the cores to use; None is all.

    Fitted attributes: `coef_` [1 or classes, columns], `intercept_`, `classes_`, `class_weight_`, `n_iter_`,
    `stop_reason_` and `violation_`.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = -1,
        calibrate: bool = False,
        warm_start: bool = False,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.calibrate = calibrate
        self.warm_start = warm_start
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        training = self.read_training(X, y, sample_weight)
        data, seed = training.data, seed_from(self.random_state)
        rows, costs = as_rows(data.rows), self.C * data.weights
        positives = [1] if len(training.labels) == 2 else list(range(len(training.labels)))
        starts = self._starts(training) or [None] * len(positives)
        solutions, sigmoids, stops = [], [], set()
        with self.running() as budget:
            for positive, start in zip(positives, starts, strict=True):
                solutions.append(self._solve(rows, data.signs(positive), costs, start, seed, budget))
            for positive, solution in zip(positives, solutions, strict=True) if self.calibrate else ():
                sigmoid, stop = self._calibrate(rows, training, positive, solution, seed, budget)
                sigmoids.append(sigmoid)
                stops.add(stop)

        self.classes_, self.class_weight_ = training.labels, training.class_weights
        self.coef_ = np.stack([each.weights for each in solutions]) if solutions[1:] else solutions[0].weights[None]
        self.intercept_ = np.array([each.intercept for each in solutions])
        self.n_iter_ = max(each.iterations for each in solutions)
        self._alphas = [each.alphas for each in solutions] if self.warm_start else []
        self._sigmoids = sigmoids
        self._report(Stop.worst(stops | {each.stop for each in solutions}), max(each.violation for each in solutions))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """[rows] for two classes, where higher means `classes_[1]`; else [rows, classes]."""
        rows = as_rows(self._read_rows(X))
        scores = np.column_stack([margins(rows, weights, n_jobs=self.n_jobs) for weights in self.coef_])
        scores += self.intercept_
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)]

    @available_if(gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        slopes, offsets = np.array(self._fitted_sigmoids()).T
        log_odds = scores.reshape(len(scores), -1) * slopes + offsets
        if scores.ndim == 1:
            return logistic(np.hstack([-log_odds, log_odds]))
        shares = np.maximum(logistic(log_odds), np.finfo(np.float64).tiny)
        return shares / shares.sum(axis=1, keepdims=True)

    def _starts(self, training: Training) -> list[Any]:
        """The last fit's states, if they were kept and still suit the rows."""
        kept = getattr(self, "_alphas", []) if self.warm_start else []
        count, width = training.data.rows.shape
        if not kept or self.coef_.shape[1] != width or not np.array_equal(self.classes_, training.labels):
            return []
        return [
            LinearState(weights, intercept, alphas[:count])
            for weights, intercept, alphas in zip(self.coef_, self.intercept_, kept, strict=True)
        ]

    def _solve(
        self, rows: Rows, signs: np.ndarray, costs: np.ndarray, start: LinearState | None, seed: int, budget: Budget
    ) -> LinearSolution:
        return solve_linear(
            rows, signs, costs, loss=self.loss, fit_intercept=self.fit_intercept, tol=self.tol,
            start=start, budget=budget, seed=seed, n_jobs=self.n_jobs,
        )  # fmt: skip

    def _calibrate(
        self, rows: Rows, training: Training, positive: int, whole: LinearSolution, seed: int, budget: Budget
    ) -> tuple[Sigmoid, Stop]:
        data = training.data
        signs, counted = data.signs(positive), np.flatnonzero(data.weights)
        scores, stops = margins(rows, whole.weights, counted, self.n_jobs) + whole.intercept, set()
        if (folds := calibration_folds(signs[counted] > 0, seed)) is not None:
            for fold in progress.track(range(folds.max() + 1), "Calibrating"):
                held_out, costs = counted[folds == fold], self.C * data.weights
                costs[held_out] = 0
                part = self._solve(rows, signs, costs, None, seed, budget)
                scores[folds == fold] = margins(rows, part.weights, held_out, self.n_jobs) + part.intercept
                stops.add(part.stop)
        return fit_sigmoid(signs[counted], scores, training.repeats[counted]), Stop.worst(stops)
