"""pandas in and out, without importing pandas or needing PyArrow."""

from typing import Any

import polars as pl

from mailmargin.campaign.tables.names import listed
from mailmargin.support.errors import InputError


def is_pandas(frame: Any) -> bool:
    return hasattr(frame, "iloc") and hasattr(frame, "columns")


def as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if not is_pandas(frame):
        raise InputError(
            f"Expected a Polars or pandas data frame, not {type(frame).__name__}. "
            "To read a file, use mailmargin.campaign.tables.read_table."
        )
    names = [str(name) for name in frame.columns]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"The frame has more than one column called {listed(repeated)}. Rename them.")
    # An index with a name is a column that was set aside, usually the ID.
    indexes = [name for name in frame.index.names if name is not None and str(name) not in names]
    columns = [_series(name, frame.iloc[:, at]) for at, name in enumerate(names)]
    return pl.DataFrame(columns + [_series(str(name), frame.index.to_frame()[name]) for name in indexes])


def ranked_pandas(frame: Any, ranked: pl.DataFrame, first_added: int) -> Any:
    """The user's own frame, index and types, in the order of `ranked`, whose first added column is the row number."""
    added = {column.name: column.to_numpy() for column in ranked.get_columns()[first_added:]}
    return frame.iloc[ranked.to_series(first_added).to_numpy() - 1].assign(**added)


def _series(name: str, column: Any) -> pl.Series:
    kind = column.dtype.kind
    if kind == "M":
        return pl.Series(name, column.dt.tz_localize(None).to_numpy("datetime64[us]"))
    if kind == "m":
        return pl.Series(name, column.to_numpy("timedelta64[us]"))
    if kind in "iub" and not column.hasnans:
        return pl.Series(name, column.to_numpy("uint64" if kind == "u" else "int64"))
    if kind in "iubf":
        return pl.Series(name, column.to_numpy("float64", na_value=float("nan")), nan_to_null=True)
    return pl.Series(name, column.astype("string").to_numpy(object, na_value=None).tolist(), dtype=pl.String)
