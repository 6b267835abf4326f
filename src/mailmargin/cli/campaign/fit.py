"""`mailmargin campaign fit`."""

from typing import Any

import click

from mailmargin.campaign.options import FEATURES, KERNELS, METHODS, SAMPLES, FitOptions
from mailmargin.cli.campaign import options as shared
from mailmargin.cli.campaign.printing import print_drift, print_notes, print_performance
from mailmargin.support.errors import InputError
from mailmargin.support.files import check_output
from mailmargin.support.text import printable


@click.command(context_settings={"show_default": True})
@click.argument("table")
@click.option("--model", "model_path", required=True, metavar="FILE", help="Where to save the model.")
@shared.column_options
@click.option("--test", metavar="TABLE", help="Judge the model on this later mailing instead of held-out rows.")
@shared.price_options
@click.option("--amount", metavar="COLUMN", help="What each responder spent. The model learns to predict it.")
@shared.depth_option
@shared.file_options
@click.option("--method", type=click.Choice(METHODS), default=FitOptions.method, help="auto adds trees if they help.")
@click.option("--sample", type=click.Choice(SAMPLES), help="[default: all rows; balanced for paper-svm]")
@click.option("--features", type=click.Choice(FEATURES), default=FitOptions.features, help="For the paper's methods.")
@click.option("--kernel", type=click.Choice(KERNELS), default=FitOptions.kernel, help="For --method paper-svm.")
@click.option("--degree", default=FitOptions.degree, help="Of the polynomial kernel.")
@click.option("-C", "--C", "C", type=float, help="Fix C instead of choosing it by cross-validation.")
@click.option("--gamma", type=float, help="Fix gamma instead of choosing it by cross-validation.")
@click.option("--folds", default=FitOptions.folds, help="Of the cross-validation.")
@click.option("--time-budget", type=float, default=FitOptions.time_budget, help="Seconds, for --method search.")
@shared.seed_option
@shared.scheduler_option
def fit(table: str, model_path: str, test: str | None, depths: tuple[float, ...], **given: Any) -> None:
    """Learn who responds from a past mailing, and say how well that works.

    TABLE is a CSV, TSV, gzip, Excel or Parquet file with a row for each customer who was mailed.
    """
    from mailmargin.campaign.fit.dataset import prepare
    from mailmargin.campaign.performance import measure
    from mailmargin.campaign.response_model import ResponseModel
    from mailmargin.campaign.tables import open_table

    reading, prices = shared.take_read_options(given, [given["target"]]), shared.take_prices(given)
    options = FitOptions(**given)
    if prices and prices.revenue is None and options.amount is None:
        raise InputError("--cost needs --revenue, or an --amount column to learn the revenue from.")
    source, later = open_table(table, reading), open_table(test, reading) if test else None
    inputs = [table, test] if test else [table]
    check_output(model_path, inputs)

    model = ResponseModel.fit_prepared(prepare(source.read(), options))
    model.save(model_path, inputs)
    click.echo(f"Saved {printable(model_path)}. {model.description}")
    print_notes([*source.notes, *(finding.message for finding in model.findings)])

    held_out, drift = model.held_out, []
    if later:
        frame = later.read()
        print_notes(later.notes)
        spelling = model.spelling(frame, decimal=options.decimal, date_order=options.date_order)
        held_out, drift = model.judge(frame, spelling), model.drift(frame, spelling)
    print_performance(measure(held_out, options.true_rate, prices, depths))
    print_drift(drift)
