"""What a piece of mail is worth, what a past mailing made at each depth, and whether that bears out a cut."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mailmargin.campaign.cause.uplift import caused
from mailmargin.campaign.results import HeldOut, Prediction
from mailmargin.ranking.intervals import Estimate, normal_interval, resampled_interval
from mailmargin.ranking.lift import Sampling, population_weights, resampled_top_totals, top_totals
from mailmargin.ranking.ties import group_ties
from mailmargin.support.errors import InputError

CURVE_DEPTHS = np.linspace(0, 1, 101)


def check_price(option: str, price: float | None) -> None:
    if price is not None and not 0 < price < math.inf:
        raise InputError(f"--{option} must be a number above 0, not {price:g}.")


@dataclass(frozen=True)
class Prices:
    """The cost of one piece, and the revenue from one response. Without `revenue`, a learnt amount stands in."""

    cost: float
    revenue: float | None = None
    margin: float = 1.0  # The share of revenue that is left after the cost of the goods.
    order_cost: float = 0.0  # Of handling one response.

    def __post_init__(self) -> None:
        check_price("cost", self.cost)
        check_price("revenue", self.revenue)
        if not 0 < self.margin <= 1:
            raise InputError(f"--margin is a share of sales, such as 0.4 for 40%, not {self.margin:g}.")
        if not 0 <= self.order_cost < math.inf:
            raise InputError(f"--order-cost must be 0 or more, not {self.order_cost:g}.")

    def profit(self, response: np.ndarray, amount: np.ndarray | None) -> np.ndarray:
        """Per piece: expected, if `response` is a probability, or real, if it is the outcome."""
        revenue = amount if self.revenue is None else self.revenue
        if revenue is None:
            raise InputError("Profit needs --revenue beside --cost, or a model that was fitted with --amount.")
        return response.astype(np.float64) * (revenue * self.margin - self.order_cost) - self.cost

    def in_words(self) -> str:
        brings = "the customer's own amount" if self.revenue is None else f"{self.revenue:,.2f}"
        margin = f"{100 * self.margin:g}% of " if self.margin < 1 else ""
        handling = f", less {self.order_cost:,g} for the order" if self.order_cost else ""
        return f"A piece costs {self.cost:,g}, and a response brings {margin}{brings}{handling}."


def response_chance(scored: Prediction | HeldOut) -> np.ndarray:
    """The chance that each piece brings a response: with a control group, the uplift. Every forecast starts here."""
    return scored.probability if scored.uplift is None else scored.uplift


def merit_of(scored: Prediction | HeldOut, prices: Prices | None) -> np.ndarray:
    """What lists, deciles and charts are all ranked by: expected profit, or without prices the score."""
    if prices is None:
        return scored.score if scored.uplift is None else scored.uplift
    amount = scored.amount if isinstance(scored, Prediction) else scored.expected_amount
    return prices.profit(response_chance(scored), amount)


class Past(NamedTuple):
    """The rows of a past mailing, as evidence. Every measured total starts from `responses` or `profit`."""

    merit: np.ndarray
    chance: np.ndarray
    responded: np.ndarray
    responses: np.ndarray
    profit: np.ndarray | None
    weights: np.ndarray  # How many customers each row stands for, with a mean of 1.
    sampling: Sampling  # The same, as `ranking.lift` takes it. None if each row is one customer.
    is_caused: bool = False  # With a control group, `responses` and `profit` estimate what each piece causes.

    @property
    def kind(self) -> str:
        """The word to put before "responses" or "profit"."""
        return "extra " if self.is_caused else ""

    def share(self, rows: np.ndarray) -> float:
        return float(np.average(rows, weights=self.weights))

    def down_to(self, depth: float) -> np.ndarray:
        """How much of each row lies above this depth: 1, 0, or a fraction for the tie through which it cuts."""
        ties = group_ties(self.merit)
        above = ties.running_sums(self.weights)
        return np.clip((depth * above[-1] - above[:-1]) / np.diff(above), 0, 1)[ties.group]

    def mean(self, values: np.ndarray) -> Estimate:
        mean = np.average(values, weights=self.weights)
        return normal_interval(mean, np.linalg.norm(self.weights * (values - mean)) / self.weights.sum())


def past_rows(held_out: HeldOut, prices: Prices | None, true_rate: float | None) -> Past:
    sampling = true_rate if held_out.weight is None else held_out.weight
    past = Past(
        merit=merit_of(held_out, prices),
        chance=response_chance(held_out),
        responded=held_out.truth,
        responses=held_out.truth.astype(np.float64),
        profit=prices.profit(held_out.truth, held_out.amount) if prices else None,
        weights=population_weights(held_out.truth, sampling),
        sampling=sampling,
    )
    if held_out.arms is None:
        return past
    usual = held_out.arms.chance
    profit = None
    if prices is not None and past.profit is not None:
        # Both groups' rows bear the cost of a piece here, so it drops out of their difference.
        usual_profit = prices.profit(usual, held_out.expected_amount)
        profit = caused(held_out, past.profit, usual_profit, past.weights) - prices.cost
    return past._replace(responses=caused(held_out, past.responses, usual, past.weights), profit=profit, is_caused=True)


class Trial(NamedTuple):
    """A cut, tried on a past mailing. Profits are per customer on the whole list, mailed or not."""

    depth: float
    profit: Estimate
    everyone: Estimate  # The profit of mailing the whole list.
    over_everyone: Estimate  # How much more the cut makes than that.

    @property
    def instead(self) -> Literal["everyone", "nobody"] | None:
        """Whom to mail, if that surely does better than the cut."""
        if self.over_everyone.high < 0 < self.everyone.value:
            return "everyone"
        if self.profit.high < 0 or self.over_everyone.high < 0:
            return "nobody"
        return None


def try_cut(past: Past, depth: float | None = None) -> Trial:
    """Without a depth, the cut takes everyone expected to repay their piece. The curve's own peak is partly luck."""
    assert past.profit is not None
    mailed = (past.merit > 0).astype(np.float64) if depth is None else past.down_to(depth)
    made = past.profit * mailed
    return Trial(past.share(mailed), past.mean(made), past.mean(past.profit), past.mean(made - past.profit))


class ProfitCurve(NamedTuple):
    prices: Prices
    profits: list[Estimate]  # At each of `CURVE_DEPTHS`, per customer on the whole list.
    cut: Trial

    @property
    def best_depth(self) -> float:
        return {"everyone": 1.0, "nobody": 0.0, None: self.cut.depth}[self.cut.instead]

    def tenths(self) -> list[tuple[str, str]]:
        """Each tenth of the depth, with its profit per 1,000 customers, as text."""
        curve = zip(CURVE_DEPTHS, self.profits, strict=True)
        return [(f"{depth:.0%}", f"{profit.times(1000):,.0f}") for depth, profit in curve][10::10]


def profit_curve(past: Past, prices: Prices, depth: float | None = None) -> ProfitCurve:
    """`prices` are those that `past` was made with."""
    assert past.profit is not None
    cut = try_cut(past, depth)
    totals = top_totals(past.profit, past.merit, CURVE_DEPTHS, past.weights)
    resamples = resampled_top_totals(past.profit, [past.merit], CURVE_DEPTHS, past.weights)[0]
    profits = list(map(resampled_interval, totals, resamples.T))
    return ProfitCurve(prices, [*profits[:-1], cut.everyone], cut)
