"""The statements about delivered mail: a short log of it, and the features of what may be a provisional lesson."""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from mailmargin.spam.store.owned_rows import OwnedRows


class Stage(IntEnum):
    """What has become of a delivery. The numbers are stored."""

    IGNORED = -1  # A near copy of recent mail, or not yet seen delivered. It is not even evidence of a habit.
    LOGGED = 0  # It teaches nothing, and its features are not kept.
    WAITING = 1  # For its owner to have had a chance to correct it.
    HAM = 2  # A provisional lesson.
    SPAM = 3


class Delivery(NamedTuple):
    """A delivered message. None of this is readable text."""

    id: int
    identity: bytes
    delivered: float  # Seconds since 1970.
    margin: float
    verdict: str  # Empty for a message that was taught before its delivery was logged.
    taught_spam: bool | None = None  # The label of a real lesson that came later, if one did.
    stage: Stage = Stage.LOGGED
    sketch: bytes = b""  # For finding near copies.

    @property
    def is_provisional(self) -> bool:
        return self.stage >= Stage.HAM

    @property
    def has_features(self) -> bool:
        return self.stage >= Stage.WAITING

    def retired(self) -> "Delivery":
        """The same, when it no longer teaches anything."""
        return self._replace(stage=min(self.stage, Stage.LOGGED))


class History(NamedTuple):
    """The latest deliveries, oldest first. Only the owner's own lessons count, and not those of a site's users."""

    margins: np.ndarray
    junked: np.ndarray
    unsure: np.ndarray
    dragged: np.ndarray  # Not junked, and since taught as spam.
    rescued: np.ndarray  # Junked, and since taught as ham.
    taught: np.ndarray  # Given a label by a person.


_BY_A_PERSON = "0, 1, 2"  # The origins that are not inferred.
_DELIVERIES = (
    "SELECT id, identity, delivered, margin, verdict, taught_spam, stage, sketch FROM deliveries WHERE owner = ?"
)


