"""`mailmargin campaign score`."""

from typing import Any

import click

from mailmargin.cli.campaign import options as shared
from mailmargin.cli.campaign.list_options import list_options
from mailmargin.cli.campaign.printing import apart_from, print_summary


@click.command()
@click.argument("table")
@click.option("--out", required=True, metavar="FILE", help=".csv, .tsv, .xlsx or .parquet; or FOLDER/ for partitions.")
@list_options
@click.option("--reasons", is_flag=True, help="Add each customer's three main reasons.")
@click.option("--columns", multiple=True, metavar="NAMES", help="Write only these, as in name,address,zip=Postcode.")
@click.option("--out-separator", metavar="CHARACTER", help="The separator of the list, such as ';' or tab.")
@shared.scheduler_option
def score(table: str, model_path: str, out: str, out_separator: str | None, **given: Any) -> None:
    """Rank prospects, best first, and cut the list.

    Writes TABLE's columns unchanged, plus row, score, probability, rank and decile. With --cost and --revenue (or a
    model of amounts), the list ends at the last prospect who is expected to repay the piece.
    """
    from mailmargin.campaign.mailing import ListOptions, write_list
    from mailmargin.campaign.response_model import ResponseModel
    from mailmargin.campaign.tables import open_table

    model = ResponseModel.load(model_path)
    prospects = open_table(table, shared.take_read_options(given, model.columns))
    prices = shared.take_prices(given)
    options = ListOptions(prices=prices, out_separator=shared.read_separator("--out-separator", out_separator), **given)
    summary = write_list(model, prospects, out, options, [model_path])
    with apart_from(out):
        print_summary(summary, out)
