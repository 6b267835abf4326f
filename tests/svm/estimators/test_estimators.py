"""`SVC` and `LinearSVC` as a scikit-learn user meets them."""

import itertools
import pickle
import re
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import svm as reference
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from mailmargin.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, Stop
from mailmargin.svm.kernels import Kernel
from tests.svm.problems import dense, kernel_values

FAMILY = [SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR]
BOTH = pytest.mark.parametrize("estimator", [SVC, LinearSVC])


def data(classes=2, count=300, width=8, **options):
    return make_classification(count, width, n_informative=5, n_classes=classes, random_state=0, **options)


@pytest.mark.parametrize(
    "model",
    [
        *(kind() for kind in FAMILY if kind is not NuSVC),
        NuSVC(nu=0.3),  # One check's weights make classes too unequal for the default.
        LinearSVC(loss="hinge"),
        LinearSVC(penalty="l1"),
        SVC(kernel="precomputed"),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:class_weight has no effect")
def test_passes_the_estimator_checks(model):
    excused = {"check_class_weight_classifiers": "class_weight has no effect, as in scikit-learn's NuSVC"}
    results = check_estimator(
        model, on_skip=None, on_fail=None, expected_failed_checks=excused if isinstance(model, NuSVC) else {}
    )
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []
    assert sum(each["status"] == "passed" for each in results) > 45


@pytest.mark.parametrize("ours", FAMILY)
def test_takes_every_parameter_of_scikit_learn(ours):
    theirs = getattr(reference, ours.__name__)()
    assert ours(**theirs.get_params()).fit(*data()).stop_reason_ == Stop.CONVERGED


@pytest.mark.parametrize("estimator", FAMILY)
def test_help_explains_every_parameter_and_names_only_real_attributes(estimator):
    parameters, attributes = estimator.__doc__.split("\nAttributes\n")
    for name, default in estimator().get_params().items():
        assert re.search(rf"^{name} : .*default={re.escape(repr(default))}\n    \S", parameters, re.MULTILINE)
    model = estimator(**{"kernel": "linear"} if "kernel" in estimator().get_params() else {}).fit(*data())
    assert all(hasattr(model, name) for name in re.findall(r"^(\w+) :", attributes, re.MULTILINE))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_svc_has_the_attributes_and_answers_of_scikit_learn(classes, kernel, form):
    X, y = data(classes)
    y = np.array(["pear", "apple", "fig", "date"])[y]
    options = {"kernel": kernel, "C": 2, "tol": 1e-6, "class_weight": {"pear": 2}, "decision_function_shape": "ovo"}
    ours, theirs = SVC(**options).fit(form(X), y), reference.SVC(**options).fit(X, y)
    for name in ("classes_", "support_", "n_support_", "class_weight_", "shape_fit_", "fit_status_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for name in ("dual_coef_", "intercept_", *(["coef_"] if kernel == "linear" else [])):
        np.testing.assert_allclose(dense(getattr(ours, name)), getattr(theirs, name), atol=0.01)
    assert sparse.issparse(ours.dual_coef_) == sparse.issparse(ours.support_vectors_) == (form is not np.asarray)
    assert hasattr(ours, "coef_") == (kernel == "linear")
    for shape in ("ovo", "ovr"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        np.testing.assert_allclose(ours.decision_function(form(X)), theirs.decision_function(X), atol=2e-3)
    for ours.break_ties in (False, True):
        theirs.break_ties = ours.break_ties
        np.testing.assert_array_equal(ours.predict(form(X)), theirs.predict(X))


@pytest.mark.parametrize("solver", ["exact", "lowrank"])
def test_the_attributes_reproduce_the_decision_function(solver):
    X, y = data()
    model = SVC(solver=solver, rank=100).fit(X, y)
    expected = rbf_kernel(X, model.support_vectors_, gamma=model.gamma_) @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-6)
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])
    assert model.score(X, y) > 0.85


def test_linear_svc_fits_each_class_against_the_rest():
    X, y = data(3)
    ours, theirs = (make(fit_intercept=False, tol=1e-6).fit(X, y) for make in (LinearSVC, reference.LinearSVC))
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.decision_function(X), X @ ours.coef_.T + ours.intercept_)


