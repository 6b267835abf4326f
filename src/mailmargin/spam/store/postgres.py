"""The store in PostgreSQL, for daemons on several machines. Only connecting, locking and notifying are done here."""

import re
import socket
import threading
import time
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from multiprocessing.connection import wait
from typing import TYPE_CHECKING, Any

from mailmargin.spam.results import StoreError
from mailmargin.spam.store.base import SqlConnection, Store
from mailmargin.spam.store.schema import VERSION, create_tables, stored_version, upgrade_tables
from mailmargin.support.errors import InputError, import_extra

if TYPE_CHECKING:
    import psycopg
else:
    psycopg = import_extra("psycopg", "postgres")

# The name of our schema and of our notifications. A mail server's database often has its own table of accounts.
_NAME = "mailmargin"
_LOCK_CLASS = zlib.crc32(_NAME.encode()) >> 1
_UPKEEP_KEY = -1  # No owner's lock has a negative key.
_HEARTBEAT_SECONDS = 1.0  # Between the watcher's checks that the server is still there.
_RECONNECT_SECONDS = 0.1  # Between its attempts to connect again.
_SILENT_SECONDS = 2.0  # A server that takes longer to answer it is taken to hang.

# What the address may override. Without them, a dead network would hold a connection for a quarter of an hour.
_CONNECTION_DEFAULTS = {
    "application_name": _NAME,
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}
_SESSION_SETTINGS = f"""
    SET search_path = {_NAME};
    SET lock_timeout = '120s';
    SET tcp_keepalives_idle = 10;
    SET tcp_keepalives_interval = 5;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


class PostgresStore(Store):
    """It connects on first use, and creates its tables then if they are missing."""

    def __init__(self, url: str) -> None:
        self._parameters: dict[str, Any] = _CONNECTION_DEFAULTS | _parse_url(url) | {"client_encoding": "utf8"}
        self._idle: list[psycopg.Connection] = []
        self._watcher = _Watcher(self._connect)

    def reading(self) -> AbstractContextManager[SqlConnection]:
        return self._transaction("read", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    @contextmanager
    def writing(self, owner: str) -> Iterator[SqlConnection]:
        with self._transaction("write", f"{_begin_locked(owner)}; NOTIFY {_NAME}") as connection:
            yield connection
        self._watcher.note_change()

    @contextmanager
    def writing_all(self) -> Iterator[SqlConnection]:
        with self._transaction("write", f"BEGIN; LOCK TABLE format; NOTIFY {_NAME}") as connection:
            yield connection
        self._watcher.note_change()

    @contextmanager
    def upkeep_turn(self, *, wait: bool) -> Iterator[bool]:
        with self._transaction("read", "BEGIN") as connection:
            if wait:
                connection.execute(f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {_UPKEEP_KEY})")
            yield connection.execute(f"SELECT pg_try_advisory_xact_lock({_LOCK_CLASS}, {_UPKEEP_KEY})").fetchone()[0]

    def changes(self) -> Hashable:
        return self._watcher.token()

    def erase_deleted(self) -> None:
        """PostgreSQL cannot be made to overwrite a row. Its vacuum frees the space for reuse."""

    def close(self) -> None:
        self._watcher.stop()
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _transaction(self, action: str, begin: str) -> Iterator[SqlConnection]:
        try:
            connection = self._begun(begin)
            try:
                yield _QuestionMarks(connection)
                connection.commit()
            except BaseException:
                connection.close()  # Which rolls back, and cannot wait on a server that has gone.
                raise
            self._idle.append(connection)
        except psycopg.Error as error:
            # Only the first line: the rest can quote a row.
            cause = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(". ")
            advice = "Check the server, and the store's address and rights."
            raise StoreError(f"Cannot {action} the PostgreSQL store: {' '.join(cause.split())}. {advice}") from None

    def _begun(self, begin: str) -> "psycopg.Connection":
        """A connection in a transaction. Those that a restart of the server broke are dropped on the way."""
        while True:
            try:
                connection, is_new = self._idle.pop(), False
            except IndexError:
                connection, is_new = self._connect(), True
            try:
                connection.execute(begin, prepare=False)
                return connection
            except psycopg.Error:
                was_stale = connection.broken and not is_new
                connection.close()
                if not was_stale:
                    raise

    def _connect(self) -> "psycopg.Connection":
        connection = psycopg.connect(autocommit=True, **self._parameters)
        try:
            connection.execute(_SESSION_SETTINGS)
            _ensure_tables(connection)
        except BaseException:
            connection.close()
            raise
        return connection


class _QuestionMarks:
    """A connection that takes SQLite's placeholders."""

    def __init__(self, connection: "psycopg.Connection") -> None:
        self._connection = connection

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Any:
        return self._connection.execute(sql.replace("?", "%s"), parameters, binary=True)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._connection.cursor().executemany(sql.replace("?", "%s"), rows)


