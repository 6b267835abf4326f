"""`GridSearchSVC` against scikit-learn's `GridSearchCV` of its own `SVC`."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import svm as reference
from sklearn.base import is_regressor
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mailmargin.svm import SVC, SVR, GridSearchSVC, NuSVC

GRID = [{"C": [0.5, 8], "gamma": [0.01, 0.3]}, {"kernel": ["poly"], "gamma": [0.1], "degree": [2], "C": [1]}]


def data(classes=2, count=240):
    X, y = make_classification(count, 8, n_informative=5, n_classes=classes, random_state=0)
    return X, np.array(["pear", "apple", "fig", *"uvwxyz"])[y]


@pytest.mark.parametrize(("classes", "scoring"), [(2, None), (2, "roc_auc"), (3, None), (3, "f1_macro"), (9, None)])
def test_gives_the_results_of_grid_search_cv(classes, scoring):
    X, y = data(classes)
    ours = GridSearchSVC(SVC(tol=1e-5), GRID, scoring=scoring).fit(X, y)
    theirs = GridSearchCV(reference.SVC(tol=1e-5), GRID, scoring=scoring).fit(X, y)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for column in ("split0_test_score", "mean_test_score", "std_test_score", "rank_test_score"):
        np.testing.assert_allclose(ours.cv_results_[column], theirs.cv_results_[column], atol=1e-3)
    assert ours.best_params_ == theirs.best_params_
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-3)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("classes", [2, 9])
def test_takes_groups_weights_and_a_precomputed_kernel(classes):
    X, y = data(classes)
    gram, groups, weights = rbf_kernel(X, gamma=0.1), np.arange(240) // 20, 1.0 + np.arange(240) % 3
    ours, theirs = (
        search(svc(kernel="precomputed", tol=1e-5), {"C": [0.1, 3]}, cv=GroupKFold(3))
        .fit(gram, y, groups=groups, sample_weight=weights)
        .cv_results_["mean_test_score"]
        for search, svc in ((GridSearchSVC, SVC), (GridSearchCV, reference.SVC))
    )
    np.testing.assert_allclose(ours, theirs)


def test_ends_a_pipeline_and_gives_probabilities_when_its_svc_does():
    X, y = data()
    search = GridSearchSVC(SVC(calibrate=True, solver="lowrank", rank=100), {"C": [1e-4, 3]})
    assert make_pipeline(StandardScaler(), search).fit(X, y).predict_proba(X).shape == (240, 2)
    assert search.best_params_ == {"C": 3}
    assert not hasattr(GridSearchSVC(SVC(), {}), "predict_proba")


@pytest.mark.parametrize("solver", ["exact", "lowrank"])
def test_a_time_limit_leaves_the_unfinished_candidates_unscored(solver, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr("mailmargin.svm.stopping.time", SimpleNamespace(monotonic=lambda: next(clock)))
    grid = {"gamma": [0.01, 0.03, 0.1, 0.3]}
    GridSearchSVC(SVC(solver=solver, n_jobs=1), grid, refit=False).fit(*data())
    with pytest.warns(ConvergenceWarning, match="time limit"):
        search = GridSearchSVC(SVC(solver=solver, n_jobs=1, time_limit=0.6 * next(clock)), grid).fit(*data())
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [False, False, True, True]
    assert search.best_index_ < 2


def assert_same_search(ours, theirs, atol=1e-3):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for column, expected in theirs.cv_results_.items():
        if column.startswith("param"):
            assert list(ours.cv_results_[column]) == list(expected)
        elif not column.endswith("_time"):
            np.testing.assert_allclose(ours.cv_results_[column], expected, atol=atol, err_msg=column)
    for name in ("best_index_", "best_params_", "n_splits_", "multimetric_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    assert getattr(ours, "best_score_", 0) == pytest.approx(getattr(theirs, "best_score_", 0), abs=atol)


@pytest.mark.parametrize(("classes", "count"), [(2, 600), (3, 200), (3, 780)])
@pytest.mark.parametrize(
    "options",
    [
        {"cv": ShuffleSplit(3, test_size=0.4, train_size=0.5, random_state=0), "return_train_score": True},
        {"cv": TimeSeriesSplit(3), "scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"},
        {"cv": [(np.arange(150) // 2 * 2, np.arange(150, 200))], "scoring": make_scorer(cohen_kappa_score)},
        {"cv": 2, "scoring": {"a": "accuracy", "b": "balanced_accuracy"}, "refit": False},
        {"cv": 2, "refit": lambda results: results["mean_test_score"].argmin(), "n_jobs": 1},
    ],
    ids=["overlapping", "in time", "bootstrap", "no refit", "chosen refit"],
)
def test_shares_its_fits_with_any_splitter_and_metrics(classes, count, options):
    X, y = data(classes, count)
    grid = {"C": [0.5, 8], "gamma": [0.01, 0.3]}
    ours = GridSearchSVC(SVC(tol=1e-6), grid, **options).fit(X, y)
    assert ours.shared_
    assert_same_search(ours, GridSearchCV(reference.SVC(tol=1e-6), grid, **options).fit(X, y))


@pytest.mark.parametrize("count", [120, 520])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_tunes_an_svr(count, scoring):
    X, y = make_friedman1(count, noise=1, random_state=0)
    grid, weights = {"C": [1, 10], "gamma": ["auto", 1], "epsilon": [0.1, 2]}, 1.0 + np.arange(count) % 2
    ours = GridSearchSVC(SVR(), grid, scoring=scoring, cv=3).fit(X, y, weights)
    theirs = GridSearchCV(reference.SVR(), grid, scoring=scoring, cv=3).fit(X, y, sample_weight=weights)
    assert ours.shared_
    assert is_regressor(ours)
    assert_same_search(ours, theirs)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-3)


@pytest.mark.parametrize(
    ("estimator", "grid", "scoring"),
    [
        (SVC(), {"class_weight": [None, {"pear": 9}]}, None),
        (SVC(calibrate=True), {"C": [0.1, 3]}, "neg_log_loss"),
        (NuSVC(), {"nu": [0.2, 0.6]}, None),
        (make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.1, 3]}, None),
    ],
    ids=["another parameter", "probabilities", "another machine", "a pipeline"],
)
def test_runs_the_ordinary_search_when_it_cannot_share(estimator, grid, scoring):
    X, y = data()
    ours = GridSearchSVC(estimator, grid, scoring=scoring, cv=KFold(3).split(X)).fit(X, y)
    assert not ours.shared_
    assert_same_search(ours, GridSearchCV(estimator, grid, scoring=scoring, cv=KFold(3)).fit(X, y), 0)


def test_a_candidate_that_cannot_be_fitted_gets_the_error_score():
    with pytest.warns(FitFailedWarning):
        search = GridSearchSVC(SVC(), {"C": [-1, 1]}, error_score=0).fit(*data())
    assert search.cv_results_["mean_test_score"][0] == 0
    with pytest.raises(ValueError, match="'C' must be"):
        search.set_params(error_score="raise").fit(*data())


def test_a_linear_kernel_among_others_still_learns_beside_a_timestamp():
    X, y = data(count=600)
    stamped = np.column_stack([X, np.random.default_rng(0).uniform(1.6e9, 1.7e9, 600)])
    search = GridSearchSVC(SVC(), {"kernel": ["rbf", "linear"]}).fit(stamped, y)
    assert search.best_score_ == pytest.approx(cross_val_score(reference.SVC(kernel="linear"), X, y).mean(), abs=0.02)
