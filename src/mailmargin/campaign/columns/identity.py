"""Telling customers apart by their IDs, and finding one table's customers in another.

An ID has two forms. Its key is the same however a spreadsheet saved it, and two keys are two people. Its loose key
also ignores case, spaces and the punctuation of numbers; it is used only for an ID whose key finds nobody.
"""

import polars as pl

from mailmargin.campaign.columns import cells
from mailmargin.campaign.tables.source import EXCEL_DIGITS
from mailmargin.support.errors import InputError

_FEWEST_TO_SHOW_ROUNDING = 6  # Different long IDs. That so many end in 0 by chance is one in a million.
_SCIENTIFIC = r"^\s*[0-9]([.,][0-9]+)?[eE]\+[0-9]+\s*$"
_LONG = rf"^[0-9]{{{EXCEL_DIGITS + 1},}}$"
_PLAIN = r"^[0-9A-Za-z_-]*[0-9]$"  # Most IDs are like this, and need no tidying.
_LEADING_ZEROS = r"^\+?0*([0-9]+)$"


def id_keys(ids: pl.Series) -> pl.Series:
    """Each ID as text, or null for a gap. `0042`, `'42` and `42.00` are one ID; `aB1` and `Ab1` are two."""
    if ids.dtype.is_integer():
        return ids.cast(pl.String)
    text = cells.as_text(ids)
    whole = text.cast(pl.UInt64, strict=False)
    if whole.null_count() == text.null_count():
        return whole.cast(pl.String)
    if not text.str.contains(_PLAIN).all():
        text = _tidied(text)
    return text.str.replace(_LEADING_ZEROS, "${1}")


def loose_keys(keys: pl.Series) -> pl.Series:
    """From `id_keys`, keys without what else can differ between two exports."""
    if keys.str.contains(r"^[0-9]+$").all():
        return keys
    text = keys.str.to_lowercase().str.replace_all(r"\s", "")
    digits = text.str.replace(r"[.,]00$", "").str.replace_all(r"[^0-9]", "").str.replace(_LEADING_ZEROS, "${1}")
    is_number = text.str.contains(r"^[0-9()+\-.,/'’]+$").fill_null(False)
    return digits.zip_with(is_number, text).replace("", None)


def match_ids(ours: pl.Series, theirs: pl.Series) -> pl.DataFrame:
    """Every pair of positions, in the columns `ours` and `theirs`, at which the two lists name one customer."""

    def keyed(ids: pl.Series, side: str) -> pl.DataFrame:
        keys = id_keys(ids)
        return pl.DataFrame({f"{side}_key": keys, "loose": loose_keys(keys)}).with_row_index(side)

    pairs = keyed(ours, "ours").join(keyed(theirs, "theirs"), on="loose")
    exact = pl.col("ours_key") == pl.col("theirs_key")
    return pairs.filter(exact | ~exact.any().over("theirs")).select("ours", "theirs").sort("ours", "theirs")


def refuse_rounded(ids: pl.Series, table: object) -> None:
    """Raise if a spreadsheet has cut the last digits off these IDs, so that they no longer name anyone."""
    keys = id_keys(ids.filter(_may_be_rounded(ids)))
    if len(scientific := keys.filter(keys.str.contains(_SCIENTIFIC))):
        raise rounded_error(table, ids.name, scientific[0])
    long = keys.filter(keys.str.contains(_LONG))
    if look_rounded(long) and long.n_unique() >= _FEWEST_TO_SHOW_ROUNDING:
        raise rounded_error(table, ids.name, long[0])


def look_rounded(keys: pl.Series) -> bool:
    """Whether there are keys too long for Excel, and all of them end as it would have left them."""
    long = keys.filter(keys.str.contains(_LONG))
    return len(long) > 0 and long.str.contains(rf"^[0-9]{{{EXCEL_DIGITS}}}0+$").all()


def rounded_error(table: object, column: str, example: object) -> InputError:
    return InputError(
        f"In {table}, Excel has rounded the long IDs in {column!r}, such as {example}, so they no longer name anyone. "
        "Export the column again as text, and do not save the file from Excel."
    )


def _may_be_rounded(ids: pl.Series) -> pl.Series:
    text = cells.as_text(ids)
    return (text.str.len_bytes() > EXCEL_DIGITS) | text.str.contains("+", literal=True)


def _tidied(text: pl.Series) -> pl.Series:
    cell = pl.first()
    # Exports protect an ID from Excel as '0042 or ="0042".
    bare = cell.str.normalize("NFKC").str.replace_all(r"\p{Cf}", "").str.strip_chars().str.strip_chars("='\" ")
    # Three zeros after one to three digits may be thousands, as in 1,000.
    whole = cell.str.replace(r"^([0-9]+)[.,]00?$|^([0-9]{4,})[.,]0+$", "${1}${2}")
    # R writes 100000 as 1e+05, and loses nothing by it.
    expanded = cell.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False).cast(pl.String)
    key = (
        pl.when(cell.str.to_lowercase().is_in(cells.GAPS))
        .then(None)
        .when(cell.str.contains("@", literal=True))
        .then(cell.str.to_lowercase())
        .when(cell.str.contains(r"^[1-9](\.[0-9]+)?e\+0[0-9]$"))
        .then(expanded)
        .otherwise(whole)
    )
    return text.to_frame().select(bare).select(key.alias(text.name)).to_series()
