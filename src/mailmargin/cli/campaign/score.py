"""`mailmargin campaign score`."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from mailmargin.cli.campaign import options as shared
from mailmargin.cli.campaign.printing import print_summary


@click.command()
@click.argument("table")
@click.option("--model", "model_path", required=True, metavar="FILE", help="A model that `fit` saved.")
@click.option("--out", required=True, metavar="FILE", help=".csv, .tsv, .xlsx or .parquet; or FOLDER/ for partitions.")
@click.option("--top", type=shared.Share(or_count=True), help="Keep only the best, as in 5000 or 20%.")
@click.option("--budget", type=float, help="Keep as many as this buys, at --cost each.")
@shared.price_options
@click.option("--suppress", multiple=True, metavar="TABLE", help="A do-not-mail list to leave out. May repeat.")
@click.option("--suppress-on", metavar="COLUMN", help="The column to match it on. [default: the ID]")
@click.option("--control", type=shared.Share(or_count=True), help="Hold back a random group, in a file of its own.")
@click.option("--reasons", is_flag=True, help="Add each customer's three main reasons.")
@shared.file_options
@shared.seed_option
@shared.scheduler_option
def score(table: str, model_path: str, out: str, **given: Any) -> None:
    """Rank prospects, best first, and cut the list.

    Writes TABLE's columns unchanged, plus row, score, probability, rank and decile. With --cost and --revenue (or a
    model of amounts), the list ends at the last prospect who is expected to repay the piece.
    """
    from mailmargin.campaign.mailing import ListOptions, write_list
    from mailmargin.campaign.response_model import ResponseModel
    from mailmargin.campaign.tables import open_table

    model = ResponseModel.load(model_path)
    prospects, prices = open_table(table, shared.take_read_options(given, model.columns)), shared.take_prices(given)
    summary = write_list(model, prospects, out, ListOptions(prices=prices, **given), [model_path])
    with redirect_stdout(sys.stderr if out == "/dev/stdout" else sys.stdout):  # A piped list must stay pure CSV.
        print_summary(summary, out)
