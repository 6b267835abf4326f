import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from mailmargin.learners import AutoSearch
from mailmargin.learners.methods import METHODS, fit_method
from mailmargin.learners.scorers import scorer_from_arrays
from mailmargin.learners.search import CANDIDATES, CART, FAMILIES, LOGISTIC, NETWORK, Candidate
from mailmargin.ranking.roc import auc
from mailmargin.support.errors import InputError

X = np.random.default_rng(0).normal(size=(400, 4))
TRUTH = X[:, 0] - X[:, 1] + np.random.default_rng(1).logistic(size=400) > 1
ONE_OF_EACH = pytest.mark.parametrize("candidate", CANDIDATES[:4], ids=lambda candidate: candidate.family)


def test_the_search_finds_the_family_that_suits():
    search = AutoSearch(n_folds=2, random_state=0).fit(X, X[:, 0] * X[:, 1] > 0)
    assert search.finished_
    assert [trial.candidate.family for trial in search.trials_[:4]] == list(FAMILIES)
    assert search.best_.candidate.family == NETWORK
    assert search.score(-X, X[:, 0] * X[:, 1] > 0) > 0.9


def test_a_spent_budget_still_gives_a_model():
    search = AutoSearch(time_budget=0).fit(X, TRUTH)
    assert (len(search.trials_), search.finished_) == (1, False)
    assert auc(TRUTH, search.decision_function(X)) > 0.75


def test_the_winner_is_refitted_on_all_rows_and_scores_as_scikit_learn_does():
    shifted = X * [1, 1000, 0.01, 1] + 7
    search = AutoSearch(max_rows=100, families=[LOGISTIC], random_state=0).fit(shifted, TRUTH)
    model = make_pipeline(StandardScaler(), LogisticRegression(**search.best_.candidate.parameters))
    np.testing.assert_allclose(search.decision_function(shifted), model.fit(shifted, TRUTH).decision_function(shifted))


def test_a_tree_as_arrays_predicts_as_scikit_learn_does():
    tree = DecisionTreeClassifier(max_leaf_nodes=16, min_samples_leaf=0.005, random_state=0).fit(X, TRUTH)
    np.testing.assert_array_equal(Candidate(CART, {"leaves": 16}).fit(X, TRUTH, 0).score(-X) > 0, tree.predict(-X))


@ONE_OF_EACH
def test_every_family_takes_sparse_rows_and_survives_as_arrays(candidate):
    scorer = candidate.fit(sparse.csr_array(X), TRUTH, 0)
    restored = scorer_from_arrays(scorer.to_arrays(), 4)
    np.testing.assert_allclose(restored.score(X), scorer.score(sparse.csr_array(X)))
    assert auc(TRUTH, restored.score(X)) > 0.75


@ONE_OF_EACH
def test_damaged_arrays_are_refused_or_score(candidate):
    arrays, random = candidate.fit(X, TRUTH, 0).to_arrays(), np.random.default_rng(0)
    damages = [
        lambda array: array[1:],
        lambda array: array.ravel()[0],
        lambda array: array[None],
        lambda array: array * np.nan,
        lambda array: array.astype(str),
        lambda array: array.astype(float),
        lambda array: random.integers(-3, 40, array.shape),
        np.zeros_like,
    ]
    refused = 0
    for name in arrays:
        others = {key: array for key, array in arrays.items() if key != name}
        for damaged in [others, *({**others, name: np.asarray(damage(arrays[name]))} for damage in damages)]:
            try:
                assert scorer_from_arrays(damaged, 4).score(X).shape == (400,)
            except InputError:
                refused += 1
    assert refused >= 6 * len(arrays)


@pytest.mark.parametrize("name", METHODS)
def test_each_named_method_ranks_and_says_what_it_is(name):
    fitted = fit_method(name, X.astype(np.float32), TRUTH, time_budget=0)
    assert auc(TRUTH, fitted.scorer.score(X)) > 0.75
    assert "regression" in fitted.summary
