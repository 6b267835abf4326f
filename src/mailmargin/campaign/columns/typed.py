"""Money and dates that were read as text, turned into what a spreadsheet can add up and sort."""

import polars as pl

from mailmargin.campaign.columns import roles
from mailmargin.campaign.columns.schema import DATE, NUMBER, read_quantities, settle_reading
from mailmargin.campaign.columns.survey import Habits, Survey, survey_columns, table_habits
from mailmargin.campaign.tables.source import EXCEL_DIGITS
from mailmargin.support.errors import InputError

_MONEY = r"[0-9][.,][0-9]|\p{Sc}"
_CODE = r"^\s*(\+|0[0-9])|%"  # A phone number or a padded code. A percentage is clearer as it was typed.


def with_types(frame: pl.DataFrame, asked: Habits, text_columns: list[str]) -> pl.DataFrame:
    """A column is converted only if every cell of it can be, in one way, and nothing is lost."""
    texts = frame.select(pl.col(pl.String)).drop(text_columns, strict=False)
    surveys = survey_columns(texts)
    habits = table_habits(surveys)
    return frame.with_columns(_typed(column, surveys[column.name], asked, habits) for column in texts)


def _typed(column: pl.Series, survey: Survey, asked: Habits, habits: Habits) -> pl.Series:
    name = column.name
    if not survey.filled or roles.is_numbered(name) or roles.is_code(name) or roles.is_postcode(name):
        return column
    is_unclear = (survey.unclear_comma or survey.unclear_point) and not (
        asked.decimal or survey.decimal() or habits.decimal
    )
    if survey.dates == survey.filled and _are_whole_dates(column):
        kind = DATE
    elif survey.numbers == survey.filled and _is_money(column) and not is_unclear:
        kind = NUMBER
    else:
        return column
    try:
        values = read_quantities(column, kind, settle_reading(name, kind, survey, asked, [habits])).values
    except InputError:  # It could be read in two ways.
        return column
    typed = pl.Series(name, values, nan_to_null=True)
    text = column.str.strip_chars().replace("", None)
    # A word such as "n/a" would vanish, and sections 1.1 and 1.10 would become one.
    if typed.null_count() > text.null_count() or (kind == NUMBER and typed.n_unique() < text.n_unique()):
        return column
    return typed.cast(pl.Int32).cast(pl.Date) if kind == DATE else typed


def _are_whole_dates(column: pl.Series) -> bool:
    """Each has a day, a month and a long year, so nothing is added, and no time of day, which reading would drop."""
    filled = column.filter(column.str.strip_chars() != "")
    has_three_parts = filled.str.count_matches(r"[0-9]+|\p{L}+") >= 3
    return (has_three_parts & filled.str.contains("[0-9]{4}") & ~filled.str.contains(":")).all()


def _is_money(column: pl.Series) -> bool:
    fits = (column.str.count_matches("[0-9]") <= EXCEL_DIGITS).all()
    return fits and column.str.contains(_MONEY).any() and not column.str.contains(_CODE).any()
