"""The store as one SQLite file in the filter's home."""

import errno
import sqlite3
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from mailmargin.spam.results import StoreError
from mailmargin.spam.store import sqlite_file
from mailmargin.spam.store.base import DAMAGE_ADVICE, DamagedStore, SqlConnection, Store
from mailmargin.spam.store.memory import MemoryStore
from mailmargin.spam.store.sqlite_file import transaction

FILE_NAME = "lessons.sqlite"
_ERASE_SECONDS = 5  # For other processes' reads to end, before the log is emptied.
_LOOKUP_SECONDS = 0.001  # Verdicts check this often that the file is still there, which costs 4% of one.

_FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError)  # SQLite's complaint can quote damaged bytes.
_DAMAGE = {"SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"}
_UNWRITABLE = {"SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR"}
_ADVICE = {
    "SQLITE_FULL": "Free some disk space and try again.",
    "SQLITE_IOERR": "Check that the disk is sound and not full, and try again.",
    "SQLITE_BUSY": "Another process is holding it. Try again.",
}
_OTHER_ADVICE = "Run as the user who owns it, check that its disk can be written, or name another folder with --home."


class _Pool:
    """The connections to one file. They stay with that file even when another takes its name."""

    def __init__(self, inode: int) -> None:
        self.inode = inode
        self.idle: list[sqlite3.Connection] = []
        self.watcher: sqlite3.Connection | None = None  # Never writes, so it sees our own writes as changes too.

    def close(self) -> None:
        if self.watcher is not None:
            self.watcher.close()
            self.watcher = None
        with suppress(IndexError):
            while True:
                self.idle.pop().close()


class SqliteStore(Store):
    """Until its first write it reads as empty, and nothing is created on disk.

    If the file is later deleted or moved away, every use fails until another is put in its place.
    """

    def __init__(self, home: Path) -> None:
        self.path = home / FILE_NAME
        self._pool: _Pool | None = None
        self._next_lookup = 0.0
        self._watching = threading.RLock()

    @contextmanager
    def reading(self) -> Iterator[SqlConnection]:
        with self._errors("read"):
            pool = self._current_pool()
            if pool is not None:
                with self._borrowed(pool, may_freeze=True) as connection, transaction(connection, "BEGIN"):
                    yield connection
                return
        with closing(MemoryStore()) as empty, empty.reading() as nothing:
            yield nothing

    def writing(self, owner: str) -> AbstractContextManager[SqlConnection]:
        return self.writing_all()

    @contextmanager
    def writing_all(self) -> Iterator[SqlConnection]:
        with self._errors("write"):
            while (pool := self._current_pool()) is None:
                sqlite_file.create(self.path)
            with self._borrowed(pool) as connection:
                with transaction(connection, "BEGIN IMMEDIATE"):
                    yield connection
                if self._current_pool() is not pool:
                    raise StoreError(f"The store {self.path} was replaced while it was being written. Try again.")
                # So that the one file is the whole store, for anyone who copies it. The write is safe without this.
                with suppress(sqlite3.Error):
                    sqlite_file.empty_log(connection, wait_seconds=0)

    @contextmanager
    def upkeep_turn(self, *, wait: bool) -> Iterator[bool]:
        with self._errors("read"), sqlite_file.folder_lock(self.path.parent, wait=wait) as held:
            yield held

    def changes(self) -> Hashable:
        try:
            with self._watching:
                pool = self._pool if time.monotonic() < self._next_lookup else self._current_pool()
                if pool is None:
                    return None
                if pool.watcher is None:
                    pool.watcher = self._connect_if_writable()
                if pool.watcher is None:
                    return self._file_times()
                return pool, pool.watcher.execute("PRAGMA data_version").fetchone()
        except _FAILURES as error:
            raise self._explained("read", error) from error

    def erase_deleted(self) -> None:
        with self._errors("finish erasing from"):
            if pool := self._current_pool():
                with self._borrowed(pool) as connection:
                    sqlite_file.empty_log(connection, _ERASE_SECONDS)

    def is_sound(self) -> bool:
        try:
            with self.reading() as connection:
                return connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
        except DamagedStore:
            return False

    def discard_damaged_weights(self) -> bool:
        with self._errors("repair"):
            return sqlite_file.empty_if_damaged(self.path, ["snapshots", "steps"])

    def files(self) -> list[Path]:
        return [self.path, sqlite_file.log_of(self.path)]

    def start_afresh(self) -> Path:
        """Put an empty store in place of this one, which is kept in the folder that is returned."""
        with self._errors("replace"):
            with sqlite_file.folder_lock(self.path.parent, wait=True):
                folder = sqlite_file.set_aside(self.path, "damaged")
            sqlite_file.create(self.path)
            return folder

    def close(self) -> None:
        with self._watching:
            if self._pool is not None:
                self._pool.close()
                self._pool = None
                self._next_lookup = 0.0

    def _current_pool(self) -> _Pool | None:
        """The connections to the file that has the store's name now, or None if there has never been one."""
        try:
            inode = self.path.stat().st_ino
        except FileNotFoundError:
            if self._pool is None:
                return None
            raise StoreError(
                f"The store {self.path} was deleted or moved. Run `mailmargin spam restore`, or train again."
            ) from None
        with self._watching:
            if self._pool is None or self._pool.inode != inode:
                self.close()
                self._pool = _Pool(inode)
            self._next_lookup = time.monotonic() + _LOOKUP_SECONDS
            return self._pool

    @contextmanager
    def _borrowed(self, pool: _Pool, *, may_freeze: bool = False) -> Iterator[sqlite3.Connection]:
        connection: sqlite3.Connection | None
        try:
            connection = pool.idle.pop()
        except IndexError:
            connection = self._connect_if_writable() if may_freeze else sqlite_file.connect(self.path)
        if connection is None:
            with closing(sqlite_file.connect_frozen(self.path)) as frozen:
                yield frozen
            return
        try:
            yield connection
        finally:
            if pool is self._pool:
                pool.idle.append(connection)
            else:
                connection.close()

    def _connect_if_writable(self) -> sqlite3.Connection | None:
        try:
            return sqlite_file.connect(self.path)
        except sqlite3.Error as error:
            if _code(error) in _UNWRITABLE:
                return None
            raise

    def _file_times(self) -> Hashable:
        files = (self.path, sqlite_file.log_of(self.path))
        return tuple(file.stat().st_mtime_ns for file in files if file.exists())

    @contextmanager
    def _errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self._explained(action, error) from error

    def _explained(self, action: str, error: Exception) -> StoreError:
        code = _code(error)
        problem = f"Cannot {action} the store {self.path}: {getattr(error, 'strerror', None) or error}."
        if code in _DAMAGE:
            return DamagedStore(f"{problem} {DAMAGE_ADVICE}")
        return StoreError(f"{problem} {_ADVICE.get(code, _OTHER_ADVICE)}")


def _code(error: Exception) -> str:
    """SQLite's name for the kind of error, without its detail."""
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return "SQLITE_FULL"
    # Python's own error for stored text that is not UTF-8 has no name.
    unnamed = "SQLITE_CORRUPT" if isinstance(error, sqlite3.OperationalError | UnicodeDecodeError) else ""
    return "_".join(getattr(error, "sqlite_errorname", unnamed).split("_")[:2])
