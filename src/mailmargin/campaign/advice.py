"""What a past mailing says about how deep to mail, in words that a manager can act on."""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.performance import Performance
from mailmargin.campaign.profit import Past, Trial
from mailmargin.ranking.intervals import Estimate
from mailmargin.ranking.lift import gain_intervals

NO_BETTER_THAN_CHANCE = "Do not choose customers with this model."
MAIL_NOBODY = "Do not mail this list."
MAIL_EVERYONE = "Mail the whole list."
_TOLERATED_RATIO = 1.25  # Of expected to real responses, either way.
_SURE_ERRORS = 3  # Standard errors.


class Advice(NamedTuple):
    headline: str
    sentences: list[str]


def advise(performance: Performance) -> Advice:
    """Mail those expected to repay their piece or, without prices, those likelier than average to respond."""
    past = performance.past
    if not performance.beats_chance:
        return Advice(NO_BETTER_THAN_CHANCE, chance_sentences(past))
    if performance.profit is None:
        least = max(np.average(past.chance, weights=past.weights), 0)  # Below 0, a piece puts the customer off.
        depth = past.share(past.chance > least)
        aim = "be persuaded" if past.is_caused else "respond"
        how = f"With no cost or revenue given, the cut takes everyone likelier than average to {aim}."
        reach = [reach_sentence(performance, depth)] if depth else []
        return Advice(_headline(depth), [*reach, how, *cautions(performance)])
    cut = performance.profit.cut
    reach = [reach_sentence(performance, cut.depth)] if cut.depth and not cut.instead else []
    sentences = [*reach, *trial_sentences(cut), *cautions(performance)]
    return Advice(_headline(performance.profit.best_depth), sentences)


def chance_sentences(past: Past) -> list[str]:
    why = "Its ranking cannot be told from chance. More responders or other columns may help."
    if past.is_caused:
        why = (
            "The mailing is not shown to bring responses, nor the ranking to find the persuadable. Test on more people."
        )
    return [why] if past.profit is None else [why, f"Mailing everyone {_would_have_made(past.mean(past.profit))}."]


def reached(performance: Performance, depth: float) -> Estimate:
    """The share of the responders down to a depth."""
    return gain_intervals(performance.held_out.truth, performance.past.merit, [depth], performance.past.sampling)[0]


def reach_sentence(performance: Performance, depth: float) -> str:
    past = performance.past
    if past.is_caused:
        extra = past.mean(past.responses * past.down_to(depth)).times(1000)
        return (
            f"Among customers new to the model, mailing the best {share(depth)} caused {extra:,.1f} extra responses "
            f"per 1,000 on the list, and mailing everyone {1000 * past.mean(past.responses).value:,.1f}."
        )
    held = reached(performance, depth)
    return f"Among customers new to the model, the best {share(depth)} held {held:.0%} of the responders."


def trial_sentences(cut: Trial) -> list[str]:
    everyone = f"Mailing everyone {_would_have_made(cut.everyone)}."
    if cut.depth == 0:
        return ["The model expects nobody to repay a piece.", everyone]
    if cut.depth > 1 - 1e-9:
        return [everyone]
    difference = f"Against mailing everyone, the difference is {cut.over_everyone.times(1000):+,.0f}"
    if cut.instead == "everyone":
        return [everyone, f"The model would stop at {share(cut.depth)}, which surely makes less."]
    if cut.instead == "nobody":
        return [f"The model would stop at {share(cut.depth)}.", made_sentence(cut), everyone]
    doubt = ", which is within noise" if cut.over_everyone.covers(0) else ""
    return [made_sentence(cut), f"{difference}{doubt}."]


def made_sentence(cut: Trial) -> str:
    return f"Mailing the best {share(cut.depth)} {_would_have_made(cut.profit)}."


def cautions(performance: Performance) -> list[str]:
    return [*(performance.uplift.doubts if performance.uplift else ()), *_miscalibration(performance)]


def _miscalibration(performance: Performance) -> list[str]:
    """The depth rests on the probabilities, so say when they are off by more than a quarter and more than noise."""
    held_out = performance.held_out
    mailed = slice(None) if held_out.arms is None else held_out.arms.mailed
    if not held_out.truth[mailed].any():
        return []
    weights = performance.past.weights[mailed]
    expected = float(np.average(held_out.probability[mailed], weights=weights))
    actual = float(np.average(held_out.truth[mailed], weights=weights))
    noise = _SURE_ERRORS / np.sqrt(held_out.truth[mailed].sum())
    if abs(np.log(expected / actual)) <= max(np.log(_TOLERATED_RATIO), noise):
        return []
    return [
        f"The model expected {expected:.1%} of this list to respond, and {actual:.1%} did: "
        "fit it again on recent results before you trust the depth."
    ]


def share(depth: float) -> str:
    """A depth as a percentage, which is never rounded to none or all."""
    if 0.995 < depth < 1:
        return f"{math.floor(1000 * depth) / 10:g}%"
    return f"{depth:.0%}" if depth >= 0.05 else f"{100 * depth:.2g}%"


def _would_have_made(profit: Estimate) -> str:
    kind = "loss" if profit.value < 0 else "profit"
    doubt = ", which cannot be told from breaking even" if profit.covers(0) else ""
    return f"would have made an estimated {kind}: {profit.times(1000):,.0f} per 1,000 customers on the list{doubt}"


def _headline(depth: float) -> str:
    if depth == 0:
        return MAIL_NOBODY
    return MAIL_EVERYONE if depth > 0.995 else f"Mail the best {share(depth)} of the list."
