"""`GridSearchSVC`."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mailmargin.support.errors import InputError
from mailmargin.svm.estimators.base import Training
from mailmargin.svm.estimators.parameters import check_parameters
from mailmargin.svm.estimators.svc import SVC
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.multiclass.cross_validation import held_out_votes
from mailmargin.svm.stopping import Stop

_SEARCHABLE = ("C", "gamma", "kernel", "degree", "coef0")


class GridSearchSVC(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """scikit-learn's `GridSearchCV` for one `SVC`, faster because its fits share distances and start from each other.

    estimator : an `SVC`. Its `time_limit` bounds the search, and then the final fit.
    param_grid : a dict, or a list of them, over C, gamma, kernel, degree and coef0.
    scoring : one scorer or its name, of predictions or margins; None is accuracy.
    cv : a number of stratified folds, or any splitter that holds each row out at most once and trains on the rest.
    refit : fit `best_estimator_` on all the rows.

    Fitted attributes: `cv_results_`, `best_index_`, `best_params_`, `best_score_`, `best_estimator_`, `n_splits_`,
    `classes_` and `stop_reason_`.
    """

    def __init__(
        self, estimator: SVC, param_grid: Any, *, scoring: Any = None, cv: Any = 5, refit: bool = True
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.cv = cv
        self.refit = refit

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        candidates, base = self._candidates(), clone(self.estimator)
        training = base.read_training(X, y, sample_weight)
        folds = _fold_numbers(check_cv(self.cv, y, classifier=True).split(X, y, groups), len(training.repeats))
        scores = self._search(base, training, folds, candidates, weighted=sample_weight is not None)

        self.cv_results_ = _results(candidates, scores)
        self.best_index_ = int(self.cv_results_["rank_test_score"].argmin())
        self.best_params_ = candidates[self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self.n_splits_, self.classes_, self.n_features_in_ = scores.shape[1], training.labels, base.n_features_in_
        if hasattr(base, "feature_names_in_"):
            self.feature_names_in_ = base.feature_names_in_
        if self.stop_reason_ != Stop.CONVERGED:
            warnings.warn(f"In the search: {self.stop_reason_.advice}", ConvergenceWarning, stacklevel=2)
        if self.refit:
            self.best_estimator_ = base.set_params(**self.best_params_).fit(X, y, sample_weight)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return self._best().decision_function(X)

    def predict(self, X: Any) -> np.ndarray:
        return self._best().predict(X)

    @available_if(lambda self: self.estimator.predict_proba)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._best().predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By the same measure as the search."""
        return get_scorer(self.scoring or "accuracy")(self._best(), X, y, sample_weight=sample_weight)

    def _best(self) -> SVC:
        check_is_fitted(self, "best_estimator_", msg="Fit this %(name)s with refit=True before predicting with it.")
        return self.best_estimator_

    def _candidates(self) -> list[dict[str, Any]]:
        if not isinstance(self.estimator, SVC):
            raise InputError("GridSearchSVC takes a mailmargin SVC. Put it last in a Pipeline, or use GridSearchCV.")
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise InputError("GridSearchSVC takes one scorer. Use GridSearchCV for several.")
        candidates = list(ParameterGrid(self.param_grid))
        for candidate in candidates:
            if others := sorted(candidate.keys() - set(_SEARCHABLE)):
                raise InputError(f"GridSearchSVC varies {', '.join(_SEARCHABLE)}. Use GridSearchCV for {others[0]}.")
            check_parameters(candidate)
            kernels = (candidate.get("kernel", self.estimator.kernel), self.estimator.kernel)
            if kernels[0] != kernels[1] and any(callable(kernel) or kernel == "precomputed" for kernel in kernels):
                raise InputError("A precomputed or callable kernel cannot be varied. Set it on the SVC itself.")
        if not candidates:
            raise InputError("param_grid is empty. Give values to try, such as {'C': [1, 10]}.")
        return candidates

    def _search(
        self, base: SVC, training: Training, folds: np.ndarray, candidates: list[dict[str, Any]], weighted: bool
    ) -> np.ndarray:
        """[candidates, folds], with NaN where a time limit came first."""
        points = [(svc.kernel_for(training), float(svc.C)) for svc in (clone(base).set_params(**c) for c in candidates)]
        data, method = base.kernel_input(training), base.method()
        judge = _Judge(self.scoring, training, folds, weighted)
        scores, stops = {}, set()
        with base.running() as budget:
            for costs, kernels in _rectangles(points).items():
                votes, finished, stop = held_out_votes(data, folds, kernels, costs, method, budget)
                winners, margins = base.winners(votes), votes.scores()
                for k, c in np.argwhere(finished):
                    scores[kernels[k], costs[c]] = judge.fold_scores(winners[k, c], margins[k, c])
                stops.add(stop)
                if stop == Stop.TIME_LIMIT:
                    break
        self.stop_reason_ = Stop.worst(stops)
        return np.array([scores.get(point, [np.nan] * (folds.max() + 1)) for point in points])


