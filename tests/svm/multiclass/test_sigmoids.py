import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.ranking.calibration import fit_sigmoid
from mailmargin.svm import SVC
from mailmargin.svm.multiclass.sigmoids import _fit_each_pair
from mailmargin.svm.pairwise import class_pairs


@given(st.integers(0, 999), st.lists(st.sampled_from([1, 2, 9, 30, 400]), min_size=2, max_size=6))
def test_pairs_fitted_together_get_the_sigmoids_that_each_would_get_alone(seed, sizes):
    draw = np.random.default_rng(seed)
    classes = draw.permutation(np.repeat(np.arange(len(sizes)), sizes))
    is_first = np.arange(len(sizes) - 1) >= classes[:, None]
    margins = draw.standard_normal(is_first.shape) + np.where(is_first, 1, -1) * draw.uniform(-1, 4)
    repeats = draw.uniform(1, 3, len(classes))

    together = _fit_each_pair(classes, margins, repeats, len(sizes))

    for (first, second), sigmoid in zip(class_pairs(len(sizes)), together, strict=True):
        chosen = (classes == first) | (classes == second)
        own = np.where(classes == first, margins[:, second - 1], margins[:, first])
        alone = fit_sigmoid(classes[chosen] == first, own[chosen], repeats[chosen])
        np.testing.assert_allclose(sigmoid, alone, rtol=1e-5, atol=1e-7)


def test_calibration_keeps_to_the_cache_size():
    rows = np.random.default_rng(0).standard_normal((3000, 2))
    model = SVC(cache_size=1, probability=True, n_jobs=1)
    model.fit(rows, rows[:, 0] > 0)  # Compiling takes memory too.
    tracemalloc.start()
    model.fit(rows, rows[:, 0] > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 2**20
