"""Who gets a row, and the rows themselves: the customer table's columns, the history, and the outcome."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns.identity import id_keys, match_ids
from mailmargin.campaign.columns.mailing_day import read_day, spelt_day
from mailmargin.campaign.orders.history import PastLines, history_columns
from mailmargin.campaign.orders.log import NOBODY, OrderLog, read_log
from mailmargin.campaign.orders.options import PrepareOptions
from mailmargin.campaign.orders.responders import id_column, join_responses
from mailmargin.campaign.orders.shares import Shares, plan_shares
from mailmargin.campaign.orders.window import window_outcomes
from mailmargin.campaign.tables import Table
from mailmargin.campaign.tables.frames import as_polars
from mailmargin.campaign.tables.names import optional_column
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.text import count
from mailmargin.support.threads import Threads, slices

_BATCH_ROWS = 50_000  # Customers that one thread sums up at a time: some 30 MB of columns.
_STALE_DAYS = 60  # Between the log's last line and the date. A longer silence makes everyone look lapsed.


class _Roster(NamedTuple):
    """An entry for each row of the result."""

    ids: pl.Series
    people: np.ndarray  # In the log, or NOBODY.


class Prepared(NamedTuple):
    """The table, which is worked out as it is asked for, and what the user should know of it."""

    as_of: int  # In days since 1970.
    log: OrderLog
    past: PastLines
    roster: _Roster
    shares: list[Shares]
    described: pl.DataFrame  # The customer table's columns, row for row. It may have none.
    outcomes: pl.DataFrame  # Likewise.
    notes: list[str]

    @property
    def rows(self) -> int:
        return len(self.roster.ids)

    def frame(self) -> pl.DataFrame:
        return pl.concat(self.batches())

    def batches(self) -> Iterator[pl.DataFrame]:
        parts = slices(self.rows, _BATCH_ROWS)
        with Threads() as threads:
            for first in progress.track(range(0, len(parts), threads.count), "Summing up the customers"):
                yield from threads.map(self._batch, parts[first : first + threads.count])

    def _batch(self, rows: slice) -> pl.DataFrame:
        people = self.roster.people[rows]
        ours = history_columns(self.log, self.past, people, self.as_of).get_columns()
        for shares in self.shares:
            ours += shares.columns(self.log, self.past, people).get_columns()
        # The names of the outcome are kept free also where there is none, so that every season's columns agree.
        taken = {self.roster.ids.name, "responded", "spent", *(column.name for column in ours)}
        theirs = []
        for column in self.described:
            name = column.name
            while name in taken or (name != column.name and name in self.described):
                name = f"customer_{name}"
            theirs.append(column[rows].alias(name))
        return pl.DataFrame([self.roster.ids[rows], *theirs, *ours, *(column[rows] for column in self.outcomes)])


def prepare_customers(
    orders: Any,
    options: PrepareOptions,
    customers: Any = None,
    mailed: Any = None,
    responders: Any = None,
    like: Sequence[str] | None = None,
) -> Prepared:
    """`orders` is a frame, or a `Table` of any size. The other tables are frames. `like` is an earlier header."""
    as_of = read_day(str(options.as_of), options.date_order)
    if as_of is None:
        raise InputError(f"--as-of takes a date such as 2024-04-03, not {options.as_of!r}.")
    if options.window is not None and responders is not None:
        raise InputError("The outcome comes from --window or from --responders. Give one of them.")
    batches: Iterable[pl.DataFrame] = orders.batches() if isinstance(orders, Table) else [as_polars(orders)]
    log = read_log(batches, options)
    past = PastLines.of(log, as_of)
    notes = [*log.notes, *_coverage(log, past, as_of)]

    table = None if customers is None else _once_each(as_polars(customers), options.id, "the customer table", notes)
    if mailed is not None:
        listed = _once_each(as_polars(mailed), options.id, "the mailed list", notes)
    elif table is not None and responders is not None:
        listed = table
        notes.append("The customer table is taken as the list that was mailed. --mailed names another.")
    else:
        listed = None
        if responders is not None:
            notes.append("Every customer is taken to have been mailed. --mailed names those who were.")
    roster = _buyers_and(table, log, past) if listed is None else _only(listed.to_series(), log, past, notes)
    described = pl.DataFrame() if table is None else _lined_up(table, roster.ids, notes)
    outcomes = _outcomes(log, roster, as_of, options, responders, notes)
    newcomers = np.diff(past.spans(roster.people)).ravel() == 0
    if newcomers.any():
        notes.append(f"Rows with no order before the date: {newcomers.sum():,}.")
        if listed is None and options.window is not None and outcomes["responded"].to_numpy()[newcomers].any():
            notes[-1] += " If some joined by ordering after it, they mislead the model: name the list with --mailed."
    shares = [plan_shares(kinds, log, as_of, like) for kinds in log.kinds]
    return Prepared(as_of, log, past, roster, shares, described, outcomes, notes)


def _coverage(log: OrderLog, past: PastLines, as_of: int) -> list[str]:
    if not len(past.lines):
        raise InputError(f"The log has no line before {spelt_day(as_of)}. Its first is on {spelt_day(log.day.min())}.")
    last = int(log.day.max(where=log.day < as_of, initial=log.day.min()))
    if as_of - last <= _STALE_DAYS:
        return []
    return [f"The last line before the date is on {spelt_day(last)}. If the log is out of date, everyone looks lapsed."]


def _once_each(table: pl.DataFrame, id_name: str, what: str, notes: list[str]) -> pl.DataFrame:
    """The table with its IDs first, and only the first row of each."""
    ids = id_column(table, id_name, what)
    keys = id_keys(ids)
    if keys.null_count():
        notes.append(f"Left out {count(keys.null_count(), 'row')} of {what} with no {ids.name!r}.")
    kept = keys.is_first_distinct() & keys.is_not_null()
    if repeats := keys.count() - kept.sum():
        notes.append(f"Left out {count(int(repeats), 'row')} of {what} whose {ids.name!r} came before.")
    if not kept.any():
        raise InputError(f"In {what}, {ids.name!r} is empty.")
    return pl.DataFrame([ids, *table.drop(ids.name)]).filter(kept)


def _positions(wanted: pl.Series, among: pl.Series) -> np.ndarray:
    """Where each wanted ID is among some others, or NOBODY. An ID that could be several of them is none."""
    pairs = match_ids(among, wanted)
    keys = id_keys(among).gather(pairs["ours"])
    pairs = pairs.with_columns(key=keys).filter(pl.col("key").n_unique().over("theirs") == 1)
    positions = np.full(len(wanted), NOBODY)
    positions[pairs["theirs"].to_numpy()] = pairs["ours"].to_numpy()
    return positions


def _in_log(ids: pl.Series, log: OrderLog) -> _Roster:
    spelling = _positions(ids, log.spellings)
    return _Roster(
        ids.alias(log.spellings.name), np.where(spelling == NOBODY, NOBODY, log.person_of_spelling[spelling])
    )


def _only(ids: pl.Series, log: OrderLog, past: PastLines, notes: list[str]) -> _Roster:
    roster = _in_log(ids, log)
    if (roster.people == NOBODY).all():
        raise InputError(f"Nobody on the list has a line in the order log. Check that {ids.name!r} is alike in both.")
    if others := len(np.setdiff1d(past.people(), roster.people)):
        notes.append(f"Left out {count(others, 'customer')} of the log who were not on the list.")
    return roster


def _buyers_and(table: pl.DataFrame | None, log: OrderLog, past: PastLines) -> _Roster:
    """Everyone with a line before the date, as that line spells them, and then the rest of the customer table."""
    people = past.people()
    buyers = _Roster(log.spellings.gather(log.spelling[past.lines[past.starts[people]]]), people)
    if table is None:
        return buyers
    listed = _in_log(table.to_series(), log)
    others = ~np.isin(listed.people, people)
    ids = pl.concat([buyers.ids.to_frame(), listed.ids.filter(others).to_frame()], how="vertical_relaxed").to_series()
    return _Roster(ids, np.concatenate([people, listed.people[others]]))


def _lined_up(table: pl.DataFrame, ids: pl.Series, notes: list[str]) -> pl.DataFrame:
    """The customer table's other columns, with a row for each of `ids`."""
    rows = pl.Series(_positions(ids, table.to_series())).replace(NOBODY, None)
    if rows.null_count():
        notes.append(f"Customers with no row in the customer table, whose columns are empty: {rows.null_count():,}.")
    return pl.DataFrame([column.gather(rows) for column in table.get_columns()[1:]])


def _outcomes(
    log: OrderLog, roster: _Roster, as_of: int, options: PrepareOptions, responders: Any, notes: list[str]
) -> pl.DataFrame:
    if options.window is not None:
        responded, spent = (by_person[roster.people] for by_person in window_outcomes(log, as_of, options.window))
    elif responders is not None:
        table = as_polars(responders)
        names = (optional_column(table.columns, name) for name in (options.amount, "spent", "amount"))
        responses = join_responses(roster.ids, table, options.id, next(filter(None, names), None), options.decimal)
        responded = responses.responded
        spent = responses.spent
        notes += responses.notes
    else:
        return pl.DataFrame()
    if responded.any() and np.isnan(spent[responded]).all():
        notes.append("There are no amounts, so `spent` is empty for every responder.")
    return pl.DataFrame({"responded": responded.astype(np.int8), "spent": pl.Series(spent.round(2), nan_to_null=True)})
