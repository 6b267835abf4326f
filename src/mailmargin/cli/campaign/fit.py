"""`mailmargin campaign fit`."""

from typing import Any

import click

from mailmargin.campaign.options import FEATURES, KERNELS, METHODS, SAMPLES, FitOptions
from mailmargin.cli.campaign import options as shared
from mailmargin.cli.campaign.printing import print_drift, print_notes, print_performance
from mailmargin.cli.output import print_table
from mailmargin.support.errors import InputError
from mailmargin.support.files import check_output
from mailmargin.support.text import printable


@click.command(context_settings={"show_default": True})
@click.argument("table")
@click.option("--model", "model_path", required=True, metavar="FILE", help="Where to save the model.")
@shared.column_options
@shared.weight_option
@shared.as_of_option
@click.option("--treated", metavar="COLUMN[=VALUE]", help="Who was mailed. The model then learns who is persuaded.")
@click.option("--control", metavar="VALUE", help="The control group's value there, if there are more than two.")
@shared.against_option
@shared.test_options
@shared.price_options
@click.option("--amount", metavar="COLUMN", help="What each responder spent. The model learns to predict it.")
@click.option("--amount-cap", type=float, help="Count no amount above this. [default: limit only a rare outlier]")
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
def fit(
    table: str,
    model_path: str,
    test: str | None,
    test_as_of: str | None,
    test_true_rate: float | None,
    depths: tuple[float, ...],
    **given: Any,
) -> None:
    """Learn who responds from a past mailing, and say how well that works.

    TABLE is a CSV, TSV, gzip, Excel or Parquet file with a row for each customer who was mailed.
    """
    from mailmargin.campaign.fit.against import compare_against
    from mailmargin.campaign.fit.dataset import prepare
    from mailmargin.campaign.performance import DEPTHS, measure
    from mailmargin.campaign.response_model import ResponseModel
    from mailmargin.campaign.tables import open_table

    reading = shared.take_read_options(given, [given["target"]])
    prices = shared.take_prices(given)
    options = FitOptions(**given)
    if prices and prices.revenue is None and options.amount is None:
        raise InputError("--cost needs --revenue, or an --amount column to learn the revenue from.")
    shared.check_test_options(test, test_as_of, test_true_rate)
    source = open_table(table, reading)
    later = open_table(test, reading) if test else None
    inputs = [table, test] if test else [table]
    check_output(model_path, inputs)

    model = ResponseModel.fit_prepared(prepare(source.read(), options))
    model.save(model_path, inputs)
    click.echo(f"Saved {printable(model_path)}. {model.description}")
    print_notes([*source.notes, *(finding.message for finding in model.findings)])

    held_out = model.held_out
    true_rate = model.options.true_rate
    drift = []
    if later:
        frame = later.read()
        spelling = model.spelling(frame, options.decimal, options.date_order, test_as_of)
        print_notes([*later.notes, *model.assumptions(spelling)])
        held_out = model.judge(frame, spelling)
        true_rate = test_true_rate
        drift = model.drift(frame, spelling)
    print_performance(measure(held_out, true_rate, prices, depths))
    if model.options.against is not None and held_out.rival is None:
        print_notes([f"{test} has no {model.options.against!r} to compare with."])
    elif model.options.against is not None:
        against = compare_against(model.options.against, held_out, true_rate, depths or DEPTHS, prices)
        click.echo()
        print_table([printable(header) for header in against.headers], against.rows())
        click.echo(printable(against.verdict))
    print_drift(drift)
