"""Dual coordinate steps on a few examples of a larger SVM, whose other examples stay as they are.

The problem is `min |w|^2 / 2 + sum cost_i * max(0, target_i - sign_i * w.x_i)`. An example is several consecutive
binary rows with columns of their own, so that each part of it has its own scale. There is no intercept, so the
weights are always `sum coefficient_i * x_i`, where a coefficient is the sign times alpha. A change can therefore be
stored, replayed or undone as a change of coefficients alone.
"""

from typing import NamedTuple

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.linear.descent import dual_step
from mailmargin.svm.linear.rows import BinaryRows, add_rows, margins, row_add, row_dot


class Examples(NamedTuple):
    rows: BinaryRows  # `parts` for each example.
    parts: int
    signs: np.ndarray
    targets: np.ndarray  # The margin that each should reach: 1 in the plain SVM.
    costs: np.ndarray

    def chosen(self, mask: np.ndarray) -> "Examples":
        rows = self.rows
        row_mask = np.repeat(mask, self.parts)
        edges = rows.starts[:: self.parts]
        pieces = [rows.columns[start:end] for start, end in zip(edges[:-1][mask], edges[1:][mask], strict=True)]
        starts = np.concatenate([[0], np.cumsum(np.diff(rows.starts)[row_mask])])
        rows = BinaryRows(starts, np.concatenate([rows.columns[:0], *pieces]), rows.scales[row_mask], rows.width)
        return Examples(rows, self.parts, self.signs[mask], self.targets[mask], self.costs[mask])

    def joined(self, other: "Examples") -> "Examples":
        mine = self.rows
        theirs = other.rows
        starts = np.concatenate([mine.starts, mine.starts[-1] + theirs.starts[1:]])
        rows = BinaryRows(
            starts, np.append(mine.columns, theirs.columns), np.append(mine.scales, theirs.scales), mine.width
        )
        return Examples(rows, self.parts, *map(np.append, self[2:], other[2:]))


@compiled
def sweep(examples: Examples, order: np.ndarray, tol: float, coefficients: np.ndarray, weights: np.ndarray) -> float:
    """Step on each example in `order` whose margin would move by more than `tol`. Returns the largest such move.

    Changes `coefficients` [examples] and `weights` [columns].
    """
    rows = examples.rows
    worst = 0.0
    for i in order:
        sign = examples.signs[i]
        margin = 0.0
        curvature = 0.0
        for part in range(i * examples.parts, (i + 1) * examples.parts):
            margin += row_dot(rows, part, weights)
            curvature += (rows.starts[part + 1] - rows.starts[part]) * rows.scales[part] ** 2
        alpha = dual_step(sign * coefficients[i], sign * margin - examples.targets[i], curvature, examples.costs[i])
        change = sign * alpha - coefficients[i]
        worst = max(worst, abs(change) * curvature)
        if abs(change) * curvature > tol or (alpha == 0 and change != 0):
            coefficients[i] = sign * alpha
            for part in range(i * examples.parts, (i + 1) * examples.parts):
                row_add(rows, part, change, weights)
    return worst


def solve(examples: Examples, tol: float, sweeps: int, coefficients: np.ndarray, weights: np.ndarray) -> bool:
    """Sweep until every example is within `tol` of its optimum, at most `sweeps` times. Returns whether they are."""
    random = np.random.default_rng(0)
    everything = np.arange(len(coefficients))
    active = everything
    for _ in range(sweeps):
        if sweep(examples, random.permutation(active), tol, coefficients, weights) > tol:
            active = np.flatnonzero(coefficients)
        elif active is everything:
            return True
        else:
            active = everything
    return False


def surpluses(examples: Examples, weights: np.ndarray) -> np.ndarray:
    """How far each example lies beyond its target."""
    scores = margins(examples.rows, weights, n_jobs=1).reshape(-1, examples.parts).sum(axis=1)
    return examples.signs * scores - examples.targets


def add_examples(examples: Examples, coefficients: np.ndarray, weights: np.ndarray) -> None:
    add_rows(examples.rows, np.repeat(coefficients, examples.parts), weights)