class DeliveryQueries(OwnedRows):
    def last_id(self) -> int:
        """0 if the log is empty."""
        return self._select("SELECT max(id) FROM deliveries WHERE owner = ?")[0][0] or 0

    def find(self, identities: Sequence[bytes]) -> dict[bytes, Delivery]:
        rows = self._among(f"{_DELIVERIES} AND identity IN", identities)
        return {delivery.identity: delivery for delivery in map(_delivery, rows)}

    def after(self, id: int, limit: int) -> list[Delivery]:
        return list(map(_delivery, self._select(f"{_DELIVERIES} AND id > ? ORDER BY id LIMIT ?", id, limit)))

    def waiting(self) -> list[Delivery]:
        """Oldest first."""
        return list(map(_delivery, self._select(f"{_DELIVERIES} AND stage = ? ORDER BY id", int(Stage.WAITING))))

    def provisional(self) -> list[Delivery]:
        """Oldest first."""
        return sorted(map(_delivery, self._select(f"{_DELIVERIES} AND stage >= ?", int(Stage.HAM))))

    def provisional_count(self) -> int:
        return self._select("SELECT count(*) FROM deliveries WHERE owner = ? AND stage >= ?", int(Stage.HAM))[0][0]

    def latest_sketched(self, limit: int) -> list[Delivery]:
        sql = f"{_DELIVERIES} AND length(sketch) > 0 ORDER BY id DESC LIMIT ?"
        return list(map(_delivery, self._select(sql, limit)))

    def id_before_latest(self, count: int) -> int:
        """The id of the delivery that so many others have followed, ignored ones aside; 0 if there is none."""
        sql = "SELECT id FROM deliveries WHERE owner = ? AND stage <> ? ORDER BY id DESC LIMIT 1 OFFSET ?"
        rows = self._select(sql, int(Stage.IGNORED), count)
        return rows[0][0] if rows else 0

    def keeps_features_from_before(self, seconds: float) -> bool:
        sql = "SELECT id FROM deliveries WHERE owner = ? AND stage >= ? AND delivered < ? LIMIT 1"
        return bool(self._select(sql, int(Stage.WAITING), seconds))

    def counts_since(self, seconds: float) -> tuple[int, int]:
        """Of the later deliveries, how many have had no real lesson, and how many are provisional ones."""
        sql = "SELECT stage, count(*) FROM deliveries WHERE owner = ? AND delivered > ? AND taught_spam IS NULL"
        counts = dict(self._select(f"{sql} AND stage >= 0 GROUP BY stage", seconds))
        return sum(counts.values()), counts.get(Stage.HAM, 0) + counts.get(Stage.SPAM, 0)

    def history(self, limit: int) -> History:
        rows = self._select(
            f"""SELECT deliveries.margin, CASE verdict WHEN 'spam' THEN 1 WHEN 'ham' THEN -1 ELSE 0 END,
                    coalesce(lessons.spam, -1), CASE WHEN origin IN ({_BY_A_PERSON}) THEN 1 ELSE 0 END
                FROM deliveries LEFT JOIN lessons USING (owner, identity)
                WHERE owner = ? AND stage <> ? ORDER BY deliveries.id DESC LIMIT ?""",
            int(Stage.IGNORED),
            limit,
        )
        margins, verdicts, taught_spam, by_a_person = np.array(rows[::-1], np.float64).reshape(-1, 4).T
        junked = verdicts > 0
        dragged, rescued = ~junked & (taught_spam == 1), junked & (taught_spam == 0)
        return History(margins, junked, verdicts == 0, dragged, rescued, by_a_person > 0)

    def features(self, ids: Sequence[int]) -> dict[int, bytes]:
        return dict(self._among("SELECT id, features FROM delivery_features WHERE owner = ? AND id IN", ids))

    def labelled_features(self, ids: Sequence[int]) -> list[tuple[int, bool, bytes]]:
        """(id, spam, features) for those of `ids` that are provisional lessons."""
        sql = "SELECT id, stage, features FROM deliveries JOIN delivery_features USING (owner, id) WHERE owner = ?"
        rows = self._among(f"{sql} AND id IN", ids)
        return [(id, stage == Stage.SPAM, features) for id, stage, features in rows if stage >= Stage.HAM]

    def save(self, deliveries: Sequence[Delivery]) -> None:
        """Add or change them. One that is only logged loses its features."""
        logged = [delivery.id for delivery in deliveries if not delivery.has_features]
        self._run_many("DELETE FROM delivery_features WHERE owner = ? AND id = ?", [(id,) for id in logged])
        self._run_many(
            "INSERT INTO deliveries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (owner, id) DO UPDATE"
            " SET taught_spam = excluded.taught_spam, stage = excluded.stage, sketch = excluded.sketch",
            map(_row, deliveries),
        )

    def save_features(self, features: Mapping[int, bytes]) -> None:
        self._run_many("INSERT INTO delivery_features VALUES (?, ?, ?) ON CONFLICT DO NOTHING", features.items())

    def delete(self, ids: Iterable[int]) -> None:
        rows = [(id,) for id in ids]
        for table in ("deliveries", "delivery_features"):
            self._run_many(f"DELETE FROM {table} WHERE owner = ? AND id = ?", rows)

    def cut_log(self, most: int, before_seconds: float) -> None:
        """Cut the deliveries with no features to both limits. Ignored ones cannot push the others out."""
        sql = "DELETE FROM deliveries WHERE owner = ? AND stage = ? AND (id <= ? OR delivered < ?)"
        self._run(sql, int(Stage.IGNORED), self.last_id() - most, before_seconds)
        self._run(sql, int(Stage.LOGGED), self.id_before_latest(most), before_seconds)

    def delete_all(self) -> None:
        for table in ("deliveries", "delivery_features"):
            self._run(f"DELETE FROM {table} WHERE owner = ?")


def _delivery(row: Sequence[Any]) -> Delivery:
    id, identity, delivered, margin, verdict, taught_spam, stage, sketch = row
    return Delivery(id, identity, delivered, margin, verdict, _optional_bool(taught_spam), Stage(stage), sketch)


def _row(delivery: Delivery) -> tuple[object, ...]:
    taught_spam = None if delivery.taught_spam is None else int(delivery.taught_spam)
    return *delivery[:5], taught_spam, int(delivery.stage), delivery.sketch


def _optional_bool(value: int | None) -> bool | None:
    return None if value is None else bool(value)
