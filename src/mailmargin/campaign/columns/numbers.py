"""Numbers as people write them: 1,234.5 and 1.234,5, $1,234, (12.50) and 12%."""

import polars as pl

_CURRENCY = r"(?:(?:us|nz|hk|r|a|c)?\p{Sc}|usd|eur|gbp|chf|cad|aud|sek|nok|dkk|pln|inr|kr\.?|zł)"
_POINT = r"^[+-]?(?:[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}|[0-9]*)(?:\.[0-9]*)?(?:e[+-]?[0-9]+)?$"
_COMMA = r"^[+-]?(?:[1-9][0-9]{0,2}(?:\.[0-9]{3})+|[0-9]*)(?:,[0-9]+)?(?:e[+-]?[0-9]+)?$"


def with_numbers(cells: pl.LazyFrame) -> pl.LazyFrame:
    """To a column of tidy `text`, add its value with a decimal `point` and with a decimal `comma`, where it has one."""
    text, digits = pl.col("text"), pl.col("digits")
    hundredths = pl.when(text.str.ends_with("%")).then(100.0).otherwise(1.0)

    def value(pattern: str, plain: pl.Expr) -> pl.Expr:
        return pl.when(digits.str.contains(pattern)).then(plain.cast(pl.Float64, strict=False) / hundredths)

    return cells.with_columns(digits=_digits(text)).with_columns(
        point=value(_POINT, digits.str.replace_all(",", "", literal=True)),
        comma=value(_COMMA, digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)),
    )


def number(decimal: str) -> pl.Expr:
    """The value of a cell. `decimal` decides only where both readings are possible, as in 1,234."""
    return pl.coalesce("comma", "point") if decimal == "," else pl.coalesce("point", "comma")


def _digits(text: pl.Expr) -> pl.Expr:
    """The cell with only its sign, digits, points and commas."""
    return (
        text.str.replace_all("[−–]", "-")
        .str.replace(rf"^{_CURRENCY} ?-$|^- ?{_CURRENCY}$", "0")  # Excel's accounting format writes zero as a dash.
        .str.replace(rf"^([(+-]?) ?{_CURRENCY} ?", "${1}")
        .str.replace(rf" ?(?:{_CURRENCY}|%)(\)?)$", "${1}")
        .str.replace(r"^\((.*)\)$|^([0-9.,]+)-$", "-${1}${2}")
        .str.replace_all(r"[ '’]([0-9]{3})\b", "${1}")
    )
