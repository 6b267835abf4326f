"""The statements about lessons, weights and facts, in SQL that both SQLite and PostgreSQL accept."""

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from mailmargin.spam.store.base import DAMAGE_ADVICE, DamagedStore, SqlConnection
from mailmargin.spam.store.delivery_queries import DeliveryQueries
from mailmargin.spam.store.owned_rows import OwnedRows
from mailmargin.spam.store.schema import stored_version
from mailmargin.spam.store.vector_queries import VectorQueries

MAIN = ""  # The owner of the main model. No user may have this name.
_OWNED_TABLES = (
    "accounts",
    "lessons",
    "excerpts",
    "facts",
    "snapshots",
    "steps",
    "deliveries",
    "delivery_features",
    "activity",
    "vectors",
    "second_views",
)


class Manifest(NamedTuple):
    """All that a process must read to know whether its copy of an owner's filter is current.

    Tokens are random, so that an owner who is deleted and created again is never taken for the old one.
    """

    revision: str = ""  # A token that changes with anything.
    spam: int = 0
    ham: int = 0
    last_lesson: float | None = None
    next_id: int = 1
    facts: str = ""  # A token that changes with the facts.
    snapshot: str = ""  # A token for the stored weights; empty while there are none.
    recipe: int = 0  # The features that those weights are for.
    snapshot_before: int = 1  # They include the steps of the lessons before this one.
    last_step: int = 0
    undo_from: int = 1  # Every step of this lesson and later ones is still stored.
    leans: bool = True  # A user's weights only correct the main model.
    main_lessons: int = 0  # How many it had when they were solved.
    calibration: Sequence[float] = ()  # The fields of a `Calibration`.
    calibrated_at: int = 0  # What `next_id` was then.
    threshold_shift: float = 0.0  # What the owner's habit of correcting adds to the calibrated spam threshold.
    sentence_model: str = ""  # The fingerprint of the model that its vectors are from; empty while it has none.
    second_view: str = ""  # A token for the stored SVM of those vectors.

    @property
    def lessons(self) -> int:
        return self.spam + self.ham


class Origin(IntEnum):
    """How a lesson got its label, which says how far its margin can stand for ordinary mail. The numbers are stored."""

    SORTED = 0  # From mail that a person sorted, or picked at random.
    TAUGHT = 1  # Given one at a time, perhaps just because the filter had it wrong.
    PICKED = 2  # Known to have been picked for being hard.
    INFERRED = 3  # From where the message lies. Any other lesson outranks it.
    CONFIRMED = 4  # Inferred at first, and since given the same label by a person.
    WATCHED = 5  # Inferred from mail that this filter had filed, so that where it lies depends on its margin.

    @property
    def is_inferred(self) -> bool:
        return self in (Origin.INFERRED, Origin.WATCHED)


class Entry(NamedTuple):
    """A lesson, less its excerpt."""

    id: int
    identity: bytes
    spam: bool
    taught: float  # Seconds since 1970.
    margin: float | None = None  # Made without the label. None when there was no fair model to make it.
    pending: bool = False  # Stored, and waiting for a bulk solve.
    origin: Origin = Origin.SORTED


def new_token() -> str:
    return os.urandom(8).hex()


def manifests(connection: SqlConnection) -> dict[str, Manifest]:
    stored_version(connection)
    rows = connection.execute("SELECT owner, state FROM accounts").fetchall()
    return {owner: _manifest(state) for owner, state in sorted(rows)}


def every_owner(connection: SqlConnection) -> list[str]:
    """Whoever has a row in any table."""
    union = " UNION ".join(f"SELECT owner FROM {table}" for table in _OWNED_TABLES)
    return sorted(owner for (owner,) in connection.execute(union).fetchall())


def ages(connection: SqlConnection, kind: str, name: str) -> list[tuple[str, str | None, float]]:
    """Each owner, their value of one fact, and the time of their oldest lesson or delivery; infinity if none."""
    rows = connection.execute(
        """SELECT owner,
            (SELECT value FROM facts WHERE facts.owner = accounts.owner AND kind = ? AND name = ?),
            (SELECT min(taught) FROM lessons WHERE lessons.owner = accounts.owner),
            (SELECT delivered FROM deliveries WHERE deliveries.owner = accounts.owner ORDER BY id LIMIT 1)
        FROM accounts""",
        (kind, name),
    ).fetchall()
    return [(owner, value, min(filter(None, times), default=math.inf)) for owner, value, *times in rows]


