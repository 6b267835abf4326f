"""The recommendation, in words that a manager can act on."""

from typing import NamedTuple

import numpy as np

from mailmargin.campaign.performance import Performance
from mailmargin.campaign.profit import ProfitCurve
from mailmargin.campaign.results import Prediction
from mailmargin.ranking.intervals import Estimate
from mailmargin.ranking.lift import gain_intervals, population_weights


class Advice(NamedTuple):
    depth: float  # The share of the judged rows to mail.
    reached: Estimate  # The share of their responders down to that depth.
    headline: str
    sentences: list[str]


def advise(performance: Performance, prospects: Prediction | None = None) -> Advice:
    """Mail those expected to repay their piece or, without prices, those likelier than average to respond."""
    judged, profit = performance.held_out, performance.profit
    weights = population_weights(judged.truth, performance.true_rate)
    expected_rate = float(np.average(judged.probability, weights=weights))
    merits = _merits(judged.probability, judged.expected_amount, profit, expected_rate)
    depth = float(np.average(merits > 0, weights=weights))
    reached = gain_intervals(judged.truth, merits, [depth], performance.true_rate)[0]
    if not performance.beats_chance:
        why = "Its ranking cannot be told from chance. More responders or other columns may help."
        return Advice(depth, reached, "Do not choose customers with this model.", [why])
    sentences = [*_evidence(depth, reached, profit), *_miscalibration(performance, expected_rate)]
    if prospects is None:
        return Advice(depth, reached, _headline(depth), sentences)
    headline, expectation = _for_prospects(prospects, profit)
    return Advice(depth, reached, headline, [expectation, *sentences])


def _merits(probability: np.ndarray, amount: np.ndarray | None, profit: ProfitCurve | None, mean: float) -> np.ndarray:
    """Above zero for those who should be mailed."""
    return profit.prices.profit(probability, amount) if profit else probability - mean


def _for_prospects(prospects: Prediction, profit: ProfitCurve | None) -> tuple[str, str]:
    merits = _merits(prospects.probability, prospects.amount, profit, prospects.probability.mean())
    chosen = merits > 0
    if not chosen.any():
        return _headline(0), f"None of these {len(chosen):,} prospects makes the cut."
    earns = f" and a profit of about {merits[chosen].sum():,.0f}" if profit else ""
    return (
        f"Mail the best {chosen.sum():,} of these {len(chosen):,} prospects.",
        f"The model expects {prospects.probability[chosen].sum():,.0f} responses{earns} from them.",
    )


def _miscalibration(performance: Performance, expected_rate: float) -> list[str]:
    """The depth rests on the probabilities, so say when they are off by more than a quarter and more than noise."""
    actual, noise = performance.response_rate, 3 / np.sqrt(performance.held_out.truth.sum())
    if abs(np.log(expected_rate / actual)) <= max(np.log(1.25), noise):
        return []
    return [
        f"But the model expected {expected_rate:.1%} of this list to respond, and {actual:.1%} did: "
        "fit it again on recent results before you trust the depth."
    ]


def _headline(depth: float) -> str:
    if depth == 0:
        return "Do not mail this list."
    return "Mail the whole list." if depth > 0.995 else f"Mail the best {_share(depth)} of the list."


def _evidence(depth: float, reached: Estimate, profit: ProfitCurve | None) -> list[str]:
    reach = f"Among customers new to the model, the best {_share(depth)} held {reached:.0%} of the responders."
    if profit is None:
        return [
            reach,
            "With no cost or revenue given, the cut takes everyone likelier than average to respond.",
        ]
    if depth == 0:
        everyone = profit.profits[-1].times(1000)
        return [f"Nobody is expected to repay a piece. Mailing everyone earned {everyone:,.0f} per 1,000 customers."]
    return [
        reach,
        f"Mailing them earned {profit.best.times(1000):,.0f} per 1,000 customers on the list. "
        f"Against mailing everyone, the difference is {profit.over_everyone.times(1000):+,.0f}.",
    ]


def _share(depth: float) -> str:
    return f"{depth:.0%}" if depth >= 0.05 else f"{100 * depth:.2g}%"
