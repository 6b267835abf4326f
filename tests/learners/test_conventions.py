"""scikit-learn's own checks, and what every learner promises alike."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from mailmargin import learners

LEARNERS = [
    learners.C45Classifier(),
    learners.BoostedC45(n_rounds=5, random_state=0),
    learners.Ripper(random_state=0),
    learners.Rocchio(),
    learners.StepwiseLogistic(),
]
QUICK_SEARCH = learners.AutoSearch(time_budget=0, n_folds=2)


def name(estimator):
    return type(estimator).__name__


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [*LEARNERS, QUICK_SEARCH, learners.StepwiseSelector()], ids=name)
def test_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


@pytest.mark.parametrize("learner", LEARNERS, ids=name)
def test_sparse_rows_give_the_same_margins_as_dense(learner):
    random = np.random.default_rng(0)
    X = random.poisson(0.5, (400, 12)) * random.choice([1.0, 1.0, -1.0], 12)
    y = np.abs(X[:, 0]) + np.abs(X[:, 1]) + random.normal(0, 0.4, 400) > 1.5
    dense = clone(learner).fit(X, y).decision_function(X)
    assert np.ptp(dense) > 0
    for form in (sparse.csr_matrix, sparse.csc_array):
        np.testing.assert_allclose(clone(learner).fit(form(X), y).decision_function(form(X)), dense, atol=1e-9)


@pytest.mark.parametrize("learner", [*LEARNERS, QUICK_SEARCH], ids=name)
def test_rows_of_zeros_predict_the_commoner_class(learner):
    X, y = np.zeros((40, 3)), np.array(["ham"] * 36 + ["spam"] * 4)
    assert set(clone(learner).fit(X, y).predict(X)) == {"ham"}


@pytest.mark.parametrize(
    "learner",
    [learners.C45Classifier(confidence=0.9), learners.BoostedC45(n_rounds=0), learners.Ripper(loss_ratio=0)],
    ids=name,
)
def test_a_parameter_out_of_range_is_named(learner):
    with pytest.raises(ValueError, match=r"(confidence|n_rounds|loss_ratio) == "):
        learner.fit([[0], [1]], [0, 1])
