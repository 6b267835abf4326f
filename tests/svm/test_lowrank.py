import numpy as np
import pytest

from mailmargin.ranking.roc import auc
from mailmargin.support.errors import InputError
from mailmargin.svm.exact.solver import solve_kernel
from mailmargin.svm.expansion import Expansion
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.lowrank import Nystrom, solve_lowrank
from tests.svm.problems import KERNELS, kernel_values, mixed


@pytest.mark.parametrize("kernel", [KERNELS[0], KERNELS[1], KERNELS[3]], ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("rare", [0, 300], ids=["dense", "sparse"])
def test_features_reproduce_the_kernel_with_each_landmark(kernel, rare):
    rows, _ = mixed(600, rare=rare)

    features = Nystrom(rows[:80], kernel).transform(rows)

    expected = kernel_values(kernel, rows, rows[:80])
    np.testing.assert_allclose(features @ features[:80].T, expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize("kernel", KERNELS[:3], ids=lambda kernel: kernel.name)
def test_it_ranks_new_rows_like_the_exact_model_and_scores_as_an_expansion(kernel):
    rows, signs = mixed(3000, flags=0)
    costs = 1.0 * (np.arange(3000) < 2000)

    approximate, exact = solve_lowrank(rows, signs, costs, kernel, rank=200), solve_kernel(rows, signs, costs, kernel)

    support = np.flatnonzero(approximate.coefficients)
    assert len(support) == 200
    assert support.max() < 2000
    model = Expansion(kernel, rows[support], approximate.coefficients[support], approximate.intercept)
    np.testing.assert_allclose(model.margins(rows), approximate.margins, atol=0.005)
    truth = signs[2000:] > 0
    assert auc(truth, approximate.margins[2000:]) == pytest.approx(auc(truth, exact.margins[2000:]), abs=0.005)


def test_the_seed_decides_the_model():
    rows, signs = mixed(500)

    first, again, other = (
        solve_lowrank(rows, signs, np.ones(500), KERNELS[0], rank=50, seed=seed).coefficients for seed in (1, 1, 2)
    )

    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(("kernel", "rank", "message"), [("precomputed", 5, "exact"), ("rbf", 0, "rank")])
def test_bad_arguments_are_named(kernel, rank, message):
    rows, signs = mixed(46)

    with pytest.raises(InputError, match=message):
        solve_lowrank(rows, signs, np.ones(46), Kernel(kernel), rank=rank)
