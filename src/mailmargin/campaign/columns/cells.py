"""Cells as text: gaps, yes and no, and the key by which two spellings of a category are the same."""

from collections.abc import Callable

import polars as pl

from mailmargin.campaign.columns import roles

GAPS = [
    *("", "?", ".", "-", "--", "–", "—", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "(null)", "\\n"),
    *("unknown", "missing", "(blank)", "#n/a", "#na", "#nv", "#null!", "#value!", "#div/0!", "#ref!", "#num!"),
]
# These can be real categories ("insurance: none"), so they are gaps only among numbers and dates.
NO_QUANTITY = ["none", "nil", "inf", "+inf", "-inf", "infinity", "-infinity", "0000-00-00"]
YES = ["1", "yes", "y", "true", "t", "ja", "oui", "si", "sí", "sim", "wahr", "vrai"]
NO = ["0", "no", "n", "false", "f", "nein", "nee", "non", "não", "falsch", "faux"]


def is_text(cells: pl.Series) -> bool:
    return cells.dtype in (pl.String, pl.Categorical, pl.Enum)


def tidy(cell: pl.Expr) -> pl.Expr:
    """Lower case, single spaces and no padding; null for a gap."""
    text = cell.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars(" \"'")
    return pl.when(~text.is_in(GAPS)).then(text)


def category_key(cell: pl.Expr) -> pl.Expr:
    """02494 is one category with a spreadsheet's 2494 and pandas's 2494.0. Some exports end lines with a full stop."""
    whole = tidy(cell).str.strip_suffix(".").str.replace(r"^0*([0-9]+)([.,]0{1,2})?$", "${1}")
    return whole.str.replace(r"^(-?[0-9]+),([0-9]{1,2})$", "${1}.${2}")


def yes_or_no(key: pl.Expr) -> pl.Expr:
    """1.0, 0.0, or null for any other key."""
    return pl.when(key.is_in(YES)).then(1.0).when(key.is_in(NO)).then(0.0)


def as_text(cells: pl.Series) -> pl.Series:
    """Any plain column as text. Lists, bytes and objects have no meaning here, and become gaps."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        return pl.Series(cells.name, dtype=pl.String).extend_constant(None, len(cells))
    return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)


def without_plus_four(postcodes: pl.Series) -> pl.Series:
    """A ZIP+4 code, such as 02494-1234, cut to its first five digits. Other postcodes are unchanged."""
    return as_text(postcodes).str.replace(r"^\s*([0-9]{5})[ -]?[0-9]{4}\s*$", "${1}")


def for_model(column: pl.Series) -> pl.Series:
    """The cells that a model reads. The last four digits of a ZIP+4 code are nearly one household's own."""
    return without_plus_four(column) if is_text(column) and roles.is_postcode(column.name) else column


def each_distinct(cells: pl.Series, read: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.Series:
    """Apply `read`, which adds a column `value` to a column `cell`, once to each distinct text."""
    column = as_text(cells).alias("cell").to_frame()
    known = read(column.unique().lazy()).select("cell", "value").collect(engine="in-memory")
    return column.join(known, on="cell", how="left", maintain_order="left")["value"]


def category_keys(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Boolean or cells.dtype.is_integer():  # Each has one spelling already.
        return cells.cast(pl.String).alias("value")
    return each_distinct(cells, lambda distinct: distinct.with_columns(value=category_key(pl.col("cell"))))
