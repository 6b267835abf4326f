"""Margins to probabilities by Platt's sigmoid, held to a positive slope so that it never reverses a ranking."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mailmargin.ranking.intervals import Estimate
from mailmargin.ranking.lift import DECILE_EDGES, Sampling, decile_table, population_weights, top_totals
from mailmargin.ranking.logistic_fit import maximise_likelihood

# Log-odds per standard deviation of the margins: no visible effect on a probability, but the order survives.
LEAST_SLOPE = 1e-3


class Sigmoid(NamedTuple):
    slope: float
    offset: float

    def log_odds(self, margins: ArrayLike) -> np.ndarray:
        return self.slope * np.asarray(margins, dtype=np.float64) + self.offset

    def probability(self, margins: ArrayLike) -> np.ndarray:
        return logistic(self.log_odds(margins))

    def for_rate(self, fitted_rate: float, true_rate: float) -> "Sigmoid":
        """The same curve for a population whose positives were over- or under-sampled to `fitted_rate`."""
        return Sigmoid(self.slope, self.offset + logit(true_rate) - logit(fitted_rate))


class Reliability(NamedTuple):
    predicted: float
    observed: Estimate


def logistic(log_odds: ArrayLike) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -np.asarray(log_odds, dtype=np.float64)))


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def fit_sigmoid(truth: ArrayLike, margins: ArrayLike, weights: ArrayLike | None = None) -> Sigmoid:
    """Fit on margins that were made without their labels. Weights count as repeated rows."""
    scores = np.asarray(margins, dtype=np.float64)
    counts = np.ones(len(scores)) if weights is None else np.asarray(weights, dtype=np.float64)
    return fit_sigmoids(np.asarray(truth)[None] > 0, scores[None], counts[None])[0]


def fit_sigmoids(positive: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> list[Sigmoid]:
    """`fit_sigmoid` for several problems at once. Each array is [problems, rows], padded with counts of zero."""
    positives = (counts * positive).sum(axis=1, keepdims=True)
    negatives = (counts * ~positive).sum(axis=1, keepdims=True)
    shares = counts / (positives + negatives)
    # Platt's softened targets keep the fit finite when the classes separate.
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centres = np.vecdot(shares, scores)
    centred = scores - centres[:, None]
    spreads = np.sqrt(np.vecdot(shares, centred**2))
    spreads[spreads <= 1e-12 * np.maximum(np.abs(centres), 1)] = 1
    rates = np.vecdot(shares, targets)
    flat = np.zeros((len(scores), 2))
    flat[:, 1] = np.log(rates / (1 - rates))
    design = np.ones((*scores.shape, 2))
    design[..., 0] = centred / spreads[:, None]
    target_log_odds = np.where(positive, np.log1p(positives), -np.log1p(negatives))  # Finite, if a target rounds to 1.
    steep = np.vecmat(shares * target_log_odds, design)  # Least squares: close, if the classes separate.
    slopes, offsets = maximise_likelihood(design, targets, [flat, steep], shares).weights.T
    offsets = np.where(slopes < LEAST_SLOPE, flat[:, 1], offsets)
    slopes = np.maximum(slopes, LEAST_SLOPE) / spreads
    return list(map(Sigmoid, slopes.tolist(), (offsets - slopes * centres).tolist()))


def reliability(
    truth: ArrayLike, probabilities: ArrayLike, true_rate: Sampling = None, ranking: ArrayLike | None = None
) -> list[Reliability]:
    """The predicted and the observed rate in each tenth of the rows, likeliest first or else by `ranking`."""
    order = probabilities if ranking is None else ranking
    totals = top_totals(probabilities, order, DECILE_EDGES, population_weights(truth, true_rate))
    deciles = decile_table(truth, order, true_rate)
    return [Reliability(float(10 * total), decile.rate) for total, decile in zip(np.diff(totals), deciles, strict=True)]
