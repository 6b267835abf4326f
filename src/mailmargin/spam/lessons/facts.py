"""Named strings that are kept beside an owner's lessons."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.store.queries import Queries, new_token
from mailmargin.support.errors import InputError

MAX_FACT_NAME_BYTES = 1500  # Well inside what an entry of a PostgreSQL index may take.
MAX_FACT_LENGTH = 50_000  # Characters, so that it fits on a line of an export however it is escaped.


def check_fact(kind: str, name: str, value: str) -> None:
    """Refuse what one of the databases could not hold, or an export could not carry."""
    if (
        len(f"{kind}{name}".encode()) > MAX_FACT_NAME_BYTES
        or len(value) > MAX_FACT_LENGTH
        or "\0" in kind + name + value
    ):
        raise InputError(f"Cannot store {name[:40]!r}: it is too long, or is not text.")


class Facts:
    """Named strings that are kept, exported and deleted with an owner's lessons: accepted senders, for one."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica

    def read(self, kind: str) -> dict[str, str]:
        with self._replica.reading() as queries:
            return queries.facts(kind)

    def write(self, kind: str, facts: Mapping[str, str]) -> None:
        for name, value in facts.items():
            check_fact(kind, name, value)
        with self._changing() as queries:
            queries.write_facts(kind, facts)

    def delete(self, kind: str, names: Iterable[str]) -> None:
        with self._changing() as queries:
            queries.delete_facts(kind, names)

    @contextmanager
    def _changing(self) -> Iterator[Queries]:
        with self._replica.session(with_model=False) as session:
            yield session.queries
            session.manifest = session.manifest._replace(facts=new_token())
