"""The files of an SQLite store: creating them, opening them, and setting them aside.

A store is a database with, while it is in use, a write-ahead log and that log's index. SQLite finds the log by its
name alone, and would apply an old one to a new database. So the three are always moved together.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from mailmargin.spam.store.schema import VERSION, create_tables, stored_version, upgrade_tables

WAIT_SECONDS = 120  # For another process's write to end.
PAGE_BYTES = 16384  # Several excerpts fit on a page, and none spills over onto another.
_LOG_BYTES = 32 << 20  # What the log is cut back to after a large transaction.
_LOG_ENDINGS = ("-wal", "-shm")


@contextmanager
def transaction(connection: sqlite3.Connection, begin: str) -> Iterator[None]:
    connection.execute(begin)
    with connection:
        yield


def log_of(path: Path) -> Path:
    return Path(f"{path}-wal")


def create(path: Path) -> None:
    """Link an empty store into place, unless there is one. No process ever sees half of one."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with folder_lock(path.parent, wait=True):
        if path.exists():
            return
        if log_of(path).exists():  # The database was moved away without it.
            set_aside(path, "old-log")
        scratch = path.with_name(f".{os.urandom(6).hex()}.sqlite")
        scratch.touch(0o600, exist_ok=False)  # SQLite gives its log files the same mode and owner.
        try:
            with closing(sqlite3.connect(scratch, isolation_level=None)) as connection:
                connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
                with transaction(connection, "BEGIN"):
                    create_tables(connection, "BLOB")
                connection.execute("PRAGMA journal_mode = WAL")
            give_to_folder_owner(scratch)
            with suppress(FileExistsError):
                os.link(scratch, path)
        finally:
            scratch.unlink()


def give_to_folder_owner(path: Path) -> None:
    """What root makes in a daemon's folder must belong to the daemon."""
    if sys.platform != "win32" and os.geteuid() == 0:
        folder = path.parent.stat()
        os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


def set_aside(path: Path, reason: str) -> Path:
    """Move the store and its log into a new folder beside it, which is returned. The caller holds `folder_lock`."""
    folder = new_side_folder(path.parent, reason)
    for ending in ("", *_LOG_ENDINGS):
        with suppress(FileNotFoundError):
            os.rename(f"{path}{ending}", folder / f"{path.name}{ending}")
    return folder


def new_side_folder(home: Path, reason: str) -> Path:
    import tempfile

    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{reason}-{time.strftime('%Y-%m-%d')}-", dir=home))
    give_to_folder_owner(folder)
    return folder


def side_folders(home: Path) -> list[Path]:
    """Those that still hold a store."""
    return sorted(store.parent for store in home.glob("*-????-??-??-*/*.sqlite"))


@contextmanager
def folder_lock(folder: Path, *, wait: bool) -> Iterator[bool]:
    """Whether this thread now holds the folder's lock. It needs no right to write, and ends with the process."""
    if sys.platform == "win32":  # No daemon runs there, and an open store cannot be moved.
        yield True
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        except OSError:  # NFS cannot lock a folder. Doing the work twice is better than never.
            held = True
        yield held
    finally:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # A forked worker's copy of the descriptor would keep the lock.
        os.close(descriptor)


def connect(path: Path) -> sqlite3.Connection:
    """A connection to a store of today's version. An older one is upgraded first."""
    connection = _open(path, "mode=rw")
    try:
        for setting in ("synchronous = FULL", "secure_delete = ON", f"journal_size_limit = {_LOG_BYTES}"):
            connection.execute(f"PRAGMA {setting}")
        if stored_version(connection) < VERSION:
            with transaction(connection, "BEGIN IMMEDIATE"):
                upgrade_tables(connection, "BLOB")
    except BaseException:
        connection.close()
        raise
    return connection


def connect_frozen(path: Path) -> sqlite3.Connection:
    """A connection that writes nothing, for a disk that is full or read-only. It does not see later changes.

    Even to read, SQLite would create the log's index. Without locks it keeps that index in memory.
    """
    has_log = log_of(path).exists() and log_of(path).stat().st_size > 0
    connection = _open(path, "mode=ro&vfs=unix-none" if has_log else "immutable=1")
    try:
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        if stored_version(connection) == VERSION:
            return connection
        copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        connection.backup(copy)
    except BaseException:
        connection.close()
        raise
    connection.close()
    upgrade_tables(copy, "BLOB")
    return copy


def empty_log(connection: sqlite3.Connection, wait_seconds: float) -> None:
    """Move the log's contents into the database, unless another process's transaction outlasts the wait."""
    connection.execute(f"PRAGMA busy_timeout = {int(wait_seconds * 1000)}")
    try:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        connection.execute(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")


def empty_if_damaged(path: Path, tables: list[str]) -> bool:
    """Put empty tables in place of those of these that cannot be read. Returns whether there were any."""
    with closing(connect(path)) as connection:
        damaged = [table for table in tables if not _is_readable(connection, table)]
        if not damaged:
            return False
        connection.execute("PRAGMA writable_schema = ON")
        with transaction(connection, "BEGIN IMMEDIATE"):
            for table in damaged:
                _strike_out(connection, table)
    with closing(connect(path)) as connection:
        connection.execute("VACUUM")  # The old tables' pages are still in the file.
    return True


def _strike_out(connection: sqlite3.Connection, table: str) -> None:
    """Dropping a table would read it. So an empty twin takes its place in SQLite's own list of tables."""
    (statement,) = connection.execute("SELECT sql FROM sqlite_master WHERE name = ?", (table,)).fetchone()
    connection.execute(statement.replace(table, "twin_" + table, 1))
    connection.execute("DELETE FROM sqlite_master WHERE tbl_name = ?", (table,))
    connection.execute(
        """UPDATE sqlite_master SET name = replace(name, 'twin_', ''), sql = replace(sql, 'twin_', ''), tbl_name = ?
        WHERE tbl_name = ?""",
        (table, "twin_" + table),
    )


def _is_readable(connection: sqlite3.Connection, table: str) -> bool:
    try:
        return connection.execute(f"PRAGMA integrity_check({table})").fetchone() == ("ok",)
    except sqlite3.DatabaseError:
        return False


def _open(path: Path, options: str) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?{options}"
    return sqlite3.connect(address, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
