"""Logistic regression on standardised columns, with its L2 penalty chosen by cross-validation.

It runs beside every fit as the baseline, so it must cost little. All folds and penalties descend together, in two
matrix products a step, along directions from one shared estimate of the curvature.
"""

from typing import NamedTuple

import numpy as np

from mailmargin.campaign.models.base import EVERY_ROW, best_without_each_fold, losses
from mailmargin.ranking.calibration import logit

PENALTIES = (3.0, 100.0, 3000.0)  # On |w|^2 / 2: for strong, middling and weak signal.
_MOST_STEPS = 60  # Of conjugate gradients. Only classes that separate take so many.
_SMALL_GAIN = 0.05  # In log-likelihood, summed over all the rows. A step that promises less ends the descent.
_LONGEST_MOVE = 4  # Of any row's log-odds in one step, since the curvature holds only nearby.


class Logistic(NamedTuple):
    weights: np.ndarray
    intercept: float
    penalty: float
    held_out: np.ndarray


def fit_logistic(
    matrix: np.ndarray, truth: np.ndarray, folds: np.ndarray, counts: np.ndarray | float = 1.0
) -> Logistic:
    """Standardises `matrix` in place, since it may be large. The weights are for the columns as they were."""
    means = matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
    matrix -= means
    deviations = np.maximum(np.sqrt(np.einsum("rc,rc->c", matrix, matrix) / len(matrix)), 1e-3)
    matrix /= deviations
    numbers = np.array([*range(folds.max() + 1), EVERY_ROW])
    training = np.repeat(folds != numbers[:, None], len(PENALTIES), axis=0)
    counted = np.where(training, np.asarray(counts, dtype=np.float32), np.float32(0))
    solutions, log_odds = _descend(matrix, truth, counted, np.tile(PENALTIES, len(numbers)))

    own = log_odds.reshape(len(numbers), len(PENALTIES), -1)[folds, :, np.arange(len(folds))].astype(np.float64)
    merits = -np.array([np.bincount(folds, counts * losses(truth, column)) for column in own.T]).T
    held_out = own[np.arange(len(folds)), best_without_each_fold(merits)[folds]]
    best = int(np.argmax(merits.sum(axis=0)))
    final = solutions[best - len(PENALTIES)]
    weights = final[1:] / deviations
    return Logistic(weights, float(final[0] - weights @ means), PENALTIES[best], held_out)


def _descend(
    matrix: np.ndarray, truth: np.ndarray, counted: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Preconditioned conjugate gradients. `counted` [models, rows] says how much each model counts each row.

    Returns a row of intercept and weights for each model, and a row of log-odds.
    """
    rate = float(truth.mean())
    outcomes = truth.astype(np.float32)
    ridges = np.repeat(penalties[:, None], matrix.shape[1] + 1, axis=1)
    ridges[:, 0] = 0  # The intercept is free.
    curvatures, axes = np.linalg.eigh((matrix.T @ matrix).astype(np.float64) * rate * (1 - rate))
    weights = np.zeros_like(ridges)
    weights[:, 0] = logit(rate)
    log_odds = np.full(counted.shape, logit(rate), dtype=np.float32)
    direction = np.zeros_like(weights)
    last_scaled = np.zeros_like(weights)
    last_size = np.inf
    for _ in range(_MOST_STEPS):
        predicted = 0.5 + 0.5 * np.tanh(0.5 * log_odds)
        errors = counted * (predicted - outcomes)
        gradient = np.column_stack([errors.sum(axis=1), errors @ matrix]) + ridges * weights
        slopes = gradient[:, 1:] @ axes / (np.maximum(curvatures, 0) + penalties[:, None]) @ axes.T
        scaled = np.column_stack([gradient[:, 0] / (len(truth) * rate * (1 - rate)), slopes])
        size = np.sum(gradient * scaled, axis=1)
        if size.max() < _SMALL_GAIN:
            break
        momentum = np.maximum((size - np.sum(gradient * last_scaled, axis=1)) / last_size, 0)
        direction = momentum[:, None] * direction - scaled  # Polak and Ribiere's rule.
        last_scaled = scaled
        last_size = size + 1e-30
        change = direction[:, 1:].astype(np.float32) @ matrix.T
        change += direction[:, :1].astype(np.float32)
        bends = np.einsum("mr,mr,mr->m", counted * predicted * (1 - predicted), change, change)
        lengths = -np.sum(gradient * direction, axis=1) / (bends + np.sum(ridges * direction**2, axis=1) + 1e-30)
        longest = _LONGEST_MOVE / (np.abs(change).max(axis=1) + 1e-30)
        lengths = np.clip(lengths, -longest, longest)
        weights += lengths[:, None] * direction
        log_odds += lengths[:, None].astype(np.float32) * change
    return weights, log_odds
