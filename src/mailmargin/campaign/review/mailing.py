"""The mail file, its control file and the responses, joined into a row for each customer."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns.identity import id_keys
from mailmargin.campaign.columns.outcome import read_numbers
from mailmargin.campaign.columns.scored_list import REMOVED_BECAUSE, free_name, our_column
from mailmargin.campaign.columns.survey import Habits
from mailmargin.campaign.orders.responders import Responses, id_column, join_responses
from mailmargin.campaign.tables.frames import as_polars
from mailmargin.campaign.tables.names import listed, match_columns
from mailmargin.support.errors import InputError
from mailmargin.support.text import count


class Mailing(NamedTuple):
    """The arrays have an entry for each row of `customers`."""

    customers: pl.DataFrame  # Those who were mailed, and then the control group.
    mailed: np.ndarray
    pieces: np.ndarray  # How many each was sent.
    responses: Responses
    has_amounts: bool
    notes: list[str]

    def scored(self, name: str) -> np.ndarray | None:
        """A column that `score` added, if every row has it."""
        found = our_column(self.customers.columns, name)
        if found is None:
            return None
        values = read_numbers(self.customers[found], Habits(), Habits(".")).values
        return None if np.isnan(values).any() else values

    def outcome_names(self) -> dict[str, str]:
        """What `next_table` calls the columns that it adds."""
        names = ["responded", *(["spent"] if self.has_amounts else []), *([] if self.mailed.all() else ["mailed"])]
        return {name: free_name(name, self.customers.columns) for name in names}

    def next_table(self) -> pl.DataFrame:
        """The table for the next `fit`."""
        added = {
            "responded": pl.Series(self.responses.responded.astype(np.int8)),
            "spent": pl.Series(self.responses.spent.round(2), nan_to_null=True),
            "mailed": pl.Series(self.mailed.astype(np.int8)),
        }
        return self.customers.with_columns(added[name].alias(free) for name, free in self.outcome_names().items())


def join_mailing(
    mailed: Any, control: Any, responses: Any, id: str, amount: str | None = None, decimal: str | None = None
) -> Mailing:
    """The tables are frames, and `control` may be None. `amount` is a column of `responses`."""
    notes: list[str] = []
    sent, sent_keys = _with_ids(as_polars(mailed), id, "the mail file", notes)
    first = sent_keys.is_first_distinct()
    pieces = sent_keys.to_frame().select(pl.len().over(pl.first())).to_series().filter(first).to_numpy()
    if not first.all():
        notes.append(f"The mail file has {len(first):,} pieces for {len(pieces):,} customers. Each piece is paid for.")
    customers = sent.filter(first)
    if control is not None:
        held, held_keys = _with_ids(as_polars(control), id, "the control file", notes)
        if REMOVED_BECAUSE in held:
            raise InputError("The control file lists those who were removed, not a random group. Name NAME-control.")
        also_mailed = held_keys.is_in(sent_keys.implode())
        if also_mailed.all():
            raise InputError("Everyone in the control file is in the mail file too. Name those who were not mailed.")
        if also_mailed.any():
            rows = count(int(also_mailed.sum()), "row")
            notes.append(f"Counted as mailed: {rows} of the control file, which the mail file has too.")
        held = held.filter(held_keys.is_first_distinct() & ~also_mailed)
        held = held.rename({theirs: ours for ours, theirs in match_columns(held.columns, sent.columns).items()})
        # A column that only one group has would tell the next model who was mailed.
        shared = [name for name in sent.columns if name in held]
        if lone := [name for name in (*sent.columns, *held.columns) if name not in shared]:
            notes.append(f"Left out {listed(lone)}, which only one of the mail file and the control file has.")
        customers = pl.concat([customers.select(shared), held.select(shared)], how="vertical_relaxed")
    joined = join_responses(id_column(customers, id, "the mail file"), as_polars(responses), id, amount, decimal)
    all_pieces = np.pad(pieces.astype(np.int64), (0, customers.height - len(pieces)))
    return Mailing(customers, all_pieces > 0, all_pieces, joined, amount is not None, [*notes, *joined.notes])


def _with_ids(table: pl.DataFrame, id_name: str, what: str, notes: list[str]) -> tuple[pl.DataFrame, pl.Series]:
    keys = id_keys(id_column(table, id_name, what))
    if not keys.count():
        raise InputError(f"In {what}, {id_name!r} is empty.")
    if keys.null_count():
        notes.append(f"Left out {count(keys.null_count(), 'row')} of {what} with no {id_name!r}, and their cost.")
    return table.filter(keys.is_not_null()), keys.drop_nulls()
