"""The default SVM's training problem, and how far each of its features is scaled up or down.

Each column is scaled by its own strength, so that hundreds of weak columns cannot drown a few strong ones.
"""

from typing import NamedTuple

import numpy as np

from mailmargin.campaign.models.additive.basis import GAP, LEVEL, LINE, RAMP, TREND, Basis
from mailmargin.campaign.models.training_rows import blocks, take_rows

_MOST_INTERACTING = 64  # Features that the RBF kernel sees. Weaker ones would only blur its distances.
_TREND_WEIGHT = 0.7  # The deviation of a column's trend, over that of its ramps. It favours smooth effects.
_LINE_WEIGHT = 2.0  # The deviation of a column's line, over that of an even yes-or-no flag.


class Problem(NamedTuple):
    values: np.ndarray
    levels: np.ndarray
    targets: np.ndarray  # Booleans for a response, or standardised amounts.
    weights: np.ndarray
    folds: np.ndarray
    seed: int = 0

    @property
    def has_classes(self) -> bool:
        return self.targets.dtype == bool

    def aims(self, rows: np.ndarray) -> np.ndarray:
        """The SVM's labels, +1 or -1, for these rows; or for a regression, their targets."""
        return np.where(self.targets[rows], 1.0, -1.0) if self.has_classes else self.targets[rows]


class Design(NamedTuple):
    problem: Problem
    basis: Basis
    variances: np.ndarray  # Of each feature.

    def features(self, rows: np.ndarray) -> np.ndarray:
        return self.basis.expand(take_rows(self.problem.values, rows))

    def weighted(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        """(1, aim, features) for some rows, times the root of their weights."""
        roots = np.sqrt(self.problem.weights[rows]).astype(np.float32)
        stacked = np.empty((len(features) + 2, len(rows)), dtype=np.float32)
        stacked[0] = roots
        stacked[1] = roots * self.problem.aims(rows)
        np.multiply(features, roots, out=stacked[2:])
        return stacked

    def products(self, rows: np.ndarray) -> np.ndarray:
        """The weighted sum of z z' over some rows, where z is (1, aim, features)."""
        products = np.zeros((len(self.variances) + 2,) * 2)
        for block in blocks(len(rows)):
            stacked = self.weighted(rows[block], self.features(rows[block]))
            products += stacked @ stacked.T
        return products

    def strengths(self, rows: np.ndarray, products: np.ndarray) -> np.ndarray:
        """For each column, the cube root of its chi-squared against the aims, over what chance gives."""
        mean = products[0, 1] / products[0, 0]
        covariances = products[1, 2:] - mean * products[0, 2:]
        by_chance = np.sum((self.problem.weights[rows] * (self.problem.aims(rows) - mean)) ** 2) * self.variances
        pieces = ~np.isin(self.basis.kinds, (TREND, LINE))
        observed = self._by_column(np.where(pieces, covariances**2, 0))
        chi_squared = observed / (self._by_column(np.where(pieces, by_chance, 0)) + 1e-12)
        strengths = np.cbrt(np.maximum(chi_squared, 1))
        return strengths / np.linalg.norm(strengths)

    def additive_scales(self, strengths: np.ndarray) -> np.ndarray:
        """Each column gets a like variance before its strength, split between its trend and its bends."""
        kinds = self.basis.kinds
        columns = self.basis.columns
        ramps = np.maximum(self._by_column(kinds == RAMP), 1)
        variance = self._by_column(np.where(np.isin(kinds, (RAMP, LEVEL)), self.variances, 0)) / ramps + 1e-3
        # A column that seldom varies is scaled up only part of the way, since it has fewer rows to learn from.
        evened = (2 / np.sqrt(variance)) ** 0.5 / np.where(ramps > 1, np.sqrt(1 + _TREND_WEIGHT**2), 1)
        trend = _TREND_WEIGHT * np.sqrt(variance[columns] / self.variances)
        scales = evened[columns] * np.where(kinds == TREND, trend, ramps[columns] ** -0.5)
        scales = np.where(kinds == LINE, _LINE_WEIGHT / (2 * np.sqrt(self.variances)), scales)
        return np.where(kinds == GAP, 1, scales) * strengths[columns]

    def rbf_inputs(self, strengths: np.ndarray, most: int = _MOST_INTERACTING) -> tuple[np.ndarray, np.ndarray]:
        """The strongest columns' ranks, levels and gaps, and the scales that give them a total variance of 1."""
        kinds = self.basis.kinds
        columns = self.basis.columns
        has_trend = self._by_column(kinds == TREND)[columns] > 0
        eligible = np.isin(kinds, (TREND, LEVEL, GAP)) | ~has_trend
        column_variances = self._by_column(np.where(eligible & (kinds != GAP), self.variances, 0))[columns]
        scales = strengths[columns] / np.sqrt(np.where(kinds == GAP, 1, np.maximum(column_variances, 0.01)))
        shares = np.where(eligible, self.variances * scales**2, 0)
        # Rounding settles ties between equally weak columns by their order, the same on every machine.
        inputs = np.sort(np.argsort(-shares.round(9), kind="stable")[: min(most, eligible.sum())])
        return inputs, (scales[inputs] / np.sqrt(shares[inputs].sum())).astype(np.float32)

    def _by_column(self, per_feature: np.ndarray) -> np.ndarray:
        return np.bincount(self.basis.columns, per_feature, minlength=len(self.problem.levels))
