"""Backing up, restoring and repairing a whole store, while other processes go on using it.

A backup is an SQLite store, whichever database it came from. So it has a store's version, and a store's upgrades.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from mailmargin.spam.lessons import bulk
from mailmargin.spam.lessons.export_file import is_excerpt
from mailmargin.spam.lessons.fact_kinds import JOURNAL_STAMPS
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.store import SqlConnection, SqliteStore, Store, sqlite_file
from mailmargin.spam.store.base import DAMAGE_ADVICE, DamagedStore
from mailmargin.spam.store.queries import MAIN, Queries, every_owner, manifests, new_token
from mailmargin.spam.store.salvage import salvage
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, atomic_output


class Contents(NamedTuple):
    lessons: int
    users: int


class Restored(NamedTuple):
    contents: Contents
    kept: Path | None  # The folder that holds what the store had before, if it had anything.
    lost: int = 0  # Lessons that a repair could not read.


def back_up(store: Store, path: StrPath) -> Contents:
    """Write every owner's rows, as they stood at one moment, to a file that only its owner can read."""
    # Neither a damaged nor an empty store may take the place of last night's good backup.
    if not store.is_sound():
        raise DamagedStore(f"The store is damaged, so no backup was written. {DAMAGE_ADVICE}")
    with atomic_output(path, store.files(), private=True) as output, _scratch_store() as copy:
        with store.reading() as source, copy.writing_all() as target:
            if not manifests(source):
                raise InputError("There is nothing to back up. Check --home, or --store.")
            contents = _copy_rows(source, target)
        copy.close()
        with copy.path.open("rb") as written, output.open("wb") as file:
            shutil.copyfileobj(written, file)
    return contents


def restore(store: Store, home: Path, path: StrPath) -> Restored:
    """Put a backup in place of all that the store holds, which is kept in a new folder in `home`."""
    with _scratch_store() as backup:
        shutil.copyfile(path, backup.path)
        if sqlite_file.log_of(Path(path)).exists():  # A store that was set aside may still have lessons in its log.
            shutil.copyfile(sqlite_file.log_of(Path(path)), sqlite_file.log_of(backup.path))
        if not backup.is_sound():
            raise InputError(
                f"{path} is not a backup, or is damaged. Name a file that `spam backup` wrote; an export is for "
                "`spam import`. Nothing was changed."
            )
        return _replace(store, home, backup)


def repair(store: Store, home: Path) -> Restored:
    """Put all that can be read of a damaged store in its place, and solve every model again."""
    if not isinstance(store, SqliteStore):
        raise InputError("Only a store in a folder can be repaired. PostgreSQL has its own tools.")
    if not store.path.exists():
        raise InputError(f"There is no store in {home}. Check --home.")
    with salvaged(store) as (saved, lost):
        with saved.reading() as connection:
            owners = list(manifests(connection))
        main = Replica(saved, MAIN, bulk.rebuild)
        for owner in progress.track(owners, "Solving"):  # The main model comes first, since users lean on it.
            bulk.rebuild(main.of_owner(owner), record=False)
        return _replace(store, home, saved)._replace(lost=lost)


@contextmanager
def salvaged(store: SqliteStore) -> Iterator[tuple[Store, int]]:
    """A scratch store with the lessons and facts that can still be read, and the number of lessons that cannot."""
    with _scratch_store() as saved:
        with saved.writing_all() as connection:
            lost = salvage(store.path, saved.path.parent, connection, is_excerpt)
            connection.execute("DELETE FROM facts WHERE kind = ?", (JOURNAL_STAMPS,))
        yield saved, lost


def _replace(store: Store, home: Path, replacement: Store) -> Restored:
    kept = None
    if isinstance(store, SqliteStore) and not store.is_sound():
        kept = store.start_afresh()
    with store.writing_all() as live, replacement.reading() as source:
        if owners := every_owner(live):
            kept = sqlite_file.new_side_folder(home, "replaced")
            with closing(SqliteStore(kept)) as earlier, earlier.writing_all() as target:
                _copy_rows(live, target)
        for owner in owners:
            Queries(live, owner).delete_owner()
        contents = _copy_rows(source, live)
        for owner, manifest in manifests(live).items():
            # A running process must not take these weights for an earlier or later stage of those that it has.
            snapshot = new_token() if manifest.snapshot else ""
            Queries(live, owner).save_manifest(manifest._replace(snapshot=snapshot, facts=new_token()))
    store.erase_deleted()
    return Restored(contents, kept)


def _copy_rows(source: SqlConnection, target: SqlConnection) -> Contents:
    for owner in progress.track(every_owner(source), "Copying"):
        Queries(source, owner).copy_to(target)
    (lessons,) = target.execute("SELECT count(*) FROM lessons").fetchone()
    (users,) = target.execute("SELECT count(*) FROM accounts WHERE owner <> ?", (MAIN,)).fetchone()
    return Contents(lessons, users)


@contextmanager
def _scratch_store() -> Iterator[SqliteStore]:
    with tempfile.TemporaryDirectory(prefix="mailmargin-") as folder, closing(SqliteStore(Path(folder))) as store:
        yield store
