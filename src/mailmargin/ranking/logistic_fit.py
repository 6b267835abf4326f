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
    log_likelihood: np.ndarray


def maximise_likelihood(
    design: np.ndarray, targets: np.ndarray, starts: Sequence[np.ndarray], counts: np.ndarray | float = 1.0
) -> LogisticFit:
    """Fit `design` [rows, columns] to `targets` [rows] in [0, 1], from the likeliest of the weights in `starts`.

    A row counts `counts` times. With more axes in front of each array, it fits that many problems at once.
    """

    def likelihood(weights: np.ndarray) -> np.ndarray:
        log_odds = np.matvec(design, weights)
        return (counts * (targets * log_odds - np.logaddexp(0, log_odds))).sum(axis=-1)

    weights = starts[0]
    best = likelihood(weights)
    for start in starts[1:]:
        trial = likelihood(start)
        weights = np.where((trial > best)[..., None], start, weights)
        best = np.maximum(trial, best)
    unfinished = np.ones(np.shape(best), bool)
    for _ in range(_MOST_STEPS):
        predicted = 0.5 + 0.5 * np.tanh(0.5 * np.matvec(design, weights))  # The logistic function, without overflow.
        gradient = np.vecmat(counts * (targets - predicted), design)
        scaled = design * np.sqrt(counts * predicted * (1 - predicted))[..., None]
        curvatures, axes = np.linalg.eigh(scaled.mT @ scaled)
        covariance = axes / (np.maximum(curvatures, 0) + _RIDGE)[..., None, :] @ axes.mT
        step = np.matvec(covariance, gradient) * unfinished[..., None]
        while True:
            trial = likelihood(weights + step)
            unfinished = np.vecdot(gradient, step) > _NO_GAIN
            overshoots = unfinished & (trial < best)
            if not overshoots.any():
                break
            step = np.where(overshoots[..., None], step / 2, step)
        weights = weights + step
        best = trial
        if not unfinished.any():
            break
    return LogisticFit(weights, np.sqrt(np.linalg.diagonal(covariance)), best)
