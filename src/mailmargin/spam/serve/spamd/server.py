"""spamd's connections: the limits on them, and ending them without losing a reply.

On a busy server a request has usually arrived whole by the time its connection is accepted. Such requests are read,
scored and answered in small batches, with no task and no timer, which is a quarter faster than asyncio's transports.
A connection that would have to wait at any step carries on from that step in a task.
"""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from mailmargin.spam.serve.logs import log
from mailmargin.spam.serve.metrics import REFUSALS
from mailmargin.spam.serve.options import MEGABYTE, ServeOptions
from mailmargin.spam.serve.service import INLINE_BYTES, Service
from mailmargin.spam.serve.sockets import BACKLOG, is_protected
from mailmargin.spam.serve.spamd.protocol import Code, Refusal, Request, RequestReader
from mailmargin.spam.serve.spamd.verbs import answer, answer_at_once
from mailmargin.support.errors import InputError

MAX_CONNECTIONS = 1024  # Clients that one worker waits for. Past it, the slowest is dropped.
MAX_HELD_BYTES = 256 * MEGABYTE  # Of large messages in one worker's memory at once.
_BATCH = 16  # Connections accepted in one turn of the event loop. More would delay the first of them.
_READ_BYTES = 1 << 16  # Most messages arrive whole in one read of this size.
# A reply of this size leaves in TCP's first flight, so not even a reset connection takes it back.
_FIRST_FLIGHT_BYTES = 14_000


def may_teach(listener: socket.socket, options: ServeOptions) -> bool:
    """The User header is not authenticated, so whoever may teach at all may teach any user's model."""
    return options.allow_tell or is_protected(listener)


class SpamdServer:
    """One worker's spamd listeners, and the connections that are waiting for something."""

    def __init__(self, service: Service, options: ServeOptions) -> None:
        self.service = service
        self.options = options
        self.loop = asyncio.get_running_loop()
        self.held_bytes = 0
        self._listeners: dict[socket.socket, bool] = {}  # Whether each takes lessons.
        self._tasks: set[asyncio.Task[None]] = set()
        self._deadlines: dict[asyncio.Timeout, None] = {}  # Of the clients being waited for, oldest first.

    def listen(self, listener: socket.socket) -> None:
        self._listeners[listener] = may_teach(listener, self.options)
        listener.setblocking(False)
        self.loop.add_reader(listener, self._accept, listener, _BATCH)

    async def finish(self) -> None:
        """Take no new connections, and answer those that were made, including any that the kernel still queues."""
        for listener in self._listeners:
            self.loop.remove_reader(listener)
            self._accept(listener, BACKLOG)
            listener.close()
        await asyncio.gather(*self._tasks)

    @asynccontextmanager
    async def waiting_for_client(self) -> AsyncIterator[None]:
        """Raises TimeoutError when the client is too slow, or sooner if its place is needed."""
        async with asyncio.timeout(self.options.request_seconds) as deadline:
            self._deadlines[deadline] = None
            try:
                if len(self._deadlines) > MAX_CONNECTIONS:
                    self._drop_slowest()
                yield
            finally:
                self._deadlines.pop(deadline, None)

    def _accept(self, listener: socket.socket, most: int) -> None:
        batch: list[_SpamdClient] = []
        try:
            while len(batch) < most:
                batch.append(_SpamdClient(self, listener.accept()[0], self._listeners[listener]))
        except BlockingIOError:
            pass
        except OSError as error:  # Most likely out of file descriptors.
            log.warning("Cannot accept a connection: %s.", error.strerror)
            self._drop_slowest()
        # Step by step, and not client by client, so that the kernel's work does not push the filter out of the caches.
        for connection in batch:
            connection.read_at_once()
        for connection in batch:
            connection.answer_at_once()
        for connection in batch:
            if not connection.end_at_once():
                task = self.loop.create_task(connection.carry_on())
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)

    def _drop_slowest(self) -> None:
        """So that idle clients cannot keep out busy ones."""
        if (oldest := next(iter(self._deadlines), None)) is not None:
            del self._deadlines[oldest]
            if not oldest.expired():
                oldest.reschedule(self.loop.time())


