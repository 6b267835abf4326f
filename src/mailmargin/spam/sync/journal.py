"""What earlier runs saw and did in a mailbox: the only way to tell the owner's moves from ours. It holds no text."""

import enum
import json
import sqlite3
import time
from collections.abc import Iterable
from typing import NamedTuple

from mailmargin.spam.folders.roles import Role
from mailmargin.spam.sync.choices import Choices
from mailmargin.spam.sync.mailbox import Bookmark, Folder, Name

_HISTORY_SECONDS = 400 * 86400  # For a message that has left the mailbox. A bin may give one back a year later.
_HAS_LEFT = "NOT EXISTS (SELECT 1 FROM copies WHERE copies.key = history.key)"  # A condition on a row of history.


class State(enum.IntEnum):
    """The numbers are stored."""

    WAITING = 0  # Its place says nothing yet, but will once it is read or answered.
    TAUGHT = 1
    IGNORED = 2  # Only a move or a junk flag can make it a lesson.


class Copy(NamedTuple):
    """A message as it lies in one folder."""

    folder: str
    name: Name  # A negative number once the server has renumbered the folder.
    role: Role
    state: int
    key: bytes | None = None  # None if it was never read.
    head_key: bytes | None = None  # Kept only where it may be needed to recognise a view's repeats.
    arrived: int = 0
    flag: str | None = None  # What its junk flags said when we last looked.
    verdict: str | None = None  # Ours, if we judged it here and the owner has said nothing since.
    moving: bool = False  # We have begun to move it to Junk.

    @property
    def is_renumbered(self) -> bool:
        return isinstance(self.name, int) and self.name < 0


class History(NamedTuple):
    """What is known of a message, wherever it lies."""

    role: Role  # Of the folder that it was last put in.
    rescued: bool = False  # The owner has said, at some time, that it is ham.
    identity: bytes | None = None  # Of its lesson, if it has one.
    on_trial_until: int | None = None  # If it is thrown away before then, it was not kept, and its lesson goes.
    taught_in: str | None = None  # The folder in which it became a lesson.


_HISTORY = ", ".join(History._fields)  # Its columns.


class KnownFolder(NamedTuple):
    role: Role
    surveyed: bool  # A run has been through it to the end.
    bookmark: Bookmark