@pytest.mark.parametrize("classes", [2, 3])
def test_precomputed_and_callable_kernels_match_the_named_one(classes):
    X, y = data(classes)
    named = SVC(gamma=0.1, tol=1e-6).fit(X[:250], y[:250]).decision_function(X[250:])
    gram = rbf_kernel(X, gamma=0.1)
    given = SVC(kernel="precomputed", tol=1e-6).fit(gram[:250, :250], y[:250]).decision_function(gram[250:, :250])
    called = SVC(kernel=lambda a, b: rbf_kernel(a, b, gamma=0.1), tol=1e-6).fit(X[:250], y[:250])
    np.testing.assert_allclose(given, named, atol=1e-4)
    np.testing.assert_allclose(called.decision_function(X[250:]), named, atol=1e-4)
    assert cross_val_score(SVC(kernel="precomputed"), gram, y).mean() > 0.7


@BOTH
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_weights_equal_repeated_rows(estimator, class_weight):
    X, y = data(3)
    repeats = np.random.default_rng(0).integers(0, 4, len(y)) * (1 + y)
    weighted = estimator(tol=1e-7, class_weight=class_weight).fit(X, y, sample_weight=repeats)
    repeated = clone(weighted).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    np.testing.assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-4)


@BOTH
def test_a_class_with_no_weight_is_absent(estimator):
    X, y = data(3)
    weighted, dropped = estimator(tol=1e-6).fit(X, y, y != 0), estimator(tol=1e-6).fit(X[y != 0], y[y != 0])
    assert weighted.classes_.tolist() == [1, 2]
    np.testing.assert_allclose(weighted.decision_function(X), dropped.decision_function(X), atol=1e-4)


@BOTH
def test_reads_data_frames_and_remembers_their_columns(estimator):
    X, y = data()
    names = list("abcdefgh")
    for frame in (pd.DataFrame(X, columns=names), pl.DataFrame(X, schema=names)):
        model = estimator().fit(frame, y)
        assert model.feature_names_in_.tolist() == names
        np.testing.assert_array_equal(model.decision_function(frame), estimator().fit(X, y).decision_function(X))
    check_dataframe_column_names_consistency(estimator.__name__, estimator())


@BOTH
def test_works_in_a_pipeline_in_a_grid_search_and_pickles(estimator):
    X, y = data()
    step = estimator.__name__.lower()
    pipeline = make_pipeline(StandardScaler(), estimator(n_jobs=1, calibrate=True))
    search = GridSearchCV(pipeline, {f"{step}__C": [1e-6, 1]}, scoring="neg_log_loss", cv=3).fit(X, y)
    assert search.best_params_ == {f"{step}__C": 1}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X))


@BOTH
def test_wide_sparse_rows_stay_sparse(estimator):
    X, y = data(count=3000)
    narrow = sparse.csr_matrix(X)
    wide = sparse.csr_matrix(
        (narrow.data, narrow.indices * 2**19, narrow.indptr), shape=(3000, 2**22)
    )  # Dense: 100 GB.
    options = {"gamma": 0.1} if estimator is SVC else {}
    expected = estimator(**options).fit(X, y).decision_function(X)
    np.testing.assert_allclose(estimator(**options).fit(wide, y).decision_function(wide), expected, atol=0.01)


@BOTH
@pytest.mark.parametrize("seed", range(6))
def test_probabilities_keep_the_order_of_the_margins_on_pure_noise(estimator, seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(150, 5)), random.random(150) < 0.3
    model = estimator(calibrate=True).fit(X, y)
    chances = model.predict_proba(X)[np.argsort(model.decision_function(X)), 1]
    assert (np.diff(chances) >= 0).all()
    assert chances[0] < chances[-1]
    assert chances.mean() == pytest.approx(y.mean(), abs=0.1)


