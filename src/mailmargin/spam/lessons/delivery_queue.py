"""Delivered mail on its way to the store, so that no delivery waits for a write or fails with one."""

import atexit
import logging
import threading
import time
from collections import Counter, defaultdict

from mailmargin.spam.lessons import provisional
from mailmargin.spam.lessons.provisional import Delivered
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.message import Message
from mailmargin.spam.results import StoreError, Verdict
from mailmargin.spam.store import MemoryStore, Store, site_queries

_BATCH = 50  # Messages that are worth a write at once.
_GATHER_SECONDS = 2.0  # How long fewer wait. Each write makes every process check its models again.
_MAX_MESSAGES = 2000  # Held in memory. Any more are delivered, and not learned from.
_MAX_COUNTS = 100_000  # Pairs of a user and a verdict held in memory, while the store does not answer.
_REST = 20  # In a server, each write is followed by a pause this many times as long, which leaves the time to verdicts.
_CHECK_SECONDS = 0.0005  # A write also costs this for each user: their next message has to check their model again.
_MOST_CHECKS = 3000  # So that those add at most half a minute to the pause.
_PACE_SECONDS = 2.0  # A replay of old mail that is a batch ahead waits only for a write that began this recently,
_PACE_LOCK_SECONDS = 0.02  # and that has not been kept out of the store for longer than this.
_LOCK_SECONDS = 0.1  # On closing, how long to wait for a store that someone else is writing.
_WORK_SECONDS = 30.0  # And for a write that has begun. It takes under a second, unless code has to be compiled.


def _since(moment: float | None) -> float:
    """Seconds on the monotonic clock; 0 for None."""
    return 0.0 if moment is None else time.monotonic() - moment


class DeliveryQueue:
    """A thread writes what is noted, and ends when nothing is left. What it cannot write is lost.

    A store in memory is written by the caller instead, so that a trial gives the same result every time.
    """

    def __init__(self, store: Store) -> None:
        self.rests = False  # Whether to pause between writes, as a server must.
        self._store = store
        self._is_threaded = not isinstance(store, MemoryStore)
        self._noted: list[tuple[Replica, Delivered]] = []  # Each with the model that is to learn from it.
        self._counts: Counter[tuple[str, str]] = Counter()  # Of verdicts, by owner and label.
        self._lock = threading.Lock()  # Guards those two, and `_thread`.
        self._thread: threading.Thread | None = None
        self._flushing = threading.Lock()
        self._waiting_since: float | None = None  # On the monotonic clock, while the store has not let us in.
        self._has_failed = False
        self._full = threading.Event()
        self._hurry = threading.Event()  # Cuts a pause short.
        self._is_closing = False
        self._flush_began: float | None = None  # On the monotonic clock, during a flush.

    def note(self, own: Replica, message: Message, verdict: Verdict, leans: bool) -> None:
        """The mail of a user who leans teaches the main model, since such a user has too little to learn from."""
        if len(self._noted) >= _MAX_MESSAGES:
            return
        replica = own.main if leans and own.main is not None else own
        delivered = Delivered(message.identity, message.excerpt, verdict, time.time())
        with self._lock:
            self._noted.append((replica, delivered))
            is_full = len(self._noted) == _BATCH
            if self._is_threaded and self._thread is None:
                self._start()
        if is_full and self._is_threaded:
            self._full.set()
        elif is_full:
            self.flush()

    def count(self, owner: str, label: str, learns: bool) -> None:
        """Count a verdict for `spam stats`. Outside a server, a filter that `learns` nothing writes nothing either."""
        if not learns and not self.rests:
            return
        with self._lock:
            if len(self._counts) < _MAX_COUNTS:
                self._counts[owner, label] += 1
            if self._is_threaded and self._thread is None:
                self._start()

    def keep_pace(self) -> None:
        """Let the thread catch up with a replay of old mail, which would otherwise end before anything was learned."""
        while len(self._noted) >= _BATCH and (thread := self._thread) is not None and thread.is_alive():
            if _since(self._waiting_since) > _PACE_LOCK_SECONDS or _since(self._flush_began) > _PACE_SECONDS:
                return
            self._hurry.set()
            self._full.set()
            thread.join(_PACE_LOCK_SECONDS / 10)

    def flush(self) -> None:
        """Write what has been noted, and learn from what is ripe."""
        with self._flushing:
            with self._lock:
                noted, self._noted = self._noted, []
                counts, self._counts = self._counts, Counter()
                self._full.clear()
            by_replica = defaultdict(list)
            for replica, delivered in noted:
                by_replica[replica].append(delivered)
            for replica, messages in by_replica.items():
                self._write(replica, messages)
            if counts:
                self._write_counts(counts)

    def close(self) -> None:
        """Write the rest, unless that means waiting for the store."""
        if (thread := self._thread) is None:
            return
        self._is_closing = True
        self._hurry.set()
        self._full.set()
        began = time.monotonic()
        while thread.is_alive() and _since(began) < _WORK_SECONDS and _since(self._waiting_since) < _LOCK_SECONDS:
            thread.join(_LOCK_SECONDS / 4)
        atexit.unregister(self.close)

    def _start(self) -> None:
        thread = threading.Thread(target=self._run, name="deliveries", daemon=True)
        try:
            thread.start()
        except RuntimeError:  # The process may have no more threads. The next delivery tries again.
            return
        self._thread = thread
        self._is_closing = False
        atexit.register(self.close)

    def _run(self) -> None:
        while True:
            if not self._is_closing:
                self._full.wait(_GATHER_SECONDS)
            self._hurry.clear()
            self._flush_began, cpu_before = time.monotonic(), time.thread_time()
            checks = min(len(self._counts), _MOST_CHECKS)  # About one for each user who is getting mail.
            self.flush()
            self._flush_began = None
            if self.rests and not self._is_closing:
                cost = time.thread_time() - cpu_before + checks * _CHECK_SECONDS
                self._hurry.wait(max(_REST * cost, _GATHER_SECONDS))
            with self._lock:
                if not self._noted and not self._counts:
                    self._thread = None
                    atexit.unregister(self.close)
                    return

    def _write_counts(self, counts: Counter[tuple[str, str]]) -> None:
        self._waiting_since = time.monotonic()
        try:
            with self._store.writing(site_queries.COUNTS) as connection:
                self._waiting_since = None
                site_queries.add_counts(connection, counts)
                site_queries.expire_counts(connection)
        except StoreError as error:
            logging.getLogger("mailmargin").debug("Verdicts were not counted. %s", error)
        finally:
            self._waiting_since = None

    def _write(self, replica: Replica, messages: list[Delivered]) -> None:
        self._waiting_since = time.monotonic()
        try:
            with replica.session() as session:
                self._waiting_since = None
                settings = replica.state.settings
                # It may have been turned off, or its owner deleted, since these were noted.
                if settings.learn_from_silence and session.manifest.lessons and not session.leans:
                    provisional.log_deliveries(session, messages)
                    provisional.learn_from_silence(session, settings)
            self._has_failed = False
        except Exception as error:  # Whatever it was, the mail has been delivered.
            if not self._has_failed:
                logging.getLogger("mailmargin").warning("Delivered mail is not being learned from. %s", error)
            self._has_failed = True
        finally:
            self._waiting_since = None
