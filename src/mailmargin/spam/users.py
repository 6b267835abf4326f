"""The filters of many users, for a server: loaded on demand, and evicted when they take too much memory."""

import threading
from collections import OrderedDict
from typing import Self

from mailmargin.spam.filter import Filter
from mailmargin.spam.results import UserSummary
from mailmargin.spam.store import Store, find_home, open_store, site_queries
from mailmargin.spam.store.queries import MAIN, Queries, manifests
from mailmargin.spam.user_names import user_name
from mailmargin.spam.verdicts.judge import Judge
from mailmargin.spam.verdicts.status import moment
from mailmargin.support.files import StrPath

_OVERHEAD = 8192  # Bytes for a filter, beside its model.
_MAX_STRANGERS = 2000  # Names with nothing stored, such as guessed addresses. They must not evict real users.


class _Cache:
    """Filters by name, least recently used first, each with a size."""

    def __init__(self, capacity: int) -> None:
        self._filters: OrderedDict[str, tuple[Filter, int]] = OrderedDict()
        self._room = capacity

    def pop(self, name: str) -> Filter | None:
        spam_filter, size = self._filters.pop(name, (None, 0))
        self._room += size
        return spam_filter

    def add(self, name: str, spam_filter: Filter, size: int) -> None:
        while self._room < size and self._filters:
            self.pop(next(iter(self._filters)))
        self._filters[name] = spam_filter, size
        self._room -= size


class Filters:
    """All of them share one store and one copy of the main model. Safe to share between threads."""

    def __init__(
        self, home: StrPath | None = None, *, store: Store | str | None = None, memory: int = 512 << 20
    ) -> None:
        self.home = find_home(home)
        self._store = store if isinstance(store, Store) else open_store(self.home, store)
        self._main = Filter(self.home, store=self._store)
        self._main.deliveries.rests = True
        self._known, self._strangers = _Cache(memory), _Cache(_MAX_STRANGERS)
        self._lock = threading.Lock()

    def get(self, user: str | None = None) -> Filter:
        """A user's filter, loaded and current, or the main one. Do not close it."""
        if user is None:
            return self._main
        name = user_name(user)
        spam_filter = self._touch(name) or self._main.for_user(name)
        spam_filter.judge()
        self._touch(name, spam_filter)
        return spam_filter

    def ready(self, user: str | None = None) -> Judge | None:
        """What that filter classifies with, if it can be had without waiting for the store."""
        spam_filter = self._main if user is None else self._touch(user_name(user))
        return None if spam_filter is None else spam_filter.judge_if_ready()

    def users(self) -> list[UserSummary]:
        with self._store.reading() as connection:
            stored = manifests(connection)
        return [UserSummary(name, a.spam, a.ham, moment(a.last_lesson)) for name, a in stored.items() if name != MAIN]

    def delete(self, user: str) -> bool:
        """Erase a user's lessons, senders, settings and counts. Returns False if there were none."""
        name = user_name(user)
        with self._store.reading() as connection:
            if not Queries(connection, name).manifest().revision and not site_queries.has_counts(connection, name):
                return False
        with self._store.writing(name) as connection:
            Queries(connection, name).delete_owner()
        self._main.pool.drop_user(name)
        self._main.meaning.erase_delivered()
        self._store.erase_deleted()
        with self._lock:
            self._known.pop(name)
        return True

    def close(self) -> None:
        self._main.close()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _touch(self, name: str, otherwise: Filter | None = None) -> Filter | None:
        """The cached filter, or else `otherwise`, filed as the most recently used and at the size that it has now."""
        with self._lock:
            spam_filter = self._known.pop(name) or self._strangers.pop(name) or otherwise
            if spam_filter is not None and (size := spam_filter.nbytes):
                self._known.add(name, spam_filter, size + _OVERHEAD)
            elif spam_filter is not None:
                self._strangers.add(name, spam_filter, 1)
            return spam_filter
