"""One load generator for every server: a connection a request, on loopback, a fixed number of requests."""

import itertools
import select
import socket
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_STALL_SECONDS = 60
_MAX_OPEN = 500


class Load(NamedTuple):
    seconds: float
    latencies: np.ndarray

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def milliseconds(self, percentile: float) -> float:
        return 1000 * float(np.percentile(self.latencies, percentile))


def send_load(
    port: int, requests: Sequence[bytes], count: int, *, clients: int = 16, rate: float | None = None
) -> Load:
    """Send `count` requests, going round `requests`, and check that each succeeds.

    Without `rate`, each of `clients` sends as soon as it has its last reply. With it, requests are due at a steady
    rate whatever the server does, and latency runs from when each was due, so that a stall cannot hide.
    """
    supply, latencies = itertools.cycle(requests), np.empty(count)
    waiting: dict[int, tuple[socket.socket, float, list[bytes]]] = {}
    sent = answered = 0
    with select.epoll() as poller:
        start = heard = time.perf_counter()
        while answered < count:
            now = time.perf_counter()
            due = start + sent / rate if rate else now
            if sent < count and due <= now and len(waiting) < (_MAX_OPEN if rate else clients):
                client = socket.socket()
                client.connect(("127.0.0.1", port))
                client.sendall(next(supply))
                poller.register(client, select.EPOLLIN)
                waiting[client.fileno()] = client, due, []
                sent += 1
            elif now - heard > _STALL_SECONDS:
                raise TimeoutError("The server stopped answering")
            # At a set rate it spins, since sleeping is too coarse.
            for descriptor, _ in poller.poll(0 if rate or (sent < count and len(waiting) < clients) else 1):
                client, began, pieces = waiting[descriptor]
                if piece := client.recv(1 << 18):
                    pieces.append(piece)
                    continue
                heard = time.perf_counter()
                latencies[answered] = heard - began
                answered += 1
                del waiting[descriptor]
                client.close()
                if not pieces or not pieces[0].startswith((b"SPAMD/1.1 0 ", b"SPAMD/1.5 0 ", b"HTTP/1.1 200 ")):
                    raise RuntimeError(f"A request failed: {b''.join(pieces)[:200]!r}")
    return Load(time.perf_counter() - start, latencies)
