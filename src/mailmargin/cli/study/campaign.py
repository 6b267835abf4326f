"""`mailmargin study campaign`."""

from typing import Any

import click

from mailmargin.campaign.options import FitOptions
from mailmargin.cli.campaign import options as shared
from mailmargin.cli.campaign.compare import read_contest
from mailmargin.cli.output import print_table
from mailmargin.support.text import printable


@click.command(context_settings={"show_default": True})
@click.argument("table")
@click.option("--out", required=True, metavar="DIR", help="The folder for the Markdown, CSV and plots.")
@shared.column_options
@click.option("--test", metavar="TABLE", help="A later mailing to judge on. Without it, a third of TABLE is set aside.")
@shared.file_options
@click.option("--folds", default=FitOptions.folds, help="Of the SVM's cross-validation.")
@click.option("--time-budget", type=float, default=FitOptions.time_budget, help="Seconds, for each automatic search.")
@shared.seed_option
@shared.scheduler_option
def campaign(table: str, out: str, test: str | None, **given: Any) -> None:
    """Rerun Pion and Hamel's comparison of SVMs, logistic regression and an automatic search."""
    from mailmargin.studies.campaign import report
    from mailmargin.studies.campaign.experiments import run_experiments
    from mailmargin.studies.writer import Table, prepare_folder, write_study

    prepare_folder(out, [table, test] if test else [table])
    contest = read_contest(table, test, given)
    results = run_experiments(contest)
    parts = report.parts(results)
    path = write_study(out, report.TITLE, report.introduction(results), parts)
    for part, words in zip(parts, (3, 1), strict=False):
        assert isinstance(part, Table)
        print_table(part.headers, part.shown_rows(), title=part.title, left=words)
        click.echo()
    click.echo(f"Wrote {printable(str(path))}, with the other tables and the plots.")
