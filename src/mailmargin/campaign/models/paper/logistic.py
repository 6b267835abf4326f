"""Logistic regression on standardised columns, with its L2 penalty chosen by cross-validation.

It runs beside every fit as the baseline, so it must cost little. All folds and penalties descend together, in two
matrix products a step, along directions from one shared estimate of the curvature.
"""

from typing import NamedTuple

import numpy as np

from mailmargin.campaign.models.base import EVERY_ROW, best_without_each_fold, losses
from mailmargin.ranking.calibration import logit

PENALTIES = (3.0, 100.0, 3000.0)
_MOST_STEPS = 60
_SMALL_GAIN = 0.05  # In log-likelihood, summed over all the rows.


class Logistic(NamedTuple):
    weights: np.ndarray
    intercept: float
    penalty: float
    held_out: np.ndarray


def fit_logistic(matrix: np.ndarray, truth: np.ndarray, folds: np.ndarray) -> Logistic:
    """Standardises `matrix` in place, since it may be large. The weights are for the columns as they were."""
    matrix -= (means := matrix.mean(axis=0, dtype=np.float64).astype(np.float32))
    matrix /= (deviations := np.maximum(np.sqrt(np.einsum("rc,rc->c", matrix, matrix) / len(matrix)), 1e-3))
    numbers = np.array([*range(folds.max() + 1), EVERY_ROW])
    training = np.repeat(folds != numbers[:, None], len(PENALTIES), axis=0)
    solutions, log_odds = _descend(matrix, truth, training, np.tile(PENALTIES, len(numbers)))

    own = log_odds.reshape(len(numbers), len(PENALTIES), -1)[folds, :, np.arange(len(folds))].astype(np.float64)
    merits = -np.array([np.bincount(folds, losses(truth, column)) for column in own.T]).T
    held_out = own[np.arange(len(folds)), best_without_each_fold(merits)[folds]]
    best = int(np.argmax(merits.sum(axis=0)))
    final = solutions[best - len(PENALTIES)]
    weights = final[1:] / deviations
    return Logistic(weights, float(final[0] - weights @ means), PENALTIES[best], held_out)


def _descend(
    matrix: np.ndarray, truth: np.ndarray, training: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Preconditioned conjugate gradients. A row of intercept and weights for each model, and a row of log-odds."""
    rate, counted, outcomes = float(truth.mean()), training.astype(np.float32), truth.astype(np.float32)
    ridges = penalties[:, None] * (np.arange(matrix.shape[1] + 1) > 0)
    curvatures, axes = np.linalg.eigh((matrix.T @ matrix).astype(np.float64) * rate * (1 - rate))
    weights = np.zeros_like(ridges)
    weights[:, 0] = logit(rate)
    log_odds = np.full(training.shape, logit(rate), dtype=np.float32)
    direction, last_scaled, last_size = np.zeros_like(weights), np.zeros_like(weights), np.inf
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
        direction, last_scaled, last_size = momentum[:, None] * direction - scaled, scaled, size + 1e-30
        change = direction[:, 1:].astype(np.float32) @ matrix.T
        change += direction[:, :1].astype(np.float32)
        bends = np.einsum("mr,mr,mr->m", counted * predicted * (1 - predicted), change, change)
        lengths = -np.sum(gradient * direction, axis=1) / (bends + np.sum(ridges * direction**2, axis=1) + 1e-30)
        # The curvature holds only nearby, so no step moves a row's log-odds far.
        lengths = np.clip(lengths, -(reach := 4 / (np.abs(change).max(axis=1) + 1e-30)), reach)
        weights += lengths[:, None] * direction
        log_odds += lengths[:, None].astype(np.float32) * change
    return weights, log_odds
