"""Pion and Hamel's stepwise regression, on plain arrays.

Both stages start from every column they are given and remove the least significant one at a time: least squares
with t-tests first, then logistic regression with Wald tests. Least squares needs the rows only once, for their
correlation matrix; each removal is then a rank-one change to its inverse.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from mailmargin.ranking.logistic_fit import LogisticFit, maximise_likelihood

BLOCK_CELLS = 1 << 22  # Cells made dense at once: 32 MB.
# A column is redundant when earlier ones leave less than this share of its variance unexplained.
COLLINEAR = 1e-9
# A standardised weight with a standard error above this is on its way to infinity: its column separates the classes.
UNBOUNDED = 30.0


class Selection(NamedTuple):
    """Columns that survived, with their weights and p-values, in the units of the input."""

    columns: np.ndarray
    weights: np.ndarray
    intercept: float
    p_values: np.ndarray
    linear_columns: np.ndarray  # Those that passed the first stage.
    linear_p_values: np.ndarray


def stepwise_fit(X: Any, truth: np.ndarray, linear_p: float = 0.001, logistic_p: float = 0.05) -> Selection:
    """`X` is a finite array or CSR matrix. Of columns that are collinear, as a full one-hot set is, the last goes."""
    target = np.asarray(truth, dtype=np.float64)
    means, products = _centred_products(X, target)
    spreads = np.sqrt(np.diag(products) / len(target))
    varying = np.flatnonzero(spreads > 1e-12 * np.abs(means))
    correlations = products[np.ix_(varying, varying)] / np.outer(spreads[varying], spreads[varying]) / len(target)
    independent = _independent_columns(correlations[:-1, :-1], most=len(target) - 2)
    passed, linear_p_values = _eliminate_linear(correlations, independent, len(target), linear_p)
    candidates = varying[passed]

    design = np.ones((len(target), len(candidates) + 1), order="F")
    for rows, block in _blocks(X, candidates):
        design[rows, :-1] = (block - means[candidates]) / spreads[candidates]
    kept, fit, p_values = _eliminate_logistic(design, target, logistic_p)
    columns = candidates[kept]
    weights = fit.weights[:-1] / spreads[columns]
    intercept = float(fit.weights[-1] - weights @ means[columns])
    return Selection(columns, weights, intercept, p_values, candidates, linear_p_values)


def _blocks(X: Any, columns: np.ndarray | slice = slice(None)) -> Iterator[tuple[slice, np.ndarray]]:
    step = max(BLOCK_CELLS // X.shape[1], 256)
    for start in range(0, X.shape[0], step):
        block = X[start : start + step][:, columns]
        yield slice(start, start + step), block.toarray() if sparse.issparse(block) else block


def _centred_products(X: Any, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and the centred sums of products of the columns, with the target as the last."""
    sums = sum(block.sum(axis=0, dtype=np.float64) for _, block in _blocks(X))
    means = np.append(sums, target.sum()) / len(target)
    products = np.zeros((len(means), len(means)))
    for rows, block in _blocks(X):
        centred = np.empty((len(block), len(means)))
        np.subtract(block, means[:-1], out=centred[:, :-1])
        centred[:, -1] = target[rows] - means[-1]
        products += centred.T @ centred
    return means, products


def _independent_columns(correlations: np.ndarray, most: int) -> np.ndarray:
    """A Cholesky factorisation that passes over each column which the earlier ones explain."""
    factor = np.zeros_like(correlations)
    kept: list[int] = []
    for column in range(len(correlations)):
        done = factor[: len(kept), column:]
        residual = correlations[column, column:] - done[:, 0] @ done
        if residual[0] > COLLINEAR and len(kept) < most:
            factor[len(kept), column:] = residual / np.sqrt(residual[0])
            kept.append(column)
    return np.array(kept, dtype=np.intp)


def _eliminate_linear(
    correlations: np.ndarray, columns: np.ndarray, rows: int, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """The columns that stay, and their p-values. The target is the last row of `correlations`."""
    inverse = np.linalg.inv(correlations[np.ix_(columns, columns)])
    while len(columns):
        with_target = correlations[-1, columns]
        weights = inverse @ with_target
        freedom = rows - len(columns) - 1
        unexplained = max(1 - weights @ with_target, 1e-14)
        t = np.abs(weights) / np.sqrt(np.diag(inverse) * unexplained / freedom)
        p_values = 2 * special.stdtr(freedom, -t)
        worst = int(t.argmin())
        if p_values[worst] <= limit:
            return columns, p_values
        inverse -= np.outer(inverse[worst], inverse[worst] / inverse[worst, worst])
        inverse = np.delete(np.delete(inverse, worst, axis=0), worst, axis=1)
        columns = np.delete(columns, worst)
    return columns, np.empty(0)


def _eliminate_logistic(
    design: np.ndarray, target: np.ndarray, limit: float
) -> tuple[np.ndarray, LogisticFit, np.ndarray]:
    """The positions of the columns that stay, their fit and their p-values. The last column is the intercept's."""
    kept = np.arange(design.shape[1] - 1)
    fit = _fit_logit(design, target)
    while True:
        p_values = 2 * special.ndtr(-np.abs(fit.weights / fit.standard_errors))[:-1]
        for at in np.flatnonzero(fit.standard_errors[:-1] > UNBOUNDED):
            # Wald's test calls a perfect predictor worthless, so compare the likelihoods with and without it.
            without = _fit_logit(np.delete(design, at, axis=1), target)
            p_values[at] = special.chdtrc(1, 2 * max(fit.log_likelihood - without.log_likelihood, 0))
        if not len(kept) or p_values.max() <= limit:
            return kept, fit, p_values
        worst = int(p_values.argmax())
        design, kept = np.delete(design, worst, axis=1), np.delete(kept, worst)
        fit = _fit_logit(design, target, np.delete(fit.weights, worst))


def _fit_logit(design: np.ndarray, target: np.ndarray, near: np.ndarray | None = None) -> LogisticFit:
    """The intercept's weight comes last. It starts from `near`, if that is better than the intercept alone."""
    intercept_alone = np.append(np.zeros(design.shape[1] - 1), special.logit(target.mean()))
    return maximise_likelihood(design, target, [intercept_alone] if near is None else [intercept_alone, near])
