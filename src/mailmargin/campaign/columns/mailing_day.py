"""The day of the mailing. A model reads each date as days before it, so that it does not go stale with the calendar."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from mailmargin.campaign.columns.schema import (
    DATE,
    Anchor,
    MailingDay,
    Reading,
    Schema,
    Spelling,
    read_quantities,
    settle_reading,
)
from mailmargin.campaign.columns.survey import Habits, survey_column
from mailmargin.campaign.tables.names import optional_column
from mailmargin.support.errors import InputError

_NEVER = 47_000  # Days since 1970, in 2098. Databases write 2099 or 9999 for "no end".
_NEVER_AHEAD = 18_000  # The same, in days after a mailing: about 50 years.
_FEW_DATES = 100  # The latest of fewer dates than this is a rough guide to the day of the mailing.


def spelt_day(day: float) -> str:
    """A count of days since 1970, as 2024-04-03."""
    return str(np.datetime64(int(day), "D"))


def read_day(text: str, date_order: str | None) -> int | None:
    """A date that was typed as an option, in days since 1970. None if it is no date."""
    cell = pl.Series("--as-of", [text])
    survey = survey_column(cell)
    if not (survey.dates or survey.compact_dates):
        return None
    reading = settle_reading(cell.name, DATE, survey, Habits(date_order=date_order), [])
    return int(read_quantities(cell, DATE, reading).values[0])


def given_mailing_day(sample: pl.DataFrame, as_of: str, date_order: str | None, habits: Habits) -> MailingDay:
    """`as_of` is a date, or the name of a column of them."""
    column = optional_column(sample.columns, as_of)
    if column is not None:
        survey = survey_column(sample[column])
        if not (survey.dates or survey.compact_dates):
            raise InputError(f"{column!r} holds no dates, so it cannot give the day of the mailing for --as-of.")
        reading = settle_reading(column, DATE, survey, Habits(date_order=date_order), [habits])
        return MailingDay(column=column, date_order=reading.date_order)
    day = read_day(as_of, date_order)
    if day is None:
        raise InputError(f"--as-of takes a date such as 2024-04-03, or a column of dates. {as_of!r} is neither.")
    return MailingDay(day)


def latest_day(days: np.ndarray) -> float:
    """The latest of some days, apart from typing errors that lie far beyond the rest. NaN if there is none."""
    known = days[days < _NEVER]
    if not len(known):
        return np.nan
    middle, high = np.quantile(known, [0.5, 0.99], method="lower")
    return float(known[known <= high + (high - middle)].max())


def choose_anchor(days_before: Mapping[str, np.ndarray]) -> Anchor | None:
    """The training column that comes closest to the mailing. A column that runs past it is the last choice."""
    known = {name: days[days > -_NEVER_AHEAD] for name, days in days_before.items()}
    leads = {name: -latest_day(-days) for name, days in known.items() if len(days)}
    if not leads:
        return None
    name = min(leads, key=lambda name: (leads[name] < 0, abs(leads[name])))
    ordered = np.sort(known[name][known[name] >= leads[name]])
    halvings = range(1, len(ordered).bit_length() + 1)
    return Anchor(name, tuple(float(ordered[len(ordered) >> times]) for times in halvings))


def with_mailing_day(
    schema: Schema, spelling: Spelling, tables: Iterable[pl.DataFrame], given: MailingDay | None
) -> Spelling:
    """Tell each date's reading the day of the mailing. `tables` are read only if that day must be worked out."""
    if schema.anchor is None:
        return spelling
    mailing = given or _assumed(schema.anchor, spelling[schema.anchor.column], tables)
    dated = {column.name for column in schema.columns if column.before_mailing}
    return {name: reading._replace(mailing=mailing) if name in dated else reading for name, reading in spelling.items()}


def _assumed(anchor: Anchor, reading: Reading, tables: Iterable[pl.DataFrame]) -> MailingDay:
    """The mailing follows this table's latest date by as long as it would have for so many training rows."""
    parts = [
        read_quantities(table[reading.source], DATE, reading).values for table in tables if reading.source in table
    ]
    days = np.concatenate([np.zeros(0), *parts], dtype=np.float32)
    latest = latest_day(days)
    if not len(days):
        return MailingDay(0)
    if np.isnan(latest):
        raise InputError(f"{reading.source!r} has no dates to tell the day of the mailing by. Give it with --as-of.")
    count = int(np.count_nonzero(days <= latest))
    day = latest + anchor.lead(count)
    doubt = f" So few dates ({count}) are a rough guide." if count < _FEW_DATES else ""
    return MailingDay(day, assumption=assumption(day, reading.source, latest) + doubt)


def assumption(day: float, column: str, latest: float) -> str:
    return (
        f"Dates are read as days before a mailing on {spelt_day(day)}, assumed from the latest {column!r}, "
        f"which is {spelt_day(latest)}. --as-of gives the real day."
    )
