"""Deciding from its name and its cells what a column holds, and whether a model can use it."""

from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns import cells, roles
from mailmargin.campaign.columns.schema import (
    CATEGORY,
    DATE,
    FLAG,
    NUMBER,
    Column,
    Reading,
    mean_size,
    read_quantities,
    settle_reading,
)
from mailmargin.campaign.columns.survey import Habits, Survey
from mailmargin.campaign.results import Finding

MOST_LEVELS = 200  # Of a category. A band's number must fit in a byte.
FEWEST_ROWS_A_LEVEL = 5  # A rarer value teaches nothing, and might identify a person in the model file.


class Learnt(NamedTuple):
    column: Column
    values: np.ndarray
    finding: Finding | None  # Why it should be left out, or what was odd about it.


def learn_column(
    column: pl.Series, survey: Survey, asked: Habits, habits: Habits, categorical: bool, kept: bool
) -> Learnt:
    """A column that is `kept` is never taken for an ID."""
    column = cells.for_model(column)
    name = column.name
    kind = CATEGORY if categorical else _kind(name, survey)
    if kind == CATEGORY:
        category = _learn_category(column, kept or categorical)
        is_id = category.finding is not None and category.finding.kind == "id"
        # Postcodes are too many to learn one by one, but neighbouring numbers are neighbouring places.
        many_codes = survey.distinct_numbers > MOST_LEVELS and survey.numbers >= 0.9 * survey.filled
        if categorical or is_id or not many_codes:
            return category
        kind = NUMBER
    reading = settle_reading(name, kind, survey, asked, [habits])
    values, unreadable = read_quantities(column, kind, reading)
    finding = _constant(name, values) or (_numbered_id(name, values) if kind == NUMBER and not kept else None)
    if finding is None and unreadable:
        wanted = "dates" if kind == DATE else "numbers"
        finding = Finding(name, "unreadable", f"{unreadable:,} cells of {name!r} are not {wanted}, and count as gaps.")
    return Learnt(Column(name, kind, reading, mean_size(values), _is_whole(values)), values, finding)


def _kind(name: str, survey: Survey) -> str:
    cells_with_meaning = survey.filled - survey.no_quantity
    letter_codes = survey.y_or_n and survey.t_or_f  # N, F and T are more likely to be three kinds of something.
    if survey.minus_one_is_yes or (survey.yes_or_no == cells_with_meaning and not letter_codes):
        return FLAG
    if survey.dates + survey.compact_dates > 0.95 * cells_with_meaning:
        return DATE
    if survey.dates > 0.5 * cells_with_meaning and survey.distinct_words <= 5:  # Dates, and "never".
        return DATE
    if survey.padded > 0.01 * survey.filled or roles.is_code(name):
        return CATEGORY
    # A few stray words, or one word such as "refused" among many different numbers, do not make a category.
    numbers = survey.numbers / cells_with_meaning
    varied = survey.distinct_numbers > 20
    is_number = numbers >= 0.99 or (varied and (numbers >= 0.9 or (numbers >= 0.3 and survey.distinct_words <= 5)))
    return NUMBER if is_number else CATEGORY


def _learn_category(column: pl.Series, kept: bool) -> Learnt:
    name = column.name
    typed = cells.as_text(column).alias("cell").to_frame().group_by("cell", maintain_order=True).len()
    # Ties keep the order of first appearance, which is the same however the cells are spelt.
    levels = (
        typed.group_by(key=cells.category_key(pl.col("cell")), maintain_order=True)
        .agg(label=pl.col("cell").get(pl.col("len").arg_max()).str.strip_chars(), rows=pl.col("len").sum())
        .drop_nulls("key")
        .sort("rows", descending=True, maintain_order=True)
    )
    common = levels.filter(pl.col("rows") >= FEWEST_ROWS_A_LEVEL).head(MOST_LEVELS)
    learnt = Column(name, CATEGORY, Reading(name), keys=tuple(common["key"]), labels=tuple(common["label"]))
    values = learnt.read(column, learnt.trained).values
    filled = int(levels["rows"].sum())
    distinct = levels.height / max(filled, 1)
    if kept or filled <= len(column) / 2:  # Even a column of free text may tell something by being filled in.
        return Learnt(learnt, values, _constant(name, values))
    if distinct > 0.95 or (distinct > 0.1 and levels.height > 50 and roles.is_id(name)):
        return Learnt(learnt, values, _id(name))
    if common["rows"].sum() < 0.1 * filled:
        message = f"Left out {name!r}: too few rows share any of its {levels.height:,} values."
        return Learnt(learnt, values, Finding(name, "text", message))
    return Learnt(learnt, values, _constant(name, values))


def _constant(name: str, values: np.ndarray) -> Finding | None:
    if np.isnan(values).all():
        return Finding(name, "constant", f"Left out {name!r}: it is empty.")
    if (values == values[0]).all():
        return Finding(name, "constant", f"Left out {name!r}: it does not tell any two rows apart.")
    return None


def _numbered_id(name: str, values: np.ndarray) -> Finding | None:
    """Whole numbers are IDs if they hardly repeat, and either the name says so or chance would have repeated some."""
    known = values[~np.isnan(values)]
    if len(known) < len(values) / 2 or not _is_whole(known):
        return None
    distinct = np.unique(known)
    if len(distinct) > 0.1 * len(known) and len(distinct) > 50 and roles.is_id(name):
        return _id(name)
    if len(distinct) < 0.98 * len(known):
        return None
    low, high = np.quantile(distinct, [0.25, 0.75])
    chance_repeats = len(known) ** 2 / (8 * max(high - low, 1))  # The birthday problem, on the middle half.
    never_repeats = chance_repeats > 10 + 5 * (len(known) - len(distinct))
    one_long_length = distinct[0] >= 1e8 and distinct[-1] < 10 * distinct[0]
    return _id(name) if roles.is_numbered(name) or never_repeats or one_long_length else None


def _is_whole(values: np.ndarray) -> bool:
    return not (values > np.floor(values)).any()


def _id(name: str) -> Finding:
    return Finding(name, "id", f"Left out {name!r}: it looks like an ID. To use it, add --keep.")
