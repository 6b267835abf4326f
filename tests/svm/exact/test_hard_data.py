"""Unscaled and degenerate data ends with the right answer or a stated reason, and a solve can always be stopped."""

import signal
import sys
import time
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.support.errors import InputError, MailmarginError
from mailmargin.svm.exact.solver import solve_kernel
from mailmargin.svm.expansion import Expansion
from mailmargin.svm.grid import held_out_margins
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.stopping import Budget, Stop
from tests.svm.problems import assert_optimal, kernel_values, mixed

ROWS = 1200  # Enough for the solver to begin in float32.
ENDLESS, ENDLESS_ROWS = Kernel("rbf", 0.2), 12_000


def solve_and_check(rows, signs, cost, kernel, device):
    costs = np.full(len(signs), float(cost))
    solution = solve_kernel(rows, signs, costs, kernel, device=device)
    assert_optimal(solution, kernel_values(kernel, rows, rows), signs, costs)
    model = Expansion(kernel, rows, solution.coefficients, solution.intercept)
    np.testing.assert_allclose(model.margins(rows, device=device), solution.margins, atol=1e-3)
    return solution


@pytest.mark.parametrize(
    "distort",
    [
        pytest.param(lambda rows: rows + 1e5, id="near 1e5"),
        pytest.param(lambda rows: rows * 1e5, id="spread over 1e5"),
        pytest.param(lambda rows: rows + 1e3 * np.sign(rows[:, :1]), id="two far clusters"),
        pytest.param(lambda rows: rows + 1e9 * (np.arange(len(rows)) < 9)[:, None], id="a sentinel"),
        pytest.param(lambda rows: rows * 1e-30, id="tiny"),
        pytest.param(lambda rows: rows * 0, id="all the same"),
    ],
)
def test_unscaled_columns(distort, device):
    rows, signs = mixed(ROWS, flags=0)

    solve_and_check(distort(rows), signs, 1, Kernel("rbf", 0.3), device)


@pytest.mark.parametrize("cost", [1, 1e6])
def test_duplicate_rows_with_opposite_labels(cost, device):
    rows, signs = mixed(ROWS)
    rows[:300], signs[:300] = rows[300:600], -signs[300:600]

    solve_and_check(rows, signs, cost, Kernel("rbf", 0.1), device)


def test_a_huge_c_on_separable_rows(device):
    solve_and_check(*mixed(ROWS), 1e12, Kernel("rbf", 0.1), device)


@pytest.mark.parametrize("seed", range(3))
def test_a_huge_c_on_noisy_rows_needs_newtons_method(seed, device):
    solution = solve_and_check(*mixed(ROWS, seed, numbers=4, flags=0), 1e6, Kernel("rbf", 0.25), device)

    assert solution.iterations < 2_000_000


@given(
    seed=st.integers(0, 1000),
    name=st.sampled_from(["rbf", "poly", "sigmoid", "linear"]),
    degree=st.sampled_from([2, 7]),
    shift=st.sampled_from([0, 10, 1e5]),
    powers=st.tuples(st.integers(-4, 5), st.integers(-8, 2), st.integers(-3, 12)),
)
def test_converged_means_optimal_at_any_scale(seed, name, degree, shift, powers):
    rows, signs = mixed(120, seed, numbers=4, flags=seed % 2 * 6)
    scale, gamma, cost = (10.0**power for power in powers)
    rows, kernel, costs = rows * scale + shift, Kernel(name, gamma, degree, seed % 3 - 1), np.full(120, cost)

    solution = solve_kernel(rows, signs, costs, kernel, budget=Budget(iterations=300_000))

    if solution.stop is Stop.CONVERGED:
        assert_optimal(solution, kernel_values(kernel, rows, rows), signs, costs)


def test_a_nearly_flat_kernel_needs_float64_and_gets_it(device):
    solve_and_check(*mixed(ROWS, flags=0), 1e5, Kernel("rbf", 1e-6), device)


@pytest.mark.parametrize("scale", [1, 1e3])
def test_a_polynomial_of_degree_seven(scale, device):
    rows, signs = mixed(ROWS, numbers=30, flags=0)

    solve_and_check(rows * scale, signs, 1, Kernel("poly", 0.1, 7, 1.0), device)


