"""Do-not-mail lists. Mailing someone who opted out is the worse mistake, so matching is generous."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from mailmargin.campaign.tables import ReadOptions, open_table
from mailmargin.campaign.tables.names import find_column, listed, match_columns, optional_column
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath


class Suppression(NamedTuple):
    path: Path
    column: str  # Of the prospects.
    keys: pl.Series

    def matches(self, prospects: pl.DataFrame) -> pl.Series:
        return match_keys(prospects[self.column]).is_in(self.keys.implode()).fill_null(False)


def read_suppression(path: StrPath, columns: Sequence[str], id_column: str | None, named: str | None) -> Suppression:
    """Match on the `named` column, else on the ID, else on the one column that the list shares with the prospects."""
    named = named and find_column(columns, named)
    id_column = optional_column(columns, id_column)
    table = open_table(path, ReadOptions(expected=(named,) if named else tuple(columns)))
    entries = pl.concat((batch for part in table.parts for batch in part.batches()), how="diagonal_relaxed")
    shared = match_columns(entries.columns, columns)
    if named:
        column = named
    elif id_column and (id_column in shared or not shared):
        column = id_column
    elif len(shared) == 1:
        (column,) = shared
    else:
        raise InputError(
            f"Cannot tell how {path} identifies customers; its columns are {listed(entries.columns)}. "
            "Name the prospects' column to match with --suppress-on."
        )
    if column in shared:
        values = entries[shared[column]]
    elif entries.width == 1:  # A bare list: its first line may be an entry rather than a header.
        values = pl.concat([pl.Series(entries.columns), entries.to_series().cast(pl.String)])
    else:
        raise InputError(f"{path} has no column {column!r}. Add it, or name a shared column with --suppress-on.")
    return Suppression(Path(path), column, match_keys(values).drop_nulls().unique())


def match_keys(values: pl.Series) -> pl.Series:
    """Values without what differs between two exports: case, spacing, punctuation in numbers, leading zeros, `.0`."""
    text = values.cast(pl.String).str.normalize("NFKC").str.to_lowercase().str.replace_all(r"^\s*'|\s", "")
    digits = text.str.replace(r"\.0$", "").str.replace_all(r"[^0-9]", "").str.replace(r"^0+([0-9])", "$1")
    return digits.zip_with(text.str.contains(r"^[0-9()+\-.,/]+$").fill_null(False), text).replace("", None)
