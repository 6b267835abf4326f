import numpy as np
import pytest
import statsmodels.api as sm

from benchmarks.stepwise_peer import statsmodels_stepwise
from mailmargin.learners import StepwiseLogistic, StepwiseSelector


def customers(seed, rows=3000):
    random = np.random.default_rng(seed)
    X = (random.normal(size=(rows, 14)) + random.normal(size=(rows, 1))) * random.uniform(0.1, 100, 14) + 50
    signal = ((X - 50) / X.std(axis=0))[:, :6] @ [0.8, -0.6, 0.4, 0.25, 0.15, 0.1]
    return X, signal + random.logistic(size=rows) > 1.5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("linear_p", [0.001, 0.7])
def test_columns_weights_and_p_values_are_those_of_statsmodels(seed, linear_p):
    X, truth = customers(seed)
    model = StepwiseLogistic(linear_p).fit(X, truth)
    linear, logistic = statsmodels_stepwise(X, truth, linear_p)
    for ours, theirs in [(model.linear_pvalues_, linear), (model.pvalues_, logistic)]:
        assert np.flatnonzero(~np.isnan(ours)).tolist() == theirs.columns
        np.testing.assert_allclose(ours[theirs.columns], theirs.fit.pvalues[1:], rtol=1e-4)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], logistic.fit.predict(), atol=1e-8)
    assert len(logistic.columns) < len(linear.columns) or linear_p == 0.001


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_full_one_hot_sets_copies_and_constants_are_passed_over(dtype):
    X, truth = customers(0)
    level = np.where(np.random.default_rng(1).random(len(X)) < 0.2, 2 * truth, np.arange(len(X)) % 4)
    one_hot = (level[:, None] == np.arange(4)) * 0.7 - 0.1
    clean = np.column_stack([X[:, :3], one_hot[:, :3]]).astype(dtype)
    redundant = np.column_stack([clean, one_hot[:, 3], X[:, 0] / 3, np.full(len(X), 0.1)]).astype(dtype)
    model = StepwiseLogistic().fit(redundant, truth)
    assert model.support_.tolist() == [*StepwiseLogistic().fit(clean, truth).support_, False, False, False]
    expected = sm.Logit(truth, sm.add_constant(redundant[:, model.support_].astype(float))).fit(disp=False)
    np.testing.assert_allclose(model.pvalues_[model.support_], expected.pvalues[1:], rtol=1e-4)


def test_a_column_that_separates_the_classes_is_kept():
    X, truth = customers(0)
    sure = truth & (np.arange(len(X)) % 3 == 0)
    assert StepwiseLogistic().fit(np.column_stack([X, sure]), truth).support_[[0, 1, -1]].all()
    perfect = np.column_stack([X, truth])
    assert StepwiseLogistic().fit(perfect, truth).score(perfect, truth) == 1


def test_noise_leaves_only_the_intercept_and_more_columns_than_rows_do_no_harm():
    random = np.random.default_rng(0)
    X, truth = random.normal(size=(200, 300)), np.arange(200) < 50
    np.testing.assert_allclose(StepwiseLogistic().fit(X[:, :10], truth).predict_proba(X[:2, :10]), [[0.75, 0.25]] * 2)
    assert np.isfinite(StepwiseLogistic().fit(X[:40], truth[30:70]).decision_function(X)).all()


def test_the_selector_keeps_the_regressions_columns():
    X, truth = customers(0)
    kept = StepwiseSelector().fit_transform(X, truth)
    assert 0 < kept.shape[1] < X.shape[1]
    np.testing.assert_array_equal(kept, X[:, StepwiseLogistic().fit(X, truth).support_])
