import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.ranking.calibration import Sigmoid, fit_sigmoid, reliability


def test_recovers_the_curve_that_made_the_labels():
    random = np.random.default_rng(0)
    margins = random.normal(3, 2, 50_000)
    truth = random.random(len(margins)) < Sigmoid(0.8, -4).probability(margins)
    fitted = fit_sigmoid(truth, margins)
    assert fitted == pytest.approx((0.8, -4), rel=0.03)
    for tenth in reliability(truth, fitted.probability(margins)):
        assert tenth.predicted == pytest.approx(tenth.observed.value, abs=0.02)
    kept = truth | (random.random(len(truth)) < 0.25)
    restored = fit_sigmoid(truth[kept], margins[kept]).for_rate(truth[kept].mean(), truth.mean())
    assert restored == pytest.approx(fitted, rel=0.03)


@given(st.lists(st.tuples(st.booleans(), st.floats(-1e6, 1e6), st.integers(1, 3)), min_size=1))
def test_never_reverses_and_weights_are_repeated_rows(rows):
    truth, margins, repeats = map(np.array, zip(*rows, strict=True))
    fitted = fit_sigmoid(truth, margins, repeats)
    repeated = fit_sigmoid(np.repeat(truth, repeats), np.repeat(margins, repeats))
    assert fitted.slope > 0
    assert fitted.probability(margins) == pytest.approx(repeated.probability(margins), abs=1e-4)


@pytest.mark.filterwarnings("error")
def test_weights_so_large_that_a_target_rounds_to_one_change_nothing():
    random = np.random.default_rng(0)
    margins = random.normal(size=500)
    truth = margins > random.normal(size=500)
    large, larger = (fit_sigmoid(truth, margins, np.full(500, weight)) for weight in (1e9, 1e17))
    assert larger == pytest.approx(large)
