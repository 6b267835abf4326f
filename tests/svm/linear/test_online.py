import numpy as np
import scipy.sparse

from mailmargin.svm.linear.online import Examples, add_examples, solve, surpluses
from mailmargin.svm.linear.rows import as_rows
from mailmargin.svm.linear.solver import solve_linear

COUNT, WIDTH = 80, 40


def problem():
    """Examples of two parts, and the same as one matrix."""
    random = np.random.default_rng(0)
    parts = (random.random((COUNT, 2, WIDTH)) < 0.3) * random.uniform(0.2, 0.5, (COUNT, 2, 1))
    parts[:, 0, WIDTH // 2 :] = parts[:, 1, : WIDTH // 2] = 0
    matrix = parts.sum(axis=1)
    signs = np.sign(matrix @ random.normal(size=WIDTH) + random.normal(0, 0.3, COUNT))
    rows = as_rows(scipy.sparse.csr_array(parts.reshape(-1, WIDTH)))
    return Examples(rows, 2, signs, np.ones(COUNT), np.full(COUNT, 2.0)), matrix


def test_it_reaches_the_batch_solution():
    examples, matrix = problem()
    coefficients, weights = np.zeros(COUNT), np.zeros(WIDTH, np.float32)
    assert solve(examples, 1e-5, 10_000, coefficients, weights)
    batch = solve_linear(matrix, examples.signs, examples.costs, fit_intercept=False, tol=1e-6)
    np.testing.assert_allclose(weights, batch.weights, atol=2e-3)
    np.testing.assert_allclose(weights, coefficients @ matrix, atol=1e-4)


def test_each_example_has_its_own_target():
    examples, _ = problem()
    examples = examples._replace(targets=np.linspace(-0.5, 2, COUNT))
    coefficients, weights = np.zeros(COUNT), np.zeros(WIDTH, np.float32)
    solve(examples, 1e-4, 10_000, coefficients, weights)
    alphas, surplus = coefficients * examples.signs, surpluses(examples, weights)
    assert (surplus[alphas < 2 - 1e-3] > -1e-3).all()
    assert (surplus[alphas > 1e-3] < 1e-3).all()


def test_examples_can_be_chosen_and_joined():
    examples, matrix = problem()
    mask = np.arange(COUNT) % 3 == 0
    weights, coefficients = np.zeros(WIDTH, np.float32), np.arange(COUNT, dtype=float)
    add_examples(examples.chosen(mask).joined(examples.chosen(~mask)), coefficients, weights)
    np.testing.assert_allclose(weights, coefficients @ np.vstack([matrix[mask], matrix[~mask]]), rtol=1e-5)