class _SpamdClient:
    """One client: first its request is read, then the reply is made, then that is sent."""

    def __init__(self, server: SpamdServer, client: socket.socket, teaching: bool) -> None:
        self._server = server
        self._client = client
        self._teaching = teaching
        self._reader = RequestReader(server.options.max_bytes)
        self._request: Request | None = None
        self._reply: bytes | None = None
        self._held_bytes = 0

    def read_at_once(self) -> None:
        try:
            self._take(self._client.recv(_READ_BYTES, socket.MSG_DONTWAIT))
        except BlockingIOError:
            pass
        except Exception as error:
            self._fail(error)

    def answer_at_once(self) -> None:
        if self._request is not None:
            try:
                self._reply = answer_at_once(self._request, self._server.service)
            except Exception as error:
                self._fail(error)

    def end_at_once(self) -> bool:
        """Send a short reply to a whole request, and close. Returns False if there is more to do."""
        if self._request is None or self._reply is None or len(self._reply) > _FIRST_FLIGHT_BYTES:
            return False
        self._send_at_once(self._reply)
        if self._reply or self._has_more_input():
            return False
        self._close()
        return True

    async def carry_on(self) -> None:
        try:
            self._client.setblocking(False)
            await self._make_reply()
            await self._send_reply()
        except TimeoutError:
            if self._reply is None:
                self._send_at_once(self._fail(Refusal(Code.EX_TIMEOUT, "the request was too slow to arrive")))
        except OSError:  # The client has gone.
            pass
        finally:
            self._close()

    async def _make_reply(self) -> None:
        server = self._server
        try:
            if self._request is None and self._reply is None:
                async with server.waiting_for_client():
                    while self._request is None and self._reply is None:
                        self._take(await server.loop.sock_recv(self._client, 4 * _READ_BYTES))
                self.answer_at_once()
            if self._request is not None and self._reply is None:
                self._reply = await answer(self._request, await self._message(self._request), server.service)
        except TimeoutError:
            raise
        except Exception as error:
            self._fail(error)

    async def _message(self, request: Request) -> bytes:
        if not request.compressed:
            return request.payload
        message = await asyncio.to_thread(request.message, self._server.options.max_bytes)
        self._hold(len(message))
        return message

    async def _send_reply(self) -> None:
        """Then wait for the client to close. To close with input unread would reset the connection, reply and all."""
        loop = self._server.loop
        async with self._server.waiting_for_client():
            await loop.sock_sendall(self._client, self._reply or b"")
            self._client.shutdown(socket.SHUT_WR)
            while await loop.sock_recv(self._client, _READ_BYTES):
                pass

    def _take(self, data: bytes) -> None:
        """Take in a piece of the request. An empty one is its end."""
        self._hold(len(data))
        request = self._reader.feed(data) if data else self._reader.end()
        if request is not None and request.verb == "TELL" and not self._teaching:
            raise Refusal(Code.EX_NOPERM, "teaching needs a protected Unix socket, or --allow-tell")
        if request is None and not data:  # A check that the port is open.
            self._reply = b""
        self._request = request

    def _hold(self, size: int) -> None:
        """Large messages share a budget of memory. Typical ones are served whatever is left of it."""
        server = self._server
        is_large = self._held_bytes + size > INLINE_BYTES
        held_by_others = server.held_bytes - self._held_bytes
        if is_large and held_by_others > MAX_HELD_BYTES:
            raise Refusal(Code.EX_TEMPFAIL, "too many large messages at once")
        self._held_bytes += size
        server.held_bytes += size

    def _fail(self, error: Exception) -> bytes:
        """Make the reply that `error` calls for, and return it."""
        if isinstance(error, ConnectionError):
            error = Refusal(Code.EX_PROTOCOL, "the client went away")
        elif isinstance(error, InputError):  # The user's name is all that a filter can object to.
            error = Refusal(Code.EX_NOUSER, "the User header is not a usable name")
        if isinstance(error, Refusal):
            log.warning("Refused a spamd request: %s.", error)
        else:
            log.error("A spamd request failed.", exc_info=error)
            error = Refusal(Code.EX_SOFTWARE, "the filter failed; its log says where")
        self._server.service.metrics.count(REFUSALS, "spamd")
        self._reply = error.reply()
        return self._reply

    def _send_at_once(self, reply: bytes) -> None:
        """Send as much as the kernel takes now, and keep the rest."""
        with suppress(OSError):
            self._reply = reply[self._client.send(reply, socket.MSG_DONTWAIT) :]

    def _has_more_input(self) -> bool:
        try:
            return bool(self._client.recv(1, socket.MSG_DONTWAIT))
        except OSError:
            return False

    def _close(self) -> None:
        self._server.held_bytes -= self._held_bytes
        self._client.close()
