import re
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from benchmarks.data import svm_set
from benchmarks.harness import program
from mailmargin.support.errors import InputError
from mailmargin.svm.compute import stored
from mailmargin.svm.exact.solver import solve_kernel
from mailmargin.svm.expansion import Expansion
from mailmargin.svm.kernels import Kernel
from tests.svm.problems import KERNELS, assert_optimal, dense, kernel_values, mixed

RBF = KERNELS[0]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize(("count", "rare"), [(150, 0), (150, 300), (2300, 0), (2300, 300)])
def test_the_answer_is_optimal_and_is_libsvms(kernel, count, rare, device):
    rows, signs = mixed(count, rare=rare)
    costs = np.random.default_rng(1).uniform(0.05, 0.6, count)
    matrix = kernel_values(kernel, rows, rows)

    solution = solve_kernel(rows, signs, costs, kernel, device=device)

    assert_optimal(solution, matrix, signs, costs)
    libsvm = SVC(kernel="precomputed", tol=1e-4).fit(matrix, signs, sample_weight=costs)
    np.testing.assert_allclose(solution.margins, libsvm.decision_function(matrix), atol=0.01)


@pytest.mark.parametrize(
    ("name", "cost", "kernel", "flags"),
    [
        ("heart_scale", 1, Kernel("rbf", 1 / 13), "-t 2"),
        ("heart_scale", 10, Kernel("poly", 1 / 13, 3, 1), "-t 1 -d 3 -r 1"),
        ("heart_scale", 1, Kernel("sigmoid", 0.02), "-t 3"),
        ("svmguide3", 128, Kernel("rbf", 0.125), "-t 2"),
        ("svmguide1", 2, Kernel("rbf", 0.001), "-t 2"),
    ],
)
def test_objective_and_intercept_match_svm_train(name, cost, kernel, flags, tmp_path):
    rows, labels = svm_set(name)
    signs = np.where(labels > 0, 1.0, -1.0)
    dump_svmlight_file(rows, signs, str(tmp_path / "data"), zero_based=False)
    command = [program("svm-train"), *flags.split(), "-c", str(cost), "-g", str(kernel.gamma), "data"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    objective, rho = map(float, re.search(r"obj = (\S+), rho = (\S+)", printed).groups())

    solution = solve_kernel(rows, signs, np.full(len(signs), cost), kernel)

    assert solution.objective == pytest.approx(-objective, rel=1e-5)
    assert solution.intercept == pytest.approx(-rho, abs=0.01)


@given(
    seed=st.integers(0, 10_000),
    count=st.integers(2, 700),
    kernel=st.sampled_from(KERNELS),
    flags=st.sampled_from([0, 5, 64, 65]),
    rare=st.sampled_from([0, 200]),
    cost=st.sampled_from([1e-4, 1.0, 20.0]),
)
def test_any_weighted_problem_is_solved(seed, count, kernel, flags, rare, cost):
    rows, signs = mixed(count, seed, flags=flags, rare=rare)
    costs = cost * np.random.default_rng(seed).integers(0, 3, count)
    signs[:2], costs[:2] = (1, -1), cost

    assert_optimal(solve_kernel(rows, signs, costs, kernel), kernel_values(kernel, rows, rows), signs, costs)


@pytest.mark.parametrize("cache_mb", [0, 5, 1000], ids=["no cache", "a full cache", "room to spare"])
def test_the_row_cache_does_not_change_the_answer(cache_mb):
    rows, signs = mixed(2500, numbers=100, flags=0, noise=0.1)
    rows[:, :3] *= 4
    kernel, costs = Kernel("rbf", 0.004), np.full(2500, 30.0)

    solution = solve_kernel(rows, signs, costs, kernel, cache_mb=cache_mb)

    assert_optimal(solution, kernel_values(kernel, rows, rows), signs, costs)


@pytest.mark.parametrize("rare", [0, 300], ids=["dense", "sparse"])
def test_a_dear_kernel_that_needs_most_rows_is_computed_once_from_one_triangle(rare, monkeypatch):
    rows, signs = mixed(3050, numbers=400, flags=0, rare=rare, noise=2)
    kernel, costs, mirrored = Kernel("rbf", 1 / 400), np.full(3050, 3.0), []
    mirror = stored.mirror
    monkeypatch.setattr(stored, "mirror", lambda *band: mirrored.append(mirror(*band)))

    solution = solve_kernel(rows, signs, costs, kernel)

    assert mirrored
    assert_optimal(solution, rbf_kernel(rows, gamma=kernel.gamma), signs, costs)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_precomputed_kernel(dtype):
    rows, signs = mixed(3000, flags=0, noise=0.1)
    matrix, costs = kernel_values(RBF, rows, rows).astype(dtype), np.full(3000, 10.0)

    assert_optimal(solve_kernel(matrix, signs, costs, Kernel("precomputed")), matrix, signs, costs)


@pytest.mark.parametrize("shape", [{"numbers": 100}, {"rare": 500, "noise": 5}], ids=["dense", "sparse and noisy"])
def test_threads_do_not_change_a_bit(shape):
    rows, signs = mixed(3000, **shape)

    one, three = (solve_kernel(rows, signs, np.ones(3000), Kernel("rbf", 0.02), n_jobs=jobs) for jobs in (1, 3))

    np.testing.assert_array_equal(one.coefficients, three.coefficients)


def test_weights_equal_repeated_rows():
    rows, signs = mixed(40)
    repeats = np.arange(40) % 4
    which = np.repeat(np.arange(40), repeats)

    weighted = solve_kernel(rows, signs, repeats, RBF)
    repeated = solve_kernel(rows[which], signs[which], np.ones(len(which)), RBF)

    np.testing.assert_allclose(weighted.margins[which], repeated.margins, atol=1e-9)


def test_a_warm_start_saves_the_work_and_may_be_infeasible(device):
    rows, signs = mixed(3000)
    costs, matrix = np.ones(3000), kernel_values(RBF, rows, rows)
    first = solve_kernel(rows, signs, costs, RBF, device=device)

    again = solve_kernel(rows, signs, costs, RBF, start=first.coefficients, device=device)
    costs[:500] = 0.2
    changed = solve_kernel(rows, signs, costs, RBF, start=first.coefficients, device=device)

    assert again.iterations < first.iterations / 20
    assert_optimal(changed, matrix, signs, costs)


@pytest.mark.parametrize("rare", [0, 300], ids=["dense", "sparse"])
def test_a_noisy_problem_starts_from_a_sample_and_needs_few_steps(rare, device):
    rows, signs = mixed(3300, rare=rare, noise=5)
    signs[:2000] = -1
    kernel, costs = Kernel("rbf", 0.02), np.where(signs > 0, 1, np.mean(signs > 0) / np.mean(signs < 0))

    sampled = solve_kernel(rows, signs, costs, kernel, device=device)
    cold = solve_kernel(rows, signs, costs, kernel, start=np.zeros(3300), device=device)

    assert_optimal(sampled, kernel_values(kernel, rows, rows), signs, costs)
    assert sampled.iterations < 0.7 * cold.iterations


def test_a_billion_columns_stay_sparse(device):
    rows, signs = mixed(1200, rare=300)
    columns = np.sort(np.random.default_rng(0).choice(10**9, rows.shape[1], replace=False))
    wide = sp.csr_array((rows.data, columns[rows.indices], rows.indptr), shape=(1200, 10**9))

    solution = solve_kernel(wide, signs, np.ones(1200), RBF, device=device)

    assert_optimal(solution, kernel_values(RBF, rows, rows), signs, np.ones(1200))
    model = Expansion(RBF, wide, solution.coefficients, solution.intercept)
    np.testing.assert_allclose(model.margins(wide[:50], device=device), solution.margins[:50], atol=1e-3)


def test_a_nearly_empty_array_gives_the_answer_of_its_csr():
    rows, signs = mixed(1200, rare=1000)

    from_array, from_csr = (solve_kernel(each, signs, np.ones(1200), RBF) for each in (dense(rows), rows))

    np.testing.assert_array_equal(from_array.coefficients, from_csr.coefficients)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"signs": np.ones(20)}, "both classes"),
        ({"signs": np.arange(20)}, "sign of"),
        ({"costs": np.full(20, np.inf)}, "finite"),
        ({"costs": -np.ones(20)}, "negative"),
        ({"tol": 0}, "tol"),
        ({"start": np.zeros(3)}, "warm start"),
        ({"device": "tpu"}, "no device"),
        ({"kernel": Kernel("precomputed")}, "square"),
    ],
)
def test_bad_arguments_are_named(change, message):
    rows, signs = mixed(20)

    with pytest.raises(InputError, match=message):
        solve_kernel(**{"rows": rows, "signs": signs, "costs": np.ones(20), "kernel": RBF} | change)


def test_the_solver_loads_neither_scikit_learn_nor_cupy():
    code = "import sys, mailmargin.svm.grid, mailmargin.svm.lowrank; print({'sklearn', 'cupy'} & set(sys.modules))"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
