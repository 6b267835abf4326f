"""`LinearSVC`."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from mailmargin.ranking.calibration import Sigmoid, logistic
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.svm.estimators.base import MarginClassifier, gives_probabilities
from mailmargin.svm.estimators.inputs import Training, read_training
from mailmargin.svm.estimators.linear_base import LinearEstimator
from mailmargin.svm.estimators.manual import LINEAR_MAX_ITER, documented
from mailmargin.svm.estimators.parameters import check_parameters, finite_cost, one_of, seed_from
from mailmargin.svm.linear.l1 import solve_l1
from mailmargin.svm.linear.problem import LinearSolution, LinearState
from mailmargin.svm.linear.rows import Rows, as_rows, margins
from mailmargin.svm.linear.solver import LOSSES, solve_linear
from mailmargin.svm.multiclass.sigmoids import calibration_folds, fit_weighted_sigmoids
from mailmargin.svm.stopping import Budget, Stop


@documented(
    "coef_ : array [1 for two classes, else classes; columns]\nintercept_ : array [1, or classes]\n"
    "classes_ : array [classes]\nclass_weight_ : array [classes]\nn_iter_ : int\n",
    penalty=('"l2" or "l1"', '"l1" leaves most weights at exactly zero. It needs the squared hinge.'),
    loss=('"squared_hinge" or "hinge"', "How far a row falls short of the margin, squared or as it is."),
    max_iter=LINEAR_MAX_ITER,
)
class LinearSVC(MarginClassifier, LinearEstimator):
    """A linear SVM with an unpenalised intercept. Several classes are fitted one against the rest."""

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
        """Fit X [rows, columns] to the labels y. A row's weight acts as that many copies of it."""
        check_parameters(vars(self), loss=one_of(*LOSSES))
        if self.penalty == "l1" and (self.loss == "hinge" or self.dual is True):
            raise InputError(
                f"Unsupported set of arguments: penalty='l1', loss={self.loss!r}, dual={self.dual!r}. "
                "With that penalty, use loss='squared_hinge' and dual='auto'."
            )
        training = read_training(self, X, y, sample_weight)
        data = training.data
        rows = as_rows(data.rows)
        costs = finite_cost(self.C) * data.weights
        seed = seed_from(self.random_state)
        positives = [1] if len(training.classes) == 2 else list(range(len(training.classes)))
        starts = self._starts(training) or [None] * len(positives)
        solutions = []
        sigmoids = []
        stops = set()
        with self.running() as budget:
            for positive, start in zip(positives, starts, strict=True):
                solutions.append(self._solve(rows, data.signs(positive), costs, start, seed, budget))
            if self.calibrate:
                for positive, solution in zip(positives, solutions, strict=True):
                    sigmoid, stop = self._calibrate(rows, training, positive, solution, seed, budget)
                    sigmoids.append(sigmoid)
                    stops.add(stop)

        self.classes_ = training.classes
        self.class_weight_ = training.class_weights
        weights = [each.weights for each in solutions]
        self.coef_ = np.stack(weights) if len(weights) > 1 else weights[0][None]  # Millions of weights are not copied.
        self.intercept_ = np.array([each.intercept for each in solutions])
        self.n_iter_ = max(each.iterations for each in solutions)
        self._alphas = [each.alphas for each in solutions] if self.warm_start else []
        self._sigmoids = sigmoids
        self._report(Stop.worst(stops | {each.stop for each in solutions}), max(each.violation for each in solutions))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """[rows] for two classes, where higher means `classes_[1]`; else [rows, classes]."""
        scores = self._margins(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """[rows]: the class with the highest margin."""
        scores = self.decision_function(X)
        return self.classes_[np.where(scores > 0, 1, 0) if scores.ndim == 1 else scores.argmax(axis=1)]

    @available_if(gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, classes], after a fit with `calibrate=True`."""
        scores = self._margins(X)
        slopes, offsets = np.array(self._fitted_sigmoids()).T
        log_odds = scores * slopes + offsets
        if scores.shape[1] == 1:
            return logistic(np.hstack([-log_odds, log_odds]))
        shares = np.maximum(logistic(log_odds), np.finfo(np.float64).tiny)
        return shares / shares.sum(axis=1, keepdims=True)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which is smaller when most weights are zero."""
        self._check_fitted()
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        self._check_fitted()
        if sparse.issparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self

    def _starts(self, training: Training) -> list[Any]:
        """The last fit's states, if they were kept and still suit the rows."""
        kept = getattr(self, "_alphas", []) if self.warm_start else []
        count, width = training.data.rows.shape
        if not kept or self.coef_.shape[1] != width or not np.array_equal(self.classes_, training.classes):
            return []
        return [
            LinearState(weights, intercept, alphas[:count])
            for weights, intercept, alphas in zip(self.densify().coef_, self.intercept_, kept, strict=True)
        ]

    def _solve(
        self, rows: Rows, signs: np.ndarray, costs: np.ndarray, start: LinearState | None, seed: int, budget: Budget
    ) -> LinearSolution:
        learned = signs[costs > 0]
        if self.fit_intercept and (learned == learned[0]).all():  # A bootstrap can leave a single class.
            return LinearSolution(np.zeros(rows.width), float(learned[0]), np.zeros(0), 0, 0.0, Stop.CONVERGED)
        shared: dict[str, Any] = {"fit_intercept": self.fit_intercept, "tol": self.tol, "n_jobs": self.n_jobs}
        if self.penalty == "l1":
            return solve_l1(rows, signs, costs, start=start, budget=budget, **shared)
        return solve_linear(rows, signs, costs, loss=self.loss, start=start, budget=budget, seed=seed, **shared)

    def _calibrate(
        self, rows: Rows, training: Training, positive: int, whole: LinearSolution, seed: int, budget: Budget
    ) -> tuple[Sigmoid, Stop]:
        data = training.data
        signs = data.signs(positive)
        counted = np.flatnonzero(data.weights)
        truth = signs[counted] > 0
        folds = calibration_folds(np.where(truth, 1, 0), seed)
        scores = margins(rows, whole.weights, counted, self.n_jobs) + whole.intercept  # For the rows in no fold.
        stops = set()
        for fold in progress.track(np.unique(folds[folds >= 0]), "Calibrating"):
            held_out = counted[folds == fold]
            costs = finite_cost(self.C) * data.weights
            costs[held_out] = 0
            part = self._solve(rows, signs, costs, None, seed, budget)
            scores[folds == fold] = margins(rows, part.weights, held_out, self.n_jobs) + part.intercept
            stops.add(part.stop)
        return fit_weighted_sigmoids(truth[None], scores[None], training.repeats[None, counted])[0], Stop.worst(stops)
