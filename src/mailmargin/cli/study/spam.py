"""`mailmargin study spam`."""

import click

from mailmargin.cli.output import print_table


@click.command()
@click.argument("index")
@click.option("--out", required=True, metavar="DIR", help="The folder for the report, its CSV files and its plots.")
@click.option("--folds", type=click.IntRange(2, 100), default=10, show_default=True)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="Fixes every random choice.")
def spam(index: str, out: str, folds: int, seed: int) -> None:
    """Drucker, Wu and Vapnik's Tables I to VI, on your corpus.

    INDEX has a line a message: "spam data/000001".
    """
    from mailmargin.studies.spam.run import study_spam
    from mailmargin.studies.writer import Table

    study = study_spam(index, out, folds=folds, seed=seed)
    table = next(part for part in study.parts if isinstance(part, Table) and part.name == "table3")
    print_table(table.headers, table.shown_rows(), title=table.title)
    click.echo(f"\nEvery table and plot is in {click.format_filename(study.report)}")
