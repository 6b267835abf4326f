import numpy as np
import pytest

from mailmargin.ranking.lift import decile_correlation, decile_table, lift, lift_interval, paired_lift_interval


@pytest.fixture
def mailing():
    random = np.random.default_rng(1)
    scores = random.normal(size=4000)
    return random.random(4000) < 1 / (1 + np.exp(2.5 - scores)), scores


def test_lift_counts_the_top_rows(mailing):
    truth, scores = mailing
    assert lift(truth, scores, 0.1) == pytest.approx(truth[np.argsort(-scores)[:400]].mean() / truth.mean())


def test_ties_are_shared_whatever_the_order_of_the_file():
    truth = np.arange(100) < 10
    assert [decile.lift for decile in decile_table(truth, np.zeros(100))] == pytest.approx([1] * 10)
    assert lift(truth, np.arange(100) < 40, 0.1) == pytest.approx(2.5)
    assert decile_correlation(truth, np.zeros(100)).value == 0


def test_the_correlation_in_pion_and_hamels_table_iii():
    responders = [90, 102, 138, 115, 151, 177, 223, 223, 279, 286]
    truth = np.concatenate([np.arange(2000) < count for count in responders])
    assert decile_correlation(truth, np.repeat(np.arange(10), 2000)).value == pytest.approx(0.97, abs=0.005)


def test_true_rate_undoes_oversampling(mailing):
    truth, scores = mailing
    repeats = np.where(truth, 5, 1)
    restored = decile_table(np.repeat(truth, repeats), np.repeat(scores, repeats), true_rate=truth.mean())
    for ours, plain in zip(restored, decile_table(truth, scores), strict=True):
        assert (ours.rate.value, ours.lift, ours.gain) == pytest.approx((plain.rate.value, plain.lift, plain.gain))


def test_intervals_tell_signal_from_noise(mailing):
    truth, scores = mailing
    shuffles = [np.random.default_rng(seed).permutation(scores) for seed in range(20)]
    assert sum(lift_interval(truth, shuffled, 0.5).covers(1) for shuffled in shuffles) >= 17
    assert lift_interval(truth, scores, 0.5).low > 1.4
    assert paired_lift_interval(truth, scores, shuffles[0], 0.5).low > 0.3
    assert paired_lift_interval(truth, scores, 2 * scores, 0.5) == (0, 0, 0)
