"""What each column's cells look like, and so how the ambiguous ones should be read."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns import cells, dates, numbers
from mailmargin.campaign.models.training_rows import some_rows
from mailmargin.campaign.options import DATE_ORDERS
from mailmargin.support.errors import InputError

_MOST_CELLS = 600_000  # Surveyed in one table, which takes about a second.
_FEWEST_ROWS = 1000  # Of each column, however wide the table.
_MOST_ROWS = 30_000  # Of each column, however narrow. More would show no new spelling.
_NEARLY_ALL = 0.98  # The share of dates that an order must explain. The rest may be typing errors.
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Survey(NamedTuple):
    """Counts of a sample of one column's cells, gaps aside."""

    filled: int = 0
    no_quantity: int = 0  # "None" and its like.
    yes_or_no: int = 0
    yes: int = 0
    minus_one: int = 0
    y_or_n: int = 0
    t_or_f: int = 0
    numbers: int = 0
    distinct_numbers: int = 0
    distinct_words: int = 0  # Texts that are neither numbers nor dates.
    percents: int = 0
    padded: int = 0  # Such as 02494.
    only_point: int = 0  # Such as 12.5 or 1,234.50.
    only_comma: int = 0
    whole: int = 0  # Numbers with neither mark.
    unclear_comma: str | None = None  # An example, such as 1,234.
    unclear_point: str | None = None
    unclear_zero: int = 0  # Such as 1.250, which a program that writes 7 for 7.0 would have written as 1.25.
    compact_dates: int = 0  # Such as 20240403.
    dates: int = 0
    dmy: int = 0  # How many of the dates can be read in this order.
    mdy: int = 0
    ymd: int = 0
    unclear_date: str | None = None
    ordered_dates: int = 0  # Those that do not show their own order.
    dotted_dates: int = 0

    @property
    def minus_one_is_yes(self) -> bool:
        """Microsoft Access writes -1 for yes and 0 for no."""
        return self.minus_one > 0 and not self.yes and self.minus_one + self.yes_or_no + self.no_quantity == self.filled

    def decimal(self) -> str | None:
        """The decimal mark that the cells give away, if they do."""
        if self.only_point == self.only_comma:
            return None
        return "." if self.only_point > self.only_comma else ","

    def date_orders(self) -> list[str]:
        """The orders that explain most dates. Few write 24/04/03 for 2024, so it must explain more than the others."""
        counts = {"dmy": self.dmy, "mdy": self.mdy}
        if self.ymd > max(counts.values()):
            return ["ymd"]
        # Dates that fit only the other order mean that a spreadsheet has mixed the two.
        return [order for order, count in counts.items() if count >= self.dates * _NEARLY_ALL] or list(counts)


class Habits(NamedTuple):
    """What a whole table shows of its writer's habits."""

    decimal: str | None = None
    date_order: str | None = None


def survey_column(column: pl.Series) -> Survey:
    return survey_columns(column.to_frame())[column.name]


