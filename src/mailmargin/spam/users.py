"""The filters of many users, for a server: loaded on demand, and evicted when they take too much memory."""

import threading
from collections import OrderedDict
from typing import Self

from mailmargin.spam.filter import Filter, user_name
from mailmargin.spam.judge import Judge
from mailmargin.spam.results import UserSummary
from mailmargin.spam.status import moment
from mailmargin.spam.store import Store, find_home, open_store
from mailmargin.spam.store.ledger import MAIN, Ledger, accounts
from mailmargin.support.files import StrPath

_OVERHEAD = 8192  # Bytes for any cached user, which also bounds the number of those with no lessons.


class Filters:
    """All of them share one store and one copy of the main model. Safe to share between threads."""

    def __init__(
        self, home: StrPath | None = None, *, store: Store | str | None = None, memory: int = 512 << 20
    ) -> None:
        self.home = find_home(home)
        self._store = store if isinstance(store, Store) else open_store(self.home, store)
        self._main = Filter(self.home, store=self._store)
        self._cached: OrderedDict[str, tuple[Filter, int]] = OrderedDict()
        self._memory, self._used = memory, 0
        self._lock = threading.Lock()

    def get(self, user: str | None = None) -> Filter:
        """A user's filter, loaded and current, or the main one. Do not close it."""
        if user is None:
            return self._main
        name = user_name(user)
        with self._lock:
            if name not in self._cached:
                self._cached[name] = self._main.for_user(name), 0
            spam_filter = self._cached[name][0]
        try:
            spam_filter.judge()
        finally:
            self._touch(name)
        return spam_filter

    def ready(self, user: str | None = None) -> Judge | None:
        """What that filter classifies with, if it can be had without waiting for the store."""
        spam_filter = self._main if user is None else self._touch(user_name(user))
        return None if spam_filter is None else spam_filter.judge_if_ready()

    def users(self) -> list[UserSummary]:
        with self._store.reading() as connection:
            stored = accounts(connection)
        return [UserSummary(name, a.spam, a.ham, moment(a.last_lesson)) for name, a in stored.items() if name != MAIN]

    def delete(self, user: str) -> bool:
        """Erase a user's lessons, senders and settings. Returns False if there were none."""
        name = user_name(user)
        with self._store.reading() as connection:
            if not Ledger(connection, name).account().revision:
                return False
        with self._store.writing(name) as connection:
            Ledger(connection, name).delete_owner()
        self._store.erase_deleted()
        with self._lock:
            self._used -= self._cached.pop(name, (None, 0))[1]
        return True

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _touch(self, name: str) -> Filter | None:
        """Note a use of a cached filter and its size now, and evict the least recently used."""
        with self._lock:
            if name not in self._cached:
                return None
            spam_filter, before = self._cached[name]
            size = spam_filter.nbytes + _OVERHEAD
            self._cached[name] = spam_filter, size
            self._cached.move_to_end(name)
            self._used += size - before
            while self._used > self._memory and len(self._cached) > 1:
                self._used -= self._cached.popitem(last=False)[1][1]
            return spam_filter