@pytest.mark.parametrize("model", [SVC(), SVC(solver="lowrank", rank=200), LinearSVC()], ids=repr)
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_as_good_as_scikit_learns(model, classes):
    X, y = data(classes, 1200)
    ours = clone(model).set_params(calibrate=True).fit(X[:600], y[:600])
    theirs = CalibratedClassifierCV(getattr(reference, type(model).__name__)(), ensemble=False).fit(X[:600], y[:600])
    chances = ours.predict_proba(X[600:])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(ours.predict_log_proba(X[600:])), chances)
    assert log_loss(y[600:], chances) < log_loss(y[600:], theirs.predict_proba(X[600:])) + 0.03


@BOTH
def test_class_weights_do_not_bend_the_probabilities(estimator):
    X, y = data(count=600, weights=[0.9], class_sep=0.5)
    model = estimator(calibrate=True, class_weight="balanced").fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.03)


@BOTH
def test_calibrates_a_class_of_one_or_two_rows(estimator):
    X, y = data(count=40)
    y[:3] = 2, 3, 3
    np.testing.assert_allclose(estimator(calibrate=True).fit(X, y).predict_proba(X).sum(axis=1), 1)


@BOTH
def test_probabilities_exist_only_when_they_were_fitted(estimator):
    X, y = data()
    model = estimator().fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="calibrate=True"):
        model.set_params(calibrate=True).predict_proba(X)


@BOTH
def test_a_row_scores_the_same_alone_and_a_fit_repeats(estimator):
    X, y = data(3)
    model = estimator(calibrate=True).fit(X, y)
    alone = np.vstack([model.predict_proba(row[None]) for row in X[:20]])
    np.testing.assert_allclose(alone, model.predict_proba(X)[:20], rtol=1e-12)
    np.testing.assert_array_equal(clone(model).fit(X, y).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("model", [SVC(), SVC(kernel="linear"), SVC(calibrate=True), LinearSVC(loss="hinge")], ids=repr)
@pytest.mark.parametrize(
    ("limit", "stop"), [({"max_iter": 2}, "iteration_limit"), ({"time_limit": 1e-9}, "time_limit")]
)
def test_a_limit_leaves_a_usable_model_and_says_why(model, limit, stop):
    X, y = data()
    with pytest.warns(ConvergenceWarning, match=stop.replace("_", " ")):
        model = clone(model).set_params(**limit).fit(X, y)
    assert model.stop_reason_ == stop
    assert np.isfinite(model.predict_proba(X) if model.calibrate else model.decision_function(X)).all()


@pytest.mark.parametrize("model", [SVC(C=1e9, kernel="poly", degree=1), LinearSVC(loss="hinge")], ids=repr)
def test_ctrl_c_ends_a_fit_and_leaves_no_model(model, monkeypatch):
    looks = itertools.count()

    def look_at_the_clock():
        if next(looks) == 5:
            raise KeyboardInterrupt
        return 0.0

    monkeypatch.setattr("mailmargin.svm.stopping.time", SimpleNamespace(monotonic=look_at_the_clock))
    X, y = data(count=3000)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@BOTH
def test_verbose_says_how_the_fit_ended(estimator, capsys):
    estimator().fit(*data())
    assert capsys.readouterr() == ("", "")
    estimator(verbose=True).fit(*data())
    assert "converged" in capsys.readouterr().err


@pytest.mark.parametrize(("scale", "shift", "cost"), [(1, 1e5, 1), (1e5, 0, 1), (1e3, 1e5, 1), (1, 0, 1e8)])
def test_a_linear_kernel_on_unscaled_columns_gives_the_right_answer(scale, shift, cost):
    X, y = data(n_redundant=0)
    unscaled = X * scale + shift
    with warnings.catch_warnings(action="error"):
        model = SVC(kernel="linear", C=cost).fit(unscaled, y)
    expected = LinearSVC(loss="hinge", C=cost * scale**2).fit(X, y).decision_function(X)  # The same problem.
    np.testing.assert_allclose(model.decision_function(unscaled), expected, atol=0.02)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("count", "classes"), [(300, 2), (300, 3), (5000, 2)])
