"""The filters as an event loop may call them. Whatever could wait runs in a thread, so it holds up nobody else."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from mailmargin.spam.filter import Filter
from mailmargin.spam.lessons import retention
from mailmargin.spam.message import Message, read_message
from mailmargin.spam.reading.headers import header_end, raw_fields
from mailmargin.spam.results import Label, StoreError
from mailmargin.spam.serve.close_calls import CloseCalls, is_slow
from mailmargin.spam.serve.health import Health
from mailmargin.spam.serve.logs import log
from mailmargin.spam.serve.metrics import LESSONS, VERDICTS, Metrics
from mailmargin.spam.serve.options import ServeOptions
from mailmargin.spam.store import find_home, open_store
from mailmargin.spam.store.queries import MAIN
from mailmargin.spam.user_names import user_name
from mailmargin.spam.users import Filters
from mailmargin.spam.verdicts.judge import Judge
from mailmargin.spam.verdicts.judged import Judged
from mailmargin.support.cores import usable_cores
from mailmargin.support.text import printable

T = TypeVar("T")

LABELS: dict[str, Label] = {"spam": "spam", "ham": "ham"}  # By the words that a client may send.

# A hop to a thread costs as much as scoring a typical message, so only a large one is worth it.
INLINE_BYTES = 256 * 1024
# How long a request waits for a store in trouble. Dovecot allows a Sieve program ten seconds.
PATIENCE_SECONDS = 5
_RETRY_SECONDS = 0.2  # Between tries at storing a lesson.
_THREADS = 4  # For scoring, and again for teaching. They mostly wait for the store.
_LOGGED_ID_LENGTH = 200  # Characters of a Message-ID, which the sender writes.


class Service:
    """What spamd and HTTP both offer, in one worker."""

    def __init__(self, options: ServeOptions, metrics: Metrics) -> None:
        self.metrics = metrics
        self._store = open_store(find_home(options.home), options.store)
        self._filters = Filters(options.home, store=self._store, memory=options.cache_bytes // options.workers)
        self._default_user = options.user
        self._own_headers = options.own_headers
        self._pilots = frozenset(map(user_name, options.pilots))
        # Apart, so that lessons waiting for the store never take the threads that delivery needs.
        self._scoring = ThreadPoolExecutor(_THREADS, "scoring")
        self._teaching = ThreadPoolExecutor(_THREADS, "teaching")
        self._close_calls = CloseCalls(max(usable_cores() // options.workers, 1))
        self.health = Health(self._store)

    def prepare_store(self) -> None:
        """Create the store now, so that it belongs to the daemon's account even if root teaches the first lesson."""
        default = self._filters.get(self._default_user)
        try:
            with self._store.writing(MAIN):
                pass
        except StoreError as error:
            if not self._filters.get().is_stored:
                raise
            log.warning("Mail will be scored, but lessons refused. %s", error)
        default.status()
        if default.user is not None and not default.is_stored:
            log.warning("The user %r has no model, so the main model answers. Check --user.", default.user)

    def load_model(self) -> None:
        """Have a model in memory before the store can fail. If it has failed already, requests will say so."""
        with suppress(StoreError):
            self._filters.get(self._default_user).judge().ready_for()

    def uses_own_headers(self, user: str | None) -> bool:
        """Whether this user's mail gets X-Mailmargin-*, and keeps another filter's X-Spam-*."""
        name = user or self._default_user
        return self._own_headers and (name is None or user_name(name) not in self._pilots)

    def score_at_once(self, user: str | None, raw: bytes, *, deliver: bool) -> Judged | None:
        """The verdict, or None if it would mean waiting. `deliver` also counts the message as delivered."""
        started = time.perf_counter()
        if len(raw) > INLINE_BYTES or (judge := self._filters.ready(user or self._default_user)) is None:
            return None
        message = read_message(raw)
        if is_slow(judge, message):
            return None
        return self._counted(user, self._judged(judge, user, message, deliver), started)

    async def score(self, user: str | None, raw: bytes, *, deliver: bool) -> Judged:
        started = time.perf_counter()
        try:
            if (judged := self.score_at_once(user, raw, deliver=deliver)) is not None:
                return judged
            try:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    judged = await self._score_later(user, raw, deliver)
            except TimeoutError:
                raise StoreError(f"The model did not load in {PATIENCE_SECONDS} seconds. Try again.") from None
        except StoreError as error:
            self.metrics.count(VERDICTS, "unscored")
            log.warning("A message was not scored. %s", error)
            _log_message("verdict=unscored", user, raw)
            raise
        return self._counted(user, judged, started)

    async def teach(
        self,
        user: str | None,
        raw: bytes,
        label: Label | None,
        only_if: Callable[[Label, Label | None], bool] | None = None,
    ) -> bool:
        """Learn the message or, without a label, forget it. It returns only once the lesson is stored.

        `only_if` is given the label and the one that the message was taught with before, and may turn the lesson down.
        """

        def give(spam_filter: Filter) -> bool:
            if label and only_if and not only_if(label, spam_filter.taught(raw)):
                return False
            changed = spam_filter.learn(raw, label) if label else spam_filter.forget(raw)
            self._filters.ready(spam_filter.user)  # So that the cache counts the model at its new size.
            return changed

        try:
            changed = await self._persist(user, give)
        except StoreError as error:
            self.metrics.count(LESSONS, "failed")
            self.health.note_lesson(stored=False)
            log.warning("A lesson was not stored. %s", error)
            raise
        self.health.note_lesson(stored=True)
        result = (label or "forget") if changed else "unchanged"
        self.metrics.count(LESSONS, result)
        _log_message(f"lesson={result}", user, raw)
        return changed

    async def ask(self, user: str | None, question: Callable[[Filter], T]) -> T:
        """Put a question that is not on the path of delivery, such as for the status or an explanation."""
        return await self._run(self._teaching, user, question)

    async def expire_on_time(self) -> None:
        """Apply `keep_days` for as long as the daemon runs, even if no mail comes."""
        while True:
            await asyncio.sleep(retention.CHECK_SECONDS)
            with suppress(StoreError):
                await self.ask(None, Filter.expire)

    def close(self) -> None:
        """Finish the lessons that were started, and close the store."""
        for threads in (self._scoring, self._teaching):
            threads.shutdown(cancel_futures=True)
        self._close_calls.close()
        self.health.close()
        self._filters.close()

    async def _score_later(self, user: str | None, raw: bytes, deliver: bool) -> Judged:
        judge = self._filters.ready(user or self._default_user) or await self._run(self._scoring, user, Filter.judge)
        if len(raw) > INLINE_BYTES:
            judge = await self._close_calls.prepared(judge, raw)
            work = self._scoring.submit(lambda: self._judged(judge, user, read_message(raw), deliver))
            return await asyncio.wrap_future(work)
        message = read_message(raw)
        if is_slow(judge, message):
            judge = await self._close_calls.prepared(judge, raw)
        return self._judged(judge, user, message, deliver)

    async def _persist(self, user: str | None, lesson: Callable[[Filter], bool]) -> bool:
        """Outlast a restart of the database, since a Sieve hook never sends a lesson twice. Repeating is harmless."""
        give_up = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return await self._run(self._teaching, user, lesson)
            except StoreError:
                if time.monotonic() > give_up:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)

    async def _run(self, threads: ThreadPoolExecutor, user: str | None, work: Callable[[Filter], T]) -> T:
        name = user or self._default_user
        return await asyncio.wrap_future(threads.submit(lambda: work(self._filters.get(name))))

    def _judged(self, judge: Judge, user: str | None, message: Message, deliver: bool) -> Judged:
        return Judged.of_message(judge, message, deliver=deliver, own_headers=self.uses_own_headers(user))

    def _counted(self, user: str | None, judged: Judged, started: float) -> Judged:
        verdict = judged.verdict
        self.metrics.count_verdict(verdict.label, time.perf_counter() - started)
        if log.isEnabledFor(logging.DEBUG):
            _log_message(f"verdict={verdict.label} margin={verdict.margin:.3f}", user, judged.message.head)
        return judged


def _log_message(outcome: str, user: str | None, raw: bytes) -> None:
    """The Message-ID ties the line to the mail server's own log. It is one word, so it cannot pose as another field."""
    if log.isEnabledFor(logging.DEBUG):
        fields = raw_fields(raw[: header_end(raw)], "Message-ID")
        message_id = "".join(fields[0].split())[:_LOGGED_ID_LENGTH] if fields else ""
        log.debug("%s user=%s message-id=%s", outcome, user or "-", printable(message_id).replace(" ", "?") or "-")
