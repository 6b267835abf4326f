"""The statements about delivered mail: a short log of it, and the features of what may be a provisional lesson."""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from mailmargin.spam.store.owned_rows import OwnedRows


class Stage(IntEnum):
    """What has become of a delivery. The numbers are stored."""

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
    sketch: bytes = b""  # For finding near copies. Kept as long as the features are.

    @property
    def is_provisional(self) -> bool:
        return self.stage >= Stage.HAM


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

    def oldest_time(self) -> float | None:
        rows = self._select("SELECT delivered FROM deliveries WHERE owner = ? ORDER BY id LIMIT 1")
        return rows[0][0] if rows else None

    def count_since(self, seconds: float) -> int:
        return self._select("SELECT count(*) FROM deliveries WHERE owner = ? AND delivered > ?", seconds)[0][0]

    def outcomes(self, after_id: int) -> dict[tuple[str, bool | None], int]:
        """How many later deliveries had each pair of a verdict and `taught_spam`."""
        sql = "SELECT verdict, taught_spam, count(*) FROM deliveries WHERE owner = ? AND id > ? AND verdict <> ''"
        rows = self._select(f"{sql} GROUP BY verdict, taught_spam", after_id)
        return {(verdict, _optional_bool(taught_spam)): count for verdict, taught_spam, count in rows}

    def features(self, ids: Sequence[int]) -> dict[int, bytes]:
        return dict(self._among("SELECT id, features FROM delivery_features WHERE owner = ? AND id IN", ids))

    def labelled_features(self, ids: Sequence[int]) -> list[tuple[int, bool, bytes]]:
        """(id, spam, features) for those of `ids` that are provisional lessons."""
        sql = "SELECT id, stage, features FROM deliveries JOIN delivery_features USING (owner, id) WHERE owner = ?"
        rows = self._among(f"{sql} AND id IN", ids)
        return [(id, stage == Stage.SPAM, features) for id, stage, features in rows if stage >= Stage.HAM]

    def save(self, deliveries: Sequence[Delivery]) -> None:
        """Add or change them. One that is only logged loses its features."""
        logged = [delivery.id for delivery in deliveries if delivery.stage == Stage.LOGGED]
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

    def delete_logged(self, up_to_id: int, before_seconds: float) -> None:
        """Cut the log to both limits."""
        sql = "DELETE FROM deliveries WHERE owner = ? AND stage = ? AND (id <= ? OR delivered < ?)"
        self._run(sql, int(Stage.LOGGED), up_to_id, before_seconds)

    def delete_all(self) -> None:
        for table in ("deliveries", "delivery_features"):
            self._run(f"DELETE FROM {table} WHERE owner = ?")


def _delivery(row: Sequence[Any]) -> Delivery:
    id, identity, delivered, margin, verdict, taught_spam, stage, sketch = row
    return Delivery(id, identity, delivered, margin, verdict, _optional_bool(taught_spam), Stage(stage), sketch)


def _row(delivery: Delivery) -> tuple[object, ...]:
    taught_spam = None if delivery.taught_spam is None else int(delivery.taught_spam)
    sketch = b"" if delivery.stage == Stage.LOGGED else delivery.sketch
    return *delivery[:5], taught_spam, int(delivery.stage), sketch


def _optional_bool(value: int | None) -> bool | None:
    return None if value is None else bool(value)
