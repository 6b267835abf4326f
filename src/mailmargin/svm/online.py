"""Dual coordinate steps on a few rows of a larger SVM, whose other rows stay as they are.

This is the relaxed online SVM of Sculley and Wachman (2007), with the squared or plain hinge loss. An example is
several consecutive binary rows with columns of their own, so that each part of it has its own scale. There is no
separate intercept: a part with one constant column plays that role, and the weights are always
`sum coefficient_i x_i`. So a change can be stored, replayed or undone as a change of coefficients alone.
"""

from typing import NamedTuple

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.descent import dual_step
from mailmargin.svm.rows import BinaryRows, margins, row_add, row_dot


class Examples(NamedTuple):
    rows: BinaryRows  # `parts` for each example.
    parts: int
    signs: np.ndarray
    offsets: np.ndarray  # Added to each margin: the opinion of a model that this one only corrects.


class Loss(NamedTuple):
    upper: float  # The bound on alpha: C for the hinge loss, infinity for the squared one.
    ridge: float  # 0 for the hinge loss, 1 / 2C for the squared one.


@compiled
def sweep(
    examples: Examples, order: np.ndarray, loss: Loss, tol: float, coefficients: np.ndarray, weights: np.ndarray
) -> float:
    """Step on each example in `order` that is further than `tol` from its optimum. Returns the worst such distance.

    `coefficients` are sign times alpha. They and `weights` change in place.
    """
    rows, worst = examples.rows, 0.0
    for i in order:
        margin, curvature = examples.offsets[i], 0.0
        for part in range(i * examples.parts, (i + 1) * examples.parts):
            margin += row_dot(rows, part, weights)
            curvature += (rows.starts[part + 1] - rows.starts[part]) * rows.scales[part] ** 2
        sign = examples.signs[i]
        alpha = dual_step(sign * coefficients[i], sign * margin, curvature, loss.upper, loss.ridge)
        change = sign * alpha - coefficients[i]
        distance = abs(change) * (curvature + loss.ridge)
        worst = max(worst, distance)
        if distance > tol or (alpha == 0 and change != 0):
            coefficients[i] = sign * alpha
            for part in range(i * examples.parts, (i + 1) * examples.parts):
                row_add(rows, part, change, weights)
    return worst


def solve(
    examples: Examples, loss: Loss, tol: float, sweeps: int, coefficients: np.ndarray, weights: np.ndarray
) -> bool:
    """Sweep until every example is within `tol` of its optimum, at most `sweeps` times. Returns whether they are."""
    random, everything = np.random.default_rng(0), np.arange(len(coefficients))
    active = everything
    for _ in range(sweeps):
        if sweep(examples, random.permutation(active), loss, tol, coefficients, weights) > tol:
            active = np.flatnonzero(coefficients)
        elif active is everything:
            return True
        else:
            active = everything
    return False


def example_margins(examples: Examples, weights: np.ndarray) -> np.ndarray:
    return margins(examples.rows, weights, n_jobs=1).reshape(-1, examples.parts).sum(axis=1) + examples.offsets
