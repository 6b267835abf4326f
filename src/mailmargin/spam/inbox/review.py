"""A filter and a mailbox under review. Two threads follow them in short turns, and give way to requests."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Self

from mailmargin.spam.filter import Filter
from mailmargin.spam.inbox.catalog import Catalog, Entry, Parsed, parse
from mailmargin.spam.inbox.mail.base import Delivery, Gone, Mail, News
from mailmargin.spam.inbox.scoreboard import Scoreboard
from mailmargin.spam.inbox.shifts import NEVER, Shifted, Shifts
from mailmargin.spam.message import identity_of
from mailmargin.spam.results import Status
from mailmargin.spam.verdicts.two_views import TwoViews
from mailmargin.support.errors import InputError, MailmarginError

# A turn behind the page ends at the first of these limits, so that a key never waits long for it.
_TURN_SECONDS = 0.015
_TURN_MESSAGES = 64
_TURN_BYTES = 512 * 1024
_QUIET_SECONDS = 0.02  # Requests come in runs, and the server's loop needs the interpreter to read and answer them.
_LABELS_WAIT_SECONDS = 0.4  # After a mark, so that reading all the lessons' labels does not slow its answer.
_CLOSING_SECONDS = 2  # A thread that is waiting for a server is left behind after this.

_log = logging.getLogger("mailmargin")


class Review:
    """Use everything here inside `with review.turn()`, except `read`."""

    def __init__(self, spam_filter: Filter, mail: Mail) -> None:
        self.filter = spam_filter
        self.mail = mail
        self._revision = spam_filter.revision
        self._status: Status | None = None
        self.catalog = Catalog()
        self.scores = Scoreboard(spam_filter, self.catalog)
        self.shifts = Shifts()
        self.loading = True
        self.version = 0  # Moves whenever the page might look different.
        self._problems: dict[str, str] = {}
        self._labels_due: float | None = None  # When to check the marks against the store.
        self._own_changes = 0
        self._is_half_added = False  # As after a full disk. More mail could then land in the wrong rows.
        self._lock = threading.Lock()
        self._next_in_line = threading.Lock()
        self._quiet_until = 0.0
        self._wake = threading.Event()
        self._closed = threading.Event()
        self._workers = [threading.Thread(target=work, daemon=True) for work in (self._watch, self._score)]

    def __enter__(self) -> Self:
        for worker in self._workers:
            worker.start()
        return self

    def __exit__(self, *failure: object) -> None:
        with self.turn():
            self._closed.set()
            self._wake.set()
            self.catalog.close()
        for worker in self._workers:
            worker.join(_CLOSING_SECONDS)

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._locked():
            try:
                yield
            finally:
                self._quiet_until = time.monotonic() + _QUIET_SECONDS

    @property
    def status(self) -> Status:
        if self._status is None:
            self._status = self.filter.status()
        return self._status

    @property
    def problem(self) -> str:
        problems = list(self._problems.values())
        if trouble := self.filter.judge().trouble:
            problems.append(f"Meaning is not read: {trouble}. Run: mailmargin spam meaning on")
        return " ".join(problems)

    @property
    def settled(self) -> bool:
        """Whether every margin and mark is known to be up to date."""
        return not self.scores.stale and self._labels_due is None

    def shifted(self) -> Shifted:
        """The verdicts that the filter has changed, among the messages that the user has not marked."""
        shifted = self.shifts.shifted(self.scores.bands())
        shifted.rounds[self.scores.marked | ~self.catalog.present] = NEVER
        return shifted

    def read(self, entry: Entry) -> bytes:
        """The message itself, checked, since a mail program may have put another in its place."""
        raw = self.mail.read(entry.key)
        if identity_of(raw) != entry.identity:
            raise InputError("The mailbox has just changed, and this message has not been found again yet.")
        return raw

    def notice_other_teachers(self) -> None:
        """Follow what another process, such as `spam learn` or the daemon, has done to the filter."""
        if self.filter.revision != self._revision:
            self._rerank([], labels_wait=0)

    def note_own_change(self, rows: Sequence[int]) -> None:
        """The page has changed the filter, on account of `rows`."""
        self._own_changes += 1
        # Another process may have taught it at the same moment, which the new revision would hide.
        self._rerank(rows, labels_wait=_LABELS_WAIT_SECONDS)

    def _rerank(self, rows: Sequence[int], labels_wait: float) -> None:
        self._revision = self.filter.revision
        self._status = None
        if self._labels_due is None:
            self._labels_due = time.monotonic() + labels_wait
        identities = {self.catalog.entries[row].identity for row in rows}
        copies = [copy for identity in identities for copy in self.catalog.copies[identity]]
        self.shifts.begin_round(self.scores.bands(), copies)
        self.scores.make_stale(copies)
        self.version += 1
        self._wake.set()

    # Following the mail

    def _watch(self) -> None:
        with closing(self.mail):
            while True:
                with self._reporting("Some mail could not be read"), closing(self.mail.news()) as news:
                    while not self._closed.is_set() and self._take_some(news):
                        pass
                if self.loading:
                    with self._workers_turn():
                        self.loading = False
                        self.version += 1
                if self._is_half_added or self._closed.wait(self.mail.pause_seconds):
                    break
            self._closed.wait()

    def _take_some(self, news: News) -> bool:
        """One turn's worth. Returns whether there may be more."""
        batch: list[Delivery | Gone] = []
        size = 0
        deadline = time.perf_counter() + _TURN_SECONDS
        try:
            for item in news:
                batch.append(item)
                if isinstance(item, Delivery):
                    size += len(item.raw or b"")
                if len(batch) == _TURN_MESSAGES or size > _TURN_BYTES or time.perf_counter() > deadline:
                    return True
            return False
        finally:
            if batch:  # Even after a failure, since the source will not report these again.
                self._add(batch)

    def _add(self, batch: Sequence[Delivery | Gone]) -> None:
        # Parsing waits for the turn, and so gives way to requests, unless the sentence model needs the excerpts first.
        arrivals: Iterable[Parsed] = (parse(item) for item in batch if isinstance(item, Delivery))
        if self._reads_meaning():
            arrivals = list(arrivals)
            self._read_ahead(parsed.excerpt for parsed in arrivals if parsed.entry.identity is not None)
        with self._workers_turn():
            if self._closed.is_set():
                return
            self._is_half_added = True
            for item in batch:
                if isinstance(item, Gone):
                    self.catalog.remove(item.key)
            self.catalog.extend(list(arrivals))
            self.scores.score_new_rows()
            self._is_half_added = False
            self.version += 1

    # Following the filter

    def _score(self) -> None:
        while not self._closed.is_set():
            self._wake.clear()
            with self._reporting("The mail could not be ranked again"):
                while not self.settled and not self._closed.is_set():
                    self._check_labels()
                    self._score_some()
            self._wake.wait(None if self.settled else self.mail.pause_seconds)

    def _score_some(self) -> None:
        if not self.scores.stale:
            time.sleep(_TURN_SECONDS)
            return
        if reads_meaning := self._reads_meaning():
            with self._workers_turn():
                excerpts = [] if self._closed.is_set() else self.scores.next_excerpts()
            self._read_ahead(excerpts)
        with self._workers_turn():
            if self._closed.is_set():
                return
            if reads_meaning:
                self.scores.score_next()
            else:
                self.scores.catch_up(_TURN_SECONDS)
            self.version += 1

    def _check_labels(self) -> None:
        """Reading many lessons' labels is slow, so it is done between turns, and again if a mark overtakes it."""
        if self._labels_due is None or time.monotonic() < self._labels_due:
            return
        own_changes, revision = self._own_changes, self._revision
        taught, inferred = self.filter.taught_labels(), self.filter.inferred_identities()
        with self._workers_turn():
            if own_changes == self._own_changes:
                self.scores.note_marks(taught, inferred)
                self.version += 1
            is_current = own_changes == self._own_changes and revision == self._revision
            self._labels_due = None if is_current else time.monotonic() + _LABELS_WAIT_SECONDS

    # Taking turns

    def _reads_meaning(self) -> bool:
        return isinstance(self.filter.judge(), TwoViews)

    def _read_ahead(self, excerpts: Iterable[bytes]) -> None:
        """The sentence model needs a turn's time for one message, so it runs between turns. Its vectors are kept."""
        judge = self.filter.judge()
        for excerpt in excerpts:
            if self._closed.is_set():
                return
            judge.ready_for(excerpt)

    def _workers_turn(self) -> AbstractContextManager[None]:
        time.sleep(max(0.0, self._quiet_until - time.monotonic()))
        return self._locked()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # A plain lock would let a worker take it straight back. Whoever holds the outer one is served next.
        with self._next_in_line:
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def _reporting(self, failure: str) -> Iterator[None]:
        """What goes wrong behind the page is shown on it, until the same work succeeds."""
        try:
            yield
        except Exception as error:
            problem = f"{failure}: {error}"
            if self._problems.get(failure) != problem and not self._closed.is_set():
                _log.error("%s", problem, exc_info=not isinstance(error, MailmarginError | OSError))
            self._problems[failure] = problem
        else:
            self._problems.pop(failure, None)
