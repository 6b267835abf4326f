"""The store in memory, for filters that leave no trace."""

import sqlite3
import threading
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from mailmargin.spam.store.base import SqlConnection, Store
from mailmargin.spam.store.schema import create_tables
from mailmargin.spam.store.sqlite_file import transaction


class MemoryStore(Store):
    """Lessons that last as long as this object."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._lock = threading.Lock()
        create_tables(self._connection, "BLOB")

    @contextmanager
    def reading(self) -> Iterator[SqlConnection]:
        with self._lock, transaction(self._connection, "BEGIN"):
            yield self._connection

    def writing(self, owner: str) -> AbstractContextManager[SqlConnection]:
        return self.reading()

    def writing_all(self) -> AbstractContextManager[SqlConnection]:
        return self.reading()

    def upkeep_turn(self, *, wait: bool) -> AbstractContextManager[bool]:
        return nullcontext(True)  # No other process can reach it.

    def changes(self) -> Hashable:
        return self._connection.total_changes

    def erase_deleted(self) -> None:
        pass

    def close(self) -> None:
        self._connection.close()
