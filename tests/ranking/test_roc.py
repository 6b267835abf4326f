import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score

from mailmargin.ranking.intervals import proportion_interval
from mailmargin.ranking.roc import auc, auc_interval, paired_auc_interval, roc_curve
from mailmargin.support.errors import InputError

tied_rows = st.lists(st.tuples(st.booleans(), st.integers(-3, 3))).map(lambda rows: [*rows, (True, 0), (False, 1)])


@given(tied_rows)
def test_auc_agrees_with_scikit_learn_under_ties(rows):
    truth, scores = zip(*rows, strict=True)
    estimate = auc_interval(truth, scores)
    assert auc(truth, scores) == pytest.approx(roc_auc_score(truth, scores))
    assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
    assert estimate.low < estimate.high


def test_intervals_cover_the_truth_about_95_times_in_100():
    random, truth = np.random.default_rng(0), np.arange(300) < 60
    single = paired = 0
    for _ in range(400):
        signal = truth + random.normal(size=300)
        single += auc_interval(truth, signal).covers(norm.cdf(2**-0.5))
        paired += paired_auc_interval(truth, *(signal + random.normal(size=(2, 300)))).covers(0)
    assert 368 <= single <= 392
    assert 368 <= paired <= 392


def test_operating_points():
    curve = roc_curve([1, 1, 0, 1, 0, 1, 0, 0], [8, 7, 6, 5, 4, 3, 2, 1])
    assert curve.at_false_positive(0) == (7, 0, 0.5)
    assert curve.at_false_positive(0.3) == (5, 0.25, 0.25)
    assert curve.at_false_negative(0) == (3, 0.5, 0)
    assert curve.equal_error() == 0.25


@pytest.mark.parametrize("hits", [0, 3, 40])
def test_wilson_interval_agrees_with_scipy(hits):
    assert proportion_interval(hits, 40)[1:] == pytest.approx(binomtest(hits, 40).proportion_ci(method="wilson"))


@pytest.mark.parametrize(("truth", "scores", "cause"), [([1, 1], [0, 1], "both classes"), ([0, 1], [0, np.nan], "NaN")])
def test_unjudgeable_rankings_are_refused(truth, scores, cause):
    with pytest.raises(InputError, match=cause):
        auc(truth, scores)
