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

    def merit(probability: np.ndarray, amount: np.ndarray | None) -> np.ndarray:
        return profit.prices.profit(probability, amount) if profit else probability - performance.response_rate

    merits = merit(judged.probability, judged.expected_amount)
    depth = float(np.average(merits > 0, weights=population_weights(judged.truth, performance.true_rate)))
    reached = gain_intervals(judged.truth, merits, [depth], performance.true_rate)[0]
    headline, sentences = _headline(depth), _evidence(depth, reached, profit)
    if prospects is not None:
        expected = merit(prospects.probability, prospects.amount)
        chosen = expected > 0
        headline = f"Mail the best {chosen.sum():,} of these {len(chosen):,} prospects."
        earns = f" and a profit of about {expected[chosen].sum():,.0f}" if profit else ""
        sentences.insert(0, f"The model expects {prospects.probability[chosen].sum():,.0f} responses{earns} from them.")
        if not chosen.any():
            headline, sentences[0] = _headline(0), f"None of these {len(chosen):,} prospects makes the cut."
    if not performance.beats_chance:
        headline = "Do not choose customers with this model."
        sentences = ["Its ranking cannot be told from chance. More responders or other columns may help."]
    return Advice(depth, reached, headline, sentences)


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
