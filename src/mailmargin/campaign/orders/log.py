"""An order log as arrays of numbers, about 20 bytes a line, read a batch at a time."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns import cells
from mailmargin.campaign.columns.identity import id_keys, refuse_rounded
from mailmargin.campaign.columns.outcome import money_reading
from mailmargin.campaign.columns.schema import DATE, NUMBER, read_quantities, settle_reading
from mailmargin.campaign.columns.survey import Habits, survey_column
from mailmargin.campaign.orders.numbering import Numbering
from mailmargin.campaign.orders.options import PrepareOptions
from mailmargin.campaign.tables.names import find_column, listed, name_words
from mailmargin.support.errors import InputError
from mailmargin.support.text import count

NOBODY = -1
NO_DAY = np.iinfo(np.int32).max  # Later than any day, so such a line is neither history nor outcome.
NO_ORDER = 0
_ORDER_WORDS = {"order", "invoice", "basket", "receipt"}
_NUMBER_WORDS = {"id", "no", "nr", "num", "number", "ref", "#"}
_SHARE_WORDS = {"product", "category", "department", "brand", "channel", "fund", "appeal"}
_KIND_WORDS = {"id", "code", "name", "type", "group", "line", "class"}  # As in product_type.
_MOST_SHARE_COLUMNS = 3  # That are found by name. Each adds 4 bytes a line.
_TIME_OF_DAY = r"[ Tt:,]+[0-9]{1,2}:[0-9]{2}.*$"


class Kinds(NamedTuple):
    """A column such as product or channel."""

    column: str
    keys: pl.Series  # The distinct values, apart from case and spacing. One may be null.
    of_line: np.ndarray  # Positions in `keys`.


class OrderLog(NamedTuple):
    """The arrays have an entry for each line, unless they say otherwise."""

    spellings: pl.Series  # The distinct cells of the ID column.
    person_of_spelling: np.ndarray  # From 0, or NOBODY for a cell that names no customer.
    spelling: np.ndarray
    day: np.ndarray  # Since 1970, or NO_DAY.
    amount: np.ndarray  # Empty without --amount.
    order: np.ndarray  # A hash of the order's number, or NO_ORDER. Empty without such a column.
    kinds: list[Kinds]
    notes: list[str]


class _Columns(NamedTuple):
    id: str
    date: str
    amount: str | None
    order: str | None
    shares: list[str]


def read_log(batches: Iterable[pl.DataFrame], options: PrepareOptions) -> OrderLog:
    """One thread turns a batch into numbers while this one parses the next."""
    reader = None
    with ThreadPoolExecutor(1) as helper:
        adding = None
        for batch in batches:
            reader = reader or _Reader(batch, options)
            if adding is not None:
                adding.result()
            adding = helper.submit(reader.add, batch)
        if reader is None or adding is None:
            raise InputError("The order log has no lines.")
        adding.result()
    return reader.finish()


class _Reader:
    def __init__(self, head: pl.DataFrame, options: PrepareOptions) -> None:
        self._options = options
        self._columns = columns = _find_columns(head.columns, options)
        self._money = None
        if columns.amount is not None:
            self._money = money_reading(head[columns.amount], Habits(options.decimal), Habits())
        self._numberings = {name: Numbering() for name in (columns.id, columns.date, *columns.shares)}
        self._parts: dict[str | None, list[np.ndarray]] = {name: [] for name in _names(columns)}

    def add(self, batch: pl.DataFrame) -> None:
        columns = self._columns
        if missing := [name for name in _names(columns) if name not in batch]:
            raise InputError(f"Part of the order log lacks {listed(missing)}. Export it again.")
        for name, numbering in self._numberings.items():
            column = _without_time(batch[name]) if name == columns.date else batch[name]
            if column.dtype in (pl.Categorical, pl.Enum):  # These hash by position, which each batch has its own of.
                column = column.cast(pl.String)
            self._parts[name].append(numbering.number(column))
        if columns.amount is not None and self._money is not None:
            self._parts[columns.amount].append(read_quantities(batch[columns.amount], NUMBER, self._money).values)
        if columns.order is not None:
            numbers = cells.as_text(batch[columns.order])
            hashes = numbers.hash().to_numpy().astype(np.uint32) | np.uint32(1)
            self._parts[columns.order].append(np.where(numbers.is_null(), np.uint32(NO_ORDER), hashes))

    def finish(self) -> OrderLog:
        columns = self._columns
        spellings = self._numberings.pop(columns.id).distinct()
        refuse_rounded(spellings, "the order log")
        person_of_spelling = _people(spellings)
        spelling = self._joined(columns.id, np.int32)
        day = self._joined(columns.date, np.int32, self._days().take)
        amount = self._joined(columns.amount, np.float64)
        nameless = np.isin(spelling, np.flatnonzero(person_of_spelling == NOBODY))
        undated = (day == NO_DAY) & ~nameless
        if nameless.all() or undated.sum() > (~nameless).sum() / 2:
            name, held = (columns.id, "IDs") if nameless.all() else (columns.date, "dates")
            raise InputError(f"{name!r} holds too few {held}. Check that it is the right column.")
        unpriced = np.isnan(amount)
        if len(amount) and unpriced.mean() > 0.5:
            raise InputError(f"Most cells of {columns.amount!r} are not amounts. Check that it is the right column.")
        amount[unpriced] = 0
        notes = _column_notes(columns, self._options)
        if nameless.any():
            worth = f", worth {amount[nameless].sum():,.2f}" if len(amount) else ""
            notes.append(f"Left out {count(int(nameless.sum()), 'line')} with no customer in {columns.id!r}{worth}.")
        if undated.any():
            notes.append(f"Left out {count(int(undated.sum()), 'line')} with no readable date in {columns.date!r}.")
        if unpriced.any():
            notes.append(f"Counted as 0: {count(int(unpriced.sum()), 'line')} with no readable {columns.amount!r}.")
        order = self._joined(columns.order, np.uint32)
        kinds = [self._kinds(name) for name in columns.shares]
        return OrderLog(spellings, person_of_spelling, spelling, day, amount, order, kinds, notes)

    def _joined(self, name: str | None, kind: type, change: Callable = np.asarray) -> np.ndarray:
        """One array from a column's batches, each of which is freed as it is copied."""
        parts = self._parts.pop(name, [])
        whole: np.ndarray = np.empty(sum(map(len, parts)), dtype=kind)
        end = len(whole)
        while parts:
            part = parts.pop()
            whole[end - len(part) : end] = change(part)
            end -= len(part)
        return whole

    def _days(self) -> np.ndarray:
        """For each distinct date. They are read only now, since a log's first lines may not show day from month."""
        dates = self._numberings[self._columns.date].distinct()
        survey = survey_column(dates)
        reading = settle_reading(dates.name, DATE, survey, Habits(date_order=self._options.date_order), [])
        return np.nan_to_num(read_quantities(dates, DATE, reading).values, nan=NO_DAY).astype(np.int32)

    def _kinds(self, name: str) -> Kinds:
        keys = cells.category_keys(self._numberings[name].distinct())
        numbering = Numbering()
        of_line = self._joined(name, np.int32, numbering.number(keys).take)
        return Kinds(name, numbering.distinct(), of_line)


