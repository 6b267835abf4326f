"""Finding a column by its name, however the name was typed."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

from mailmargin.support.errors import InputError

_NAMES_SHOWN = 12  # In one message.


def find_column(columns: Sequence[str], name: str) -> str:
    """The one of `columns` that `name` means, or an error that says which there are."""
    found = match_columns(columns, [name]).get(name)
    if found is None:
        close = difflib.get_close_matches(name.casefold(), [column.casefold() for column in columns], n=1)
        guess = next((column for column in columns if column.casefold() in close), None)
        advice = f"Did you mean {guess!r}?" if guess else f"Its columns are {listed(columns)}."
        raise InputError(f"The table has no column {name!r}. {advice}")
    return found


def optional_column(columns: Sequence[str], name: str | None) -> str | None:
    """The one of `columns` that `name` means, if there is a name and such a column."""
    return match_columns(columns, [name]).get(name) if name else None


def match_columns(columns: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """For each of `names` that is there, its column: the exact name, or else the same but for case and spacing."""
    exact = set(columns) & set(names)
    loose: dict[str, list[str]] = {}
    for column in columns:
        if column not in exact:
            loose.setdefault(_loosely(column), []).append(column)
    matches = {}
    for name in names:
        candidates = [name] if name in exact else loose.get(_loosely(name), [])
        if len(candidates) > 1:
            raise InputError(f"The columns {listed(candidates)} could each be {name!r}. Rename all but one.")
        if candidates:
            matches[name] = candidates[0]
    return matches


def name_words(name: str) -> list[str]:
    """The lower-case words of a name such as `CustomerID`, `zip_code` or `Seq#`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+|#", spaced.lower())


def listed(names: Sequence[str]) -> str:
    """Quoted names for a message, cut short if there are many."""
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(repr(name[:60]) for name in names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def _loosely(name: str) -> str:
    return re.sub(r"[\s_.\-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
