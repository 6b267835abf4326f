import numpy as np
import pytest
from sklearn.svm import SVC

from mailmargin.svm.grid import held_out_margins
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.stopping import Budget, Stop
from tests.svm.problems import kernel_values, mixed

KERNELS = [Kernel("rbf", 0.002), Kernel("poly", 0.01, 2, 1.0), Kernel("rbf", 0.02), Kernel("sigmoid", 0.001, coef0=-1)]
COSTS = [4.0, 0.25, 1.0]


@pytest.mark.parametrize(("count", "numbers"), [(120, 6), (120, 100), (1100, 100)], ids=["cheap", "shared", "float32"])
def test_each_margin_is_that_of_libsvm_fitted_without_the_fold(count, numbers, device):
    rows, signs = mixed(count, numbers=numbers)
    weights, folds = 1.0 + (signs > 0), np.arange(count) % 3 - 1

    grid = held_out_margins(rows, signs, weights, folds, KERNELS, COSTS, device=device)

    assert grid.stops == {Stop.CONVERGED}
    assert np.isnan(grid.margins[:, :, folds < 0]).all()
    for kernel, by_cost in zip(KERNELS, grid.margins, strict=True):
        matrix = kernel_values(kernel, rows, rows)
        for cost, margins in zip(COSTS, by_cost, strict=True):
            for out in (folds == 0, folds == 1):
                libsvm = SVC(C=cost, kernel="precomputed").fit(matrix[~out][:, ~out], signs[~out], weights[~out])
                np.testing.assert_allclose(margins[out], libsvm.decision_function(matrix[out][:, ~out]), atol=0.01)


def test_threads_and_a_precomputed_kernel_change_nothing():
    rows, signs = mixed(700, numbers=100)
    problem = signs, np.ones(700), np.arange(700) % 4
    matrix = kernel_values(KERNELS[0], rows, rows)

    one, three = (held_out_margins(rows, *problem, KERNELS[:3], COSTS, n_jobs=jobs).margins for jobs in (1, 3))

    np.testing.assert_array_equal(one, three)
    given = held_out_margins(matrix, *problem, [Kernel("precomputed")], COSTS).margins
    np.testing.assert_allclose(given[0], one[0], atol=0.005)


def test_a_spent_budget_is_reported():
    rows, signs = mixed(100)

    late = held_out_margins(rows, signs, np.ones(100), np.arange(100) % 2, KERNELS, COSTS, budget=Budget(seconds=0))

    assert late.stops == {Stop.TIME_LIMIT}
    assert np.isnan(late.margins).all()


@pytest.mark.parametrize("count", [400, 3500])
def test_a_held_out_margin_does_not_depend_on_its_own_label_to_the_last_bit(count):
    rows, signs = mixed(count, noise=3)
    folds = np.where(np.arange(count) % 4 == 0, 0, -1)

    def margins(signs):
        return held_out_margins(rows, signs, np.ones(count), folds, KERNELS[:2], COSTS).margins

    np.testing.assert_array_equal(margins(signs), margins(np.where(folds == 0, -signs, signs)))
