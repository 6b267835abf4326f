"""`mailmargin campaign report`."""

from typing import Any

import click

from mailmargin.cli.campaign import options as shared
from mailmargin.cli.campaign.list_options import list_options
from mailmargin.cli.campaign.printing import apart_from, print_drift, print_warnings
from mailmargin.support.files import atomic_output
from mailmargin.support.text import printable


@click.command()
@click.argument("table")
@click.option("--out", required=True, metavar="FILE", help="The HTML page to write.")
@list_options
@click.option("--true-rate", type=shared.Share(), help="TABLE's real response rate, if it was oversampled.")
@shared.depth_option
def report(
    table: str, model_path: str, out: str, true_rate: float | None, depths: tuple[float, ...], **given: Any
) -> None:
    """Write one page that says whom to mail, what to expect, and how sure that is.

    TABLE is a list of prospects, a later mailing with its outcomes, or the training table. The page describes the
    list that `score` writes with the same options.
    """
    from mailmargin.campaign.mailing import ListOptions
    from mailmargin.campaign.report import gather_report, render_report
    from mailmargin.campaign.response_model import ResponseModel
    from mailmargin.campaign.tables import open_table

    shared.check_page_output(out, [table, model_path, *given["suppress"]])
    model = ResponseModel.load(model_path)
    source = open_table(table, shared.take_read_options(given, model.columns))
    prices = shared.take_prices(given)
    facts = gather_report(model, source, ListOptions(prices=prices, **given), depths, true_rate)
    with atomic_output(out) as page:
        page.write_text(render_report(facts), encoding="utf-8")
    with apart_from(out):
        click.echo(f"Wrote {printable(out)}. {facts.advice.headline}")
        click.echo("\n".join(facts.advice.sentences))
        print_warnings(facts.warnings)
        print_drift(facts.plan.summary.drift)
