"""What every group of queries shares: statements whose first parameter is the owner of the rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mailmargin.spam.store.base import SqlConnection

_KEYS_AT_ONCE = 500  # Parameters in one statement. Older SQLite allows 999.


class OwnedRows:
    """One owner's rows, inside one transaction."""

    def __init__(self, connection: SqlConnection, owner: str) -> None:
        self._connection = connection
        self.owner = owner

    @property
    def connection(self) -> SqlConnection:
        """For statements about the whole site, in the same transaction."""
        return self._connection

    def _run(self, sql: str, *values: object) -> Any:
        return self._connection.execute(sql, (self.owner, *values))

    def _select(self, sql: str, *values: object) -> list[Any]:
        return self._run(sql, *values).fetchall()

    def _run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(sql, [(self.owner, *row) for row in rows])

    def _among(self, sql: str, keys: Sequence[object]) -> Iterator[Any]:
        """The rows of a statement that ends in `IN`, for any number of keys."""
        for first in range(0, len(keys), _KEYS_AT_ONCE):
            some = keys[first : first + _KEYS_AT_ONCE]
            yield from self._select(f"{sql} ({','.join('?' * len(some))})", *some)