class _Recorded(ClassifierMixin, BaseEstimator):
    """Answers a scikit-learn scorer with held-out results. Its "rows" are row numbers."""

    def __init__(self, labels: np.ndarray, winners: np.ndarray, margins: np.ndarray) -> None:
        self.classes_, self.winners, self.margins = labels, winners, margins

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.classes_[self.winners[rows]]

    def decision_function(self, rows: np.ndarray) -> np.ndarray:
        return self.margins[rows]

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        raise InputError("GridSearchSVC scores predictions or margins. Use GridSearchCV to score probabilities.")


class _Judge:
    def __init__(self, scoring: Any, training: Training, folds: np.ndarray, weighted: bool) -> None:
        # Accuracy is worked out here, since a scorer's checks would cost more than a small grid's fits.
        self._scorer = None if scoring in (None, "accuracy") else get_scorer(scoring)
        self._training, self._weighted = training, weighted
        self._tests = [np.flatnonzero((folds == fold) & (training.data.weights > 0)) for fold in range(folds.max() + 1)]

    def fold_scores(self, winners: np.ndarray, margins: np.ndarray) -> list[float]:
        classes, labels, repeats = self._training.data.classes, self._training.labels, self._training.repeats
        if self._scorer is None:
            return [repeats[test] @ (winners[test] == classes[test]) / repeats[test].sum() for test in self._tests]
        recorded = _Recorded(labels, winners, margins)
        return [
            self._scorer(
                recorded, test, labels[classes[test]], **{"sample_weight": repeats[test]} if self._weighted else {}
            )
            for test in self._tests
        ]


def _fold_numbers(splits: Any, count: int) -> np.ndarray:
    folds = np.full(count, -1)
    for fold, (train, test) in enumerate(splits):
        if (folds[test] >= 0).any() or not np.array_equal(np.sort(np.append(train, test)), np.arange(count)):
            raise InputError(
                "GridSearchSVC needs folds that hold each row out at most once and train on all the others. "
                "Use GridSearchCV with this splitter."
            )
        folds[test] = fold
    return folds


def _rectangles(points: list[tuple[Kernel, float]]) -> dict[tuple[float, ...], list[Kernel]]:
    """Group the kernels that are tried with the same values of C."""
    costs: dict[Kernel, set[float]] = {}
    for kernel, cost in points:
        costs.setdefault(kernel, set()).add(cost)
    rectangles: dict[tuple[float, ...], list[Kernel]] = {}
    for kernel, values in costs.items():
        rectangles.setdefault(tuple(sorted(values)), []).append(kernel)
    return rectangles


def _results(candidates: list[dict[str, Any]], scores: np.ndarray) -> dict[str, Any]:
    means = scores.mean(axis=1)
    results: dict[str, Any] = {"params": candidates}
    for name in sorted({name for candidate in candidates for name in candidate}):
        values = np.array([candidate.get(name) for candidate in candidates], object)
        results[f"param_{name}"] = np.ma.masked_array(values, [name not in candidate for candidate in candidates])
    results |= {f"split{fold}_test_score": column for fold, column in enumerate(scores.T)}
    ranks = rankdata(-np.nan_to_num(means, nan=-np.inf), "min").astype(np.int32)
    return results | {"mean_test_score": means, "std_test_score": scores.std(axis=1), "rank_test_score": ranks}
