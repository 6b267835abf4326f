"""The page's one recommendation: the list that `score` writes, unless the table's own outcomes speak against it."""

from typing import NamedTuple

from mailmargin.campaign import advice
from mailmargin.campaign.advice import Advice
from mailmargin.campaign.mailing import ListPlan, ListSummary
from mailmargin.campaign.performance import Performance
from mailmargin.ranking.intervals import Estimate


class Card(NamedTuple):
    label: str
    figure: str
    detail: str


def depth_of(summary: ListSummary) -> float:
    """The share of the eligible rows that make the cut."""
    return 1 - summary.cut / summary.eligible if summary.eligible else 0.0


def for_prospects(plan: ListPlan, performance: Performance) -> tuple[Advice, list[Card]]:
    """Only the forecast stands beside the headline. Past figures have their own section."""
    summary = plan.summary
    if not plan.beats_chance:
        return _no_better_than_chance(performance)
    forecast = summary.forecast
    sentences = (
        forecast.sentences() if summary.written else [f"None of these {summary.rows:,} prospects makes the cut."]
    )
    cards = [Card("Pieces to mail", f"{summary.written:,}", f"of {summary.rows:,} prospects")]
    if summary.written:
        cards.append(card(f"Expected {forecast.kind}responses", forecast.responses, ",.0f"))
    if summary.written and forecast.profit is not None:
        cards.append(card(f"Expected {forecast.kind}profit", forecast.profit, ",.0f"))
    return Advice(_headline(plan, "prospects"), [*sentences, *_uncut(plan)]), cards


def for_past_mailing(plan: ListPlan, performance: Performance) -> tuple[Advice, list[Card]]:
    """What the same list would have done, going by what these customers did."""
    if not (plan.beats_chance and performance.beats_chance):
        return _no_better_than_chance(performance)
    depth = depth_of(plan.summary)
    headline = _headline(plan, "customers")
    sentences = []
    cards = []
    if performance.profit is not None:
        cut = performance.profit.cut
        if plan.is_capped and cut.profit.high >= 0:  # To fall short of mailing everyone is no fault in a budget.
            sentences = [advice.made_sentence(cut)]
        else:
            sentences = advice.trial_sentences(cut)
        if is_overruled(plan, performance):
            headline = advice.MAIL_EVERYONE if cut.instead == "everyone" and not plan.is_capped else advice.MAIL_NOBODY
        whose = "the model's cut" if is_overruled(plan, performance) else "this cut"
        cards.append(card(f"Past {performance.past.kind}profit per 1,000 at {whose}", cut.profit.times(1000), ",.0f"))
    if 0 < depth < 1 and not is_overruled(plan, performance):
        sentences.insert(0, advice.reach_sentence(performance, depth))
        if performance.uplift is None:
            cards.append(card("Responders reached", advice.reached(performance, depth), ".0%"))
    if performance.uplift is None:
        cards += [card(f"Lift in the top {100 * at:g}%", lift, ".2f", "×") for at, lift in performance.lifts.items()]
    else:
        cards.append(card("Extra responses per 1,000, mailing all", performance.uplift.qini[-1].times(1000), ",.1f"))
        cards.append(card("Qini area (0 is chance)", performance.uplift.area.times(1000), ".1f"))
    return Advice(headline, [*sentences, *_uncut(plan), *advice.cautions(performance)]), cards


def is_overruled(plan: ListPlan, performance: Performance) -> bool:
    if performance.profit is None:
        return False
    cut = performance.profit.cut
    return cut.profit.high < 0 if plan.is_capped else cut.instead is not None


def _no_better_than_chance(performance: Performance) -> tuple[Advice, list[Card]]:
    sentences = advice.chance_sentences(performance.past)
    if performance.beats_chance:
        sentences = ["It ranks this table better than chance, but not its own training rows. Fit it again on both."]
    return Advice(advice.NO_BETTER_THAN_CHANCE, sentences), [card("AUC (0.5 is chance)", performance.auc, ".3f")]


def _headline(plan: ListPlan, people: str) -> str:
    summary = plan.summary
    if not summary.written:
        return advice.MAIL_NOBODY
    if summary.cut:
        return f"Mail the best {summary.written:,} of these {summary.rows:,} {people}."
    how_many = "all" if summary.written == summary.rows else f"{summary.written:,} of these"
    order = "" if plan.scoring.prices else ", best first"
    return f"Mail {how_many} {summary.rows:,} {people}{order}."


def _uncut(plan: ListPlan) -> list[str]:
    if plan.summary.cut or plan.scoring.prices:
        return []
    return ["The list is ranked but not cut: --cost and --revenue find where to stop, and --top sets its length."]


def card(label: str, estimate: Estimate, spec: str, unit: str = "") -> Card:
    return Card(label, f"{estimate.value:{spec}}{unit}", f"{estimate.low:{spec}} to {estimate.high:{spec}}")
