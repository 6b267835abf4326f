"""`mailmargin campaign results`."""

import json
import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mailmargin.cli.campaign import options as shared
from mailmargin.cli.campaign.printing import print_notes
from mailmargin.cli.output import print_table
from mailmargin.support.files import atomic_output, check_output

if TYPE_CHECKING:
    from mailmargin.campaign.review import Mailing, Review

_FIT_OPTIONS = {"responded": "--target", "spent": "--amount", "mailed": "--treated"}


@click.command()
@click.option("--mailed", required=True, metavar="TABLE", help="The list that was mailed.")
@click.option("--control", metavar="TABLE", help="Its control group. Without one, cause is unknown.")
@click.option("--responses", required=True, metavar="TABLE", help="A line for each response, from either group.")
@click.option("--id", "id_name", required=True, metavar="COLUMN", help="Identifies a customer, in every table.")
@shared.price_options
@click.option("--amount", metavar="COLUMN", help="What each response came to.")
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text", help="Of what is printed.")
@click.option("--out", metavar="FILE", help="Also write an HTML page.")
@click.option("--next-table", metavar="FILE", help="Also write the table for the next `fit`.")
@shared.file_options
def results(
    mailed: str,
    control: str | None,
    responses: str,
    id_name: str,
    amount: str | None,
    style: str,
    out: str | None,
    next_table: str | None,
    **given: Any,
) -> None:
    """Say what a mailing brought in, and how much of that it caused."""
    from mailmargin.campaign.review import join_mailing, review_mailing, wording
    from mailmargin.campaign.tables import open_table
    from mailmargin.campaign.tables.writing import output_format, write_table

    reading = shared.take_read_options(given, [id_name])
    revenue = given["revenue"]
    if given["cost"] is None:  # Revenue can be told without a cost, though profit cannot.
        given["revenue"] = None
    prices = shared.take_prices(given)
    inputs = [path for path in (mailed, control, responses) if path is not None]
    if out is not None:
        shared.check_page_output(out, inputs)
    if next_table is not None:
        output_format(next_table)
        check_output(next_table, inputs)

    tables = {path: open_table(path, reading) for path in inputs}
    held_back = None if control is None else tables[control].read()
    mailing = join_mailing(
        tables[mailed].read(), held_back, tables[responses].read(), id_name, amount, given["decimal"]
    )
    review = review_mailing(mailing, prices, revenue)
    review.notes[:0] = [note for table in tables.values() for note in table.notes]
    with ExitStack() as outputs:
        if out is not None:
            from mailmargin.campaign.review.page import render_review

            outputs.enter_context(atomic_output(out)).write_text(render_review(review, Path(mailed).name), "utf-8")
        if next_table is not None:
            write_table([mailing.next_table()], outputs.enter_context(atomic_output(next_table)), next_table, [id_name])
    if style == "json":
        click.echo(json.dumps(wording.as_json(review), indent=2))
        return
    _print_review(review)
    if out is not None:
        print_notes([f"Wrote {out}."])
    if next_table is not None:
        print_notes([f"Wrote {next_table}. Learn from it with: {_next_fit(mailing, next_table, id_name)}"])


def _print_review(review: "Review") -> None:
    from mailmargin.campaign.review import wording

    click.secho(wording.headline(review), bold=True)
    click.echo("\n".join(wording.explanation(review)))
    print_notes(review.warnings)
    click.echo("\nTotals are for all who were mailed. Brackets hold 95% intervals.\n")
    print_table(wording.SUMMARY_HEADERS, wording.summary_rows(review))
    if review.deciles:
        click.echo()
        print_table(*wording.decile_table(review), title="Deciles of the list: 1 is the best", left=0)
    click.echo()
    print_notes(review.notes)


def _next_fit(mailing: "Mailing", table: str, id_name: str) -> str:
    roles = [word for role, name in mailing.outcome_names().items() for word in (_FIT_OPTIONS[role], name)]
    return shlex.join(["mailmargin", "campaign", "fit", table, "--id", id_name, *roles, "--model", "next.model"])
