"""Where a journal is kept, its tables, and the one place where an older one is converted."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mailmargin.spam.sync.journal import Journal, State
from mailmargin.support.errors import MailmarginError
from mailmargin.support.files import StrPath

_LOCK_SECONDS = 1  # How long to wait for another run before giving up.
_CACHE_KIB = 32 << 10  # Hashes land all over an index, so a first run is slow unless that stays in memory.

# The statements that lead to each format from the one before it. They must all run on SQLite 3.34.
_STEPS = {
    1: """
        CREATE TABLE folders (role TEXT PRIMARY KEY, name TEXT, validity INTEGER, last_uid INTEGER, surveyed INTEGER);
        CREATE TABLE copies (
            role TEXT, uid INTEGER, key BLOB, arrived INTEGER, flag TEXT, verdict TEXT, move INTEGER,
            PRIMARY KEY (role, uid)
        );
        CREATE INDEX copies_by_key ON copies (key);
        CREATE TABLE history (key BLOB PRIMARY KEY, role TEXT, rescued INTEGER, noted INTEGER) WITHOUT ROWID;
    """,
    # Format 1 knew one Inbox, one Junk and one Sent, and hashed the whole of each message.
    2: f"""
        ALTER TABLE folders RENAME TO old_folders;
        ALTER TABLE copies RENAME TO old_copies;
        DROP INDEX copies_by_key;
        CREATE TABLE folders (
            name TEXT PRIMARY KEY, role TEXT, surveyed INTEGER, validity INTEGER, lowest_uid INTEGER, signature TEXT
        );
        CREATE TABLE copies (
            folder TEXT, name BLOB, role TEXT, state INTEGER, key BLOB, head_key BLOB, arrived INTEGER, flag TEXT,
            verdict TEXT, moving INTEGER, PRIMARY KEY (folder, name)
        ) WITHOUT ROWID;
        CREATE INDEX copies_by_key ON copies (key);
        CREATE INDEX copies_by_head ON copies (head_key) WHERE head_key NOT NULL;
        CREATE TABLE old_keys (arrived INTEGER PRIMARY KEY);
        CREATE TABLE stamp (lessons INTEGER);
        CREATE TABLE choices (saved TEXT);
        ALTER TABLE history ADD COLUMN identity BLOB;
        ALTER TABLE history ADD COLUMN on_trial_until INTEGER;
        ALTER TABLE history ADD COLUMN taught_in TEXT;

        INSERT OR IGNORE INTO folders SELECT name, role, surveyed, validity, 0, NULL FROM old_folders;
        INSERT OR IGNORE INTO copies
            SELECT name, uid, role, CASE WHEN verdict IS NULL THEN {State.TAUGHT:d} ELSE {State.WAITING:d} END,
                key, NULL, arrived, flag, verdict, move > 0
            FROM old_copies JOIN old_folders USING (role);
        INSERT OR IGNORE INTO old_keys SELECT arrived FROM old_copies;
        INSERT INTO stamp VALUES (0);
        INSERT INTO choices VALUES ('{{}}');
        DROP TABLE old_copies;
        DROP TABLE old_folders;
    """,
}
FORMAT = max(_STEPS)


def state_file(folder: StrPath, user: str | None, suffix: str, *more: str) -> Path:
    """A file of one user's in `folder`. It is named by a hash, so that no user name can reach outside."""
    name = hashlib.sha256(json.dumps([user and user.casefold(), *more]).encode()).hexdigest()[:16]
    return Path(folder, name + suffix)


def make_private_folder(folder: Path) -> None:
    for level in reversed([level for level in (folder, *folder.parents) if not level.is_dir()]):
        level.mkdir(mode=0o700, exist_ok=True)


@contextmanager
def open_journal(path: Path, *, rehearsal: bool = False) -> Iterator[Journal]:
    """The journal, for this process alone; or, for a rehearsal, a copy in memory."""
    if not rehearsal:
        make_private_folder(path.parent)
        path.touch(0o600)
    try:
        with closing(sqlite3.connect(":memory:" if rehearsal else path, timeout=_LOCK_SECONDS)) as database:
            if rehearsal and path.exists():
                with closing(sqlite3.connect(path, timeout=_LOCK_SECONDS)) as original:
                    original.execute("SELECT count(*) FROM sqlite_master")  # A backup would wait for ever on a lock.
                    original.backup(database)
            _prepare(database, path)
            yield Journal(database, path.stem)
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise MailmarginError("Another run is working on this mailbox. Let it finish first.") from error
        raise MailmarginError(f"Cannot use {path}: {error}. If it is damaged, delete it and run again.") from error


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    # The lock stays until the connection closes, so that two runs never take each other's moves for the user's.
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    database.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise MailmarginError(f"{path} was written by a newer Mailmargin. Upgrade this one.")
    if version < FORMAT:
        steps = "".join(statements for step, statements in _STEPS.items() if step > version)
        database.executescript(f"BEGIN; {steps} PRAGMA user_version = {FORMAT}; COMMIT;")
