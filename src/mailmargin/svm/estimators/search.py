"""`GridSearchSVC`."""

import copy
import time
import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv

from mailmargin.support.errors import InputError
from mailmargin.svm.estimators.manual import documented
from mailmargin.svm.estimators.scoring import Unrecorded, metrics_of
from mailmargin.svm.estimators.shared_search import SharedSearch
from mailmargin.svm.estimators.svc import SVC
from mailmargin.svm.estimators.svr import SVR
from mailmargin.svm.stopping import Stop

# The parameters whose fits can share their work.
_SHARED = {"C", "gamma", "kernel", "degree", "coef0", "epsilon"}


@documented(
    "cv_results_, best_index_, best_params_, best_score_, best_estimator_, scorer_, n_splits_, refit_time_\n"
    "    As in `GridSearchCV`. Shared fits have no times of their own, so each is given the average.\n"
    "shared_ : bool\n    Whether the fits shared their work.\n",
    ending=False,
    estimator=("an SVC or SVR, or any other estimator", "Its `time_limit` bounds a shared search, then the last fit."),
    param_grid=("dict, or a list of them", "The values to try for each parameter."),
    scoring=("a scorer or its name, several of them, or None", "None is accuracy, or R^2 in regression."),
    n_jobs=("int or None", "The cores to use. None leaves that to the estimator."),
    refit=(
        "bool, a scorer's name or a function",
        "Whether to fit `best_estimator_` on all the rows. With several scorers, which one chooses it. A function is "
        "given `cv_results_`, and returns `best_index_`.",
    ),
    cv=("int, a splitter or a list of splits", "A number means that many folds, which a classifier stratifies."),
    verbose=("int", "Show the search's progress."),
    pre_dispatch=("int or str", "How many fits may wait at once, when they do not share their work."),
    error_score=('float or "raise"', "The score of a fit that fails."),
    return_train_score=("bool", "Score the training rows too."),
)
class GridSearchSVC(GridSearchCV):
    """scikit-learn's `GridSearchCV`, faster because its fits share distances and start from each other.

    They do so for an `SVC` or `SVR` whose grid varies C, gamma, kernel, degree, coef0 or epsilon, when each scorer is
    a metric of predictions or margins. Any other search runs exactly as `GridSearchCV` does. After a shared search,
    `stop_reason_` says how its fits ended.
    """

    scorer_: Any

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = 5,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator, param_grid, scoring=scoring, n_jobs=n_jobs, refit=refit, cv=cv, verbose=verbose,
            pre_dispatch=pre_dispatch, error_score=error_score, return_train_score=return_train_score,
        )  # fmt: skip

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A search that 0.1.0 pickled has fewer parameters and attributes."""
        if "return_train_score" not in state:
            state = vars(type(self)(None, None)) | state
            if "cv_results_" in state:
                scorer = check_scoring(state["estimator"], state["scoring"])
                state |= {"scorer_": scorer, "multimetric_": False, "shared_": True}
        super().__setstate__(state)

    @property
    def classes_(self) -> np.ndarray:
        """A shared search knows them even without a refit."""
        return vars(self)["classes_"] if "classes_" in vars(self) else super().classes_

    @property
    def n_features_in_(self) -> int:
        return vars(self)["n_features_in_"] if "n_features_in_" in vars(self) else super().n_features_in_

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """Score every candidate on every split. `sample_weight` goes to the fits and the scorers, `groups` to `cv`."""
        for fitted in [name for name in vars(self) if name.endswith("_")]:
            del self.__dict__[fitted]
        search = self
        if self._might_share(params):
            splits = list(check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y, groups))
            if self._fit_shared(X, y, sample_weight, splits):
                return self._finish(X, y, sample_weight)
            if isinstance(self.cv, Iterator):  # The ordinary search could not read it again.
                search = copy.copy(self).set_params(cv=splits)
        given = {"sample_weight": sample_weight, "groups": groups}
        GridSearchCV.fit(search, X, y, **{name: value for name, value in given.items() if value is not None}, **params)
        self.__dict__.update({name: value for name, value in vars(search).items() if name.endswith("_")})
        self.shared_ = False
        return self

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """The best estimator's score, by the measure that chose it."""
        if sample_weight is None:
            return super().score(X, y, **params)
        if get_config()["enable_metadata_routing"]:
            return super().score(X, y, sample_weight=sample_weight, **params)
        scorer = self.scorer_[self.refit] if self.multimetric_ else self.scorer_
        return scorer(self.best_estimator_, X, y, sample_weight=sample_weight)

    def _might_share(self, params: dict[str, Any]) -> bool:
        if type(self.estimator) not in (SVC, SVR) or params or get_config()["enable_metadata_routing"]:
            return False
        kernels = [self.estimator.kernel]
        for candidate in ParameterGrid(self.param_grid):
            if not candidate.keys() <= _SHARED & vars(self.estimator).keys():
                return False
            kernels.append(candidate.get("kernel", kernels[0]))
        has_own_kernel = any(callable(kernel) or kernel == "precomputed" for kernel in kernels)
        return len(kernels) > 1 and (not has_own_kernel or all(kernel == kernels[0] for kernel in kernels))

    def _fit_shared(self, X: Any, y: Any, sample_weight: Any, splits: list[Any]) -> bool:
        """False if the ordinary search must run instead. That is also the one to report, or pass over, a bad fit."""
        base = clone(self.estimator)
        base.verbose = base.verbose or self.verbose
        base.n_jobs = base.n_jobs if self.n_jobs is None else self.n_jobs
        training = base.read_training(X, y, sample_weight)
        candidates = list(ParameterGrid(self.param_grid))
        started = time.perf_counter()
        try:
            metrics = metrics_of(self.scoring, is_classifier(base))
            self.multimetric_ = isinstance(self.scoring, list | tuple | set | dict)
            knows_how_to_choose = not self.multimetric_ or callable(self.refit) or self.refit in (False, *metrics)
            if not splits or not knows_how_to_choose:
                raise Unrecorded
            search = SharedSearch(base, training, splits, metrics, sample_weight is not None, self.return_train_score)
            scores = search.run(candidates)
        except (Unrecorded, InputError):
            return False
        if search.stop == Stop.TIME_LIMIT and all(np.isnan(table).all() for table in scores.values()):
            raise InputError("The time limit came before any cross-validation was complete. Allow more time.")

        self.cv_results_ = _results(candidates, scores, time.perf_counter() - started)
        self.n_splits_ = len(splits)
        self.stop_reason_ = search.stop
        self.shared_ = True
        self.__dict__.update({name: value for name, value in vars(base).items() if name.endswith("_in_")})
        if is_classifier(base):
            self.__dict__["classes_"] = training.classes
        if search.stop != Stop.CONVERGED:
            warnings.warn(f"In the search: {search.stop.advice}", ConvergenceWarning, stacklevel=3)
        return True

    def _finish(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """Choose the best candidate of a shared search, and refit it."""
        results = self.cv_results_
        if self.multimetric_:
            named = self.scoring if isinstance(self.scoring, dict) else {name: name for name in self.scoring}
            self.scorer_ = {name: check_scoring(self.estimator, scorer) for name, scorer in named.items()}
        else:
            self.scorer_ = check_scoring(self.estimator, self.scoring)
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            if not isinstance(self.best_index_, Integral) or not 0 <= int(self.best_index_) < len(results["params"]):
                raise InputError(f"refit must return the index of a candidate, not {self.best_index_!r}.")
        elif self.refit or not self.multimetric_:
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = int(results[f"rank_test_{metric}"].argmin())
            self.best_score_ = float(results[f"mean_test_{metric}"][self.best_index_])
        else:
            return self
        self.best_params_ = results["params"][self.best_index_]
        if self.refit:
            started = time.perf_counter()
            self.best_estimator_ = clone(self.estimator).set_params(**self.best_params_).fit(X, y, sample_weight)
            self.refit_time_ = time.perf_counter() - started
        return self


def _results(candidates: list[dict[str, Any]], scores: dict[str, np.ndarray], seconds: float) -> dict[str, Any]:
    """`GridSearchCV`'s `cv_results_`."""
    fits = next(iter(scores.values())).size
    results: dict[str, Any] = {"mean_fit_time": np.full(len(candidates), seconds / fits)}
    results |= {name: np.zeros(len(candidates)) for name in ("std_fit_time", "mean_score_time", "std_score_time")}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        given = [candidate[name] for candidate in candidates if name in candidate]
        are_numbers = np.array(given).dtype.kind in "iuf"
        column = np.ma.masked_all(len(candidates), np.array(given).dtype if are_numbers else object)
        column[[name in candidate for candidate in candidates]] = np.array(given, column.dtype)
        results[f"param_{name}"] = column
    results["params"] = candidates
    for name, table in scores.items():
        results |= {f"split{split}_{name}": column for split, column in enumerate(table.T)}
        results[f"mean_{name}"] = means = table.mean(axis=1)
        results[f"std_{name}"] = table.std(axis=1)
        if name.startswith("test_"):
            results[f"rank_{name}"] = rankdata(-np.nan_to_num(means, nan=-np.inf), "min").astype(np.int32)
    return results