@pytest.mark.parametrize("unit", [1, 1000], ids=["seconds", "milliseconds"])
def test_a_linear_kernel_learns_beside_a_timestamp(form, count, classes, unit):
    X, y = data(classes, count, n_redundant=0)
    days = np.random.default_rng(0).uniform(0, 365, count) + 20 * y
    stamped = form(np.column_stack([X, unit * (1.7e9 + 86_400 * days)]))
    options = {"kernel": "linear", "decision_function_shape": "ovo"}
    model = SVC(**options).fit(stamped, y)

    tame = np.column_stack([X, days])  # At either scale that column's weight costs next to nothing.
    expected = SVC(**options).fit(tame, y).decision_function(tame)
    assert model.stop_reason_ == Stop.CONVERGED
    for copy in (model, pickle.loads(pickle.dumps(model)), model.to_sklearn()):
        np.testing.assert_allclose(copy.decision_function(stamped), expected, atol=0.02)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("count", [400, 2000])
def test_a_sentinel_in_a_rare_column_does_no_harm(form, count):
    X = sparse.random_array((count, 600), density=0.01, rng=0).toarray()
    y = X[:, :300].sum(axis=1) > X[:, 300:].sum(axis=1)
    X[:5, 7] = X[3:9, 500] = 999_999_999
    gram = kernel_values(Kernel("rbf", 0.5), X, X)
    expected = reference.SVC(kernel="precomputed").fit(gram, y).decision_function(gram)
    np.testing.assert_allclose(SVC(gamma=0.5).fit(form(X), y).decision_function(form(X)), expected, atol=0.005)


def test_gamma_scale_keeps_its_digits_far_from_zero():
    X, y = data()
    assert SVC().fit(X + 1e9, y).gamma_ == pytest.approx(1 / (8 * X.var()))
    assert SVC().fit(sparse.csr_matrix(X.clip(0)), y).gamma_ == pytest.approx(1 / (8 * X.clip(0).var()))


def test_a_warm_start_continues_the_last_fit():
    X, y = data()
    model = LinearSVC(loss="hinge", warm_start=True).fit(X, y)
    assert model.n_iter_ > 5
    assert model.set_params(tol=1e-3).fit(X, y).n_iter_ == 0
    np.testing.assert_allclose(model.fit(X[100:], y[100:]).coef_, clone(model).fit(X[100:], y[100:]).coef_, atol=0.01)


@BOTH
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_refuses_nan_and_infinity_by_name(estimator, value, name):
    X, y = data()
    model, spoiled = estimator().fit(X, y), X.copy()
    spoiled[3, 2] = value
    for attempt in (
        lambda: model.predict(spoiled),
        lambda: estimator().fit(sparse.csr_matrix(spoiled), y),
        lambda: estimator().fit(X, y, sample_weight=np.abs(spoiled[:, 2])),
    ):
        with pytest.raises(ValueError, match=name):
            attempt()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(C=0), "'C' must be a number above 0"),
        (SVC(gamma=np.nan), "'gamma'"),
        (SVC(kernel="gaussian"), "'kernel' must be 'rbf' or"),
        (SVC(device="gpu"), "'device'"),
        (SVC(kernel="precomputed"), "square"),
        (SVC(solver="lowrank", device="cuda"), "CPU only"),
        (SVC(class_weight={"spam": 2}), "'spam', which is not among"),
        (SVC(class_weight={0: 0}), "one class"),
        (LinearSVC(penalty="l1", loss="hinge"), "use loss='squared_hinge'"),
        (LinearSVR(loss="hinge"), "'loss' must be 'epsilon_insensitive'"),
        (NuSVR(nu=1.5), "'nu' must be above 0, and at most 1"),
        (SVR(epsilon=-1), "'epsilon'"),
        (LinearSVC(multi_class="crammer_singer"), "not supported"),
    ],
    ids=repr,
)
def test_names_a_parameter_that_cannot_be_used(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data())
