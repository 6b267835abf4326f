"""Figures with their 95% intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Z95 = 1.959963984540054  # Standard deviations on each side of a normal mean that hold 95%.


class Estimate(NamedTuple):
    """A figure and its 95% interval. `f"{estimate:.3f}"` gives "0.712 (0.690 to 0.733)"."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)

    def plus(self, amount: float) -> "Estimate":
        return Estimate(self.value + amount, self.low + amount, self.high + amount)

    def covers(self, value: float) -> bool:
        return self.low <= value <= self.high


def normal_interval(value: float, standard_error: float) -> Estimate:
    return Estimate(float(value), float(value - Z95 * standard_error), float(value + Z95 * standard_error))


def proportion_interval(hits: float, trials: float) -> Estimate:
    """Wilson's interval, which stays honest when `hits` is zero. With no trials the value is NaN."""
    if trials <= 0:
        return Estimate(math.nan, 0.0, 1.0)
    share = min(max(float(hits / trials), 0.0), 1.0)
    prior = Z95**2 / float(trials)
    centre = (share + prior / 2) / (1 + prior)
    reach = math.sqrt(prior * (share * (1 - share) + prior / 4)) / (1 + prior)
    return Estimate(share, min(max(centre - reach, 0.0), share), max(min(centre + reach, 1.0), share))


def share_interval(happened: np.ndarray) -> Estimate:
    """The share of true values, with its `proportion_interval`."""
    return proportion_interval(int(happened.sum()), len(happened))


def resampled_interval(value: float, resamples: ArrayLike) -> Estimate:
    """The percentile interval of a bootstrap, widened if need be to hold the figure itself."""
    low, high = np.percentile(np.asarray(resamples), [2.5, 97.5])
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))