class Queries(OwnedRows):
    @property
    def deliveries(self) -> DeliveryQueries:
        return DeliveryQueries(self._connection, self.owner)

    @property
    def vectors(self) -> VectorQueries:
        return VectorQueries(self._connection, self.owner)

    def of_main(self) -> "Queries":
        return Queries(self._connection, MAIN)

    def manifest(self) -> Manifest:
        stored_version(self._connection)
        rows = self._select("SELECT state FROM accounts WHERE owner = ?")
        return _manifest(rows[0][0]) if rows else Manifest()

    def save_manifest(self, manifest: Manifest) -> Manifest:
        manifest = manifest._replace(revision=new_token())
        self._run(
            "INSERT INTO accounts VALUES (?, ?) ON CONFLICT (owner) DO UPDATE SET state = excluded.state",
            json.dumps(manifest._asdict()),
        )
        return manifest

    def delete_owner(self) -> None:
        for table, condition in self._tables():
            self._run(f"DELETE FROM {table} WHERE {condition}")

    def copy_to(self, connection: SqlConnection) -> None:
        for table, condition in self._tables():
            rows = self._run(f"SELECT * FROM {table} WHERE {condition}")
            connection.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows.description))})", rows)

    def _tables(self) -> list[tuple[str, str]]:
        """Each table, and the condition on the owner that picks their rows. Pooled lessons are the main model's."""
        return [*((table, "owner = ?") for table in _OWNED_TABLES), ("pooled", f"? = '{MAIN}'")]

    # Lessons

    def find(self, identities: Sequence[bytes]) -> dict[bytes, Entry]:
        rows = self._among(f"{_ENTRIES} AND identity IN", identities)
        return {entry.identity: entry for entry in map(_entry, rows)}

    def entry(self, identity: bytes) -> Entry | None:
        return self.find([identity]).get(identity)

    def entries(self, ids: Sequence[int]) -> list[Entry]:
        return sorted(map(_entry, self._among(f"{_ENTRIES} AND id IN", ids)))

    def entries_from(self, first_id: int, limit: int) -> list[Entry]:
        return list(map(_entry, self._select(f"{_ENTRIES} AND id >= ? ORDER BY id LIMIT ?", first_id, limit)))

    def taught_before(self, seconds: float, limit: int) -> list[Entry]:
        return list(map(_entry, self._select(f"{_ENTRIES} AND taught < ? ORDER BY taught LIMIT ?", seconds, limit)))

    def oldest(self, spam: bool, limit: int) -> list[Entry]:
        return list(map(_entry, self._select(f"{_ENTRIES} AND spam = ? ORDER BY id LIMIT ?", int(spam), limit)))

    def labelled_ids(self, *, pending_only: bool) -> Iterable[tuple[int, int]]:
        """(id, spam) of each lesson, oldest first."""
        sql = "SELECT id, spam FROM lessons WHERE owner = ? AND pending >= ? ORDER BY id"
        return self._run(sql, int(pending_only))

    def latest_ids(self, limit: int) -> list[int]:
        return [id for (id,) in self._select("SELECT id FROM lessons WHERE owner = ? ORDER BY id DESC LIMIT ?", limit)]

    def ids_after(self, id: int, origins: Sequence[Origin]) -> list[int]:
        sql = f"SELECT id FROM lessons WHERE owner = ? AND id > ? AND origin IN ({','.join('?' * len(origins))})"
        return [later for (later,) in self._select(sql, id, *map(int, origins))]

    def pending_count(self) -> int:
        return self._select("SELECT count(*) FROM lessons WHERE owner = ? AND pending = 1")[0][0]

    def labels(self) -> dict[bytes, bool]:
        rows = self._run("SELECT identity, spam FROM lessons WHERE owner = ?")
        return {bytes(identity): bool(spam) for identity, spam in rows}

    def inferred_identities(self) -> set[bytes]:
        sql = "SELECT identity FROM lessons WHERE owner = ? AND origin IN (?, ?)"
        return {bytes(identity) for (identity,) in self._run(sql, int(Origin.INFERRED), int(Origin.WATCHED))}

    def record(self, origin: Origin, spam: bool, limit: int) -> list[tuple[int, float]]:
        """(id, margin) of the latest lessons of one origin and label that have a margin."""
        sql = "SELECT id, margin FROM lessons WHERE owner = ? AND origin = ? AND spam = ? AND margin IS NOT NULL"
        return self._select(f"{sql} ORDER BY id DESC LIMIT ?", int(origin), int(spam), limit)

    def labelled_excerpts(self, ids: Sequence[int]) -> list[tuple[int, bool, bytes]]:
        """(id, spam, excerpt) for those of `ids` that are stored, oldest first."""
        sql = "SELECT id, spam, excerpt FROM lessons JOIN excerpts USING (owner, id) WHERE owner = ? AND id IN"
        return sorted((id, bool(spam), excerpt) for id, spam, excerpt in self._among(sql, ids))

    def add_lessons(self, entries: Sequence[Entry], excerpts: Sequence[bytes]) -> None:
        rows = [(e.id, e.identity, int(e.spam), e.taught, e.margin, int(e.pending), int(e.origin)) for e in entries]
        self._run_many("INSERT INTO lessons VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._run_many("INSERT INTO excerpts VALUES (?, ?, ?)", zip([e.id for e in entries], excerpts, strict=True))

    def update_lessons(self, entries: Iterable[Entry]) -> None:
        self._connection.executemany(
            "UPDATE lessons SET spam = ?, taught = ?, margin = ?, pending = ?, origin = ? WHERE owner = ? AND id = ?",
            [(int(e.spam), e.taught, e.margin, int(e.pending), int(e.origin), self.owner, e.id) for e in entries],
        )

    def mark_solved(self, lessons: Iterable[tuple[int, bool, float | None]]) -> None:
        """Clear `pending` on each (id, spam, margin), unless its label has changed meanwhile. None keeps its margin."""
        self._connection.executemany(
            "UPDATE lessons SET pending = 0, margin = coalesce(?, margin)"
            " WHERE owner = ? AND id = ? AND spam = ? AND pending = 1",
            ((margin, self.owner, id, int(spam)) for id, spam, margin in lessons),
        )

    def solve_again(self, origins: Iterable[Origin]) -> None:
        """Make the lessons of these origins pending, with no margin."""
        sql = "UPDATE lessons SET pending = 1, margin = NULL WHERE owner = ? AND origin = ?"
        self._run_many(sql, [(int(origin),) for origin in origins])

    def delete_lessons(self, ids: Sequence[int]) -> None:
        for table in ("lessons", "excerpts", "vectors"):
            self._run_many(f"DELETE FROM {table} WHERE owner = ? AND id = ?", [(id,) for id in ids])

    # The weights: a snapshot, and the steps taken since

    def snapshot(self) -> Sequence[bytes] | None:
        rows = self._select("SELECT support, weights FROM snapshots WHERE owner = ?")
        return rows[0] if rows else None

    def save_snapshot(self, support: bytes, weights: bytes) -> None:
        self._run("DELETE FROM snapshots WHERE owner = ?")
        self._run("INSERT INTO snapshots VALUES (?, ?, ?)", support, weights)

    def steps_from(self, first_id: int) -> list[bytes]:
        rows = self._select("SELECT changes FROM steps WHERE owner = ? AND id >= ? ORDER BY id", first_id)
        return [changes for (changes,) in rows]

    def add_step(self, id: int, changes: bytes) -> None:
        self._run("INSERT INTO steps VALUES (?, ?, ?)", id, changes)

    def keep_steps(self, first_id: int, before_id: int) -> None:
        self._run("DELETE FROM steps WHERE owner = ? AND (id < ? OR id >= ?)", first_id, before_id)

    # Facts

    def facts(self, kind: str) -> dict[str, str]:
        return dict(self._select("SELECT name, value FROM facts WHERE owner = ? AND kind = ?", kind))

    def fact_kinds(self) -> list[str]:
        return sorted(kind for (kind,) in self._select("SELECT DISTINCT kind FROM facts WHERE owner = ?"))

    def write_facts(self, kind: str, facts: Mapping[str, str]) -> None:
        self._run_many(
            "INSERT INTO facts VALUES (?, ?, ?, ?)"
            " ON CONFLICT (owner, kind, name) DO UPDATE SET value = excluded.value",
            [(kind, name, value) for name, value in facts.items()],
        )

    def delete_facts(self, kind: str, names: Iterable[str]) -> None:
        self._run_many("DELETE FROM facts WHERE owner = ? AND kind = ? AND name = ?", [(kind, name) for name in names])


_ENTRIES = "SELECT id, identity, spam, taught, margin, pending, origin FROM lessons WHERE owner = ?"


def _entry(row: Sequence[Any]) -> Entry:
    id, identity, spam, taught, margin, pending, origin = row
    return Entry(id, bytes(identity), bool(spam), taught, margin, bool(pending), Origin(origin))


def _manifest(state: str) -> Manifest:
    try:
        return Manifest(**json.loads(state))
    except (ValueError, TypeError) as error:
        raise DamagedStore(f"The store is damaged. {DAMAGE_ADVICE}") from error
