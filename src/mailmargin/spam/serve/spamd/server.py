"""spamd's connections: the limits on them, and ending them without losing a reply."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from mailmargin.spam.serve.logs import log
from mailmargin.spam.serve.metrics import REFUSALS
from mailmargin.spam.serve.options import MEGABYTE, ServeOptions
from mailmargin.spam.serve.service import INLINE_BYTES, Service
from mailmargin.spam.serve.sockets import BACKLOG, is_protected
from mailmargin.spam.serve.spamd.protocol import Code, Refusal, Request, RequestReader
from mailmargin.spam.serve.spamd.verbs import answer, answer_at_once
from mailmargin.support.errors import InputError

MAX_CONNECTIONS = 1024
MAX_HELD_BYTES = 256 * MEGABYTE


class SpamdServer:
    """One worker's spamd listeners and their open connections, oldest first."""

    def __init__(self, service: Service, options: ServeOptions) -> None:
        self.service = service
        self.options = options
        self.loop = asyncio.get_running_loop()
        self.held_bytes = 0
        self._connections: dict[_Connection, None] = {}
        self._listeners: list[tuple[socket.socket, asyncio.Server, Callable[[], _Connection]]] = []

    async def listen(self, listener: socket.socket) -> None:
        connect = partial(_Connection, self, may_teach(listener, self.options))
        server = await self.loop.create_server(connect, sock=listener.dup(), backlog=BACKLOG)
        self._listeners.append((listener, server, connect))

    async def finish(self) -> None:
        """Take no new connections, and answer those that were made, including any that the kernel still queues."""
        for listener, server, connect in self._listeners:
            server.close()
            queued = _accept_queued(listener)
            listener.close()
            for client in queued:
                with suppress(OSError):
                    await self.loop.connect_accepted_socket(connect, client)
        await asyncio.sleep(0.05)  # A connection accepted a moment ago has yet to be announced.
        while self._connections:
            await asyncio.sleep(0.05)

    def admit(self, connection: "_Connection") -> None:
        """At the limit the oldest idle client goes, so that idle clients cannot keep out busy ones."""
        self._connections[connection] = None
        if len(self._connections) > MAX_CONNECTIONS:
            oldest = next(other for other in self._connections if not other.is_working)
            self.release(oldest)
            oldest.drop(Refusal(Code.EX_TEMPFAIL, "too many connections"))

    def release(self, connection: "_Connection") -> None:
        self._connections.pop(connection, None)


def may_teach(listener: socket.socket, options: ServeOptions) -> bool:
    """The User header is not authenticated, so whoever may teach at all may teach any user's model."""
    return options.allow_tell or is_protected(listener)


class _Connection(asyncio.Protocol):
    """Reads one request, answers it, and waits for the client to close. Reading and answering each have a deadline."""

    def __init__(self, server: SpamdServer, teaching: bool) -> None:
        self._server = server
        self._teaching = teaching
        self._reader: RequestReader | None = RequestReader(server.options.max_bytes)
        self._task: asyncio.Task[None] | None = None
        self._held_bytes = 0
        self._client_done = False

    @property
    def is_working(self) -> bool:
        return self._task is not None

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        self._start_clock()
        self._server.admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        self._reader = None
        self._server.held_bytes -= self._held_bytes
        self._server.release(self)

    def data_received(self, data: bytes) -> None:
        if self._reader is None:
            return
        try:
            self._hold(len(data))
            if (request := self._reader.feed(data)) is not None:
                self._serve(request)
        except Exception as error:
            self._fail(error)

    def eof_received(self) -> bool:
        """Returns whether the connection must stay open for the reply."""
        self._client_done = True
        try:
            if self._reader is not None and (request := self._reader.end()) is not None:
                self._serve(request)
        except Exception as error:
            self._fail(error)
        return self.is_working

    def drop(self, refusal: Refusal) -> None:
        """End now, saying why if the client has had no reply."""
        if self._reader is not None:
            self._fail(refusal)
        self._transport.abort()

    def _hold(self, size: int) -> None:
        """Large messages share a budget of memory. Typical ones are served whatever is left of it."""
        server = self._server
        self._held_bytes += size
        server.held_bytes += size
        if self._held_bytes > INLINE_BYTES and server.held_bytes > MAX_HELD_BYTES + server.options.max_bytes:
            raise Refusal(Code.EX_TEMPFAIL, "too many large messages at once")

    def _serve(self, request: Request) -> None:
        self._reader = None
        if request.verb == "TELL" and not self._teaching:
            raise Refusal(Code.EX_NOPERM, "teaching needs a protected Unix socket, or --allow-tell")
        if (reply := answer_at_once(request, self._server.service)) is not None:
            self._send(reply)
        else:
            self._deadline.cancel()
            self._task = self._server.loop.create_task(self._serve_later(request))

    async def _serve_later(self, request: Request) -> None:
        try:
            self._send(await answer(request, self._server.service, self._server.options.max_bytes))
        except Exception as error:
            self._fail(error)
        self._task = None
        self._start_clock()

    def _fail(self, error: Exception) -> None:
        if isinstance(error, InputError):  # The user's name is all that a filter can object to.
            error = Refusal(Code.EX_NOUSER, "the User header is not a usable name")
        if isinstance(error, Refusal):
            log.warning("Refused a spamd request: %s.", error)
        else:
            log.error("A spamd request failed.", exc_info=error)
            error = Refusal(Code.EX_SOFTWARE, "the filter failed; its log says where")
        self._reader = None
        self._server.service.metrics.count(REFUSALS, "spamd")
        self._send(error.reply())

    def _send(self, reply: bytes) -> None:
        if self._transport.is_closing():
            return
        self._transport.write(reply)
        if self._client_done:
            self._transport.close()
        else:  # Closing with input still to come would reset the connection, and could destroy the reply.
            self._transport.write_eof()

    def _start_clock(self) -> None:
        self._deadline = self._server.loop.call_later(self._server.options.request_seconds, self._expire)

    def _expire(self) -> None:
        self.drop(Refusal(Code.EX_TIMEOUT, "the request was too slow to arrive"))


def _accept_queued(listener: socket.socket) -> list[socket.socket]:
    listener.setblocking(False)
    clients: list[socket.socket] = []
    with suppress(OSError):
        while len(clients) < BACKLOG:
            clients.append(listener.accept()[0])
    return clients
