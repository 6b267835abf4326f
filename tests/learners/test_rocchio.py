import numpy as np
import pytest

from mailmargin.learners import Rocchio
from mailmargin.learners.rocchio import BETAS


@pytest.fixture
def counts():
    random = np.random.default_rng(0)
    truth = random.random(300) < 0.4
    return random.poisson(random.gamma(1, 0.3, (2, 30))[truth.astype(int)] + 0.5), truth


def test_the_prototype_and_threshold_are_the_papers(counts):
    X, truth = counts
    vectors = X * np.log(len(X) / (X > 0).sum(axis=0))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    prototype = (vectors[truth].mean(axis=0) - 1.1 * vectors[~truth].mean(axis=0)).clip(0)
    assert (prototype == 0).any()
    scores = vectors @ prototype / np.linalg.norm(prototype)

    model = Rocchio(beta=1.1).fit(X, truth)
    np.testing.assert_allclose(model.decision_function(X) + model.threshold_, scores, atol=1e-12)
    assert (model.predict(X) != truth).sum() == min(((scores >= cut) != truth).sum() for cut in scores)


def test_beta_has_the_least_training_error(counts):
    accuracies = [Rocchio(beta).fit(*counts).score(*counts) for beta in BETAS]
    assert Rocchio().fit(*counts).score(*counts) == max(accuracies) > accuracies[0]


def test_a_message_without_known_words_is_not_spam(counts):
    assert not Rocchio().fit(*counts).predict(np.zeros((1, 30)))[0]
