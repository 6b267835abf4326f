"""Regression, one-class and the nu machines beside LIBSVM and LIBLINEAR, as scikit-learn wraps them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm as reference
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning

from mailmargin.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from tests.svm.problems import dense, mixed

MACHINES = [(SVR, {"C": 2, "epsilon": 0.3}), (NuSVR, {"nu": 0.3}), (NuSVC, {"nu": 0.6}), (OneClassSVM, {"nu": 0.2})]
EACH_MACHINE = pytest.mark.parametrize(("kind", "options"), MACHINES, ids=[kind.__name__ for kind, _ in MACHINES])


def problem(kind, count, seed=0, **shape):
    rows, signs = mixed(count, seed, **shape)
    if sparse.issparse(rows):
        rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    noise = np.random.default_rng(seed + 1).normal(size=count)
    return rows, signs if kind in (SVC, NuSVC, LinearSVC) else dense(rows[:, -10:]).sum(axis=1) + signs + noise


def answers(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


def assert_agrees(kind, options, rows, labels, weights=None, device="cpu", atol=0.01):
    ours = kind(device=device, **options).fit(rows, labels, weights)
    theirs = getattr(reference, kind.__name__)(**options).fit(rows, labels, weights)
    assert ours.stop_reason_ == "converged"
    np.testing.assert_allclose(answers(ours, rows[:300]), answers(theirs, rows[:300]), atol=atol)
    return ours, theirs


@EACH_MACHINE
@pytest.mark.parametrize(
    ("count", "kernel", "rare"),
    [(150, "rbf", 0), (150, "poly", 0), (400, "rbf", 300), (1100, "linear", 0), (1100, "rbf", 300), (3100, "rbf", 0)],
)
def test_the_answer_is_libsvms(kind, options, count, kernel, rare, device):
    rows, labels = problem(kind, count, rare=rare, flags=12)
    weights = 1.0 + np.arange(count) % 3 / 2
    options = options | {"kernel": kernel, "gamma": 0.05, "coef0": 1.0, "tol": 2e-4}
    if kind is NuSVC and kernel == "linear":
        options["nu"] = 0.8  # Above the share of errors, or there would be no margin.

    ours, theirs = assert_agrees(kind, options, rows, labels, weights, device)

    for name in ("dual_coef_", "intercept_", "n_support_", "support_vectors_"):
        assert np.shape(getattr(ours, name)) == pytest.approx(np.shape(getattr(theirs, name)), rel=0.03)
    assert np.abs(dense(ours.dual_coef_)).sum() == pytest.approx(np.abs(dense(theirs.dual_coef_)).sum(), rel=0.01)


@given(st.integers(0, 999), st.sampled_from(MACHINES), st.integers(20, 90), st.sampled_from([0.05, 0.3, 0.55]))
def test_any_small_problem_gives_libsvms_answer(seed, machine, count, share):
    kind = machine[0]
    rows, labels = problem(kind, count, seed, flags=10)
    if kind is NuSVC:
        labels = np.resize([1, -1], count)
    options = {"epsilon" if kind is SVR else "nu": share, "tol": 1e-7, "gamma": 0.2}
    assert_agrees(kind, options, rows, labels, np.random.default_rng(seed).uniform(0.5, 1.5, count), atol=1e-3)


@pytest.mark.parametrize("count", [100, 700])
def test_a_nu_that_leaves_no_tube_is_an_svr_with_none(count):
    rows, values = problem(NuSVR, count)
    expected = SVR(C=100, epsilon=0, gamma=0.5).fit(rows, values).predict(rows)
    np.testing.assert_allclose(NuSVR(C=100, nu=1, gamma=0.5).fit(rows, values).predict(rows), expected, atol=0.005)


@pytest.mark.parametrize("kind", [SVR, NuSVR])
def test_an_ill_conditioned_regression_is_finished_by_newtons_method(kind):
    rows = np.random.default_rng(0).normal(size=(600, 3))
    values = np.sin(rows[:, 0]) + np.random.default_rng(1).normal(size=600) / 3
    model = kind(C=1e5, gamma=0.2).fit(rows, values)
    errors = np.abs(model.predict(rows[model.support_]) - values[model.support_])
    free = np.abs(model.dual_coef_[0]) < 1e5
    assert (model.stop_reason_, model.n_iter_ < 2_000_000) == ("converged", True)
    assert np.ptp(errors[free]) < 0.003
    assert errors[~free].min() > errors[free].mean() - 0.003


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize(
    ("count", "classes", "width", "form"),
    [(400, 20, 8, np.asarray), (300, 10, 100, np.asarray), (400, 8, 300, sparse.csr_matrix), (2400, 3, 70, np.asarray)],
    ids=["lazy rows", "shared matrix", "sparse", "large pairs"],
)
def test_many_classes_give_libsvms_answer_on_any_number_of_threads(kind, count, classes, width, form, device):
    rows, labels = make_blobs(count, width, centers=classes, cluster_std=12, random_state=0)
    if form is not np.asarray:
        rows = form(np.where(rows > 22, rows, 0))
    options = {"decision_function_shape": "ovo", "tol": 1e-4}

    ours, _ = assert_agrees(kind, options, rows, labels, device=device)

    one, three = (kind(n_jobs=jobs, **options).fit(rows, labels) for jobs in (1, 3))
    np.testing.assert_array_equal(dense(one.dual_coef_), dense(three.dual_coef_))
    np.testing.assert_array_equal(one.decision_function(rows[7:8]), one.decision_function(rows)[7:8])
    np.testing.assert_array_equal(ours.n_support_, np.bincount(labels[ours.support_]))


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_an_easy_problem_of_middling_size_needs_only_the_small_solver(kind, monkeypatch):
    monkeypatch.setattr("mailmargin.svm.training.solve_matrix", None)
    assert_agrees(kind, {}, *make_blobs(6000, 5, centers=2, random_state=0))


def test_one_large_class_among_small_ones():
    rows, labels = make_blobs([2100, 20, 30, 1], 70, cluster_std=15, random_state=0)
    assert_agrees(SVC, {"decision_function_shape": "ovo"}, rows, labels)


@EACH_MACHINE
@pytest.mark.parametrize("limit", [{"max_iter": 3}, {"time_limit": 1e-9}], ids=str)
def test_a_limit_leaves_a_usable_model(kind, options, limit):
    rows, labels = problem(kind, 700)
    with pytest.warns(ConvergenceWarning, match="limit"):
        model = kind(**options, **limit).fit(rows, labels)
    assert np.isfinite(answers(model, rows)).all()


def test_nu_svc_says_when_nu_is_too_large_or_too_small():
    rows, labels = make_classification(300, 4, weights=[0.8], flip_y=0.5, random_state=0)
    with pytest.raises(ValueError, match=f"allow {2 * labels.mean():.4g} at most"):
        NuSVC(nu=0.9).fit(rows, labels)
    with pytest.warns(ConvergenceWarning, match="raise nu"):
        NuSVC(nu=0.01, kernel="linear").fit(rows, labels)
    with pytest.warns(UserWarning, match="no effect"):
        NuSVC(nu=1.99 * labels.mean(), gamma=5, class_weight="balanced").fit(rows, labels)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("epsilon", [0, 0.5])
def test_linear_svr_is_libsvms_linear_regression(form, epsilon):
    rows, values = problem(SVR, 500)
    expected = reference.SVR(kernel="linear", C=0.3, epsilon=epsilon, tol=1e-5).fit(rows, values).predict(rows)
    np.testing.assert_allclose(
        LinearSVR(C=0.3, epsilon=epsilon).fit(form(rows), values).predict(rows), expected, atol=0.01
    )
    # The same problem in other units.
    model = LinearSVR(C=0.3e5, epsilon=1e5 * epsilon).fit(form(rows), 1e5 * values + 1e7)
    np.testing.assert_allclose((model.predict(rows) - 1e7) / 1e5, expected, atol=0.01)


@pytest.mark.parametrize("rare", [0, 3000])
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_linear_svr_without_an_intercept_is_liblinears(loss, rare):
    rows, values = problem(SVR, 300, rare=rare)
    options = {"loss": loss, "fit_intercept": False, "epsilon": 0.2, "C": 0.2, "tol": 1e-6}
    expected = reference.LinearSVR(max_iter=10**6, **options).fit(rows, values).coef_
    np.testing.assert_allclose(LinearSVR(**options).fit(rows, values).coef_, expected, atol=1e-3)


@pytest.mark.parametrize("rare", [0, 3000])
@pytest.mark.parametrize("cost", [0.02, 1])
def test_the_l1_penalty_without_an_intercept_is_liblinears(cost, rare):
    rows, signs = problem(LinearSVC, 400, rare=rare)
    options = {"penalty": "l1", "fit_intercept": False, "C": cost, "tol": 1e-6}
    ours = LinearSVC(**options).fit(rows, signs)
    theirs = reference.LinearSVC(max_iter=10**6, **options).fit(rows, signs)
    np.testing.assert_allclose(ours.decision_function(rows), theirs.decision_function(rows), atol=2e-3)
    assert np.count_nonzero(ours.coef_) == pytest.approx(np.count_nonzero(theirs.coef_), rel=0.03)


@given(st.integers(0, 999), st.integers(10, 200), st.sampled_from([0, 300]), st.integers(-3, 3), st.booleans())
def test_the_l1_penalty_meets_its_optimality_conditions(seed, count, rare, cost_power, takes_turns):
    rows, signs = mixed(count, seed, rare=rare)
    signs[:2] = 1, -1
    with pytest.MonkeyPatch.context() as patch:
        if takes_turns and cost_power <= 0:
            patch.setattr("mailmargin.svm.linear.l1._MOST_COLUMNS", 30)
        model = LinearSVC(penalty="l1", C=10.0**cost_power).fit(rows, signs)

    pulls = 2 * 10.0**cost_power * signs * np.maximum(1 - signs * model.decision_function(rows), 0)
    slopes, weights = rows.T @ pulls, model.coef_[0]
    assert abs(pulls.sum()) < 0.011
    assert np.abs(slopes).max() < 1.011
    np.testing.assert_allclose(slopes[weights != 0], np.sign(weights[weights != 0]), atol=0.011)
