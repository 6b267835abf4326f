"""The statements that look across a site's users: daily counts, and pooled lessons."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import NamedTuple

from mailmargin.spam.store.base import SqlConnection
from mailmargin.spam.store.queries import MAIN, Origin

# What to lock while writing many users' counts. No user can have this name, since theirs are in lower case.
COUNTS = "COUNTS"
_COUNTED_DAYS = 400  # Enough to set a month beside the same month a year ago.


class Occasion(NamedTuple):
    """What is counted."""

    owner: str
    day: str  # As in 2026-03-19.
    event: str  # A verdict, "drags" or "rescues".


class Vote(NamedTuple):
    """A correction that a user made."""

    user: str
    identity: bytes
    spam: bool
    excerpt: bytes
    is_spent: bool  # It backs a pooled lesson already.


class Backing(NamedTuple):
    """One of the votes for which the main model was given a lesson."""

    identity: bytes  # Of the main model's lesson.
    spam: bool
    user: str
    is_author: bool  # The lesson is a copy of this user's message.
    stands: bool  # The user still has their lesson, with that label.


class PooledRow(NamedTuple):
    """A backing as it is stored."""

    identity: bytes
    spam: bool
    backer: str
    backer_identity: bytes


def add_counts(connection: SqlConnection, counts: Mapping[tuple[str, str], int]) -> None:
    """Add to today's count of each (owner, event)."""
    today = date.today().isoformat()
    connection.executemany(
        "INSERT INTO activity VALUES (?, ?, ?, ?)"
        " ON CONFLICT (day, owner, event) DO UPDATE SET total = activity.total + excluded.total",
        [(owner, today, event, total) for (owner, event), total in counts.items()],
    )


def take_back_count(connection: SqlConnection, occasion: Occasion) -> None:
    connection.execute(
        "UPDATE activity SET total = total - 1 WHERE owner = ? AND day = ? AND event = ? AND total > 0", occasion
    )


def counts_from(connection: SqlConnection, first_day: str) -> dict[Occasion, int]:
    rows = connection.execute("SELECT owner, day, event, total FROM activity WHERE day >= ?", (first_day,))
    return {Occasion(owner, day, event): total for owner, day, event, total in rows}


def has_counts(connection: SqlConnection, owner: str) -> bool:
    return connection.execute("SELECT 1 FROM activity WHERE owner = ? LIMIT 1", (owner,)).fetchone() is not None


def expire_counts(connection: SqlConnection) -> None:
    connection.execute("DELETE FROM activity WHERE day < ?", ((date.today() - timedelta(_COUNTED_DAYS)).isoformat(),))


def latest_votes(connection: SqlConnection, since: float, most_each: int, most: int) -> list[Vote]:
    """Oldest first. `most_each` keeps one user from crowding out the rest."""
    rows = connection.execute(
        """SELECT owner, identity, spam, excerpt,
            EXISTS (SELECT 1 FROM pooled WHERE backer = latest.owner AND backer_identity = latest.identity)
        FROM (
            SELECT * FROM (
                SELECT owner, id, identity, spam, taught,
                    row_number() OVER (PARTITION BY owner ORDER BY id DESC) AS place
                FROM lessons
                WHERE owner IN (SELECT owner FROM accounts WHERE owner <> ?) AND origin IN (?, ?, ?) AND taught > ?
            ) AS corrections
            WHERE place <= ? ORDER BY taught DESC LIMIT ?
        ) AS latest JOIN excerpts USING (owner, id)
        ORDER BY taught""",
        (MAIN, int(Origin.TAUGHT), int(Origin.PICKED), int(Origin.CONFIRMED), since, most_each, most),
    )
    return [
        Vote(user, bytes(identity), bool(spam), bytes(excerpt), bool(is_spent))
        for user, identity, spam, excerpt, is_spent in rows
    ]


def add_backings(connection: SqlConnection, identity: bytes, votes: Iterable[Vote]) -> None:
    add_pooled_rows(connection, [PooledRow(identity, vote.spam, vote.user, vote.identity) for vote in votes])


def add_pooled_rows(connection: SqlConnection, rows: Iterable[PooledRow]) -> None:
    connection.executemany(
        "INSERT INTO pooled VALUES (?, ?, ?, ?) ON CONFLICT (identity, backer) DO NOTHING",
        [(row.identity, int(row.spam), row.backer, row.backer_identity) for row in rows],
    )


def pooled_rows(connection: SqlConnection) -> list[PooledRow]:
    rows = connection.execute("SELECT identity, spam, backer, backer_identity FROM pooled")
    return [PooledRow(bytes(identity), bool(spam), backer, bytes(theirs)) for identity, spam, backer, theirs in rows]


def backings(connection: SqlConnection, user: str | None) -> list[Backing]:
    """Every backing of the lessons that `user` backs, or with None of all pooled lessons."""
    sql = """SELECT identity, spam, backer, backer_identity = identity, EXISTS (
            SELECT 1 FROM lessons
            WHERE owner = pooled.backer AND lessons.identity = pooled.backer_identity AND lessons.spam = pooled.spam
        ) FROM pooled"""
    if user is None:
        rows = connection.execute(sql)
    else:
        rows = connection.execute(f"{sql} WHERE identity IN (SELECT identity FROM pooled WHERE backer = ?)", (user,))
    return [
        Backing(bytes(identity), bool(spam), backer, bool(is_author), bool(stands))
        for identity, spam, backer, is_author, stands in rows
    ]


def is_pooled(connection: SqlConnection, identity: bytes) -> bool:
    return connection.execute("SELECT 1 FROM pooled WHERE identity = ? LIMIT 1", (identity,)).fetchone() is not None


def pooled_count(connection: SqlConnection) -> int:
    return connection.execute("SELECT count(DISTINCT identity) FROM pooled").fetchone()[0]


def delete_backings(connection: SqlConnection, identities: Iterable[bytes]) -> None:
    connection.executemany("DELETE FROM pooled WHERE identity = ?", [(identity,) for identity in identities])


def delete_backer(connection: SqlConnection, user: str) -> None:
    connection.execute("DELETE FROM pooled WHERE backer = ?", (user,))
