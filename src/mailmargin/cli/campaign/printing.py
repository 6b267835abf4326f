"""A model's results in the terminal."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from typing import TYPE_CHECKING

import click

from mailmargin.cli.output import print_table
from mailmargin.support.text import printable

if TYPE_CHECKING:
    from mailmargin.campaign.mailing import ListSummary
    from mailmargin.campaign.performance import Performance
    from mailmargin.campaign.results import Drift


def apart_from(out: str) -> AbstractContextManager:
    """Print to standard error if `out` is a pipe, so that it holds nothing but the result."""
    from mailmargin.campaign.tables.writing import is_stream

    return redirect_stdout(sys.stderr if is_stream(out) else sys.stdout)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(f"- {printable(note)}")


def print_drift(drift: Sequence["Drift"]) -> None:
    from mailmargin.campaign.columns.drift import drift_sentences

    if drift:
        click.secho("\nThese customers differ from the training rows, so the model may do less well:", fg="yellow")
        print_notes(drift_sentences(drift))


def print_performance(performance: "Performance") -> None:
    from mailmargin.campaign.advice import advise
    from mailmargin.campaign.cause.uplift import UPLIFT_HEADERS
    from mailmargin.campaign.performance import DECILE_HEADERS

    click.echo(f"\n{performance.basis} Brackets hold 95% intervals.\n")
    headers = DECILE_HEADERS if performance.uplift is None else UPLIFT_HEADERS
    print_table(headers, (performance.uplift or performance).decile_rows(), title="Deciles: 1 is the best", left=0)
    click.echo()
    for name, figure in performance.figures().items():
        click.echo(f"{name + ':':<37}{figure}")
    click.echo(f"{performance.against_baseline}\n")
    if performance.profit and performance.beats_chance:
        profit = f"{performance.past.kind}profit per 1,000 on the list".capitalize()
        print_table(["Best share mailed", profit], performance.profit.tenths(), left=0)
        click.echo()
    advice = advise(performance)
    click.secho(advice.headline, bold=True)
    click.echo("\n".join(advice.sentences))


def print_summary(summary: "ListSummary", out: str) -> None:
    click.echo(f"Scored {summary.rows:,} rows, and wrote {summary.written:,} to {printable(out)}, best first.")
    print_notes(f"{rows:,} {why}." for why, rows in summary.left_out().items())
    print_notes(summary.notes)
    click.echo("\n".join(summary.forecast.sentences()))
    print_warnings(summary.warnings)
    print_drift(summary.drift)


def print_warnings(warnings: Sequence[str]) -> None:
    if warnings:
        click.secho("\nCheck before you mail:", fg="yellow")
        print_notes(warnings)
