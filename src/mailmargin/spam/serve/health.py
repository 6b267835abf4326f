"""Whether a lesson that came now would be stored."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from mailmargin.spam.results import StoreError
from mailmargin.spam.store import Store
from mailmargin.spam.store.queries import MAIN, Queries
from mailmargin.spam.store.schema import rewrite_version

_ANSWER_SECONDS = 1  # A store that takes longer is reported as degraded.
_WRITE_EVERY_SECONDS = 5  # Anyone may ask for the health, and each trial write makes every process check its models.
_REFUSAL_SECONDS = 300  # How long a refused lesson counts. A nearly full disk may take the trial write, and no lesson.


class Health:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._probing = ThreadPoolExecutor(1, "probing")
        self._next_write = 0.0  # Both are times on the monotonic clock.
        self._refusing_until = 0.0

    def note_lesson(self, *, stored: bool) -> None:
        self._refusing_until = 0.0 if stored else time.monotonic() + _REFUSAL_SECONDS

    async def trouble(self) -> str | None:
        """What is wrong, in words that anyone may read; None if nothing is."""
        try:
            found = await asyncio.wait_for(asyncio.wrap_future(self._probing.submit(self._probe)), _ANSWER_SECONDS)
        except (StoreError, TimeoutError):
            return "The store does not answer, so lessons are being refused."
        if found is None and time.monotonic() < self._refusing_until:
            return "The last lesson was refused. The log says why."
        return found

    def close(self) -> None:
        self._probing.shutdown(cancel_futures=True)

    def _probe(self) -> str | None:
        with self._store.reading() as connection:
            Queries(connection, MAIN).manifest()
        if time.monotonic() >= self._next_write:
            try:
                with self._store.writing(MAIN) as connection:
                    rewrite_version(connection)
            except StoreError:
                return "The store cannot be written, so lessons are being refused."
            self._next_write = time.monotonic() + _WRITE_EVERY_SECONDS
        return None
