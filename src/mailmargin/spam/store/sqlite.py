"""The store as one SQLite file in the filter's home, or in memory."""

import errno
import os
import sqlite3
import threading
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from mailmargin.spam.results import StoreError
from mailmargin.spam.store.base import SqlConnection, Store
from mailmargin.spam.store.schema import VERSION, create_tables, stored_version, upgrade_tables

FILE_NAME = "lessons.sqlite"
WAIT_SECONDS = 120  # For another process's write to end.
_ERASE_SECONDS = 5  # For other processes' reads to end, before the log is emptied.

_ADVICE = {
    "SQLITE_FULL": "Free some disk space and try again.",
    "SQLITE_IOERR": "Check that the disk is sound and not full, and try again.",
    "SQLITE_BUSY": "Another process is holding it. Try again.",
    "SQLITE_CORRUPT": "Restore it from a backup, or move it away and import or train again.",
    "SQLITE_NOTADB": "Restore it from a backup, or move it away and import or train again.",
    "SQLITE_ERROR": "It is not a Mailmargin store, or is damaged. Move it away and import or train again.",
}
_OTHER_ADVICE = "Run as the user who owns it, or name another folder with --home."


class MemoryStore(Store):
    """Lessons that last as long as this object."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._lock = threading.Lock()
        create_tables(self._connection, "BLOB")

    @contextmanager
    def reading(self) -> Iterator[SqlConnection]:
        with self._lock, _transaction(self._connection, "BEGIN"):
            yield self._connection

    def writing(self, owner: str) -> AbstractContextManager[SqlConnection]:
        return self.reading()

    def changes(self) -> Hashable:
        return self._connection.total_changes

    def erase_deleted(self) -> None:
        pass

    def close(self) -> None:
        self._connection.close()


class SqliteStore(Store):
    """Until its first write it reads as empty, and nothing is created on disk."""

    def __init__(self, home: Path) -> None:
        self.path = home / FILE_NAME
        self._idle: list[sqlite3.Connection] = []
        self._watcher: sqlite3.Connection | None = None  # Never writes, so it sees our own writes as changes too.
        self._watching = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[SqlConnection]:
        with self._errors("read"):
            exists = bool(self._idle) or self._exists()
        if exists:
            with self._errors("read"), self._borrowed() as connection, _transaction(connection, "BEGIN"):
                yield connection
            return
        empty = MemoryStore()
        try:
            with empty.reading() as nothing:
                yield nothing
        finally:
            empty.close()

    @contextmanager
    def writing(self, owner: str) -> Iterator[SqlConnection]:
        with self._errors("write"):
            if not self._idle and not self._exists():
                self._create()
            with self._borrowed() as connection, _transaction(connection, "BEGIN IMMEDIATE"):
                yield connection

    def changes(self) -> Hashable:
        try:
            with self._watching:
                if self._watcher is None:
                    if not self._exists():
                        return None
                    self._watcher = self._connect()
                return self._watcher.execute("PRAGMA data_version").fetchone()
        except (sqlite3.Error, OSError) as error:
            raise self._explained("read", error) from error

    def erase_deleted(self) -> None:
        with self._errors("finish erasing from"), self._borrowed() as connection:
            connection.execute(f"PRAGMA busy_timeout = {_ERASE_SECONDS * 1000}")
            try:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                connection.execute(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")

    def close(self) -> None:
        with self._watching:
            if self._watcher is not None:
                self._watcher.close()
                self._watcher = None
        while self._idle:
            self._idle.pop().close()

    def _exists(self) -> bool:
        try:
            self.path.stat()
        except FileNotFoundError:
            return False
        return True

    def _create(self) -> None:
        """Link a finished store into place, so that no process ever sees half of one."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        scratch = self.path.with_name(f".{os.urandom(6).hex()}.sqlite")
        scratch.touch(0o600, exist_ok=False)  # SQLite gives its log files the same mode.
        try:
            with closing(sqlite3.connect(scratch, isolation_level=None)) as connection:
                connection.execute("PRAGMA page_size = 16384")
                with _transaction(connection, "BEGIN"):
                    create_tables(connection, "BLOB")
                connection.execute("PRAGMA journal_mode = WAL")
            with suppress(FileExistsError):
                os.link(scratch, self.path)
        finally:
            scratch.unlink()

    def _connect(self) -> sqlite3.Connection:
        address = f"{self.path.as_uri()}?mode=rw"
        connection = sqlite3.connect(
            address, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            for setting in ("synchronous = FULL", "secure_delete = ON", "journal_size_limit = 33554432"):
                connection.execute(f"PRAGMA {setting}")
            if stored_version(connection) < VERSION:
                with _transaction(connection, "BEGIN IMMEDIATE"):
                    upgrade_tables(connection, "BLOB")
        except BaseException:
            connection.close()
            raise
        return connection

    @contextmanager
    def _borrowed(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            yield connection
        finally:
            self._idle.append(connection)

    @contextmanager
    def _errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._explained(action, error) from error

    def _explained(self, action: str, error: Exception) -> StoreError:
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            code = "SQLITE_FULL"
        cause = getattr(error, "strerror", None) or error
        return StoreError(f"Cannot {action} the store {self.path}: {cause}. {_ADVICE.get(code, _OTHER_ADVICE)}")


@contextmanager
def _transaction(connection: sqlite3.Connection, begin: str) -> Iterator[None]:
    connection.execute(begin)
    with connection:
        yield
