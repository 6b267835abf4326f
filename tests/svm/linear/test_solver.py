"""The linear solver against its optimality conditions, LIBSVM (with an intercept) and LIBLINEAR (without)."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm as reference

from mailmargin.support.errors import InputError
from mailmargin.svm.linear.rows import (
    BinaryRows,
    DenseRows,
    SparseRows,
    add_rows,
    as_rows,
    margins,
    narrowed,
    squared_lengths,
    without_zeros,
)
from mailmargin.svm.linear.solver import LOSSES, LinearState, solve_linear
from mailmargin.svm.stopping import Budget, Stop


def table(count=600, width=8, seed=0, noise=0.5):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(count, width))
    return rows, np.where(rows[:, 0] + noise * random.normal(size=count) > 0.3, 1.0, -1.0)


def words(count=600, width=4000, seed=0):
    """Binary rows of unit length, as the spam filter makes."""
    random = np.random.default_rng(seed)
    present = sparse.random(count, width, 0.01, format="csr", random_state=seed).sign()
    rows = sparse.csr_matrix(present.multiply(1 / np.sqrt(present.sum(axis=1))))
    return rows, np.where(rows @ random.normal(size=width) + 0.5 * random.normal(size=count) > 0.3, 1.0, -1.0)


def counts():
    rows, signs = words()
    rows.data *= np.random.default_rng(1).integers(1, 4, rows.nnz)
    return rows, signs


def objective(rows, signs, costs, weights, intercept, loss):
    shortfalls = np.maximum(0, 1 - signs * (rows @ weights + intercept))
    return weights @ weights / 2 + np.sum(costs * shortfalls ** (1 if loss == "hinge" else 2))


def assert_optimal(rows, signs, costs, solution, loss, fit_intercept, tol):
    costs, alphas = np.broadcast_to(costs, signs.shape), solution.alphas
    assert solution.stop == Stop.CONVERGED
    assert not alphas[costs == 0].any()
    gradients = signs * (rows @ solution.weights + solution.intercept) - 1
    if loss == "hinge":
        assert (alphas <= costs).all()
    else:
        gradients += alphas / np.where(costs, 2 * costs, 1)
    can_rise = (alphas < costs) if loss == "hinge" else (costs > 0)
    assert (alphas >= 0).all()
    assert gradients[alphas > 0].max(initial=0) <= 1.01 * tol
    assert gradients[can_rise].min(initial=0) >= -1.01 * tol
    assert abs(alphas @ signs) <= 10 * tol * alphas.max() if fit_intercept else solution.intercept == 0
    np.testing.assert_allclose(rows.T @ (alphas * signs), solution.weights, atol=10 * tol * max(1, alphas.max()))


@pytest.mark.parametrize("data", [table, words, counts])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_meets_the_optimality_conditions(data, loss, fit_intercept):
    rows, signs = data()
    costs = np.random.default_rng(2).choice([0, 0.5, 3], len(signs))
    solution = solve_linear(rows, signs, costs, loss=loss, fit_intercept=fit_intercept, tol=1e-4)
    assert_optimal(rows, signs, costs, solution, loss, fit_intercept, 1e-4)


@pytest.mark.parametrize("far", [2.0, 0.01])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_rows_that_newton_set_aside_are_checked_even_if_it_chose_badly(far, fit_intercept, monkeypatch):
    monkeypatch.setattr("mailmargin.svm.linear.newton._FAR", far)
    rows, signs = table(6000)
    solution = solve_linear(rows, signs, 1.0, fit_intercept=fit_intercept, tol=1e-4)
    assert_optimal(rows, signs, 1.0, solution, "hinge", fit_intercept, 1e-4)


@given(st.integers(0, 999), st.integers(4, 150), st.integers(1, 60), st.integers(-5, 4), st.sampled_from(LOSSES))
def test_any_shape_and_cost_is_solved(seed, count, width, cost_power, loss):
    rows, signs = table(count, width, seed)
    signs[:2] = 1, -1
    solution = solve_linear(rows, signs, 10.0**cost_power, loss=loss, tol=1e-4)
    assert_optimal(rows, signs, 10.0**cost_power, solution, loss, True, 1e-4)


@pytest.mark.parametrize("data", [table, words])
@pytest.mark.parametrize("loss", LOSSES)
def test_agrees_with_liblinear_without_an_intercept(data, loss):
    rows, signs = data()
    ours = solve_linear(rows, signs, 1.0, loss=loss, fit_intercept=False, tol=1e-5)
    theirs = reference.LinearSVC(loss=loss, fit_intercept=False, tol=1e-6, max_iter=10**6).fit(rows, signs).coef_[0]
    assert objective(rows, signs, 1, ours.weights, 0, loss) == pytest.approx(
        objective(rows, signs, 1, theirs, 0, loss), 1e-5
    )
    np.testing.assert_allclose(rows @ ours.weights, rows @ theirs, atol=2e-3)


@pytest.mark.parametrize("data", [table, words])
@pytest.mark.parametrize("cost", [1e-6, 1.0])
def test_agrees_with_libsvm_so_the_intercept_is_not_penalised(data, cost):
    rows, signs = data()
    ours = solve_linear(rows, signs, cost, tol=1e-5)
    theirs = reference.SVC(kernel="linear", C=cost, tol=1e-6).fit(rows, signs)
    np.testing.assert_allclose(rows @ ours.weights + ours.intercept, theirs.decision_function(rows), atol=2e-3)


def test_the_three_layouts_are_the_same_rows():
    matrix = words(50, 1000)[0]
    uneven = SparseRows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data, 1000)
    weights, amounts = np.arange(1000.0), np.arange(50.0)
    for rows, kind in ((as_rows(matrix), BinaryRows), (uneven, SparseRows), (as_rows(matrix.toarray()), DenseRows)):
        assert isinstance(rows, kind)
        np.testing.assert_allclose(margins(rows, weights), matrix @ weights)
        np.testing.assert_allclose(add_rows(rows, amounts, np.zeros(1000)), matrix.T @ amounts)
        np.testing.assert_allclose(squared_lengths(rows), 1)


@pytest.mark.parametrize("data", [words, counts])
def test_narrowed_rows_keep_their_products(data):
    matrix, chosen, scratch = data()[0], np.array([40, 3, 17]), np.zeros(4000, np.uint32)
    rows, used = narrowed(as_rows(matrix), chosen, scratch)
    assert sorted(used) == sorted(set(matrix[chosen].indices))
    np.testing.assert_allclose(margins(rows, np.arange(4000.0)[used], chosen), matrix[chosen] @ np.arange(4000.0))
    assert not scratch.any()


@pytest.mark.parametrize("values", [[1.0], [1.0, -2.0]])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_one_hot_table_is_solved_without_its_zeros(values, loss):
    random = np.random.default_rng(0)
    rows = np.eye(12)[random.integers(0, 12, (3000, 4))].reshape(3000, 48) * random.choice(values, 48)
    signs = np.where(rows @ random.normal(size=48) + random.normal(size=3000) > 0, 1.0, -1.0)
    assert isinstance(without_zeros(as_rows(rows)), BinaryRows if len(values) == 1 else SparseRows)
    assert_optimal(rows, signs, 1.0, solve_linear(rows, signs, 1.0, loss=loss, tol=1e-4), loss, True, 1e-4)


def test_repeated_entries_of_a_sparse_matrix_add_up():
    repeated = sparse.csr_matrix(([1.0, 1.0], [0, 0], [0, 2]), shape=(1, 2))
    assert squared_lengths(as_rows(repeated)).tolist() == [4]
    assert repeated.nnz == 2


@pytest.mark.parametrize("uneven", [False, True])
def test_very_wide_rows_give_the_same_answer_in_float32_and_renumbered(uneven):
    rows = (counts if uneven else words)()[0]
    # Copies of 60 rows leave few support vectors, which is when the active rows are renumbered.
    rows = rows[np.arange(600) % 60].multiply(np.linspace(1, 3, 600)[:, None]).tocsr()
    signs = np.resize([1.0, -1.0, -1.0], 600)
    wide = sparse.csr_matrix((rows.data, rows.indices * 200, rows.indptr), shape=(600, 2**20))
    narrow, spread = solve_linear(rows, signs, 1.0, tol=1e-4), solve_linear(wide, signs, 1.0, tol=1e-4)
    assert spread.weights.dtype == np.float64
    np.testing.assert_allclose(wide @ spread.weights, rows @ narrow.weights, atol=1e-3)


@pytest.mark.parametrize("data", [table, words])
def test_continues_from_its_last_state(data):
    rows, signs = data()
    first = solve_linear(rows[:500], signs[:500], 2.0, tol=1e-4)
    before = first.alphas.copy()
    again = solve_linear(rows[:500], signs[:500], 2.0, start=first)
    assert again.iterations == 0
    grown = solve_linear(rows, signs, 1.0, tol=1e-4, start=first)
    assert_optimal(rows, signs, 1.0, grown, "hinge", True, 1e-4)
    assert np.array_equal(first.alphas, before)


@pytest.mark.parametrize("data", [table, words])
@pytest.mark.parametrize(
    ("limit", "stop"), [({"iterations": 1}, Stop.ITERATION_LIMIT), ({"seconds": 0}, Stop.TIME_LIMIT)]
)
def test_says_which_limit_stopped_it_and_can_go_on(data, limit, stop):
    rows, signs = data()
    stopped = solve_linear(rows, signs, 1.0, tol=1e-4, budget=Budget(**limit))
    assert (stopped.stop, stopped.iterations) == (stop, 1)
    assert stopped.violation > 1e-4
    assert_optimal(rows, signs, 1.0, solve_linear(rows, signs, 1.0, tol=1e-4, start=stopped), "hinge", True, 1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_columns_far_from_zero_change_only_the_intercept(loss, form):
    rows, signs = table()
    near, far = (solve_linear(form(rows + shift), signs, 1.0, loss=loss, tol=1e-4) for shift in (0, 1e5))
    assert far.stop == Stop.CONVERGED
    np.testing.assert_allclose(
        (rows + 1e5) @ far.weights + far.intercept, rows @ near.weights + near.intercept, atol=2e-3
    )


@pytest.mark.parametrize("loss", LOSSES)
def test_a_huge_cost_on_separable_rows_gives_the_hard_margin(loss):
    rows, signs = table(noise=0)
    ours = solve_linear(rows, signs, 1e10, loss=loss, tol=1e-5)
    signed = signs * (rows @ ours.weights + ours.intercept)
    assert signed.min() == pytest.approx(1, abs=1e-4)
    assert signed[ours.alphas > 0].max() == pytest.approx(1, abs=1e-4)
    assert abs(ours.alphas @ signs) < 1e-4 * ours.alphas.max()
    np.testing.assert_allclose(rows.T @ (ours.alphas * signs), ours.weights, atol=1e-3 * np.linalg.norm(ours.weights))


@pytest.mark.parametrize("loss", LOSSES)
def test_every_row_repeated_with_the_other_label_teaches_nothing(loss):
    rows, signs = table()
    solution = solve_linear(np.vstack([rows, rows]), np.append(signs, -signs), 1e4, loss=loss)
    assert solution.stop == Stop.CONVERGED
    assert np.abs(solution.weights).max() < 1e-3


def test_a_few_contradictions_under_a_huge_cost_do_not_slow_the_rest():
    rows, signs = words()
    rows, signs = sparse.vstack([rows, rows[:3], 0 * rows[:2]]).tocsr(), np.append(signs, [*-signs[:3], 1, -1])
    solution = solve_linear(rows, signs, 5e4, budget=Budget(iterations=30))
    assert_optimal(rows, signs, 5e4, solution, "hinge", True, 1e-3)


def test_an_unscaled_column_among_wide_sparse_ones_is_solved():
    rows, signs = words()
    column = np.random.default_rng(3).normal(size=(600, 1))
    # From about this scale up, the column's weight costs nothing, so the two have one answer.
    mild, harsh = (sparse.hstack([rows, scale * column], format="csr") for scale in (30, 1e5))
    expected, found = solve_linear(mild, signs, 1.0, tol=1e-4), solve_linear(harsh, signs, 1.0, tol=1e-4)
    assert found.stop == Stop.CONVERGED
    np.testing.assert_allclose(harsh @ found.weights, mild @ expected.weights, atol=0.01)


def test_descent_on_wide_rows_is_not_interrupted_while_it_gains_steadily(monkeypatch):
    monkeypatch.setattr("mailmargin.svm.linear.solver._WIDE_PASSES", 5)
    monkeypatch.setattr("mailmargin.svm.linear.solver.Newton", None)
    rows, signs = words()
    assert_optimal(rows, signs, 5.0, solve_linear(rows, signs, 5.0, tol=1e-8), "hinge", True, 1e-8)


def test_a_seed_gives_the_same_model_on_any_number_of_cores():
    rows, signs = words()
    first, second = (solve_linear(rows, signs, 1.0, seed=7, n_jobs=jobs) for jobs in (1, 2))
    assert np.array_equal(first.weights, second.weights)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": np.full((4, 2), np.nan)}, "NaN"),
        ({"rows": np.diag([1e200] * 4)}, "too large"),
        ({"signs": [0, 1, 1, 0]}, "sign"),
        ({"costs": -1.0}, "Costs"),
        ({"costs": 0.0}, "Costs"),
        ({"loss": "log"}, "loss"),
        ({"start": LinearState(np.zeros(9), 0, np.zeros(0))}, "continue"),
    ],
)
def test_refuses_what_it_cannot_solve(change, message):
    with pytest.raises(InputError, match=message):
        solve_linear(**{"rows": np.eye(4), "signs": [1, -1, 1, -1], "costs": 1.0} | change)


def test_the_solvers_and_file_formats_import_neither_scikit_learn_nor_scipy_sparse():
    code = "import sys, mailmargin.svm.linear, mailmargin.svm.libsvm.tools; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "mailmargin.svm.linear.solver" in loaded
    assert not {"sklearn", "scipy.sparse"} & set(loaded)