def _people(spellings: pl.Series) -> np.ndarray:
    """`0042` and `42` are one person."""
    keys = id_keys(spellings)
    return np.where(keys.is_null(), np.int32(NOBODY), Numbering().number(keys))


def _without_time(dates: pl.Series) -> pl.Series:
    """With the time of day, nearly every line's date would be distinct."""
    if dates.dtype == pl.Datetime:
        return dates.dt.date()
    if dates.dtype.is_float():  # Excel's count of days.
        return dates.floor()
    if dates.dtype != pl.String or not (dates.str.len_bytes() > len("2024-04-03")).any():
        return dates
    if (dates.str.slice(4, 1) == "-").all() and dates.str.slice(10, 1).is_in([" ", "T"]).all():
        return dates.str.head(10)  # Several times faster than the pattern.
    return dates.str.replace(_TIME_OF_DAY, "")


def _names(columns: _Columns) -> list[str]:
    return [name for name in (columns.id, columns.date, columns.amount, columns.order, *columns.shares) if name]


def _find_columns(names: Sequence[str], options: PrepareOptions) -> _Columns:
    amount, order = (name and find_column(names, name) for name in (options.amount, options.order))
    shares = [find_column(names, name) for name in options.shares or ()]
    given = _Columns(find_column(names, options.id), find_column(names, options.date), amount, order, shares)
    if len(set(_names(given))) < len(_names(given)):
        raise InputError("--id, --date, --amount, --order and --shares must each name a column of its own.")
    others = {name: name_words(name) for name in names if name not in _names(given)}
    if order is None:
        order = next((name for name, words in others.items() if _is_named(words, _ORDER_WORDS, _NUMBER_WORDS)), None)
    if options.shares is None:
        shares = [name for name, words in others.items() if _is_named(words, _SHARE_WORDS, _KIND_WORDS)]
        shares = sorted(shares, key=others.__getitem__)[:_MOST_SHARE_COLUMNS]
    return given._replace(order=order, shares=shares)


def _is_named(words: list[str], nouns: set[str], endings: set[str]) -> bool:
    """Whether a name ends in one of `nouns`, or in one of them and then one of `endings`."""
    stem = words[:-1] if words and words[-1] in endings else words
    return bool(stem) and stem[-1] in nouns


def _column_notes(columns: _Columns, options: PrepareOptions) -> list[str]:
    notes = []
    if columns.order is None:
        notes.append("A customer's lines of one day count as one order. --order names a column of order numbers.")
    elif options.order is None:
        notes.append(f"A customer's lines with the same {columns.order!r} count as one order.")
    if columns.shares and options.shares is None:
        notes.append(f"Shares are by {listed(columns.shares)}. --shares names other columns.")
    return notes
