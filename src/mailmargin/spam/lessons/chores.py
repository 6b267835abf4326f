"""Upkeep that a reader finds to be due. It runs beside the verdicts, and in one process at a time."""

import logging
import threading
import time
from collections.abc import Callable

from mailmargin.spam.results import StoreError
from mailmargin.spam.store import MemoryStore, Store

_RETRY_SECONDS = 60  # After a failure, such as a full disk, so that the same work is not done in vain at every verdict.


class Chores:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()
        self._not_before = 0.0

    def start(self, chore: Callable[[], None]) -> None:
        """Do it, unless any process is at a chore. That one's write then makes every reader look again."""
        if isinstance(self._store, MemoryStore):  # A trial must give the same result every time.
            chore()
            return
        with self._lock:
            if time.monotonic() < self._not_before or (self._thread is not None and self._thread.is_alive()):
                return
            self._thread = threading.Thread(target=self._run, args=(chore,), name="chores")
            self._thread.start()

    def finish(self) -> None:
        if (thread := self._thread) is not None:
            thread.join()

    def _run(self, chore: Callable[[], None]) -> None:
        try:
            with self._store.upkeep_turn(wait=False) as is_ours:
                if is_ours:
                    chore()
        except StoreError as error:
            self._not_before = time.monotonic() + _RETRY_SECONDS
            logging.getLogger("mailmargin").warning("Upkeep of the store has to wait. %s", error)
