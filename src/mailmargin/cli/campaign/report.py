"""`mailmargin campaign report`."""

from typing import Any

import click

from mailmargin.cli.campaign import options as shared
from mailmargin.support.files import atomic_output, check_output
from mailmargin.support.text import printable


@click.command()
@click.argument("table")
@click.option("--model", "model_path", required=True, metavar="FILE", help="A model that `fit` saved.")
@click.option("--out", required=True, metavar="FILE", help="The HTML page to write.")
@shared.price_options
@shared.depth_option
@shared.file_options
def report(table: str, model_path: str, out: str, depths: tuple[float, ...], **given: Any) -> None:
    """Write one page that says whom to mail, what it will earn, and how sure that is.

    TABLE is the training table, a later mailing with its outcomes, or a list of prospects.
    """
    from mailmargin.campaign.report import gather_report, render_report
    from mailmargin.campaign.response_model import ResponseModel
    from mailmargin.campaign.tables import open_table

    check_output(out, [table, model_path])
    model = ResponseModel.load(model_path)
    source, prices = open_table(table, shared.take_read_options(given, model.columns)), shared.take_prices(given)
    facts = gather_report(model, source, prices, depths, **given)
    with atomic_output(out) as page:
        page.write_text(render_report(facts), encoding="utf-8")
    click.echo(f"Wrote {printable(out)}. {facts.advice.headline}")
