"""Several processes behind the same listening sockets, replaced when one dies and stopped together."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from mailmargin.spam.serve.logs import log

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_RESTART_SECONDS = 1  # The pause before a dead worker is replaced, so that one that dies at once cannot spin.


def run_workers(count: int, work: Callable[[int], None], on_stop: Callable[[], None]) -> None:
    """Run `work(number)` in `count` forked processes until a stop signal, which they get too. Then wait for them.

    The stop signals are blocked when `work` starts, so none is missed. It unblocks them once it can handle them.
    """
    stop_asked, ask_stop = os.pipe()
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, lambda *_: os.write(ask_stop, b"."))
    workers = [_start(work, number) for number in range(count)]
    try:
        while stop_asked not in wait([stop_asked, *(worker.sentinel for worker in workers)]):
            if wait([stop_asked], _RESTART_SECONDS):
                break
            for number, worker in enumerate(workers):
                if not worker.is_alive():
                    log.error("Worker %d ended with status %s. Starting another.", number, worker.exitcode)
                    workers[number] = _start(work, number)
    finally:
        on_stop()
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()


def _start(work: Callable[[int], None], number: int) -> BaseProcess:
    worker = multiprocessing.get_context("fork").Process(target=work, args=(number,))
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        worker.start()
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    return worker
