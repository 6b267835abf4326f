import numpy as np
import pytest
import scipy.sparse as sp

from mailmargin.svm.linear import solver
from mailmargin.svm.linear.small import solve_small
from mailmargin.svm.stopping import Budget, Stop


def random_problem(seed):
    """Unscaled and repeated columns, repeated rows, rows with no cost, and a C of any size."""
    draw = np.random.default_rng(seed)
    count, width = draw.integers(5, 300), draw.integers(1, 20)
    rows = draw.normal(size=(count, width)) * (draw.random((count, width)) < 0.7) * 10.0 ** draw.integers(-2, 4, width)
    rows[:, -1] = rows[:, 0]
    rows[-2:] = rows[:2]
    signs = np.where(rows[:, 0] / (rows[:, 0].std() + 1e-9) + draw.normal(size=count) * draw.random() > 0, 1.0, -1.0)
    costs = 10.0 ** draw.integers(-3, 4) * draw.integers(0, 4, count)
    signs[:2], costs[:2] = (1, -1), costs.max() or 1
    return rows, signs, costs


@pytest.mark.parametrize("loss", solver.LOSSES)
@pytest.mark.parametrize("seed", range(12))
def test_one_call_reaches_the_general_solvers_objective(seed, loss):
    rows, signs, costs = random_problem(seed)
    given = sp.csr_matrix(rows) if seed % 3 == 0 else rows
    options = {"loss": loss, "fit_intercept": seed % 4 > 0, "tol": 1e-6}

    def objective(solution):
        shortfalls = np.maximum(1 - signs * (rows @ solution.weights + solution.intercept), 0)
        return solution.weights @ solution.weights / 2 + costs @ shortfalls ** (1 if loss == "hinge" else 2)

    found = solver.solve_linear(given, signs, costs, **options)
    zero = solver.LinearState(np.zeros(rows.shape[1]), 0.0, np.zeros(0))
    general = solver.solve_linear(given, signs, costs, start=zero, **options)
    assert found.stop == Stop.CONVERGED
    assert objective(found) <= objective(general) * (1 + 1e-5)


def test_a_tight_limit_on_steps_is_left_to_the_general_solver():
    rows, signs, costs = random_problem(1)
    problem, _, _ = solver.prepare(rows, signs, costs, "hinge", True, 1e-4, 1)
    assert solve_small(problem, Budget()) is not None
    assert solve_small(problem, Budget(iterations=1)) is None
