"""`mailmargin campaign prepare`."""

from dataclasses import replace
from typing import Any

import click

from mailmargin.cli.campaign import options as shared
from mailmargin.cli.campaign.printing import apart_from, print_notes
from mailmargin.support.errors import InputError
from mailmargin.support.files import atomic_output, check_output
from mailmargin.support.text import count, printable


@click.command()
@click.argument("orders")
@click.option("--id", required=True, metavar="COLUMN", help="Identifies a customer, in every table.")
@click.option("--date", required=True, metavar="COLUMN", help="The day of each line.")
@click.option("--amount", metavar="COLUMN", help="What each line came to. A return is below 0.")
@click.option("--as-of", required=True, metavar="DATE", help="The day of the mailing. Only earlier lines are history.")
@click.option("--out", required=True, metavar="FILE", help=".csv, .tsv, .xlsx or .parquet.")
@click.option("--window", type=int, metavar="DAYS", help="An order within so many days of the date is a response.")
@click.option("--responders", metavar="TABLE", help="Or: a list of those who responded.")
@click.option("--mailed", metavar="TABLE", help="Those who were mailed. Only they get a row.")
@click.option("--customers", metavar="TABLE", help="More columns about each customer.")
@click.option("--order", metavar="COLUMN", help="The order's number. [default: found by name, or one order a day]")
@click.option("--shares", multiple=True, metavar="COLUMN", help="Product or channel. May repeat. [default: by name]")
@click.option("--no-shares", is_flag=True, help="Add no shares by product or channel.")
@click.option("--like", metavar="TABLE", help="A table that was prepared before. Make exactly its shares.")
@shared.file_options
def prepare(orders: str, out: str, no_shares: bool, like: str | None, **given: Any) -> None:
    """Turn a log of orders or gifts into a row for each customer, as of a date.

    With --window or --responders, the table says who responded, and is for `fit`. Without, it is for `score`.
    """
    from mailmargin.campaign.columns.mailing_day import spelt_day
    from mailmargin.campaign.orders import PrepareOptions, prepare_customers
    from mailmargin.campaign.tables import open_table
    from mailmargin.campaign.tables.writing import output_format, write_table

    paths = {role: path for role in ("customers", "mailed", "responders") if (path := given.pop(role)) is not None}
    reading = shared.take_read_options(given, [given["id"], given["date"]])
    if no_shares and given["shares"]:
        raise InputError("Give --shares or --no-shares, not both.")
    given["shares"] = () if no_shares else given["shares"] or None
    options = PrepareOptions(**given)
    output_format(out)
    check_output(out, [orders, *paths.values(), *filter(None, [like])])

    log = open_table(orders, reading)
    # These options are about the log. The other tables are often saved another way.
    others = replace(reading, sheet=None, separator=None, hidden_rows=None, expected=(options.id,))
    tables = {role: open_table(path, others) for role, path in paths.items()}
    columns = None if like is None else open_table(like, others).head().columns
    prepared = prepare_customers(log, options, like=columns, **{role: table.read() for role, table in tables.items()})
    with atomic_output(out) as file:
        escaped = write_table(prepared.batches(), file, out, [prepared.roster.ids.name])

    report = (
        f"Wrote {count(prepared.rows, 'customer')} to {printable(out)}, from {count(len(prepared.past.lines), 'line')}"
    )
    report += f" before {spelt_day(prepared.as_of)}."
    if "responded" in prepared.outcomes:
        responded = prepared.outcomes["responded"].to_numpy()
        report += f" {responded.sum():,} responded ({responded.mean():.1%})."
    notes = [*(note for table in (log, *tables.values()) for note in table.notes), *prepared.notes]
    if escaped:
        notes.append(f"{escaped:,} cells that a spreadsheet would run as formulas got a leading apostrophe.")
    with apart_from(out):
        click.echo(report)
        print_notes(notes)
