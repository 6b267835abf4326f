"""The kind of each column that a model uses, and the reading of any table's cells as that kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns import cells, dates, numbers
from mailmargin.campaign.columns.survey import (
    Habits,
    Survey,
    settle_date_order,
    settle_decimal,
    survey_columns,
    table_habits,
)
from mailmargin.campaign.options import check_spelling_options
from mailmargin.campaign.tables.names import listed, match_columns
from mailmargin.support.errors import InputError

NUMBER, FLAG, DATE, CATEGORY = "number", "flag", "date", "category"
_LARGEST = 1e30  # Leaves float32 room for a difference of two values.
_FEWEST_CELLS_TO_REFUSE = 20  # In a shorter column, a few odd cells could look like the wrong column.


class MailingDay(NamedTuple):
    """The day of one table's mailing: the same for every row, or each row's own."""

    day: float = 0.0  # Since 1970.
    column: str | None = None  # Of dates, which then take the place of `day`.
    date_order: str | None = None  # Of that column.
    assumption: str | None = None  # For the user, if the day was not given.

    def days(self, frame: pl.DataFrame) -> np.ndarray | float:
        if self.column is None:
            return self.day
        if self.column not in frame:
            raise InputError(f"Part of the table lacks {self.column!r}, which gives the day of the mailing. Add it.")
        days = read_quantities(frame[self.column], DATE, Reading(self.column, date_order=self.date_order)).values
        if np.isnan(days).any():
            raise InputError(f"Some rows have no date in {self.column!r}. Every row needs the day of its mailing.")
        return days


class Anchor(NamedTuple):
    """The column of dates that tells when a table's mailing is, if nobody says."""

    column: str
    # The days before the training mailing within which lay the latest half of its dates, the latest quarter, and so on.
    leads: tuple[float, ...]

    def lead(self, dates: int) -> float:
        """How many days before a mailing the latest of so many dates is likely to lie."""
        return self.leads[min(dates.bit_length(), len(self.leads)) - 1]


class Reading(NamedTuple):
    """How one table spells one column."""

    source: str
    decimal: str | None = None
    date_order: str | None = None
    percent: bool = False
    scale: float = 1.0
    mailing: MailingDay | None = None  # If set, a date is read as days before it.


Spelling = Mapping[str, Reading]


class Decoded(NamedTuple):
    values: np.ndarray
    unreadable: int


class Encoded(NamedTuple):
    values: np.ndarray
    unreadable: dict[str, int]


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    trained: Reading  # How the training table spelt it.
    size: float = 0.0  # A number's mean magnitude, which tells whether 12% was written as 12 or as 0.12.
    whole: bool = False  # A number that had no fractions, so 1.234 in another table is 1234.
    keys: tuple[str, ...] = ()  # A category's levels, commonest first. One further level takes all others.
    labels: tuple[str, ...] = ()  # The same, as they were typed.

    def __post_init__(self) -> None:
        if self.kind not in (NUMBER, FLAG, DATE, CATEGORY) or len(set(self.keys)) != len(self.labels):
            raise ValueError("not a column")

    @property
    def levels(self) -> int:
        return len(self.keys) + 1 if self.kind == CATEGORY else 0

    @property
    def before_mailing(self) -> bool:
        """Whether it is a date that is read as days before the mailing. Models of version 1 read calendar days."""
        return self.trained.mailing is not None

    def read(self, column: pl.Series, reading: Reading) -> Decoded:
        if not any("-" in key for key in self.keys):  # A model of version 1 may have whole ZIP+4 codes as levels.
            column = cells.for_model(column)
        if self.kind == CATEGORY:
            return Decoded(self._level_numbers(column), 0)
        return read_quantities(column, self.kind, reading)

    def _level_numbers(self, column: pl.Series) -> np.ndarray:
        level_of = {key: float(level) for level, key in enumerate(self.keys)}
        for words in (cells.YES, cells.NO):  # A level learnt as "yes" also takes "Y" and "true".
            learnt = [key for key in self.keys if key in words]
            if len(learnt) == 1 and set(self.keys) & set(cells.YES) and set(self.keys) & set(cells.NO):
                level_of |= dict.fromkeys(words, level_of[learnt[0]])
        key = pl.col("key")
        level = pl.when(key.is_not_null()).then(key.replace_strict(level_of, default=float(len(self.keys))))
        return cells.each_distinct(
            column,
            lambda distinct: distinct.with_columns(key=cells.category_key(pl.col("cell"))).with_columns(value=level),
        ).to_numpy()


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    anchor: Anchor | None = None

    def __post_init__(self) -> None:
        dated = [column.name for column in self.columns if column.before_mailing]
        if self.anchor is not None and not (self.anchor.column in dated and self.anchor.leads):
            raise ValueError("an anchor that is no column of dates")

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def levels(self) -> np.ndarray:
        return np.array([column.levels for column in self.columns])

    def spelling(self, sample: pl.DataFrame, decimal: str | None = None, date_order: str | None = None) -> Spelling:
        """Find each column in another table, and settle how that table spells it."""
        check_spelling_options(decimal, date_order)
        sources = match_columns(sample.columns, self.names)
        if missing := [name for name in self.names if name not in sources]:
            raise InputError(
                f"The table lacks {listed(missing)}, which the model uses. "
                "Add what is missing, or fit again with --drop."
            )
        quantities = [column for column in self.columns if column.kind != CATEGORY]
        surveys = survey_columns(pl.DataFrame([sample[sources[column.name]] for column in quantities]))
        asked, habits = Habits(decimal, date_order), table_habits(surveys)
        readings = {name: Reading(source) for name, source in sources.items()}
        for column in quantities:
            source = sources[column.name]
            readings[column.name] = _reading(column, sample[source], surveys[source], asked, habits)
        return readings

    def encode(self, frame: pl.DataFrame, spelling: Spelling) -> Encoded:
        values = empty_values(frame.height, len(self.columns))
        unreadable = {}
        for at, column in enumerate(self.columns):
            reading = spelling[column.name]
            if reading.source not in frame:
                raise InputError(f"Part of the table lacks {reading.source!r}, which the model uses. Add it.")
            read, failures = column.read(frame[reading.source], reading)
            values[:, at] = read if reading.mailing is None else reading.mailing.days(frame) - read
            if failures:
                unreadable[column.name] = failures
        return Encoded(values, unreadable)


