"""What the report says, and the template that lays it out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import jinja2

from mailmargin.campaign.advice import Advice, advise
from mailmargin.campaign.performance import DECILE_HEADERS, Performance, measure
from mailmargin.campaign.profit import Prices
from mailmargin.campaign.report import charts
from mailmargin.campaign.results import Drift
from mailmargin.campaign.tables import Table
from mailmargin.campaign.tables.names import optional_column

if TYPE_CHECKING:
    from mailmargin.campaign.response_model import ResponseModel


class Report(NamedTuple):
    model: "ResponseModel"
    table_name: str
    performance: Performance
    advice: Advice
    drift: list[Drift]
    notes: list[str]


def gather_report(
    model: "ResponseModel",
    table: Table,
    prices: Prices | None = None,
    depths: Sequence[float] = (),
    decimal: str | None = None,
    date_order: str | None = None,
) -> Report:
    """Judge the model on `table` if it has outcomes. For prospects, the evidence is the model's own held-out rows."""
    frame = table.read()
    spelling = model.spelling(frame, decimal=decimal, date_order=date_order)
    target = optional_column(frame.columns, model.options.target)
    has_outcomes = target is not None and frame[target].count() > 0
    held_out = model.judge(frame, spelling) if has_outcomes else model.held_out
    performance = measure(held_out, model.options.true_rate, prices, depths)
    advice = advise(performance, None if has_outcomes else model.predict(frame, spelling))
    return Report(model, table.path.name, performance, advice, model.drift(frame, spelling), table.notes)


def render_report(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mailmargin.campaign.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["as"] = format
    drawn = charts.draw_all(report.performance, report.advice)
    return templates.get_template("report.html").render(report._asdict(), charts=drawn, headers=DECILE_HEADERS)