def test_an_indefinite_sigmoid(device):
    rows, signs = mixed(ROWS)
    kernel = Kernel("sigmoid", 1.0, coef0=-1.0)
    assert np.linalg.eigvalsh(kernel_values(kernel, rows[:200], rows[:200]))[0] < -1

    solve_and_check(rows, signs, 10, kernel, device)


def test_what_float64_cannot_resolve_is_not_called_converged():
    rows, signs = mixed(200)
    rows[:50], signs[:50] = rows[50:100], -signs[50:100]

    assert solve_kernel(rows, signs, np.full(200, 1e18), Kernel("rbf", 0.1)).stop is Stop.STALLED


@pytest.mark.parametrize("kernel", [Kernel("poly", 1.0, 9), Kernel("linear")], ids=["poly", "linear"])
def test_overflow_is_refused(kernel):
    rows, signs = mixed(50)

    with pytest.raises(InputError, match="Scale the columns"):
        solve_kernel(rows * 1e160, signs, np.ones(50), kernel)


def endless():
    """A problem that takes a long time: it is ill-conditioned, with too many free variables for Newton's method."""
    rows, signs = mixed(ENDLESS_ROWS, flags=0, noise=10)
    return rows, signs, np.full(ENDLESS_ROWS, 1e7)


def test_an_iteration_limit_leaves_a_consistent_model():
    rows, signs = mixed(4000, flags=0)
    kernel = Kernel("rbf", 0.5)

    solution = solve_kernel(rows, signs, np.full(4000, 100.0), kernel, budget=Budget(iterations=30_000))

    assert (solution.stop, solution.iterations) == (Stop.ITERATION_LIMIT, 30_000)
    expected = kernel_values(kernel, rows, rows) @ solution.coefficients + solution.intercept
    np.testing.assert_allclose(solution.margins, expected, atol=0.01)
    assert solution.violation > 1e-3


def test_a_time_limit_gives_the_model_so_far():
    rows, signs, costs = endless()

    solution = solve_kernel(rows, signs, costs, ENDLESS, budget=Budget(seconds=0.3))

    assert solution.stop is Stop.TIME_LIMIT
    assert np.isfinite([*solution.coefficients, solution.intercept, solution.objective]).all()


def test_even_no_time_at_all_gives_a_model():
    rows, signs = mixed(4000, noise=5)

    solution = solve_kernel(rows, signs, np.ones(4000), Kernel("rbf", 0.02), budget=Budget(seconds=0))

    assert solution.stop is Stop.TIME_LIMIT
    assert solution.coefficients.any()


@pytest.mark.parametrize("job", ["solve", "grid"])
def test_ctrl_c_ends_the_work_of_every_thread(job):
    rows, signs, costs = endless()
    jobs = {
        "solve": lambda budget: solve_kernel(rows, signs, costs, ENDLESS, budget=budget, n_jobs=2),
        "grid": lambda budget: held_out_margins(
            rows, signs, costs, np.arange(ENDLESS_ROWS) % 3, [ENDLESS], [1], budget=budget, n_jobs=2
        ),
    }
    jobs[job](Budget(iterations=10))  # Compiles.
    before, started = signal.signal(signal.SIGALRM, signal.default_int_handler), time.process_time()
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt):
            jobs[job](Budget(seconds=60))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)

    assert time.process_time() - started < 5  # Far short of the budget.


def test_a_missing_gpu_is_an_error(monkeypatch):
    def no_device():
        raise RuntimeError("cudaErrorNoDevice")

    rows, signs = mixed(20)
    runtime = types.SimpleNamespace(getDeviceCount=no_device)
    driverless = types.SimpleNamespace(cuda=types.SimpleNamespace(runtime=runtime))
    for cupy, message in ((None, "pip install"), (driverless, "No CUDA device")):
        monkeypatch.setitem(sys.modules, "cupy", cupy)
        with pytest.raises(MailmarginError, match=message):
            solve_kernel(rows, signs, np.ones(20), Kernel(), device="cuda")
