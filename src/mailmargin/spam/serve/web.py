"""Uvicorn as both web servers run it: quiet, with limits on slow and endless requests, and a check of secrets."""

import asyncio
import hmac
import socket
from contextlib import nullcontext, suppress
from typing import Any, ClassVar

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

REQUEST_SECONDS = 10.0  # For a request to arrive, or for a client to take its reply.
MAX_HEAD_BYTES = 64 * 1024  # Of a request's headers. A browser's take a few kilobytes.
MAX_CONNECTIONS = 1024  # For each worker. Past it, the slowest client is dropped.
_GRACE_SECONDS = 5  # For the work in hand at shutdown, after its request has arrived.


def secret_matches(offered: str | None, secret: str) -> bool:
    """Compare in constant time, whatever characters the client sent."""
    return offered is not None and hmac.compare_digest(offered.encode(errors="replace"), secret.encode())


def _config(app: ASGIApp, request_seconds: float = REQUEST_SECONDS) -> uvicorn.Config:
    """There is no access log, since a URL can hold a secret or a search."""

    class Protocol(_BoundedProtocol):
        seconds = request_seconds
        deadlines: ClassVar = {}

    return uvicorn.Config(
        app,
        http=Protocol,
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=int(request_seconds) + _GRACE_SECONDS,
    )


def run_app(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until Ctrl-C or SIGTERM, then finish the requests in hand."""
    with suppress(KeyboardInterrupt):
        uvicorn.Server(_config(app)).run([listener])


async def serve_until(stop: asyncio.Event, app: ASGIApp, listener: socket.socket, request_seconds: float) -> None:
    """The same inside a running loop, whose owner handles the signals."""
    server = _GuestServer(_config(app, request_seconds))
    serving = asyncio.create_task(server.serve([listener]))
    serving.add_done_callback(lambda _: stop.set())
    await stop.wait()
    server.should_exit = True
    await serving


class _GuestServer(uvicorn.Server):
    def capture_signals(self) -> Any:
        return nullcontext()


class _BoundedProtocol(HttpToolsProtocol):
    """Uvicorn waits for ever on a slow client, and keeps headers of any length. This drops such a connection."""

    seconds: ClassVar[float]
    deadlines: ClassVar[dict["_BoundedProtocol", asyncio.TimerHandle]]  # The clients being waited for, oldest first.
    _unparsed_bytes = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._start_clock()
        if len(self.connections) > MAX_CONNECTIONS:  # Slow clients must not keep out prompt ones.
            slowest = next(iter(self.deadlines))
            slowest._stop_clock()
            slowest.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._start_clock()
        self._unparsed_bytes += len(data)
        super().data_received(data)
        if self._unparsed_bytes > MAX_HEAD_BYTES:
            self.transport.abort()

    def on_message_begin(self) -> None:
        self._start_clock()
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._unparsed_bytes = 0
        self._stop_clock()
        super().on_message_complete()

    def pause_writing(self) -> None:
        self._start_clock()
        super().pause_writing()

    def resume_writing(self) -> None:
        self._stop_clock()
        super().resume_writing()

    def _start_clock(self) -> None:
        if self not in self.deadlines:
            self.deadlines[self] = self.loop.call_later(self.seconds, self.transport.abort)

    def _stop_clock(self) -> None:
        if deadline := self.deadlines.pop(self, None):
            deadline.cancel()
