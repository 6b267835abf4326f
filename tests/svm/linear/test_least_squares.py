import numpy as np
import pytest
from sklearn.linear_model import Ridge

from mailmargin.svm.linear.least_squares import solve_path


def products_of(rows, targets, weights):
    stacked = np.column_stack([np.ones(len(rows)), targets, rows])
    return stacked.T @ (weights[:, None] * stacked)


@pytest.mark.parametrize("count, width", [(300, 40), (30, 80), (50, 1)])
def test_every_c_matches_a_direct_solve(count, width):
    draw = np.random.default_rng(width)
    rows = draw.normal(2, 1, (count, width))
    rows[:, -1] = rows[:, 0]
    targets, weights = np.sign(rows[:, 0] - 2 + draw.normal(size=count)), draw.uniform(0.5, 3, count)
    costs, scales = np.array([1e-4, 0.1, 10]), draw.uniform(0.1, 2, width)
    path = solve_path(products_of(rows, targets, weights), costs, scales, tol=1e-9)
    for at, cost in enumerate(costs):
        expected = Ridge(alpha=1 / (2 * cost)).fit(rows * scales, targets, weights).predict(rows * scales)
        np.testing.assert_allclose(rows @ path.weights[:, at] + path.intercepts[at], expected, atol=1e-6)


def test_features_that_say_nothing_get_no_weight():
    path = solve_path(products_of(np.zeros((4, 2)), np.array([1, 1, 1, -1]), np.ones(4)), np.array([1.0]), np.ones(2))
    assert not path.weights.any()
    assert path.intercepts == pytest.approx([0.5])
