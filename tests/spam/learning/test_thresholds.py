import numpy as np

from mailmargin.spam.learning.record import Evidence
from mailmargin.spam.learning.thresholds import calibrate


def record(spread, count=3000, seed=0):
    truth = np.arange(count) % 2 == 0
    margins = np.where(truth, 1, -1) + np.random.default_rng(seed).normal(0, spread, count)
    return Evidence(np.arange(count), truth, margins, np.zeros(count, bool))


def test_the_spam_threshold_keeps_new_ham_out():
    for spread in (0.3, 0.5, 0.6):
        truth, margins = record(spread, 100_000, seed=1).record
        assert (margins[~truth] >= calibrate(record(spread)).spam).mean() < 0.003
    assert calibrate(record(0.3)).spam < calibrate(record(0.6)).spam


def test_probabilities_are_those_of_the_record():
    calibration = calibrate(record(0.7, 8000))
    for margin in (-0.5, 0, 0.5):
        assert abs(calibration.probability(margin) - 1 / (1 + np.exp(-2 * margin / 0.7**2))) < 0.03


def test_a_record_of_nothing_but_mistakes_makes_it_wary_and_never_reverses_the_ranking():
    evidence = record(0.2, 200)
    calibration = calibrate(evidence._replace(truth=~evidence.truth))
    assert calibration.spam == 0.9
    assert calibration.probability(1) > calibration.probability(-1)
