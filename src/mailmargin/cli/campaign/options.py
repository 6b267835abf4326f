"""Options that several campaign commands share. Each group arrives as keyword arguments of the same names."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mailmargin.campaign.options import DATE_ORDERS, DECIMALS, HIDDEN_ROWS
from mailmargin.support.errors import InputError
from mailmargin.support.files import check_output

if TYPE_CHECKING:
    from mailmargin.campaign.profit import Prices
    from mailmargin.campaign.tables import ReadOptions


class Share(click.ParamType):
    """0.05 or 5%. With `or_count`, a whole number of rows is allowed too, and 100% is every row."""

    def __init__(self, or_count: bool = False, or_all: bool = False) -> None:
        self.or_all = or_all
        self.or_count = or_count
        self.name = "N|SHARE" if or_count else "SHARE"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip()
        try:
            number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            number = math.nan
        if self.or_all and number == 1:
            return 1.0
        if self.or_count and number == 1 and not text.isdigit():
            return math.nextafter(1, 0)
        if not (0 < number < 1 or (self.or_count and text.isdigit() and number > 0)):
            count = "a number of rows, or " if self.or_count else ""
            self.fail(f"{text!r} is not {count}a share such as 5% or 0.05.", param, ctx)
        return number


def together(*options: Callable) -> Callable:
    def decorate(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


column_options = together(
    click.option("--target", required=True, metavar="COLUMN", help="The column that says who responded."),
    click.option("--positive", multiple=True, metavar="VALUE", help="Means a response, if not 1 or yes. May repeat."),
    click.option("--id", metavar="COLUMN", help="Identifies a customer. Rows that share it stay in one fold."),
    click.option("--drop", multiple=True, metavar="COLUMN", help="Leave this column out. May repeat."),
    click.option("--keep", multiple=True, metavar="COLUMN", help="Use a column that would be left out. May repeat."),
    click.option("--categorical", multiple=True, metavar="COLUMN", help="Read these numbers as codes. May repeat."),
    click.option("--true-rate", type=Share(), help="The real response rate, if responders were oversampled."),
)
file_options = together(
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or number."),
    click.option("--hidden-rows", type=click.Choice(HIDDEN_ROWS), help="Those of a sheet that a filter hides."),
    click.option("--separator", metavar="CHARACTER", help="The separator of a text file, if it is not found."),
    click.option("--encoding", metavar="NAME", help="The encoding of a text file, such as cp1251."),
    click.option("--decimal", type=click.Choice(DECIMALS), help="The decimal mark, where 1,234 is ambiguous."),
    click.option("--date-order", type=click.Choice(DATE_ORDERS), help="The order, where 01/02/2024 is ambiguous."),
)
price_options = together(
    click.option("--cost", type=float, help="What it costs to mail one piece."),
    click.option("--revenue", type=float, help="What one response brings in, before the cost of mailing."),
    click.option("--margin", type=Share(or_all=True), help="The share of sales that is profit. [default: 100%]"),
    click.option("--order-cost", type=float, help="What it costs to handle one order."),
)
as_of_option = click.option(
    "--as-of", metavar="DATE|COLUMN", help="The day of the mailing. Dates are read as days before it."
)
weight_option = click.option("--weight", metavar="COLUMN", help="How many customers each sampled row stands for.")
against_option = click.option("--against", metavar="COLUMN", help="The score that you use now, to compare with.")
test_options = together(
    click.option("--test", metavar="TABLE", help="Judge on this later mailing instead of held-out rows."),
    click.option("--test-as-of", metavar="DATE|COLUMN", help="The day of that mailing."),
    click.option("--test-true-rate", type=Share(), help="Its real response rate, if it was oversampled too."),
)
depth_option = click.option(
    "--depth", "depths", type=Share(), multiple=True, help="A depth for lift. May repeat. [default: 10%, 50%]"
)
seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, help="Fixes every random choice.")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Spread the work over a Dask cluster.")


def check_test_options(test: str | None, as_of: str | None, true_rate: float | None) -> None:
    if test is None and (as_of or true_rate):
        raise InputError("--test-as-of and --test-true-rate describe a later mailing. Name it with --test.")


def check_page_output(out: str, inputs: Iterable[str]) -> None:
    if Path(out).suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(f"--out is a web page, so end the name in .html, not {out}. For a PDF, print the page.")
    check_output(out, inputs)


def take_read_options(given: dict[str, Any], expected: Iterable[str]) -> "ReadOptions":
    """Remove from `given` the `file_options` that are about the file; those about its cells stay."""
    from mailmargin.campaign.tables import ReadOptions

    separator = read_separator("--separator", given.pop("separator"))
    named = {name: given.pop(name) for name in ("sheet", "encoding", "hidden_rows")}
    return ReadOptions(separator=separator, expected=tuple(expected), **named)


def read_separator(option: str, typed: str | None) -> str | None:
    separator = "\t" if typed in ("tab", "\\t") else typed
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n'):
        raise InputError(f"{option} takes one character, such as ';', or the word tab, not {separator!r}.")
    return separator


def take_prices(given: dict[str, Any]) -> "Prices | None":
    """Remove the `price_options` from `given`."""
    from mailmargin.campaign.profit import Prices

    cost = given.pop("cost")
    others = {name: value for name in ("revenue", "margin", "order_cost") if (value := given.pop(name)) is not None}
    if cost is None and others:
        raise InputError(f"--{next(iter(others)).replace('_', '-')} needs --cost, the cost of one piece.")
    return None if cost is None else Prices(cost, **others)