class Journal:
    """Changes last only once `commit` is called."""

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self.name = name
        self._database = database
        self._run = database.execute

    def commit(self) -> None:
        self._database.commit()

    def rollback(self) -> None:
        self._database.rollback()

    # Folders

    def folders(self) -> dict[str, KnownFolder]:
        rows = self._run("SELECT * FROM folders")
        return {name: KnownFolder(role, bool(surveyed), Bookmark(*rest)) for name, role, surveyed, *rest in rows}

    def keep_folder(self, folder: Folder, bookmark: Bookmark, *, surveyed: bool) -> None:
        row = (folder.name, folder.role, surveyed, *bookmark)
        self._run("INSERT OR REPLACE INTO folders VALUES (?, ?, ?, ?, ?, ?)", row)

    @property
    def choices(self) -> Choices:
        """The owner's word on a Maildir's folders. An IMAP account has that in its settings."""
        return Choices(**json.loads(self._run("SELECT saved FROM choices").fetchone()[0]))

    def keep_choices(self, choices: Choices) -> None:
        self._run("UPDATE choices SET saved = ?", (json.dumps(choices._asdict()),))

    def drop_folder(self, folder: str) -> None:
        self.drop(self.copies_in(folder))
        self._run("DELETE FROM folders WHERE name = ?", (folder,))

    def renumber(self, folder: str) -> None:
        """The folder's UIDs have lost their meaning. Its copies get negative ones, and wait to be recognised."""
        copies = self.copies_in(folder)
        self._run("DELETE FROM copies WHERE folder = ?", (folder,))
        for number, copy in enumerate(copies, 1):
            if copy.key is not None:
                self.keep(copy._replace(name=-number))

    def drop_renumbered(self, folder: str) -> None:
        self.drop(self._copies("folder = ? AND name < 0", folder))

    # Copies

    def copies_in(self, folder: str) -> list[Copy]:
        return self._copies("folder = ?", folder)

    def count_in_junk(self) -> int:
        return self._run("SELECT count(*) FROM copies WHERE role = 'junk'").fetchone()[0]

    def copies_of(self, key: bytes) -> list[Copy]:
        return self._copies("key = ?", key)

    def copies_like(self, head_key: bytes) -> list[Copy]:
        return self._copies("head_key = ?", head_key)

    def open_cases(self, folder: str) -> list[Copy]:
        """The copies that have been read, and on which the owner has said nothing."""
        rescued = "SELECT 1 FROM history WHERE history.key = copies.key AND rescued"
        return self._copies(
            f"folder = ? AND state != {State.TAUGHT:d} AND key NOT NULL AND NOT EXISTS ({rescued})", folder
        )

    def repeats_in(self, view: str) -> set[Name]:
        """The view's waiting messages that have a lesson already, or that lie in a real folder too."""
        taught = "SELECT 1 FROM history WHERE history.key = copies.key AND identity NOT NULL"
        twin = "SELECT 1 FROM copies AS twin WHERE twin.{0} = copies.{0} AND twin.role != 'view'"
        reasons = " OR ".join(f"EXISTS ({query})" for query in (taught, twin.format("key"), twin.format("head_key")))
        condition = f"folder = ? AND state = {State.WAITING:d} AND ({reasons})"
        return {name for (name,) in self._run(f"SELECT name FROM copies WHERE {condition}", (view,))}

    def keep(self, copy: Copy) -> None:
        self._run("INSERT OR REPLACE INTO copies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", copy)

    def drop(self, copies: Iterable[Copy]) -> None:
        now = int(time.time())
        for copy in copies:
            self._run("DELETE FROM copies WHERE folder = ? AND name = ?", (copy.folder, copy.name))
            self._run("UPDATE history SET noted = ? WHERE key = ?", (now, copy.key))

    # History

    def history(self, key: bytes) -> History | None:
        row = self._run(f"SELECT {_HISTORY} FROM history WHERE key = ?", (key,)).fetchone()
        return History(*row) if row else None

    def note(self, key: bytes, history: History) -> None:
        row = (key, int(time.time()), *history)
        self._run(f"INSERT OR REPLACE INTO history (key, noted, {_HISTORY}) VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def take_thrown_away(self) -> list[bytes]:
        """The lessons of mail that has left the mailbox while on trial. They are no longer noted as taught."""
        condition = f"on_trial_until > ? AND {_HAS_LEFT}"
        now = (int(time.time()),)
        identities = [identity for (identity,) in self._run(f"SELECT identity FROM history WHERE {condition}", now)]
        self._run(f"UPDATE history SET identity = NULL, on_trial_until = NULL WHERE {condition}", now)
        return identities

    def take_history_of(self, folder: str) -> list[History]:
        """Forget the mail that lies in a folder, and the mail that was taught there and has since been deleted."""
        condition = f"key IN (SELECT key FROM copies WHERE folder = :folder) OR (taught_in = :folder AND {_HAS_LEFT})"
        rows = self._run(f"SELECT {_HISTORY} FROM history WHERE {condition}", {"folder": folder}).fetchall()
        self._run(f"DELETE FROM history WHERE {condition}", {"folder": folder})
        return list(map(History._make, rows))

    def expire(self) -> None:
        oldest = int(time.time()) - _HISTORY_SECONDS
        self._run(f"DELETE FROM history WHERE noted < ? AND {_HAS_LEFT}", (oldest,))

    def may_have_old_key(self, arrived: int) -> bool:
        """Whether a message that arrived in that second was noted under the hash of its whole text."""
        return self._run("SELECT 1 FROM old_keys WHERE arrived = ?", (arrived,)).fetchone() is not None

    def change_key(self, old: bytes, new: bytes) -> None:
        for table in ("copies", "history"):
            self._run(f"UPDATE OR REPLACE {table} SET key = ? WHERE key = ?", (new, old))

    # The lesson store

    @property
    def stamp(self) -> int:
        """Kept in the store too. If the store's is lower, it has lost lessons that are noted here as taught."""
        return self._run("SELECT lessons FROM stamp").fetchone()[0]

    def set_stamp(self, stamp: int) -> None:
        self._run("UPDATE stamp SET lessons = ?", (stamp,))

    def forget_teaching(self, *, with_all_junk: bool) -> None:
        """Have everything taught again. What was rescued, and what we moved ourselves, is still known."""
        self._run(f"UPDATE copies SET state = {State.WAITING:d} WHERE state = {State.TAUGHT:d}")
        if with_all_junk:
            self._run(f"UPDATE copies SET state = {State.WAITING:d} WHERE role = 'junk'")
        self._run("DELETE FROM copies WHERE role = 'sent'")
        self._run("UPDATE history SET identity = NULL, on_trial_until = NULL")
        self._run("UPDATE folders SET surveyed = 0, signature = NULL")
        self.set_stamp(0)

    def _copies(self, condition: str, value: object) -> list[Copy]:
        return list(map(Copy._make, self._run(f"SELECT * FROM copies WHERE {condition}", (value,))))
