import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from mailmargin.svm.linear import descent
from mailmargin.svm.linear.regression import solve_regression
from mailmargin.svm.stopping import Budget, Stop


def text(width):
    """About as many rows as words in use, which is where plain descent is slowest."""
    draw = np.random.default_rng(0)
    count, words, length = 2000, 2600, 30
    columns = (words * draw.random(count * length) ** 3).astype(int) * (width // words)
    entries = draw.random(count * length), (np.arange(count).repeat(length), columns)
    rows = normalize(sp.csr_matrix(entries, (count, width)))
    return rows, 50 + rows @ draw.normal(size=width) + draw.normal(size=count), draw.integers(0, 3, count)


@pytest.mark.parametrize(
    ("width", "epsilon", "loss", "fit_intercept"),
    [
        (2600, 0, "hinge", True),
        (2**20, 0, "hinge", True),
        (2600, 0.2, "hinge", False),
        (2600, 0.1, "squared_hinge", True),
    ],
)
def test_descent_on_text_closes_the_duality_gap(width, epsilon, loss, fit_intercept):
    rows, values, weights = text(width)
    costs = 20.0 * weights
    found = solve_regression(rows, values, costs, epsilon, loss=loss, fit_intercept=fit_intercept, tol=1e-4)
    assert found.stop == Stop.CONVERGED

    errors = np.maximum(np.abs(rows @ found.weights + found.intercept - values) - epsilon, 0)
    primal = found.weights @ found.weights / 2 + costs @ (errors if loss == "hinge" else errors**2)
    coefficients = found.alphas[::2] - found.alphas[1::2]
    summed = rows.T @ coefficients
    dual = coefficients @ (values - found.intercept) - epsilon * found.alphas.sum() - summed @ summed / 2
    if loss != "hinge":
        dual -= np.sum(coefficients[costs > 0] ** 2 / costs[costs > 0]) / 4
    np.testing.assert_allclose(found.weights, summed, atol=1e-3)
    assert primal == pytest.approx(dual, rel=1e-3)


def test_momentum_finishes_where_plain_descent_does_not(monkeypatch):
    rows, values, _ = text(2600)

    def solve(budget):
        return solve_regression(rows, values, np.full(len(values), 100.0), 0, loss="hinge", tol=1e-4, budget=budget)

    rounds = solve(None).iterations
    monkeypatch.setattr(descent, "_PASSES_BEFORE_MOMENTUM", np.inf)
    assert solve(Budget(iterations=4 * rounds)).stop == Stop.ITERATION_LIMIT


@pytest.mark.parametrize("count", [5, 30, 40, 300, 400])
def test_the_intercept_settles_on_a_few_wide_rows(count):
    draw = np.random.default_rng(0)
    rows = draw.normal(size=(count, 2600))
    values = 1000 + draw.lognormal(sigma=1.5, size=count)
    budget = Budget(iterations=60 if count < 100 else 10)
    assert solve_regression(rows, values, np.ones(count), 0, loss="hinge", budget=budget).stop == Stop.CONVERGED
