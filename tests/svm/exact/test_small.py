import numpy as np
import pytest

from mailmargin.support.threads import Threads
from mailmargin.svm.exact.matrices import kernel_matrix
from mailmargin.svm.exact.problem import pose
from mailmargin.svm.exact.small import Reach, SmallSolver, kernel_rows
from mailmargin.svm.exact.solver import solve_matrix
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.machines import Machine
from mailmargin.svm.stopping import Budget
from tests.svm.problems import KERNELS, assert_optimal, kernel_values, mixed

COUNT = 700
ROWS, SIGNS = mixed(2 * COUNT)
WHOLE = Reach(COUNT, COUNT)


def source(kernel, single=False):
    return kernel_rows(kernel_matrix(ROWS, kernel, single, Threads(1)), np.array([COUNT]), WHOLE)


def posed(chosen, machine=Machine()):  # noqa: B008
    return pose(machine, SIGNS[chosen], np.ones(len(chosen)), np.array([0, len(chosen)]))


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("kernel", KERNELS[:3], ids=str)
def test_an_attempt_that_says_it_is_solved_is_optimal(kernel, single):
    chosen = np.arange(1, 2 * COUNT, 2)
    found = SmallSolver(WHOLE, 1e-3, Budget()).attempt(source(kernel, single), chosen, posed(chosen))
    assert found.solved.all()
    assert_optimal(found.only(), kernel_values(kernel, ROWS[chosen], ROWS[chosen]), SIGNS[chosen], np.ones(COUNT))


@pytest.mark.parametrize("kind", ["c_svc", "nu_svr"])
def test_kept_kernel_rows_change_nothing_whatever_was_solved_before(kind):
    sources = [source(KERNELS[0]), source(Kernel("rbf", 0.3)), source(KERNELS[0], single=True)]
    subsets = [np.arange(COUNT), np.arange(COUNT) + 5, np.arange(300)]
    reused = SmallSolver(WHOLE, 1e-3, Budget())
    for kernel, subset, cost in [(0, 0, 1), (0, 0, 3), (1, 0, 3), (1, 1, 3), (1, 2, 1), (2, 2, 1), (0, 0, 1)]:
        task = sources[kernel], subsets[subset], posed(subsets[subset], Machine(kind, cost))
        fresh = SmallSolver(WHOLE, 1e-3, Budget()).attempt(*task)
        np.testing.assert_array_equal(reused.attempt(*task).margins, fresh.margins)


def test_an_attempt_that_runs_out_of_room_is_finished_from_where_it_got_to():
    chosen = np.arange(COUNT)
    problems = posed(chosen)
    found = SmallSolver(Reach(COUNT, 128), 1e-3, Budget()).attempt(source(KERNELS[0]), chosen, problems)
    start = found.so_far(0, problems)
    assert not found.solved.any()
    assert 0 < np.count_nonzero(start.coefficients) <= 128

    matrix = kernel_matrix(ROWS[chosen], KERNELS[0], False, Threads(1))
    solution = solve_matrix(matrix, problems.one(0), start, 1e-3, Budget())
    assert_optimal(solution, kernel_values(KERNELS[0], ROWS[chosen], ROWS[chosen]), SIGNS[chosen], np.ones(COUNT))
    limited = solve_matrix(matrix, problems.one(0), start, 1e-3, Budget(iterations=start.iterations + 2))
    assert (limited.stop, limited.iterations) == ("iteration_limit", start.iterations + 2)


def test_float32_does_not_vouch_for_a_large_cost():
    chosen = np.arange(COUNT)
    task = chosen, posed(chosen, Machine(cost=1e4))
    rough, precise = (
        SmallSolver(WHOLE, 1e-4, Budget()).attempt(source(Kernel("rbf", 0.05), single), *task)
        for single in (True, False)
    )
    assert (rough.violations <= 1e-4, rough.solved, precise.solved) == (True, False, True)
