"""Keys that say when two rows are one person or one household: an ID, an e-mail address, a name with a postcode."""

from collections.abc import Sequence
from enum import Enum, auto

import polars as pl

from mailmargin.campaign.columns import cells, roles
from mailmargin.campaign.columns.identity import id_keys, loose_keys
from mailmargin.campaign.tables.names import find_column, optional_column

EMAIL_ADDRESS = r"[^\s<>:;,\"']+(?:'[^\s<>:;,\"'@]+)*@[^\s<>;,\"']+"
_PHONE_DIGITS = 7  # The last digits of a number, which are the same with or without its country's code.


class Kind(Enum):
    ID = auto()
    EMAIL = auto()
    PHONE = auto()
    POSTCODE = auto()
    TEXT = auto()


def kind_of(name: str) -> Kind:
    if roles.is_postcode(name):
        return Kind.POSTCODE
    if roles.is_phone(name):
        return Kind.PHONE
    if roles.is_email(name):
        return Kind.EMAIL
    return Kind.ID if roles.is_numbered(name) else Kind.TEXT


def key_parts(text: str, columns: Sequence[str]) -> tuple[str, ...]:
    """The columns of a key that was typed as `surname+postcode`."""
    if whole := optional_column(columns, text):
        return (whole,)
    return tuple(find_column(columns, part.strip()) for part in text.split("+"))


def keys_of(column: pl.Series, kind: Kind) -> pl.DataFrame:
    """Each cell's `exact` key, and the `loose` one on which to look for a match. Both are null if it has none."""
    exact = id_keys(column)
    if kind is Kind.ID:
        loose = loose_keys(exact)
    elif kind is Kind.EMAIL:
        exact = loose = exact.str.extract(EMAIL_ADDRESS, 0)
    elif kind is Kind.PHONE:
        exact = exact.str.replace_all(r"\(0\)|[a-zA-Z.]+ ?[0-9]{1,5}$|[^0-9]", "").str.strip_chars_start("0")
        loose = exact.str.extract(f"[0-9]{{{_PHONE_DIGITS}}}$", 0)
    elif kind is Kind.POSTCODE:
        exact = loose_keys(exact)
        loose = loose_keys(id_keys(cells.without_plus_four(column)))
    else:
        exact = loose = _plain_text(exact)
    return pl.DataFrame({"exact": exact, "loose": loose})


def joined_key(frame: pl.DataFrame, columns: Sequence[str], kinds: Sequence[Kind], fewest_parts: int) -> pl.Series:
    """One loose key from several columns. It is null where fewer than `fewest_parts` of them are filled."""
    parts = [keys_of(frame[name], kind)["loose"] for name, kind in zip(columns, kinds, strict=True)]
    named = pl.DataFrame({str(position): part for position, part in enumerate(parts)})
    enough = pl.sum_horizontal(pl.all().is_not_null()) >= fewest_parts
    return named.select(pl.when(enough).then(pl.concat_str(pl.all().fill_null(""), separator="\x1f"))).to_series()


def agree(kind: Kind, ours: pl.Expr, theirs: pl.Expr, entry: pl.Expr) -> pl.Expr:
    """Of pairs whose loose keys are equal, those that match, judged by their exact keys."""
    same = ours == theirs
    if kind is Kind.ID:  # Case and punctuation count only where they tell two prospects apart.
        return same | ~same.any().over(entry)
    if kind is Kind.PHONE:
        return ours.str.ends_with(theirs) | theirs.str.ends_with(ours)
    if kind is Kind.POSTCODE:  # 02494 covers 02494-1234, but 02494-1234 is not 02494-9999.
        return ours.str.starts_with(theirs) | theirs.str.starts_with(ours)
    return pl.lit(True)


def _plain_text(keys: pl.Series) -> pl.Series:
    """Without case, accents, spaces or punctuation, so that `O'Neill` is `ONEILL`."""
    bare = keys.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[\u0300-\u036f\s\p{P}]", "")
    return loose_keys(id_keys(bare))