def empty_values(rows: int, columns: int) -> np.ndarray:
    return np.empty((rows, columns), dtype=np.float32, order="F")


def settle_reading(name: str, kind: str, survey: Survey, asked: Habits, hints: Sequence[Habits | Reading]) -> Reading:
    if kind == DATE:
        order = settle_date_order(name, survey, asked.date_order, *(hint.date_order for hint in hints))
        return Reading(name, date_order=order)
    if kind == FLAG and survey.minus_one_is_yes:
        return Reading(name, scale=-1.0)
    decimal = settle_decimal(name, survey, asked.decimal, *(hint.decimal for hint in hints))
    return Reading(name, decimal, percent=survey.percents > survey.numbers / 2)


def read_quantities(column: pl.Series, kind: str, reading: Reading) -> Decoded:
    """A column of numbers, flags or dates as float64, with NaN for a gap or a cell that makes no sense."""
    if kind == DATE and column.dtype in (pl.Date, pl.Datetime):
        return Decoded(column.dt.date().cast(pl.Int32).cast(pl.Float64).to_numpy(), 0)
    if column.dtype == pl.Duration:
        column = column.dt.total_days()
    typed = column.dtype.is_numeric() or column.dtype == pl.Boolean
    if kind == DATE or (reading.decimal == "," and not typed):
        values = np.full(len(column), np.nan)
    else:  # Most cells are plain numbers, which Polars reads many times faster than any pattern.
        values = (column if typed else cells.as_text(column)).cast(pl.Float64, strict=False).to_numpy(writable=True)
    unread = np.isnan(values)
    if (kind == DATE or not typed) and np.count_nonzero(unread) > column.null_count():
        values[unread] = cells.each_distinct(column.filter(unread), lambda text: _spelt(text, kind, reading)).to_numpy()
    unreadable = values == _UNREADABLE
    values[unreadable | np.isinf(values)] = np.nan
    return Decoded(np.clip(values * reading.scale, -_LARGEST, _LARGEST), int(np.count_nonzero(unreadable)))


_UNREADABLE = -1.2345e300  # Stands for such a cell on the way out of Polars, where null already means a gap.


def _spelt(distinct: pl.LazyFrame, kind: str, reading: Reading) -> pl.LazyFrame:
    text, value = pl.col("text"), numbers.number(reading.decimal or ".")
    read = numbers.with_numbers(distinct.with_columns(text=cells.tidy(pl.col("cell"))))
    if kind == DATE:
        read, value = dates.with_dates(read), pl.coalesce(dates.day(reading.date_order), dates.numbered_day(value))
    elif kind == FLAG:
        value = pl.coalesce(value, cells.yes_or_no(text))
    return read.with_columns(value=pl.when(~text.is_in(cells.NO_QUANTITY)).then(value.fill_null(_UNREADABLE)))


def _reading(column: Column, sample: pl.Series, survey: Survey, asked: Habits, habits: Habits) -> Reading:
    understood = survey.numbers + survey.no_quantity + {FLAG: survey.yes_or_no, DATE: survey.dates}.get(column.kind, 0)
    if survey.filled >= _FEWEST_CELLS_TO_REFUSE and understood < survey.filled / 4:
        held = {NUMBER: "numbers", FLAG: "yes or no", DATE: "dates"}[column.kind]
        example = cells.as_text(sample).drop_nulls().mode().min()
        raise InputError(
            f"{sample.name!r} held {held} in the training table, but here it holds cells such as "
            f"{str(example)[:40]!r}. Check that the headers line up with the columns."
        )
    thousands = Habits(("," if survey.unclear_point else ".") if column.whole else None)
    reading = settle_reading(sample.name, column.kind, survey, asked, [habits, thousands, column.trained])
    if column.kind != NUMBER or reading.percent == column.trained.percent:
        return reading
    # One table has the sign and the other has not. Take the scale that comes closer to the training rows.
    other_scale = 100.0 if reading.percent else 0.01
    size = mean_size(read_quantities(sample, NUMBER, reading).values)
    differs = size > 0 and column.size > 0 and (column.size / size > 10 if reading.percent else size / column.size > 10)
    return reading._replace(scale=other_scale) if differs else reading


def mean_size(values: np.ndarray) -> float:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(sizes.mean()) if len(sizes) else 0.0
