"""Reading another table as the training table was read."""

from collections.abc import Iterable

import polars as pl

from mailmargin.campaign.columns.mailing_day import given_mailing_day, with_mailing_day
from mailmargin.campaign.columns.schema import DATE, Schema, Spelling
from mailmargin.campaign.columns.survey import Habits
from mailmargin.campaign.fit.outcomes import Outcomes, read_outcomes, without_copies
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.tables.names import listed, match_columns, optional_column


def later_spelling(
    schema: Schema,
    options: FitOptions,
    sample: pl.DataFrame,
    decimal: str | None,
    date_order: str | None,
    as_of: str | None,
    whole: Iterable[pl.DataFrame] | None = None,
) -> Spelling:
    """The day of the mailing is `as_of`, else the column that gave it in training, else worked out from `whole`."""
    spelling = schema.spelling(sample, decimal, date_order)
    as_of = as_of or optional_column(sample.columns, options.as_of)
    given = None if as_of is None else given_mailing_day(sample, as_of, date_order, habits_of(spelling))
    return with_mailing_day(schema, spelling, [sample] if whole is None else whole, given)


def habits_of(spelling: Spelling) -> Habits:
    """What the model's columns showed of a table's decimal mark and date order."""
    decimals = (reading.decimal for reading in spelling.values())
    orders = (reading.date_order for reading in spelling.values())
    return Habits(next(filter(None, decimals), None), next(filter(None, orders), None))


def date_assumptions(schema: Schema, options: FitOptions, spelling: Spelling) -> list[str]:
    """What the user should know of how this table's dates are read."""
    if schema.anchor is None:
        dated = [column.name for column in schema.columns if column.kind == DATE]
        stale = f"This model reads {listed(dated)} as calendar days, so its scores drift as time passes. Fit it again."
        return [stale] if dated else []
    mailing = spelling[schema.anchor.column].mailing
    if mailing is not None and mailing.assumption is not None:
        return [mailing.assumption]
    if options.as_of is None:
        return [
            f"The model was fitted without --as-of, and took its own mailing to follow the latest "
            f"{schema.anchor.column!r} by a day. If it did not, fit again with --as-of."
        ]
    return []


def later_outcomes(frame: pl.DataFrame, options: FitOptions) -> Outcomes:
    outcomes = read_outcomes(frame, options, trained=True)
    id_name = optional_column(frame.columns, options.id)
    if id_name is None:
        return outcomes
    return without_copies(outcomes, id_name, tuple(match_columns(frame.columns, options.drop).values()))