def survey_columns(frame: pl.DataFrame) -> dict[str, Survey]:
    """Survey every column in one query, since Polars takes longer to start a query than to run a small one."""
    rows = int(np.clip(_MOST_CELLS // max(frame.width, 1), _FEWEST_ROWS, _MOST_ROWS))
    surveys = {name: Survey() for name in frame.columns}
    for column in filter(_is_number, frame):
        surveys[column.name] = _survey_numbers(_sample(column, rows))
    samples = [_counted(column, rows) for column in frame if not (_is_moment(column) or _is_number(column))]
    if samples:
        for counts in _summary(pl.concat(samples)).iter_rows(named=True):
            surveys[counts.pop("column")] = Survey(**{name: counts[name] for name in Survey._fields})
    for column in filter(_is_moment, frame):
        surveys[column.name] = Survey(filled=column.count(), dates=column.count())
    return surveys


def table_habits(surveys: Mapping[str, Survey]) -> Habits:
    """The habits on which all the columns that show one agree."""
    decimals = {survey.decimal() for survey in surveys.values() if survey.numbers > survey.filled / 2} - {None}
    dated = [survey.date_orders() for survey in surveys.values() if survey.ordered_dates > survey.filled / 2]
    orders = {possible[0] for possible in dated if len(possible) == 1}
    return Habits(decimals.pop() if len(decimals) == 1 else None, orders.pop() if len(orders) == 1 else None)


def settle_decimal(name: str, survey: Survey, asked: str | None, *hints: str | None) -> str | None:
    """The option, else the column's own evidence, else the first hint. None if the column has no use for a mark."""
    if settled := asked or survey.decimal() or next(filter(None, hints), None):
        return settled
    both = survey.unclear_comma and survey.unclear_point
    rounded = survey.unclear_zero > (0 if survey.whole else survey.numbers / 2)
    if both or (survey.unclear_point and rounded):
        raise unclear_decimal(name, survey)
    return "." if survey.unclear_comma or survey.unclear_point else None


def unclear_decimal(name: str, survey: Survey) -> InputError:
    example = survey.unclear_point or survey.unclear_comma
    return InputError(
        f"In {name!r}, the mark in {example} could set off thousands or decimals. "
        "Say which is the decimal mark: --decimal . or --decimal ,"
    )


def settle_date_order(name: str, survey: Survey, asked: str | None, *hints: str | None) -> str | None:
    """The option, else the column's own evidence, else the first hint. None if every date shows its order."""
    if asked or not survey.ordered_dates:
        return asked
    possible = survey.date_orders()
    if len(possible) == 1:
        return possible[0]
    mixed = max(survey.dmy, survey.mdy) < survey.dates * _NEARLY_ALL
    if not mixed and (hint := next((hint for hint in hints if hint in possible), None)):
        return hint
    if not mixed and survey.dotted_dates == survey.ordered_dates:  # No country writes the month first with dots.
        return "dmy"
    if survey.unclear_date is None:
        return None
    choices = " or ".join(f"--date-order {order} ({_ORDER_WORDS[order]})" for order in possible)
    raise InputError(f"In {name!r}, the date {survey.unclear_date} can be read in two ways. Say which: {choices}.")


def _is_moment(column: pl.Series) -> bool:
    return column.dtype in (pl.Date, pl.Datetime)


def _is_number(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Boolean


def _sample(column: pl.Series, rows: int) -> pl.Series:
    """A column that is mostly empty is sampled where it is not."""
    if len(column) <= rows:
        return column
    filled = column.filter(column != "") if column.dtype == pl.String else column.drop_nulls()
    return filled.gather(some_rows(len(filled), rows))


def _survey_numbers(column: pl.Series) -> Survey:
    """A real number has no spelling, so it needs no patterns, and says nothing of how the table's text is spelt."""
    filled = column.cast(pl.Float64).drop_nulls().drop_nans().to_numpy()
    values = filled[np.isfinite(filled)]
    ones = int(np.count_nonzero(values == 1))
    long = pl.DataFrame({"number": values[values > 1e7]})
    return Survey(
        filled=len(filled),
        no_quantity=len(filled) - len(values),
        yes_or_no=ones + int(np.count_nonzero(values == 0)),
        yes=ones,
        minus_one=int(np.count_nonzero(values == -1)),
        numbers=len(values),
        distinct_numbers=len(np.unique(values)),
        compact_dates=long.select(dates.compact_day(pl.col("number"))).to_series().count() if long.height else 0,
    )


def _counted(column: pl.Series, rows: int) -> pl.DataFrame:
    """The distinct cells of a sample, with their counts."""
    counts = cells.as_text(cells.for_model(_sample(column, rows))).alias("cell").value_counts()
    return counts.with_columns(column=pl.lit(column.name))


def _summary(samples: pl.DataFrame) -> pl.DataFrame:
    text, point, comma = pl.col("text"), pl.col("point"), pl.col("comma")
    filled = samples.lazy().with_columns(text=cells.tidy(pl.col("cell"))).drop_nulls("text")
    read = numbers.with_numbers(filled).with_columns(number=numbers.number(".")).collect(engine="in-memory")
    undated = read.filter(pl.col("number").is_not_null())
    dated = dates.with_dates(read.lazy().filter(pl.col("number").is_null())).collect(engine="in-memory")

    def count(condition: pl.Expr) -> pl.Expr:
        return pl.col("count").filter(condition).sum()

    def example(condition: pl.Expr) -> pl.Expr:
        return text.filter(condition).min()

    is_number, is_date = pl.col("number").is_not_null(), dates.day(None).is_not_null()
    has_comma = text.str.contains(",", literal=True)
    unclear = point != comma
    ordered = is_date & ~pl.col("dashed").str.contains(dates.SHOWS_ORDER)
    counts = {
        "filled": pl.col("count").sum(),
        "no_quantity": count(text.is_in(cells.NO_QUANTITY)),
        "yes_or_no": count(cells.yes_or_no(text).is_not_null() | pl.col("number").is_in([0.0, 1.0])),
        "yes": count(text.is_in(cells.YES) | (pl.col("number") == 1)),
        "minus_one": count(pl.col("number") == -1),
        "y_or_n": count(text.is_in(["y", "n"])),
        "t_or_f": count(text.is_in(["t", "f"])),
        "numbers": count(is_number),
        "distinct_numbers": pl.col("number").drop_nulls().n_unique(),
        "distinct_words": text.filter(~is_number & ~is_date).n_unique(),
        "percents": count(is_number & text.str.ends_with("%")),
        "padded": count(text.str.contains(r"^0[0-9]{3,}$")),
        "only_point": count(point.is_not_null() & comma.is_null()),
        "only_comma": count(point.is_null() & comma.is_not_null()),
        "whole": count(point == comma),
        "unclear_comma": example(unclear & has_comma),
        "unclear_point": example(unclear & ~has_comma),
        "unclear_zero": count(unclear & pl.col("digits").str.ends_with("0")),
        "compact_dates": count(dates.compact_day(pl.col("number")).is_not_null()),
        "dates": count(is_date),
        **{order: count(pl.col(order).is_not_null()) for order in DATE_ORDERS},
        "unclear_date": example(pl.col("dmy") != pl.col("mdy")),
        "ordered_dates": count(ordered),
        "dotted_dates": count(ordered & text.str.contains(r"^[0-9]+\.")),
    }
    every_cell = pl.concat([undated, dated], how="diagonal")
    return every_cell.lazy().group_by("column").agg(**counts).collect(engine="in-memory")
