import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.svm.exact.smo import Dual, summarise
from mailmargin.svm.exact.working_sets import Extremes, next_working_set


def random_dual(seed, count, two_sums, digits):
    """With few digits, most residuals are ties."""
    draw = np.random.default_rng(seed)
    signs = np.resize([1.0, -1.0], count)
    coefficients = signs * draw.choice([0, 0.5, 1], count)
    residuals = draw.standard_cauchy(count).round(digits)
    return Dual(coefficients, residuals, np.minimum(signs, 0), np.maximum(signs, 0), two_sums)


@given(st.integers(0, 999), st.integers(40, 600), st.booleans(), st.sampled_from([-1, 0, 9]), st.integers(12, 128))
def test_a_working_set_has_no_repeats_and_holds_the_worst_pair(seed, count, two_sums, digits, size):
    dual = random_dual(seed, count, two_sums, digits)
    last = np.random.default_rng(seed).permutation(count)[:size]
    extremes = Extremes.of(dual)
    chosen = np.empty(size, np.intp)

    chosen = chosen[: next_working_set(dual, extremes, last, size // 2, seed, chosen)]

    assert len(set(chosen)) == len(chosen)
    np.testing.assert_allclose([extremes.violation, summarise(dual.take(chosen))[0]], summarise(dual)[0], rtol=1e-6)


@given(st.integers(0, 999))
def test_three_quarters_of_the_newcomers_are_the_very_worst(seed):
    dual = random_dual(seed, 3000, False, 9)
    worst = np.argsort(-Extremes.of(dual).rising)[:48]
    chosen = np.empty(128, np.intp)

    assert next_working_set(dual, Extremes.of(dual), chosen[:0], 64, 0, chosen) == 128
    assert set(worst) <= set(chosen)
