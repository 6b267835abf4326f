"""A list of responses, joined to the customers who could have made them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns.identity import match_ids, refuse_rounded
from mailmargin.campaign.columns.outcome import money_reading, read_response
from mailmargin.campaign.columns.schema import NUMBER, read_quantities
from mailmargin.campaign.columns.survey import Habits
from mailmargin.campaign.tables.names import find_column, optional_column
from mailmargin.support.errors import InputError
from mailmargin.support.text import count

_ANSWER_COLUMNS = ("responded", "response")


class Responses(NamedTuple):
    """`responded` and `spent` have an entry for each customer."""

    responded: np.ndarray
    spent: np.ndarray  # The sum of a customer's responses. NaN for a responder whose amount is not known.
    unmatched: int  # Lines that name none of the customers.
    unmatched_amount: float
    notes: list[str]


def id_column(table: pl.DataFrame, name: str, what: str) -> pl.Series:
    """The IDs of a table, which the user knows as `what`."""
    try:
        ids = table[find_column(table.columns, name)]
    except InputError as error:
        raise InputError(f"In {what}: {error}") from error
    refuse_rounded(ids, what)
    return ids


def join_responses(
    customers: pl.Series, table: pl.DataFrame, id_name: str, amount_name: str | None, decimal: str | None
) -> Responses:
    """Every line is a response, unless a column `responded` says otherwise. A refund alone is none."""
    table, notes = _only_responses(_with_header(table, customers, id_name))
    amounts = np.full(table.height, np.nan)
    if amount_name is not None:
        column = table[find_column(table.columns, amount_name)]
        if column.name == optional_column(table.columns, id_name):
            raise InputError(f"{column.name!r} is the --id, so it cannot also be the --amount.")
        amounts = read_quantities(column, NUMBER, money_reading(column, Habits(decimal), Habits())).values
        if np.isnan(amounts).all():
            raise InputError(f"{column.name!r} shows no money in the responses. Name a column of amounts.")
    pairs = match_ids(customers, id_column(table, id_name, "the responses"))
    # An ID that is spelt loosely may find two customers, and a response counts once.
    pairs = pairs.unique("theirs", keep="first", maintain_order=True)
    if pairs.is_empty():
        raise InputError(
            f"No response has the {id_name!r} of any of the customers. Check that the IDs are of one kind."
        )
    customer = pairs["ours"].to_numpy()
    own = amounts[pairs["theirs"].to_numpy()]
    responded = np.bincount(customer[~(own < 0)], minlength=len(customers)) > 0
    priced = np.bincount(customer[own >= 0], minlength=len(customers)) > 0
    spent = np.where(priced, np.bincount(customer, np.nan_to_num(own), len(customers)), np.where(responded, np.nan, 0))

    unmatched = table.height - pairs.height
    unmatched_amount = float(np.nansum(amounts) - np.nansum(own))
    if unmatched:
        worth = f", worth {unmatched_amount:,.2f}," if amount_name is not None else ""
        notes.append(f"Left out {unmatched:,} of {table.height:,} responses{worth} that match none of the customers.")
    if repeats := pairs.height - len(np.unique(customer)):
        notes.append(f"Joined {count(repeats, 'further line')} to the same customer's first response.")
    return Responses(responded, spent, unmatched, unmatched_amount, notes)


def _with_header(table: pl.DataFrame, customers: pl.Series, id_name: str) -> pl.DataFrame:
    """A list of one column holds IDs, whatever its first line says. That line may be one of them."""
    if table.width > 1 or optional_column(table.columns, id_name):
        return table
    ids = table.to_series().cast(pl.String)
    first = pl.Series(table.columns)
    return (ids if match_ids(customers, first).is_empty() else pl.concat([first, ids])).alias(id_name).to_frame()


def _only_responses(table: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    name = next(filter(None, (optional_column(table.columns, name) for name in _ANSWER_COLUMNS)), None)
    if name is None:
        return table, []
    try:
        responded = read_response(table[name], ())[0] == 1
    except InputError as error:
        raise InputError(
            f"In the responses, {name!r} is not yes or no. Keep only the lines that are responses, and remove it."
        ) from error
    if responded.all():
        return table, []
    return table.filter(responded), [f"Took as responses only the {responded.sum():,} lines whose {name!r} says so."]
