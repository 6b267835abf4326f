"""The one spelling of a user's name."""

import unicodedata

from mailmargin.support.errors import InputError

MAX_USER_LENGTH = 255


def user_name(name: str) -> str:
    """The one spelling of a user's name. It is only ever a value in the store, never part of a path."""
    if not name.strip() or len(name) > MAX_USER_LENGTH or not name.isprintable():
        raise InputError(f"A user's name must be 1 to {MAX_USER_LENGTH} printable characters, not {name[:40]!r}.")
    return unicodedata.normalize("NFC", name.strip().lower())
