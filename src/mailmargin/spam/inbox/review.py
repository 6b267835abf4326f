"""A filter and a mailbox under review. A thread reads and scores the mail in short turns, and gives way to requests."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Self

from mailmargin.spam.filter import Filter
from mailmargin.spam.inbox.catalog import Catalog, parse
from mailmargin.spam.inbox.mail import Delivery, Mail
from mailmargin.spam.inbox.scoreboard import Scoreboard
from mailmargin.spam.message import read_message
from mailmargin.spam.results import Status
from mailmargin.support.errors import InputError, MailmarginError

_TURN_SECONDS = 0.015
_TURN_MESSAGES, _TURN_BYTES = 64, 512 * 1024
_QUIET_SECONDS = 0.02  # Requests come in runs, and the server's loop needs the interpreter to read and answer them.
_ANSWER_SECONDS = 0.03  # What a change spends on scoring before it answers.

_log = logging.getLogger("mailmargin")


class Review:
    """Use everything here inside `with review.turn()`."""

    def __init__(self, spam_filter: Filter, mail: Mail) -> None:
        self.filter, self.mail = spam_filter, mail
        self._revision = spam_filter.revision
        self._status: Status | None = None
        self.catalog = Catalog()
        self.scores = Scoreboard(spam_filter, self.catalog)
        self.loading = True
        self.problem = ""
        self.version = 0  # Moves whenever the page might look different.
        self._lock, self._next_in_line = threading.Lock(), threading.Lock()
        self._quiet_until = 0.0
        self._wake = threading.Event()
        self._closed = False
        self._worker = threading.Thread(target=self._work, name="inbox", daemon=True)

    def __enter__(self) -> Self:
        self._worker.start()
        return self

    def __exit__(self, *failure: object) -> None:
        with self.turn():
            self._closed = True
            self._wake.set()
            self.catalog.close()
            self.mail.close()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._locked():
            try:
                yield
            finally:
                self._quiet_until = time.monotonic() + _QUIET_SECONDS

    def _workers_turn(self) -> AbstractContextManager[None]:
        time.sleep(max(0.0, self._quiet_until - time.monotonic()))
        return self._locked()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # A plain lock would let the worker take it straight back. Whoever holds the outer one is served next.
        with self._next_in_line:
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()

    @property
    def status(self) -> Status:
        if self._status is None:
            self._status = self.filter.status()
        return self._status

    def read(self, row: int) -> bytes:
        """The message itself, checked, since a mail program may have put another in its place."""
        entry = self.catalog.entries[row]
        raw = self.mail.read(entry.ref)
        if read_message(raw).identity != entry.identity:
            raise InputError("The mailbox has changed since it was read. Start `mailmargin spam inbox` again.")
        return raw

    def notice_other_teachers(self) -> None:
        """Follow what another process, such as `spam learn` or the daemon, has done to the filter."""
        if self.filter.revision != self._revision:
            self.scores.reload_marks()
            self.rerank([], rules_changed=True)

    def rerank(self, touched: Sequence[int], *, rules_changed: bool = False) -> None:
        """The filter has changed. Score what matters most now, and leave the rest to the worker."""
        self._revision, self._status = self.filter.revision, None
        self.scores.make_stale(touched, rules_changed=rules_changed)
        self.scores.catch_up(_ANSWER_SECONDS)
        self.version += 1
        self._wake.set()

    def _work(self) -> None:
        with self._reporting("The rest of the mail could not be read"), closing(self.mail.deliveries()) as deliveries:
            while not self._closed and (batch := _take_some(deliveries)):
                self._add(batch)
                self._catch_up()
        with self._workers_turn():
            self.loading = False
            self.version += 1
        while not self._closed:
            with self._reporting("The mail could not be ranked again"):
                self._catch_up()
            self._wake.wait()
            self._wake.clear()

    def _add(self, batch: Sequence[Delivery]) -> None:
        with self._workers_turn():
            if not self._closed:
                self.catalog.extend([parse(delivery) for delivery in batch])
                self.scores.score_new_rows()
                self.version += 1

    def _catch_up(self) -> None:
        while True:
            with self._workers_turn():
                if self._closed or not self.scores.stale:
                    return
                self.scores.catch_up(_TURN_SECONDS)
                self.version += 1

    @contextmanager
    def _reporting(self, failure: str) -> Iterator[None]:
        """What goes wrong behind the page is shown on it."""
        try:
            yield
        except Exception as error:
            _log.error("%s: %s", failure, error, exc_info=not isinstance(error, MailmarginError | OSError))
            self.problem = f"{failure}: {error}"


def _take_some(deliveries: Iterator[Delivery]) -> list[Delivery]:
    batch, size, deadline = [], 0, time.perf_counter() + _TURN_SECONDS
    for delivery in deliveries:
        batch.append(delivery)
        size += len(delivery.raw or b"")
        if len(batch) == _TURN_MESSAGES or size > _TURN_BYTES or time.perf_counter() > deadline:
            break
    return batch
