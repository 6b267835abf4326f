"""The options that decide who is mailed. `score` and `report` both take them all, and so give one answer."""

import click

from mailmargin.cli.campaign import options as shared

list_options = shared.together(
    click.option("--model", "model_path", required=True, metavar="FILE", help="A model that `fit` saved."),
    click.option("--top", type=shared.Share(or_count=True), help="Keep only the best, as in 5000 or 20%."),
    click.option("--budget", type=float, help="Keep as many as this buys, at --cost each."),
    shared.price_options,
    click.option("--suppress", multiple=True, metavar="TABLE", help="A do-not-mail list to leave out. May repeat."),
    click.option(
        "--suppress-on",
        multiple=True,
        metavar="COLUMN[=ITS]",
        help="A key to match it on, such as email, 'id=Donor No' or surname+zip. May repeat. [default: every key "
        "that names a person]",
    ),
    click.option("--suppress-sheet", metavar="NAME", help="Use only this sheet of it. [default: all]"),
    click.option("--suppress-encoding", metavar="NAME", help="Its encoding, if not that of --encoding."),
    click.option("--id", metavar="COLUMN", help="Identifies a customer. [default: as in `fit`]"),
    click.option("--keep-repeats", is_flag=True, help="Keep every row of a customer, and not only the best."),
    click.option(
        "--one-per", multiple=True, metavar="COLUMNS", help="Keep the best of each, as in address+zip. May repeat."
    ),
    click.option("--control", type=shared.Share(or_count=True), help="Hold back a random group, to measure against."),
    shared.as_of_option,
    shared.file_options,
    click.option("--seed", type=click.IntRange(min=0), help="Draws the control group. [default: from --as-of, or 0]"),
)
