"""Dates as people write them, read as days since 1970. The time of day is dropped, since exports keep it unevenly."""

import polars as pl

from mailmargin.campaign.columns import months
from mailmargin.campaign.options import DATE_ORDERS

SHOWS_ORDER = r"^[0-9]{4}-|[a-z]"
_MONTH = rf"({'|'.join(months.ENGLISH)})[a-z]*"
_TIME = r"[ t:,]+[0-9]{1,2}:[0-9]{2}(:[0-9]{2}([.,][0-9]+)?)? ?([ap]m)? ?(z|utc|gmt|[+-][0-9]{2}:?([0-9]{2})?)?$"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+"
_EXCEL_1970 = 25_569  # Excel's count of days on 1 January 1970.
_EXCEL_2100 = 73_051  # The same in 2100. A larger number is no date.
_FIRST_YEAR_OF_LAST_CENTURY = 30  # As Excel reads a year of two digits.


def with_dates(cells: pl.LazyFrame) -> pl.LazyFrame:
    """To a column of tidy `text`, add its day in each order: `dmy`, `mdy` and `ymd`.

    A date that shows its own order, with a month's name or a long year in front, has the same day in all three.
    """
    dashed = (
        pl.col("text")
        .map_batches(months.in_english, pl.String)
        .str.replace(_TIME, "")
        .str.replace(_WEEKDAY, "")
        .str.replace(r"([0-9])(?:st|nd|rd|th)\b", "${1}")
        .str.replace(rf"^([0-9]+){_MONTH}([0-9]+)$", "${1} ${2} ${3}")
        .str.replace_all(r"[ ,./-]+", "-")
    )
    evident = (
        pl.col("dashed")
        .str.replace(r"^([0-9]{4})-(0[1-9]|1[0-2])$", "${1}-${2}-1")
        .str.replace(rf"^{_MONTH}-([0-9]{{4}})$", "${2}-${1}-1")
        .str.replace(rf"^([0-9]{{1,2}})-{_MONTH}-([0-9]+)$", "${3}-${2}-${1}")
        .str.replace(rf"^{_MONTH}-([0-9]{{1,2}})-([0-9]+)$", "${3}-${1}-${2}")
    )
    shows_order = pl.col("dashed").str.contains(SHOWS_ORDER)
    year_first = {"dmy": "${3}-${2}-${1}", "mdy": "${3}-${1}-${2}", "ymd": "${1}-${2}-${3}"}
    orders = {
        order: pl.when(shows_order)
        .then("evident")
        .otherwise(pl.col("dashed").str.replace(r"^([0-9]+)-([0-9]+)-([0-9]+)$", year_first[order]))
        for order in DATE_ORDERS
    }
    arranged = cells.with_columns(dashed=dashed).with_columns(evident=evident).with_columns(**orders)
    return arranged.with_columns(_day(pl.col(*DATE_ORDERS)))


def day(order: str | None) -> pl.Expr:
    """The day of a cell. `order` decides only where several are possible, as in 03/04/2024."""
    return pl.coalesce(order or "dmy", *DATE_ORDERS)


def compact_day(number: pl.Expr) -> pl.Expr:
    """The day that a number such as 20240403 spells."""
    digits = pl.when(number.is_between(19000101, 21001231) & (number == number.floor())).then(number)
    return digits.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False).cast(pl.Int32).cast(pl.Float64)


def numbered_day(number: pl.Expr) -> pl.Expr:
    """The day that a bare number stands for in a column of dates: 20240403, or Excel's count of days."""
    serial = pl.when(number.is_between(1, _EXCEL_2100)).then(number.floor() - _EXCEL_1970)
    return pl.coalesce(compact_day(number), serial)


def _day(year_month_day: pl.Expr) -> pl.Expr:
    padded = (
        year_month_day.str.replace(_MONTH, "${1}")
        .str.replace_many(months.ENGLISH, [str(month) for month in range(1, 13)])
        .str.replace(rf"^([0-{_FIRST_YEAR_OF_LAST_CENTURY // 10 - 1}][0-9]-)", "20${1}")
        .str.replace(r"^([0-9]{2}-)", "19${1}")
        .str.extract(r"^([0-9]{4}-[0-9]{1,2}-[0-9]{1,2})$")
    )
    return padded.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32).cast(pl.Float64)
