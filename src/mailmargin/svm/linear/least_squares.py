"""The squared-loss SVM (Suykens' least-squares SVM) for every C at once.

    minimise  |w|^2 / 2 + C * sum_i weight_i * (target_i - w.x_i - b)^2

With the rows centred, this is (G + I / 2C) w = m, for their Gram matrix G and their products m with the targets.
Adding to the diagonal leaves a Krylov space as it is, so one Lanczos run serves every C. It stops when the largest C,
which converges last, has a residual below `tol * |m|`.
"""

from typing import NamedTuple

import numpy as np


class Path(NamedTuple):
    weights: np.ndarray  # A column for each C.
    intercepts: np.ndarray


def solve_path(products: np.ndarray, costs: np.ndarray, scales: np.ndarray, tol: float = 1e-5) -> Path:
    """`products` is the weighted sum of z z' over the rows, where z is (1, target, x).

    The problem is solved as if each feature were multiplied by its scale. The weights are for the features as given.
    """
    means = products[0] / products[0, 0]
    gram = products[2:, 2:] - np.outer(products[0, 2:], means[2:])
    gram *= scales
    gram *= scales[:, None]
    moments = (products[1, 2:] - products[0, 1] * means[2:]) * scales
    ridges = 1 / (2 * np.asarray(costs, dtype=np.float64))
    size = float(np.linalg.norm(moments))
    weights = np.zeros((len(moments), len(ridges)))
    if size > 0:
        basis, tridiagonal = _lanczos(gram, moments / size, ridges.min(), tol)
        curvatures, axes = np.linalg.eigh(tridiagonal)
        along_axes = size * axes[0][:, None] / (np.maximum(curvatures, 0)[:, None] + ridges)
        weights = scales[:, None] * (basis.T @ (axes @ along_axes))
    return Path(weights, means[1] - means[2:] @ weights)


def _lanczos(gram: np.ndarray, first: np.ndarray, ridge: float, tol: float) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal rows that span first, G first, G G first and so on, and G as seen from them."""
    width = len(first)
    basis = np.empty((width, width))
    diagonal = np.empty(width)
    beside = np.empty(width)  # The entries next to the diagonal.
    basis[0] = first
    residual = 1.0
    pivot = np.inf
    for step in range(width):
        known = basis[: step + 1]
        ahead = gram @ basis[step]
        overlaps = known @ ahead
        ahead -= overlaps @ known
        ahead -= (known @ ahead) @ known  # Once is not enough when most of the vector has cancelled.
        diagonal[step] = overlaps[step]
        beside[step] = np.linalg.norm(ahead)
        # The residual of conjugate gradients follows from the pivots of the tridiagonal matrix.
        pivot = diagonal[step] + ridge - (beside[step - 1] ** 2 / pivot if step else 0)
        residual *= beside[step] / abs(pivot)
        if residual <= tol or step + 1 == width:
            break
        basis[step + 1] = ahead / beside[step]
    off = beside[:step]
    return known, np.diag(diagonal[: step + 1]) + np.diag(off, 1) + np.diag(off, -1)
