"""The additive kernel's features: a number becomes ramps between its quantiles, and a category becomes flags."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.models.base import within
from mailmargin.campaign.models.training_rows import quantile_knots, some_rows, take_rows
from mailmargin.support.jit import compiled

RAMP, LEVEL, GAP, TREND, LINE = range(5)
_FEWEST_RAMPS = 4  # For one number. Quartiles are enough to show a hump.
_MOST_RAMPS = 32  # For one number. Finer ones gain nothing, even with many responders.
_RAMPS_IN_ALL = 600  # Over all columns, since the Gram matrix costs the square of the features.
_MOST_NUMBER_FEATURES = 2400  # Past this, a very wide table gives up its trends and lines, and then its ramps.
_LEVELS_IN_ALL = 1500  # Flags over all categories, for the same reason.
_LINE_DEVIATIONS = 6  # Standard deviations from the mean, beyond which a value is an outlier and its line goes flat.
_ROWS_FOR_KNOTS = 50_000  # A sample of this many places the quantiles well enough.
_ROWS_FOR_MEANS = 4096  # Centring only helps rounding, so rough means will do.


@dataclass(frozen=True)
class Basis:
    """A feature for each entry, centred, so that a gap is 0 and stands for the average.

    A RAMP climbs from 0 at `lows` to 1 at `highs`. A LEVEL is 1 where the value is `lows`, and a GAP where there is
    none. A TREND is the sum of its column's ramps, which come just before it: nearly the value's quantile rank.
    A LINE is one long ramp over all but the outliers: the value itself, so that sums and differences can be learnt.
    """

    kinds: np.ndarray
    columns: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    means: np.ndarray

    def expand(self, values: np.ndarray) -> np.ndarray:
        """A row for each feature and a column for each customer."""
        features = np.empty((len(self.kinds), len(values)), dtype=np.float32)
        _expand(np.ascontiguousarray(values.T), self.kinds, self.columns, self.lows, self.highs, self.means, features)
        return features

    def fits(self, columns: int) -> bool:
        alike = all(array.shape == self.kinds.shape for array in (self.columns, self.lows, self.highs, self.means))
        real = all(array.dtype == np.float32 for array in (self.lows, self.highs, self.means))
        return alike and real and within(self.kinds, LINE + 1) and within(self.columns, columns)


class FittedBasis(NamedTuple):
    basis: Basis
    variances: np.ndarray


def fit_basis(values: np.ndarray, levels: np.ndarray, informative_rows: int) -> FittedBasis:
    """Uses no outcomes. `informative_rows`, the size of the rarer class, says how much detail can be learnt."""
    sample = values if len(values) <= _ROWS_FOR_KNOTS else take_rows(values, some_rows(len(values), _ROWS_FOR_KNOTS))
    known = [np.sort(column[~np.isnan(column)]) for column in sample.T]
    steps = np.where(levels == 0, [np.count_nonzero(np.diff(cells)) for cells in known], 0)
    wanted = min(informative_rows**0.5 / 3, _RAMPS_IN_ALL / max(int(np.sum(steps > _FEWEST_RAMPS)), 1))
    affordable = _MOST_NUMBER_FEATURES // max(int(np.sum(steps > 1)), 1)
    ramps = int(min(np.clip(wanted, _FEWEST_RAMPS, _MOST_RAMPS), max(affordable, 1)))
    most_levels = _level_limit(levels)
    entries: list[tuple[int, int, float, float]] = []
    for column, cells in enumerate(known):
        if levels[column]:
            entries += [(LEVEL, column, level, 0) for level in np.unique(cells)[:most_levels]]
        else:
            knots = quantile_knots(cells, ramps)
            entries += [(RAMP, column, low, high) for low, high in pairwise(knots)]
            if len(knots) > 2 and affordable >= ramps + 2:
                mean = cells.mean(dtype=np.float64)
                reach = _LINE_DEVIATIONS * cells.std(dtype=np.float64)
                line = (LINE, column, max(mean - reach, knots[0]), min(mean + reach, knots[-1]))
                entries += [(TREND, column, 0, 0), line]
        if len(cells) < len(sample):
            entries.append((GAP, column, 0, 0))
    kinds, columns, lows, highs = np.array(entries, dtype=np.float64).reshape(-1, 4).T
    uncentred = Basis(
        kinds.astype(np.int64), columns.astype(np.int64), *np.array([lows, highs, 0 * lows], dtype=np.float32)
    )
    few = take_rows(sample, some_rows(len(sample), _ROWS_FOR_MEANS))
    filled = np.maximum(np.count_nonzero(~np.isnan(few), axis=0), 1)[uncentred.columns]
    means = uncentred.expand(few).sum(axis=1) / np.where(kinds == GAP, len(few), filled)
    basis = replace(uncentred, means=np.where(kinds == TREND, 0, means).astype(np.float32))
    return FittedBasis(basis, basis.expand(few).var(axis=1).astype(np.float64) + 1 / len(few))


def _level_limit(levels: np.ndarray) -> int:
    """How many of its commonest levels each category may have."""
    limits = np.arange(2, max(levels.max(), 2) + 1)
    affordable = np.minimum(levels[:, None], limits).sum(axis=0) <= _LEVELS_IN_ALL
    return int(limits[affordable].max(initial=2))


@compiled
def _expand(
    values: np.ndarray,
    kinds: np.ndarray,
    columns: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    means: np.ndarray,
    features: np.ndarray,
) -> None:
    """Fill `features` [features, rows] from `values` [columns, rows]. The other arrays are a `Basis`'s, [features]."""
    zero = np.float32(0)
    one = np.float32(1)
    for at in range(len(kinds)):
        cells = values[columns[at]]
        feature = features[at]
        low = lows[at]
        mean = means[at]
        # Only NaN differs from itself.
        if kinds[at] == RAMP or kinds[at] == LINE:
            width = highs[at] - low
            for row in range(len(cells)):
                climbed = (cells[row] - low) / width
                feature[row] = min(max(climbed, zero), one) - mean if climbed == climbed else zero
        elif kinds[at] == LEVEL:
            for row in range(len(cells)):
                feature[row] = (one if cells[row] == low else zero) - mean if cells[row] == cells[row] else zero
        elif kinds[at] == GAP:
            for row in range(len(cells)):
                feature[row] = (one if cells[row] != cells[row] else zero) - mean
        else:
            feature[:] = zero
            before = at - 1
            while before >= 0 and columns[before] == columns[at]:
                ramp = features[before]
                for row in range(len(cells)):
                    feature[row] += ramp[row]
                before -= 1


@compiled
def weighted_sum(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights` [features] @ `features` [features, rows], in one order whatever the batch, unlike BLAS."""
    sums = np.zeros(features.shape[1])
    for at in range(len(weights)):
        feature = features[at]
        weight = weights[at]
        for row in range(len(sums)):
            sums[row] += weight * feature[row]
    return sums
