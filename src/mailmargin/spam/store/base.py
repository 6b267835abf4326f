"""What a database must offer to hold lessons."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol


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
