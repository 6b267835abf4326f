"""The columns that say what happened: who responded, and what they spent."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mailmargin.campaign.columns import cells
from mailmargin.campaign.columns.schema import NUMBER, Decoded, Reading, read_quantities, settle_reading
from mailmargin.campaign.columns.survey import Habits, survey_column, unclear_decimal
from mailmargin.campaign.tables.names import listed
from mailmargin.support.errors import InputError

_MOST_OUTCOMES = 20  # Different values. A column with more holds amounts or dates, and no response.


def read_response(
    column: pl.Series, positive: Sequence[str], *, trained: bool = False
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Who responded, as 1, 0 or NaN where the cell is empty, and the values that were taken to mean it.

    `trained` says that `positive` comes from a fitted model, so a table of yes and no need not spell it alike.
    """
    name = column.name
    keys = cells.category_keys(column)
    signed = _signed_meanings(keys)
    keys = keys.replace(signed)
    outcomes = sorted(keys.drop_nulls().unique())
    if not outcomes:
        raise InputError(f"{name!r} is empty. Name the column that says who responded.")
    if len(outcomes) > _MOST_OUTCOMES:
        raise InputError(
            f"{name!r} has {len(outcomes):,} different values, so it is not a yes-or-no response. "
            "Name the column that says who responded; what they spent goes in --amount."
        )
    yes_or_no = set(outcomes) <= {*cells.YES, *cells.NO}
    wanted = cells.category_keys(pl.Series(positive, dtype=pl.String)).replace(signed).to_list()
    absent = [typed for typed, key in zip(positive, wanted, strict=True) if key not in outcomes]
    if not positive and not yes_or_no:
        raise InputError(
            f"{name!r} holds {listed(outcomes)}. Say which value is a response with --positive, which may repeat."
        )
    if yes_or_no and wanted and set(wanted) <= set(cells.NO):
        responses = cells.NO
    elif yes_or_no and (trained or set(wanted) <= set(cells.YES)):
        responses = cells.YES
    elif not absent or (trained and len(absent) < len(wanted)):  # A later mailing may lack one kind of response.
        responses = wanted
    else:
        raise InputError(f"No row of {name!r} is {absent[0]!r}. It holds {listed(outcomes)}; name one with --positive.")
    responded = keys.is_in(responses).cast(pl.Float64).to_numpy(writable=True)
    if set(outcomes) <= set(responses):  # Only the responders were marked, so an empty cell means no.
        responded[np.isnan(responded)] = 0
    return responded, tuple(positive) or (next((key for key in outcomes if key in responses), "1"),)


def read_numbers(column: pl.Series, asked: Habits, habits: Habits) -> Decoded:
    survey = survey_column(column)
    return read_quantities(column, NUMBER, settle_reading(column.name, NUMBER, survey, asked, [habits]))


def money_reading(sample: pl.Series, asked: Habits, habits: Habits) -> Reading:
    name = sample.name
    survey = survey_column(sample)
    # Elsewhere a factor of 1,000 in every cell would change nothing, but this is money.
    unsettled = not (asked.decimal or survey.decimal() or habits.decimal)
    if unsettled and (survey.unclear_point or (survey.unclear_comma and not survey.whole)):
        raise unclear_decimal(name, survey)
    return settle_reading(name, NUMBER, survey, asked, [habits])


def read_amount(column: pl.Series, truth: np.ndarray, asked: Habits, habits: Habits) -> np.ndarray:
    """What each row spent: 0 without a response, and NaN for a responder whose cell is empty."""
    amounts, unreadable = read_quantities(column, NUMBER, money_reading(column, asked, habits))
    if unreadable > np.count_nonzero(~np.isnan(amounts)) or not (amounts[truth] > 0).any():
        raise InputError(f"{column.name!r} shows no money spent by responders. Name a column of amounts with --amount.")
    return np.where(truth, amounts, 0.0)


def _signed_meanings(keys: pl.Series) -> dict[str, str]:
    """Beside 1, -1 means no. Beside only 0 it means yes, as Microsoft Access writes it."""
    minus_one = ["-1", "-1.0"]
    found = set(keys.drop_nulls().unique())
    if found & {"1", "+1"}:
        return dict.fromkeys(minus_one, "0") | {"+1": "1"}
    return dict.fromkeys(minus_one, "1") if found <= {"0", *minus_one} else {"+1": "1"}