class _Watcher:
    """Listens for other processes' writes in a thread, so that a verdict needs no trip to the server."""

    def __init__(self, connect: Callable[[], "psycopg.Connection"]) -> None:
        self._connect = connect
        self._token = object()
        self._asked_at: float | None = None  # When the server was asked something that it has yet to answer.
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def token(self) -> Hashable:
        """Raises while the server hangs, so that callers use the models they have and do not hang with it."""
        if self._thread is None:
            self._start()
        if (asked_at := self._asked_at) is not None and time.monotonic() - asked_at > _SILENT_SECONDS:
            raise StoreError("The PostgreSQL store is not answering. Check the server and the network.")
        return self._token

    def note_change(self, *_: object) -> None:
        self._token = object()

    def stop(self) -> None:
        with self._lock:
            if self._thread is not None:
                self._ask_stop.shutdown(socket.SHUT_WR)
                self._thread.join(_SILENT_SECONDS)
                self._ask_stop.close()
                self._thread = None

    def _start(self) -> None:
        with self._lock:
            if self._thread is None:
                self._ask_stop, stop_asked = socket.socketpair()
                self._thread = threading.Thread(target=self._run, args=(stop_asked,), name="store-watcher", daemon=True)
                self._thread.start()

    def _run(self, stop_asked: socket.socket) -> None:
        with stop_asked:
            while True:
                self._asked_at = self._asked_at or time.monotonic()
                try:
                    self._listen(stop_asked)
                except psycopg.errors.ConnectionTimeout:
                    pass
                except (psycopg.Error, StoreError):  # A refusal is an answer: callers may as well try for themselves.
                    self._asked_at = None
                if wait([stop_asked], _RECONNECT_SECONDS):
                    return

    def _listen(self, stop_asked: socket.socket) -> None:
        with self._connect() as connection:
            connection.add_notify_handler(self.note_change)
            connection.execute(f"LISTEN {_NAME}")
            self.note_change()  # For whatever was written while nobody listened.
            self._asked_at = None
            while stop_asked not in wait([stop_asked, connection.fileno()], _HEARTBEAT_SECONDS):
                self._asked_at = time.monotonic()
                connection.execute("SELECT 1")  # It also hands over the notifications that have come.
                self._asked_at = None


def _parse_url(url: str) -> dict[str, Any]:
    """Errors never quote the address. A stray @ or / would make libpq take part of a password for a host's name."""
    try:
        if re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@]*", url):
            return psycopg.conninfo.conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        pass
    raise InputError(
        "The store's address is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
        " In a name or password, write @ as %40, / as %2F, % as %25 and a space as %20."
    )


def _begin_locked(name: str) -> str:
    """Each statement after the lock sees all that its last holder wrote. Names that share a hash only take turns."""
    key = zlib.crc32(name.encode()) >> 1
    return f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {key})"


def _ensure_tables(connection: "psycopg.Connection") -> None:
    def exists(query: str) -> bool:
        return connection.execute(query).fetchone() is not None

    find_tables = f"SELECT FROM pg_tables WHERE schemaname = '{_NAME}' AND tablename = 'format'"
    portable = _QuestionMarks(connection)
    if exists(find_tables) and stored_version(portable) == VERSION:
        return
    connection.execute(_begin_locked("\n"))  # No user has this name. Several daemons may be starting at once.
    if exists(find_tables):
        connection.execute("LOCK TABLE format")  # Every transaction reads it, so this waits for them to end.
        upgrade_tables(portable, "BYTEA")
    else:
        if not exists(f"SELECT FROM pg_namespace WHERE nspname = '{_NAME}'"):
            connection.execute(f"CREATE SCHEMA {_NAME}")
        create_tables(portable, "BYTEA")
    connection.commit()
