"""What a database must offer to hold lessons."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from mailmargin.spam.results import StoreError

DAMAGE_ADVICE = "Run `mailmargin spam repair` to keep all that can be read, or `mailmargin spam restore` with a backup."


class DamagedStore(StoreError):
    """The database's own files are damaged, so trying again will not help."""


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
    def writing_all(self) -> AbstractContextManager[SqlConnection]:
        """The same, for all owners at once."""

    @abstractmethod
    def upkeep_turn(self, *, wait: bool) -> AbstractContextManager[bool]:
        """Whether it is this thread's turn to do long work that only one process need do. Others may still write."""

    @abstractmethod
    def changes(self) -> Hashable:
        """A cheap token that differs from the last one whenever any process has written since."""

    @abstractmethod
    def erase_deleted(self) -> None:
        """Overwrite what the database's own files still hold of deleted rows, as far as it allows."""

    def is_sound(self) -> bool:
        """Whether the database's own files pass a full check, where it is we who look after them."""
        return True

    def discard_damaged_weights(self) -> bool:
        """Empty the tables of weights if their own pages are damaged. Returns whether they were."""
        return False

    def files(self) -> list[Path]:
        """The files that no output may replace."""
        return []

    @abstractmethod
    def close(self) -> None: ...
