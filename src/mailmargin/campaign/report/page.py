"""What the report says, and the template that lays it out."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jinja2
import polars as pl
from markupsafe import Markup, escape

from mailmargin.campaign.advice import Advice
from mailmargin.campaign.fit.against import Against, compare_against
from mailmargin.campaign.mailing import ListOptions, ListPlan, plan_list
from mailmargin.campaign.performance import DECILE_HEADERS, Performance, measure
from mailmargin.campaign.profit import Prices
from mailmargin.campaign.report import charts, recommendation
from mailmargin.campaign.report.drivers import groups_shown
from mailmargin.campaign.report.recommendation import Card
from mailmargin.campaign.results import HeldOut
from mailmargin.campaign.tables import Table
from mailmargin.campaign.tables.names import optional_column
from mailmargin.support.errors import InputError
from mailmargin.support.text import printable

if TYPE_CHECKING:
    from mailmargin.campaign.response_model import ResponseModel

_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"  # Hebrew, Arabic and their neighbours.
_RIGHT_TO_LEFT_NAME = re.compile(f"({_RIGHT_TO_LEFT}(?:[^'\"]*{_RIGHT_TO_LEFT})?)")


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
    frame = table.read() if target else pl.DataFrame()
    has_outcomes = target is not None and frame[target].count() > 0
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
        if true_rate is not None:
            raise InputError(f"--true-rate describes a past mailing, but {lack}.")
        source = f"{lack}, so it is read as prospects. The past evidence is from the training rows, not from them."
        held_out, true_rate = model.held_out, model.options.true_rate
        performance = measure(held_out, true_rate, prices, depths)
        advice, cards = recommendation.for_prospects(plan, performance)
    against = None
    if model.options.against is not None and held_out.rival is not None:
        against = compare_against(model.options.against, held_out, true_rate, list(performance.lifts))
    return Report(model, name, plan, has_outcomes, source, performance, against, advice, cards, warnings)


def render_report(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mailmargin.campaign.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"as": format, "printable": printable, "isolated": _isolated, "groups_shown": groups_shown}
    drawn = charts.past_charts(report.performance)
    if report.beats_chance and report.has_outcomes:
        is_overruled = recommendation.is_overruled(report.plan, report.performance)
        drawn |= charts.past_profit(report.performance, "The model's cut" if is_overruled else "The cut")
    elif report.beats_chance:
        drawn |= charts.expected_profit(report.plan)
    page = templates.get_template("report.html")
    return page.render(report._asdict(), beats_chance=report.beats_chance, charts=drawn, headers=DECILE_HEADERS)


def _is_training_table(judged: HeldOut, training: HeldOut) -> bool:
    same_size = judged.trained_rows == len(judged.truth) == len(training.truth)
    return same_size and judged.truth.sum() == training.truth.sum()


def _guessed_money(model: "ResponseModel", frame: pl.DataFrame, prices: Prices | None) -> list[str]:
    amount = model.options.amount
    if prices is None or prices.revenue is not None or optional_column(frame.columns, amount):
        return []
    return [f"The table has no {amount!r}, so its profit assumes that each responder spent what the model expects."]


def _isolated(sentence: str) -> Markup:
    """A right-to-left name would otherwise pull the figures that follow it out of order."""
    pieces = _RIGHT_TO_LEFT_NAME.split(printable(sentence))
    return Markup().join(
        Markup("<bdi>%s</bdi>") % piece if at % 2 else escape(piece) for at, piece in enumerate(pieces)
    )
