"""`GridSearchSVC` against scikit-learn's `GridSearchCV` of its own `SVC`."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import svm as reference
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mailmargin.svm import SVC, GridSearchSVC

GRID = [{"C": [0.5, 8], "gamma": [0.01, 0.3]}, {"kernel": ["poly"], "gamma": [0.1], "degree": [2], "C": [1]}]


def data(classes=2):
    X, y = make_classification(240, 8, n_informative=5, n_classes=classes, random_state=0)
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


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param_grid": {"tol": [0.1]}}, "Use GridSearchCV for tol"),
        ({"param_grid": {"C": [-1]}}, "'C' must be"),
        ({"param_grid": {"kernel": ["precomputed"]}}, "cannot be varied"),
        ({"cv": ShuffleSplit(5, test_size=0.5, random_state=0)}, "at most once"),
        ({"scoring": "neg_log_loss"}, "probabilities"),
        ({"estimator": reference.SVC()}, "mailmargin SVC"),
    ],
)
def test_says_what_it_cannot_search(options, message):
    with pytest.raises(ValueError, match=message):
        GridSearchSVC(**{"estimator": SVC(), "param_grid": {"C": [1]}} | options).fit(*data())
