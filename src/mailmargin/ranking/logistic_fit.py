"""Logistic regression by Newton's method with step halving, for a design that is narrow enough to hold whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MOST_STEPS = 100  # Newton's method takes under ten, unless the classes separate and the weights grow without end.
_NO_GAIN = 1e-10  # A rise in log-likelihood that is too small to be worth a step.
_RIDGE = 1e-10  # Added to the Hessian's diagonal, so that a constant or separating column cannot make it singular.


class LogisticFit(NamedTuple):
    weights: np.ndarray
    standard_errors: np.ndarray
    log_likelihood: float


def maximise_likelihood(
    design: np.ndarray, targets: np.ndarray, starts: Sequence[np.ndarray], counts: np.ndarray | float = 1.0
) -> LogisticFit:
    """Fit `design` [rows, columns] to `targets` [rows] in [0, 1], from the likeliest of the weights in `starts`.

    A row counts `counts` times.
    """

    def likelihood(weights: np.ndarray) -> float:
        log_odds = design @ weights
        return float(np.sum(counts * (targets * log_odds - np.logaddexp(0, log_odds))))

    best, weights = max(((likelihood(start), start) for start in starts), key=lambda pair: pair[0])
    for _ in range(_MOST_STEPS):
        predicted = 0.5 + 0.5 * np.tanh(0.5 * (design @ weights))  # The logistic function, without overflow.
        gradient = (counts * (targets - predicted)) @ design
        scaled = design * np.sqrt(counts * predicted * (1 - predicted))[:, None]
        curvatures, axes = np.linalg.eigh(scaled.T @ scaled)
        covariance = axes / (np.maximum(curvatures, 0) + _RIDGE) @ axes.T
        step = covariance @ gradient
        trial = likelihood(weights + step)
        while trial < best and gradient @ step > _NO_GAIN:
            step /= 2
            trial = likelihood(weights + step)
        weights = weights + step
        best = trial
        if gradient @ step < _NO_GAIN:
            break
    return LogisticFit(weights, np.sqrt(np.diag(covariance)), best)
