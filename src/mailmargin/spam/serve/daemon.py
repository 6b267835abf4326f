"""`spam serve`: opens the listeners, starts the workers, and stops them without dropping the work in hand."""

import asyncio
import ctypes
import gc
import multiprocessing
import os
import resource
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple

import uvloop

from mailmargin.spam.filter import Filter
from mailmargin.spam.serve.api.tokens import find_token
from mailmargin.spam.serve.logs import log
from mailmargin.spam.serve.metrics import Metrics
from mailmargin.spam.serve.options import DEFAULT_SPAMD, ServeOptions
from mailmargin.spam.serve.service import Service
from mailmargin.spam.serve.sockets import describe, is_local, listening
from mailmargin.spam.serve.spamd.server import SpamdServer, may_teach
from mailmargin.spam.serve.workers import STOP_SIGNALS, run_workers

_OPEN_FILES = 8192  # The usual soft limit, 1,024, would be reached before our own limits on connections.
_TRIM_SECONDS = 5  # Between returns of freed memory to the system.
_SWITCH_SECONDS = 0.001  # How long a teaching thread can keep the event loop waiting for Python's lock.


class _Listeners(NamedTuple):
    spamd: list[socket.socket]
    http: socket.socket | None

    def all(self) -> list[socket.socket]:
        return self.spamd + ([self.http] if self.http else [])

    def close(self) -> None:
        for listener in self.all():
            listener.close()


def serve(options: ServeOptions) -> None:
    """Run until SIGTERM or Ctrl-C."""
    token = find_token(options.token_file, options.home) if options.http else ""
    metrics = Metrics(options.workers)
    with closing(Service(options, metrics)) as trial:  # No connection to a database may cross a fork.
        trial.prepare_store()
    _warm_up()
    with _listeners(options) as listeners:
        _tune_process()

        def work(worker: int) -> None:
            metrics.write_as(worker)
            with closing(Service(options, metrics)) as service:
                service.load_model()
                uvloop.run(_work(service, listeners, token, options))

        # From here a stop signal waits until it can be handled, and clients queue until a worker accepts them.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        _announce(listeners, options)
        if options.workers == 1:
            work(0)
        else:
            run_workers(options.workers, work, on_stop=listeners.close)
    log.info("Stopped.")


def _warm_up() -> None:
    """Load the compiled code before the first client, and before forking, so that the workers share it."""
    with Filter.in_memory() as scratch:
        scratch.learn(b"Subject: one\n\nA first message.\n", "ham")
        scratch.learn(b"Subject: two\n\nAnother, unlike it.\n", "spam")
        scratch.classify(b"Content-Type: text/html\n\n<p>A third.</p>\n")


def _tune_process() -> None:
    gc.freeze()  # Otherwise each full collection walks Numba's objects, and delays a message by tens of milliseconds.
    sys.setswitchinterval(_SWITCH_SECONDS)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@contextmanager
def _listeners(options: ServeOptions) -> Iterator[_Listeners]:
    with ExitStack() as stack:

        def listen(address: str) -> socket.socket:
            return stack.enter_context(listening(address, options.socket_mode))

        spamd = options.spamd
        if not spamd and not options.http:
            spamd = (DEFAULT_SPAMD,)
        yield _Listeners([listen(address) for address in spamd], listen(options.http) if options.http else None)


def _announce(listeners: _Listeners, options: ServeOptions) -> None:
    for listener in listeners.spamd:
        teaching = "allowed" if may_teach(listener, options) else "refused"
        log.info("spamd listens at %s (teaching %s)", describe(listener), teaching)
    if listeners.http:
        log.info("HTTP listens at %s", describe(listeners.http))
    if exposed := [describe(listener) for listener in listeners.all() if not is_local(listener)]:
        log.warning("Other machines can reach %s, and nothing sent there is encrypted.", " and ".join(exposed))
    if manager := os.environ.get("NOTIFY_SOCKET"):  # systemd holds back the mail server until it hears this.
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notice, suppress(OSError):
            notice.sendto(b"READY=1", "\0" + manager[1:] if manager.startswith("@") else manager)


async def _work(service: Service, listeners: _Listeners, token: str, options: ServeOptions) -> None:
    stop = _stop_event()
    spamd = SpamdServer(service, options)
    for listener in listeners.spamd:
        spamd.listen(listener)
    async with asyncio.TaskGroup() as group:
        if listeners.http:
            from mailmargin.spam.serve.api.app import build_api
            from mailmargin.spam.serve.web import serve_until

            app = build_api(service, token, options.max_bytes)
            group.create_task(serve_until(stop, app, listeners.http, options.request_seconds))
        trimming = group.create_task(_return_freed_memory())
        expiring = group.create_task(service.expire_on_time())
        await stop.wait()
        trimming.cancel()
        expiring.cancel()
        await spamd.finish()


async def _return_freed_memory() -> None:
    """glibc keeps what each thread has freed, so evicted models would take several times the cache's size."""
    while trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        await asyncio.sleep(_TRIM_SECONDS)
        await asyncio.to_thread(trim, 0)


def _stop_event() -> asyncio.Event:
    """Set by a stop signal, or in a forked worker by the death of its parent."""
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()
    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, stop.set)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    if (parent := multiprocessing.parent_process()) is not None:

        def orphaned() -> None:
            loop.remove_reader(parent.sentinel)
            stop.set()

        loop.add_reader(parent.sentinel, orphaned)
    return stop
