"""Synthetic problems, and kernels and optimality conditions computed the slow, plain way."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from mailmargin.svm.kernels import Kernel

KERNELS = [Kernel("rbf", 0.1), Kernel("poly", 0.05, 3, 1.0), Kernel("sigmoid", 0.005, coef0=-0.2), Kernel("linear")]


def dense(rows):
    return np.asarray(rows.toarray() if sp.issparse(rows) else rows, np.float64)


def kernel_values(kernel, left, right):
    if kernel.name == "rbf":
        return np.exp(-kernel.gamma * cdist(dense(left), dense(right), "sqeuclidean"))
    products = dense(left) @ dense(right).T
    if kernel.name == "linear":
        return products
    arguments = kernel.gamma * products + kernel.coef0
    return np.tanh(arguments) if kernel.name == "sigmoid" else arguments**kernel.degree


def mixed(count, seed=0, numbers=6, flags=40, rare=0, noise=0.7):
    """(rows, signs). With `rare` columns the rows are CSR, and hold each of the three kinds of column."""
    draw = np.random.default_rng(seed)
    rows = np.hstack([draw.standard_normal((count, numbers)), draw.random((count, flags)) < 0.2])
    score = rows[:, 0] * rows[:, 1] + rows[:, 2] + rows[:, -1] + noise * draw.standard_normal(count)
    if rare:
        rows = sp.hstack([sp.random_array((count, rare), density=4 / rare, rng=draw), sp.csr_array(rows)], format="csr")
    return rows, np.where(score > 0, 1.0, -1.0)


def assert_optimal(solution, matrix, signs, costs, tol=1e-3):
    """The KKT conditions, from a kernel matrix that the solver did not make. Rounding may add half of `tol` a side."""
    coefficients, products = solution.coefficients, matrix @ solution.coefficients
    alphas, residuals = coefficients * signs, signs - products
    assert solution.stop == "converged"
    assert ((alphas >= 0) & (alphas <= costs)).all()
    assert abs(coefficients.sum()) <= 1e-10 * alphas.sum()
    can_rise, can_fall = coefficients < np.maximum(signs * costs, 0), coefficients > np.minimum(signs * costs, 0)
    assert residuals[can_rise].max(initial=-np.inf) - solution.intercept <= 1.5 * tol
    assert solution.intercept - residuals[can_fall].min(initial=np.inf) <= 1.5 * tol
    np.testing.assert_allclose(solution.margins, products + solution.intercept, atol=tol, rtol=1e-9)
    np.testing.assert_allclose(solution.objective, alphas.sum() - coefficients @ products / 2, rtol=1e-4)
