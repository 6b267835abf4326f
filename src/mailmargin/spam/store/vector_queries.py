"""The statements about the second view: each lesson's sentence vector, and the SVM that was fitted to them.

A vector has its lesson's id, or minus that of its delivery. Its `spam` is the label that the SVM was given for it,
and is null until then.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from mailmargin.spam.store.delivery_queries import Stage
from mailmargin.spam.store.owned_rows import OwnedRows

_OF_LESSONS = "FROM vectors JOIN lessons USING (owner, id) WHERE owner = ?"
_OF_PROVISIONAL = f"""FROM deliveries JOIN vectors ON vectors.owner = deliveries.owner AND vectors.id = -deliveries.id
    WHERE deliveries.owner = ? AND stage >= {Stage.HAM:d}"""
_PROVISIONAL_LABEL = f"stage - {Stage.HAM:d}"


class VectorRow(NamedTuple):
    id: int
    spam: int | None
    margin: float | None  # The second view's, from before it was learned.
    vector: bytes


class VectorQueries(OwnedRows):
    def rows(self, ids: Sequence[int]) -> list[VectorRow]:
        sql = "SELECT id, spam, margin, vector FROM vectors WHERE owner = ? AND id IN"
        return sorted(VectorRow(*row) for row in self._among(sql, ids))

    def latest(self, limit: int) -> list[tuple[int, bytes]]:
        """(id, vector) of real lessons."""
        return self._select("SELECT id, vector FROM vectors WHERE owner = ? AND id > 0 ORDER BY id DESC LIMIT ?", limit)

    def margins(self, first_id: int) -> dict[int, float]:
        sql = "SELECT id, margin FROM vectors WHERE owner = ? AND id >= ? AND margin IS NOT NULL"
        return dict(self._select(sql, first_id))

    def labels(self, ids: Sequence[int]) -> dict[int, bool]:
        """Whether each of these is now spam. Those that are not lessons with a vector are left out."""
        real = self._among(f"SELECT id, lessons.spam {_OF_LESSONS} AND id IN", [id for id in ids if id > 0])
        sql = f"SELECT vectors.id, {_PROVISIONAL_LABEL} {_OF_PROVISIONAL} AND deliveries.id IN"
        provisional = self._among(sql, [-id for id in ids if id < 0])
        return {id: bool(spam) for id, spam in (*real, *provisional)}

    def latest_learned(self, spam: bool, limit: int) -> list[int]:
        sql = f"SELECT id {_OF_LESSONS} AND lessons.spam = ? AND vectors.spam = lessons.spam ORDER BY id DESC LIMIT ?"
        return [id for (id,) in self._select(sql, int(spam), limit)]

    def learned_count(self, spam: bool) -> int:
        return self._select("SELECT count(*) FROM vectors WHERE owner = ? AND id > 0 AND spam = ?", int(spam))[0][0]

    def lacking(self, spam: bool, among_latest: int) -> list[int]:
        """Which of the latest lessons of a label have no vector."""
        rows = self._select(
            """SELECT id FROM (SELECT owner, id FROM lessons WHERE owner = ? AND spam = ? ORDER BY id DESC LIMIT ?)
                AS latest LEFT JOIN vectors USING (owner, id) WHERE vectors.id IS NULL""",
            int(spam),
            among_latest,
        )
        return [id for (id,) in rows]

    def unlearned(self) -> list[tuple[int, int]]:
        """(id, spam) of the real lessons that the SVM has not been given with the label they have, oldest first."""
        differs = "coalesce(vectors.spam, -1) <> lessons.spam"
        return self._select(f"SELECT id, lessons.spam {_OF_LESSONS} AND {differs} ORDER BY id")

    def unlearned_provisional(self) -> list[int]:
        sql = f"SELECT vectors.id {_OF_PROVISIONAL} AND coalesce(vectors.spam, -1) <> {_PROVISIONAL_LABEL}"
        return [id for (id,) in self._select(sql)]

    def add(self, rows: Iterable[VectorRow]) -> None:
        self._run_many("INSERT INTO vectors VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def mark_learned(self, labels: Mapping[int, bool], margins: Mapping[int, float]) -> None:
        self._connection.executemany(
            "UPDATE vectors SET spam = ?, margin = ? WHERE owner = ? AND id = ?",
            [(int(spam), margins.get(id), self.owner, id) for id, spam in labels.items()],
        )

    def mark_all_unlearned(self) -> None:
        self._run("UPDATE vectors SET spam = NULL, margin = NULL WHERE owner = ?")

    def delete_retired(self) -> None:
        """A delivery keeps its vector only as long as its features."""
        self._run(
            """DELETE FROM vectors WHERE owner = ? AND id < 0 AND NOT EXISTS (SELECT 1 FROM delivery_features
                WHERE delivery_features.owner = vectors.owner AND delivery_features.id = -vectors.id)"""
        )

    def of_deliveries(self) -> list[int]:
        return [id for (id,) in self._select("SELECT id FROM vectors WHERE owner = ? AND id < 0")]

    def ids(self) -> list[int]:
        return [id for (id,) in self._select("SELECT id FROM vectors WHERE owner = ? ORDER BY id")]

    def delete(self, ids: Iterable[int]) -> None:
        self._run_many("DELETE FROM vectors WHERE owner = ? AND id = ?", [(id,) for id in ids])

    def delete_all(self) -> None:
        for table in ("vectors", "second_views"):
            self._run(f"DELETE FROM {table} WHERE owner = ?")

    def second_view(self) -> bytes | None:
        rows = self._select("SELECT state FROM second_views WHERE owner = ?")
        return rows[0][0] if rows else None

    def save_second_view(self, state: bytes) -> None:
        self._run(
            "INSERT INTO second_views VALUES (?, ?) ON CONFLICT (owner) DO UPDATE SET state = excluded.state", state
        )
