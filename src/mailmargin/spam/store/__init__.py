"""Where lessons are kept: `Store` is a database's side of it, and `Queries` holds all the SQL."""

import os
from pathlib import Path

from mailmargin.spam.store.base import SqlConnection, Store
from mailmargin.spam.store.memory import MemoryStore
from mailmargin.spam.store.sqlite import SqliteStore
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath

__all__ = ["MemoryStore", "SqlConnection", "SqliteStore", "Store", "default_home", "find_home", "open_store"]


def default_home() -> Path:
    """`MAILMARGIN_HOME`, or else the platform's folder for user data."""
    if named := os.environ.get("MAILMARGIN_HOME"):
        return Path(named)
    import platformdirs

    return platformdirs.user_data_path("mailmargin", appauthor=False)


def find_home(home: StrPath | None) -> Path:
    return (Path(home) if home else default_home()).expanduser().absolute()


def open_store(home: Path, url: str | None = None) -> Store:
    """The database that `url` or `MAILMARGIN_STORE` names, or else the SQLite file in `home`."""
    url = url or os.environ.get("MAILMARGIN_STORE")
    if not url:
        return SqliteStore(home)
    if not url.startswith(("postgres://", "postgresql://")):
        raise InputError("A store's address must begin with postgresql://. For a folder, use --home.")
    from mailmargin.spam.store.postgres import PostgresStore

    return PostgresStore(url)
