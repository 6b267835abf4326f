"""What the report says, and the template that lays it out."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from mailmargin.campaign.advice import Advice
from mailmargin.campaign.cause.uplift import UPLIFT_HEADERS
from mailmargin.campaign.columns.drift import drift_sentences
from mailmargin.campaign.fit.against import Against, compare_against
from mailmargin.campaign.mailing import ListOptions, ListPlan, plan_list
from mailmargin.campaign.performance import DECILE_HEADERS, Performance, measure
from mailmargin.campaign.profit import Prices
from mailmargin.campaign.report import charts, recommendation
from mailmargin.campaign.report.drivers import effects_shown, groups_shown
from mailmargin.campaign.report.recommendation import Card
from mailmargin.campaign.report.templating import templates
from mailmargin.campaign.results import HeldOut
from mailmargin.campaign.tables import Table
from mailmargin.campaign.tables.names import optional_column
from mailmargin.support.errors import InputError

if TYPE_CHECKING:
    from mailmargin.campaign.response_model import ResponseModel


class Report(NamedTuple):
    model: "ResponseModel"
    table_name: str
    plan: ListPlan
    has_outcomes: bool
    source: str  # A sentence on where the past evidence comes from.
    performance: Performance
    against: Against | None
    advice: Advice
    cards: list[Card]
    warnings: list[str]

    @property
    def beats_chance(self) -> bool:
        return self.plan.beats_chance and self.performance.beats_chance


def gather_report(
    model: "ResponseModel",
    table: Table,
    options: ListOptions,
    depths: Sequence[float] = (),
    true_rate: float | None = None,
) -> Report:
    """The evidence is `table` if it has outcomes, and otherwise the model's own held-out rows.

    A later mailing is taken at face value, unless `true_rate` says that it was oversampled.
    """
    with tempfile.TemporaryDirectory(prefix="mailmargin-") as scratch:
        plan = plan_list(model, table, options, Path(scratch))
    name = table.path.name
    prices = options.profit_prices(model.options.amount is not None)
    target = optional_column(plan.ranking.template.columns, model.options.target)
    treated = model.options.treated
    lacks_control = treated is not None and not optional_column(plan.ranking.template.columns, treated)
    frame = table.read() if target and not lacks_control else pl.DataFrame()
    has_outcomes = target in frame.columns and frame[str(target)].count() > 0
    warnings = list(plan.summary.warnings)
    if has_outcomes:
        held_out = model.judge(frame, plan.scoring.spelling)
        source = f"What the customers in {name} did."
        if true_rate is None and _is_training_table(held_out, model.held_out):
            true_rate = model.options.true_rate
        elif true_rate is None and model.options.true_rate and held_out.weight is None:
            source += " It is taken at face value; if it was oversampled too, pass --true-rate."
        warnings += _guessed_money(model, frame, prices)
        performance = measure(held_out, true_rate, prices, depths, recommendation.depth_of(plan.summary))
        advice, cards = recommendation.for_past_mailing(plan, performance)
    else:
        lack = f"{name} has no column {model.options.target!r}" if target is None else f"{target!r} is empty in {name}"
        if target is not None and lacks_control:
            lack = f"{name} has no column {treated!r} to show a control group"
        if true_rate is not None:
            raise InputError(f"--true-rate describes a past mailing, but {lack}.")
        source = f"{lack}, so it is read as prospects. The past evidence is from the training rows, not from them."
        held_out, true_rate = model.held_out, model.options.true_rate
        performance = measure(held_out, true_rate, prices, depths)
        advice, cards = recommendation.for_prospects(plan, performance)
    against = None
    if model.options.against is not None and held_out.rival is not None:
        against = compare_against(model.options.against, held_out, true_rate, list(performance.lifts), prices)
    return Report(model, name, plan, has_outcomes, source, performance, against, advice, cards, warnings)


def render_report(report: Report) -> str:
    environment = templates()
    environment.filters |= {
        "groups_shown": groups_shown,
        "effects_shown": effects_shown,
        "drift_sentences": drift_sentences,
    }
    drawn = charts.past_charts(report.performance)
    if report.beats_chance and report.has_outcomes:
        is_overruled = recommendation.is_overruled(report.plan, report.performance)
        drawn |= charts.past_profit(report.performance, "The model's cut" if is_overruled else "The cut")
    elif report.beats_chance:
        drawn |= charts.expected_profit(report.plan)
    page = environment.get_template("report.html")
    return page.render(
        report._asdict(),
        beats_chance=report.beats_chance,
        charts=drawn,
        headers=DECILE_HEADERS,
        uplift_headers=UPLIFT_HEADERS,
    )


def _is_training_table(judged: HeldOut, training: HeldOut) -> bool:
    same_size = judged.trained_rows == len(judged.truth) == len(training.truth)
    return same_size and judged.truth.sum() == training.truth.sum()


def _guessed_money(model: "ResponseModel", frame: pl.DataFrame, prices: Prices | None) -> list[str]:
    amount = model.options.amount
    if prices is None or prices.revenue is not None or optional_column(frame.columns, amount):
        return []
    return [f"The table has no {amount!r}, so its profit assumes that each responder spent what the model expects."]
