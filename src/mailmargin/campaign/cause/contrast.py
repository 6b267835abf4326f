"""The difference between those who were mailed and those who were not, with an interval that holds for few responses.

A group's mean is taken as a rate of responses times their typical size. The rate gets Wilson's interval, and the two
groups' intervals are joined by Newcombe's rule. For yes-or-no outcomes this is exactly Newcombe's hybrid interval.
"""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.intervals import Estimate, proportion_interval


class Group(NamedTuple):
    """Sums over some customers of what each brought: 1 for a response, or money."""

    customers: float
    total: float
    size: float  # Of the absolute values, since a refund is as uncertain as a sale.
    squares: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Group":
        brought = values.astype(np.float64)
        return cls(len(brought), float(brought.sum()), float(np.abs(brought).sum()), float(brought @ brought))

    @property
    def typical(self) -> float:
        """The size that, were all responses of it, would give this group's variance."""
        return self.squares / self.size if self.size > 0 else 0.0

    def mean(self, least_typical: float = 0.0) -> Estimate:
        """Per customer. A group with few responses cannot show their spread, so give it that of a larger one."""
        typical = max(self.typical, least_typical) or 1.0
        rate = proportion_interval(self.size / typical, self.customers)
        return rate.times(typical).plus(self.total / self.customers - typical * rate.value)


def difference(mailed: Group, control: Group, least_typical: float = 0.0) -> Estimate:
    """Per customer, how much more the mailed group brought."""
    pooled = Group(*(first + second for first, second in zip(mailed, control, strict=True)))
    ours, theirs = (group.mean(max(pooled.typical, least_typical)) for group in (mailed, control))
    value = ours.value - theirs.value
    below = math.hypot(ours.value - ours.low, theirs.high - theirs.value)
    above = math.hypot(ours.high - ours.value, theirs.value - theirs.low)
    return Estimate(value, value - below, value + above)
