"""Worker threads for compiled calls, which release the GIL."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, Self, TypeVar

from mailmargin.support import progress
from mailmargin.support.cores import usable_cores

T = TypeVar("T")
R = TypeVar("R")

_WAKE_UP_SECONDS = 25e-6  # What it costs to hand work to a sleeping thread.


class Threads:
    """The calling thread and some helpers. They live for one solve, so forking afterwards is safe.

    The caller takes its share of the work, which is how it notices Ctrl-C. A long item should call
    `check` now and then.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.count = usable_cores(n_jobs)
        self._abandoned = False
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned = True
        if self._pool is not None:
            self._pool.shutdown()

    def check(self) -> None:
        """End this thread's work if the `with` block has been left, as it is after an error or Ctrl-C."""
        if self._abandoned:
            raise CancelledError

    def map(self, work: Callable[[T], R], items: Sequence[T], seconds: float = math.inf) -> list[R]:
        """`work(item)` for each item, on as many threads as work of about `seconds` in all is worth."""
        # Helpers take the GIL one after another, so k of them cost k wake-ups to divide the time by k.
        helpers = int(min(self.count, len(items), math.sqrt(seconds / _WAKE_UP_SECONDS))) - 1
        if helpers <= 0:
            return [work(item) for item in items]
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.count - 1, "mailmargin")
        results: list[Any] = [None] * len(items)
        turns = iter(range(len(items)))

        def take_turns() -> None:
            for turn in turns:
                self.check()
                results[turn] = work(items[turn])

        running = [self._pool.submit(take_turns) for _ in range(helpers)]
        take_turns()
        for helper in running:
            if not helper.cancel():
                helper.result()
        return results


def map_with_progress(work: Callable[[T], R], items: Sequence[T], description: str) -> list[R]:
    """`work(item)` for a few long jobs, such as folds, on a thread for each core. Ctrl-C does not wait for them."""
    from threadpoolctl import threadpool_limits

    pool = ThreadPoolExecutor(usable_cores())
    try:
        with threadpool_limits(1, "blas"):
            return list(progress.track(pool.map(work, items), description, len(items)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def slices(count: int, longest: int, parts: int = 1, multiple: int = 1) -> list[slice]:
    """Cut `range(count)` evenly into a multiple of `parts` slices of about `longest` at most, at each `multiple`."""
    pieces = max(1, math.ceil(count / (max(1, longest) * parts))) * parts
    size = max(1, math.ceil(count / (pieces * multiple))) * multiple
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]
