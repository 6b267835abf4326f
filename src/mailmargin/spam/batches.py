"""Working through a stream of messages in batches, on several cores where that pays.

Reading a message is mostly Python, so threads would not help. Workers are forked, which hands them the loaded model
and the compiled code for nothing.
"""

import itertools
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from mailmargin.support.cores import usable_cores
from mailmargin.support.errors import MailmarginError

T = TypeVar("T")
R = TypeVar("R")

_BATCH_ITEMS = 256  # Enough messages that handing them to a worker costs little beside reading them.
_BATCH_BYTES = 4 << 20  # Large messages end a batch sooner, which bounds memory.
_QUEUED_PER_WORKER = 8  # Batches in hand, so that one slow batch leaves no worker idle.

_work: Callable[[Any], Any]  # In a worker: what it was forked to do.


def in_batches(work: Callable[[Sequence[T]], list[R]], items: Iterable[T], n_jobs: int | None) -> Iterator[R]:
    """The results of `work` on each batch of `items`, in order. With workers, items and results must be picklable."""
    batches, workers = _batches(items), usable_cores(n_jobs) if sys.platform == "linux" else 1
    # The first batch loads or compiles the code once, for every worker to inherit.
    for batch in itertools.islice(batches, 1 if workers > 1 else None):
        yield from work(batch)
    if batch := next(batches, []):
        yield from _in_workers(work, itertools.chain([batch], batches), workers)


def _in_workers(work: Callable[[Sequence[T]], list[R]], batches: Iterable[list[T]], workers: int) -> Iterator[R]:
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (work,))
    queued: deque[Any] = deque()
    try:
        for batch in batches:
            queued.append(pool.submit(_run, batch))
            if len(queued) >= _QUEUED_PER_WORKER * workers:
                yield from queued.popleft().result()
        while queued:
            yield from queued.popleft().result()
    except BrokenProcessPool as error:
        raise MailmarginError("A worker process was killed, perhaps for lack of memory. Try again.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # The pool ends a worker with it.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Otherwise a worker would wait for ever on a parent that was killed."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(batch: Any) -> Any:
    return _work(batch)


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        held = item[0] if isinstance(item, tuple) else item
        size += len(held) if isinstance(held, bytes) else 0
        if len(batch) >= _BATCH_ITEMS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
