"""Running the sentence model for the daemon, beside the event loop, and giving up on it before mail would be late."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from mailmargin.spam.message import Message, read_message
from mailmargin.spam.verdicts.judge import Judge
from mailmargin.spam.verdicts.two_views import TwoViews

MAX_WAITING = 64  # Messages, which is about a second's work for one core.
PATIENCE_SECONDS = 2.5  # Enough to load the model, too.
BACKLOG = "too much mail is waiting"


def is_slow(judge: Judge, message: Message) -> bool:
    """Whether this verdict would have to wait for the sentence model."""
    return isinstance(judge, TwoViews) and judge.is_slow_for(message.excerpt)


class CloseCalls:
    def __init__(self, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, "meaning")
        self._waiting = 0

    async def prepared(self, judge: Judge, raw: bytes) -> Judge:
        """A judge that can give this message its verdict at once."""
        if not isinstance(judge, TwoViews):
            return judge
        if self._waiting >= MAX_WAITING:
            return judge.plain(BACKLOG)
        self._waiting += 1
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                work = self._threads.submit(lambda: judge.ready_for(read_message(raw).excerpt))
                return await asyncio.wrap_future(work)
        except TimeoutError:
            return judge.plain(BACKLOG)
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
