"""What a database must offer to hold lessons, and the tables that it holds them in."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from mailmargin.spam.results import StoreError

VERSION = 1

_TABLES = (
    "format (version BIGINT NOT NULL)",
    "accounts (owner TEXT PRIMARY KEY, state TEXT NOT NULL)",
    """lessons (owner TEXT NOT NULL, id BIGINT NOT NULL, identity {blob} NOT NULL, spam SMALLINT NOT NULL,
        taught DOUBLE PRECISION NOT NULL, margin DOUBLE PRECISION, pending SMALLINT NOT NULL,
        PRIMARY KEY (owner, id))""",
    "excerpts (owner TEXT NOT NULL, id BIGINT NOT NULL, excerpt {blob} NOT NULL, PRIMARY KEY (owner, id))",
    "facts (owner TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,"
    " PRIMARY KEY (owner, kind, name))",
    "snapshots (owner TEXT PRIMARY KEY, support {blob} NOT NULL, weights {blob} NOT NULL)",
    "steps (owner TEXT NOT NULL, id BIGINT NOT NULL, changes {blob} NOT NULL, PRIMARY KEY (owner, id))",
)
_INDEXES = (
    "UNIQUE INDEX lessons_by_identity ON lessons (owner, identity)",
    "INDEX lessons_by_label ON lessons (owner, spam, id)",
    "INDEX lessons_by_time ON lessons (owner, taught, id)",
)


class SqlConnection(Protocol):
    """Takes `?` placeholders. `execute` returns a cursor."""

    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Any: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Any: ...


class Store(ABC):
    """Safe to share between threads. Every failure of the database is raised as a `StoreError`."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[SqlConnection]:
        """A transaction whose statements all see one state of the database."""

    @abstractmethod
    def writing(self, owner: str) -> AbstractContextManager[SqlConnection]:
        """A transaction that no other writer of `owner` overlaps. It is durable once the block has ended."""

    @abstractmethod
    def changes(self) -> Hashable:
        """A cheap token that differs from the last one whenever any process has written since."""

    @abstractmethod
    def erase_deleted(self) -> None:
        """Overwrite what the database's own files still hold of deleted rows, as far as it allows."""

    @abstractmethod
    def close(self) -> None: ...


def create_tables(connection: SqlConnection, blob: str) -> None:
    """Lay out an empty store. `blob` is the database's type for bytes."""
    for table in _TABLES:
        connection.execute("CREATE TABLE " + table.format(blob=blob))
    for index in _INDEXES:
        connection.execute("CREATE " + index)
    connection.execute("INSERT INTO format VALUES (?)", (VERSION,))


def check_version(connection: SqlConnection, name: str) -> None:
    (version,) = connection.execute("SELECT max(version) FROM format").fetchone()
    if version != VERSION:
        raise StoreError(
            f"{name} is a store of version {version}, and this Mailmargin reads version {VERSION}. Upgrade Mailmargin."
        )
