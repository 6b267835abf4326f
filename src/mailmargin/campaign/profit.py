"""What a mailing earns at each depth, and how deep to go."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.results import HeldOut
from mailmargin.ranking.intervals import Estimate, resampled_interval
from mailmargin.ranking.lift import population_weights, resampled_top_totals, top_totals
from mailmargin.support.errors import InputError

CURVE_DEPTHS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Prices:
    """The cost of one piece, and the revenue from one response. Without `revenue`, a learnt amount stands in."""

    cost: float
    revenue: float | None = None

    def __post_init__(self) -> None:
        for option, price in (("cost", self.cost), ("revenue", self.revenue)):
            if price is not None and not 0 < price < math.inf:
                raise InputError(f"--{option} must be a number above 0, not {price:g}.")

    def profit(self, response: np.ndarray, amount: np.ndarray | None) -> np.ndarray:
        """Per piece: expected, if `response` is a probability, or real, if it is the outcome."""
        revenue = amount if self.revenue is None else self.revenue
        if revenue is None:
            raise InputError("Profit needs --revenue beside --cost, or a model that was fitted with --amount.")
        return response.astype(np.float64) * revenue - self.cost


class ProfitCurve(NamedTuple):
    """Profits are per customer on the whole list, mailed or not."""

    prices: Prices
    profits: list[Estimate]  # At each of `CURVE_DEPTHS`.
    best_depth: float
    best: Estimate
    over_everyone: Estimate  # How much more that is than mailing the whole list.

    def tenths(self) -> list[tuple[str, str]]:
        """Each tenth of the depth, with its profit per 1,000 customers, as text."""
        curve = zip(CURVE_DEPTHS, self.profits, strict=True)
        return [(f"{depth:.0%}", f"{profit.times(1000):,.0f}") for depth, profit in curve][10::10]


def profit_curve(held_out: HeldOut, prices: Prices, true_rate: float | None = None) -> ProfitCurve:
    """The best depth takes everyone expected to repay their piece. The curve's own peak would be partly luck."""
    expected = prices.profit(held_out.probability, held_out.expected_amount)
    earned = prices.profit(held_out.truth, held_out.amount)
    weights = population_weights(held_out.truth, true_rate)
    best_depth = float(np.average(expected > 0, weights=weights))
    depths = np.append(CURVE_DEPTHS, best_depth)
    totals = top_totals(earned, expected, depths, weights)
    resamples = resampled_top_totals(earned, [expected], depths, weights)[0]
    *profits, best = map(resampled_interval, totals, resamples.T)
    over_everyone = resampled_interval(totals[-1] - totals[-2], resamples[:, -1] - resamples[:, -2])
    return ProfitCurve(prices, profits, best_depth, best, over_everyone)
