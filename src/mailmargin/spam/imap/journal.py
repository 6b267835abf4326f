"""What earlier runs saw and did in an account: the only way to tell the user's moves from ours. It holds no text."""

import dataclasses
import enum
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from mailmargin.spam.imap.account import make_private_folder
from mailmargin.support.errors import MailmarginError

FORMAT = 1
_HISTORY_SECONDS = 400 * 86400

Role = Literal["inbox", "junk", "sent"]

_SCHEMA = f"""
CREATE TABLE folders (role TEXT PRIMARY KEY, name TEXT, validity INTEGER, last_uid INTEGER, surveyed INTEGER);
CREATE TABLE copies (
    role TEXT, uid INTEGER, key BLOB, arrived INTEGER, flag TEXT, verdict TEXT, move INTEGER, PRIMARY KEY (role, uid)
);
CREATE INDEX copies_by_key ON copies (key);
CREATE TABLE history (key BLOB PRIMARY KEY, role TEXT, rescued INTEGER, noted INTEGER) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
"""


class Move(enum.IntEnum):
    NONE = 0
    STARTED = 1
    COPIED = 2


@dataclasses.dataclass
class Copy:
    """A message as it lies in one folder. A negative UID means that the server has since renumbered the folder."""

    role: Role
    uid: int
    key: bytes
    arrived: int
    flag: str | None  # The client's junk flag when we last looked.
    verdict: str | None = None  # Ours; None where the user has the say.
    move: int = Move.NONE


class History(NamedTuple):
    """Where a message was put last, and whether the user has ever said that it is ham."""

    role: Role
    rescued: bool


class FolderState(NamedTuple):
    last_uid: int
    surveyed: bool


class Journal:
    """Changes last only once `commit` is called."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def commit(self) -> None:
        self._database.commit()

    def rollback(self) -> None:
        self._database.rollback()

    def open_folder(self, role: Role, name: str, validity: int) -> FolderState:
        """Note which folder plays `role` now. If its UIDs have lost their meaning, its copies wait to be recognised."""
        run = self._database.execute
        row = run("SELECT name, validity, last_uid, surveyed FROM folders WHERE role = ?", (role,)).fetchone()
        if row is not None and row[:2] == (name, validity):
            return FolderState(row[2], bool(row[3]))
        surveyed = row is not None and bool(row[3])
        run("UPDATE copies SET uid = -rowid WHERE role = ?", (role,))
        run("INSERT OR REPLACE INTO folders VALUES (?, ?, ?, 0, ?)", (role, name, validity, surveyed))
        return FolderState(0, surveyed)

    def finish_folder(self, role: Role, present: Collection[int]) -> None:
        """Forget the copies that have left a folder whose messages have all been looked at."""
        run = self._database.execute
        gone = {uid for (uid,) in run("SELECT uid FROM copies WHERE role = ?", (role,))}.difference(present)
        for uid in gone:
            self.drop(role, uid)
        run("UPDATE folders SET surveyed = 1, last_uid = ? WHERE role = ?", (max(present, default=0), role))
        if gone:
            oldest = int(time.time()) - _HISTORY_SECONDS
            run("DELETE FROM history WHERE noted < ? AND key NOT IN (SELECT key FROM copies)", (oldest,))

    def copies(self, role: Role) -> list[Copy]:
        return [Copy(*row) for row in self._database.execute("SELECT * FROM copies WHERE role = ?", (role,))]

    def copies_of(self, key: bytes) -> list[Copy]:
        return [Copy(*row) for row in self._database.execute("SELECT * FROM copies WHERE key = ?", (key,))]

    def keep(self, copy: Copy) -> None:
        self._database.execute("INSERT OR REPLACE INTO copies VALUES (?, ?, ?, ?, ?, ?, ?)", (*vars(copy).values(),))

    def drop(self, role: Role, uid: int) -> None:
        run = self._database.execute
        for (key,) in run("DELETE FROM copies WHERE role = ? AND uid = ? RETURNING key", (role, uid)).fetchall():
            run("UPDATE history SET noted = ? WHERE key = ?", (int(time.time()), key))

    def history(self, key: bytes) -> History | None:
        row = self._database.execute("SELECT role, rescued FROM history WHERE key = ?", (key,)).fetchone()
        return History(row[0], bool(row[1])) if row else None

    def note(self, key: bytes, role: Role, *, rescued: bool = False) -> None:
        self._database.execute(
            "INSERT INTO history VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET role = excluded.role, rescued = rescued OR excluded.rescued",
            (key, role, rescued, int(time.time())),
        )


@contextmanager
def open_journal(path: Path, *, rehearsal: bool = False) -> Iterator[Journal]:
    """The ledger, for this process alone; or, for a rehearsal, a copy in memory."""
    if not rehearsal:
        make_private_folder(path.parent)
        path.touch(0o600)
    try:
        with closing(sqlite3.connect(":memory:" if rehearsal else path, timeout=1)) as database:
            if rehearsal and path.exists():
                with closing(sqlite3.connect(path, timeout=1)) as original:
                    original.execute("SELECT count(*) FROM sqlite_master")  # A backup would wait for ever on a lock.
                    original.backup(database)
            _prepare(database, path)
            yield Journal(database)
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise MailmarginError("Another `spam imap` is working on this account. Let it finish first.") from error
        raise MailmarginError(f"Cannot use {path}: {error}. If it is damaged, delete it and run again.") from error


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    # The lock stays until the connection closes, so that two runs never take each other's moves for the user's.
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise MailmarginError(f"{path} was written by a newer Mailmargin. Upgrade this one.")
    if version == 0:
        database.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
