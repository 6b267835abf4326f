"""`spam serve`, learning from what it delivers, beside rspamd: on one core, on every core, and then verb by verb."""

import itertools
import os
import random
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from benchmarks import data
from benchmarks.daemon import Daemon, daemon, spamd_request, tell_request
from benchmarks.harness import print_table, program, timed_command
from benchmarks.load import Load, send_load
from benchmarks.rspamd import Rspamd, trained_rspamd
from mailmargin.spam import Filter
from mailmargin.spam.serve.sockets import parse_address

LESSONS = 1000
USERS = [f"user{number}" for number in range(200)]
SECONDS = 3  # Of each load.
CLIENTS = 64  # At once. With 16, the daemon answers them as one batch and then waits for the generator.
TOKEN = "benchmark"
CORES = sorted(os.sched_getaffinity(0))

_COLUMNS = ["Server", "Messages a second", "Times rspamd", "Cores used", "CPU each"]
_SERIALS = itertools.count()


def run(full: bool) -> None:
    for name in ("spamassassin", "trec06p") if full else ("spamassassin",):
        chosen = random.Random(0).sample(data.corpus(name), LESSONS + 4000)
        mail = [(path.read_bytes(), label) for label, path in chosen]
        messages = [raw for raw, _ in mail[LESSONS:]]
        with tempfile.TemporaryDirectory() as home:
            with Filter(home) as spam_filter:
                spam_filter.train(mail[:LESSONS])
            with trained_rspamd(mail[:LESSONS]) as peer:
                print_table(
                    f"{name}: each server on one core, and the load generator on another",
                    [*_COLUMNS, "Median at half load", "p99 at half load"],
                    _on_one_core(home, peer, mail[:LESSONS], messages),
                )
            with trained_rspamd(mail[:LESSONS], len(CORES)) as peer:
                print_table(
                    f"{name}: each server shares all {len(CORES)} cores with the load generator",
                    _COLUMNS,
                    _on_all_cores(home, peer, messages),
                )
            if name == "spamassassin":
                print_table(
                    "Median time of one request at a time, connecting included",
                    ["Request", "Corpus mail", "5 MB message"],
                    _verbs(home, messages),
                )


def _serve(home: str, *more: object):
    listeners = ["--spamd", "127.0.0.1:0", "--allow-tell", "--http", "127.0.0.1:0"]
    return daemon("--home", home, *listeners, *more, env=os.environ | {"MAILMARGIN_TOKEN": TOKEN})


class _Throughput(NamedTuple):
    rate: float  # Messages a second.
    cores: float  # CPU seconds a second, over all of the server's processes.

    def cells(self, baseline: "_Throughput") -> list[str]:
        times = self.rate / baseline.rate
        return [f"{self.rate:,.0f}", f"{times:.1f}", f"{self.cores:.2f}", f"{1e6 * self.cores / self.rate:,.0f} µs"]


def _on_one_core(
    home: str, peer: Rspamd, lessons: Sequence[tuple[bytes, str]], mail: list[bytes]
) -> Iterator[list[str]]:
    def measure(port: int, process_ids: Iterable[int], verb: str, users: Sequence[str]) -> tuple[_Throughput, Load]:
        with pinned(process_ids):
            found = flat_out(port, process_ids, verb, mail, users)
            requests = _new_mail(verb, mail, users, int(SECONDS * found.rate / 2))
            return found, send_load(port, requests, len(requests), rate=found.rate / 2)

    baseline, steady = measure(peer.port, peer.process_ids, "CHECK", USERS[:1])
    yield ["rspamd and Redis, CHECK", *baseline.cells(baseline), *_latencies(steady)]
    with _serve(home) as ours:
        port, process = ours.spamd[0][1], [ours.process.pid]
        found, steady = measure(port, process, "CHECK", USERS[:1])
        yield ["Mailmargin, CHECK", *found.cells(baseline), *_latencies(steady)]
        for (raw, label), user in zip(lessons, USERS, strict=False):
            ours.ask(tell_request(raw, label, user))
        for verb in ("CHECK", "PROCESS"):
            found, steady = measure(port, process, verb, USERS)
            yield [
                f"Mailmargin, {verb}, {len(USERS)} users who have taught",
                *found.cells(baseline),
                *_latencies(steady),
            ]
        with pinned(process):  # On a shared host, the machine's own pauses can be most of a p99.
            floor = send_load(port, [b"PING SPAMC/1.5\r\n\r\n"], int(found.rate), rate=found.rate / 2)
        yield ["The machine's floor: PING at the same rate", "", "", "", "", *_latencies(floor)]
    with Filter(home) as spam_filter:
        if not spam_filter.status().provisional:
            raise RuntimeError("The daemon has not learned from its deliveries, so its speed would mean less")


def _on_all_cores(home: str, peer: Rspamd, mail: list[bytes]) -> Iterator[list[str]]:
    baseline = flat_out(peer.port, peer.process_ids, "CHECK", mail, USERS)
    yield ["rspamd and Redis, CHECK, a worker a core", *baseline.cells(baseline)]
    for workers in ("1", "all"):
        with _serve(home, "--workers", workers) as ours:
            found = flat_out(ours.spamd[0][1], [ours.process.pid], "CHECK", mail, USERS)
        yield [f"Mailmargin, CHECK, the same users, `--workers {workers}`", *found.cells(baseline)]


def flat_out(port: int, process_ids: Iterable[int], verb: str, mail: list[bytes], users: Sequence[str]) -> _Throughput:
    send_load(port, _new_mail(verb, mail, users, 500), 500)
    count = int(SECONDS * send_load(port, _new_mail(verb, mail, users, 500), 500).rate)
    requests = _new_mail(verb, mail, users, count)
    processes = with_children(process_ids)
    before = _cpu_seconds(processes)
    load = send_load(port, requests, count, clients=CLIENTS)
    return _Throughput(load.rate, (_cpu_seconds(processes) - before) / load.seconds)


def _new_mail(verb: str, mail: list[bytes], users: Sequence[str], count: int) -> list[bytes]:
    """Requests whose messages all differ, since the daemon does not learn from a message that it has seen."""
    serials = itertools.islice(_SERIALS, count)
    return [spamd_request(verb, mail[n % len(mail)] + b"%d\n" % n, users[n % len(users)]) for n in serials]


def with_children(process_ids: Iterable[int]) -> list[psutil.Process]:
    parents = [psutil.Process(number) for number in process_ids]
    return [process for parent in parents for process in (parent, *parent.children(recursive=True))]


@contextmanager
def pinned(process_ids: Iterable[int]) -> Iterator[None]:
    """Put a server's every process and thread on the first core, and this process on the last."""

    def move(cores: list[int]) -> None:
        for process in with_children(process_ids):
            for thread in process.threads():
                with suppress(ProcessLookupError):  # The thread that writes deliveries comes and goes.
                    os.sched_setaffinity(thread.id, cores)

    move(CORES[:1])
    os.sched_setaffinity(0, CORES[-1:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)
        move(CORES)


def _latencies(load: Load) -> tuple[str, str]:
    return f"{load.milliseconds(50):.2f} ms", f"{load.milliseconds(99):.2f} ms"


def _cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _verbs(home: str, messages: list[bytes]) -> Iterator[list[str]]:
    large = [raw + (raw[-2000:] * 5000)[: 5 * 2**20] for raw in messages[:5]]
    started = time.perf_counter()
    with _serve(home) as ours:
        ours.ask(spamd_request("CHECK", messages[0]))
        yield ["Start, to the first verdict", f"{time.perf_counter() - started:.2f} s", ""]
        for name, port, build in _requests(ours):
            loads = (send_load(port, [*map(build, mail)], len(mail), clients=1) for mail in (messages[:100], large))
            yield [name, *(f"{load.milliseconds(50):.2f} ms" for load in loads)]
        spamc = [program("spamc"), "-d", "127.0.0.1", "-p", ours.spamd[0][1], "-x", "-s", 2**26]
        yield [
            "The spamc program",
            *(f"{1000 * timed_command(spamc, raw, 9)[0]:.1f} ms" for raw in (messages[0], large[0])),
        ]


def _requests(ours: Daemon) -> Iterator[tuple]:
    spamd, http = ours.spamd[0][1], parse_address(ours.http)[1]
    for verb in ("CHECK", "SYMBOLS", "REPORT", "HEADERS", "PROCESS"):
        yield verb, spamd, lambda raw, verb=verb: spamd_request(verb, raw)
    yield "CHECK, compressed", spamd, lambda raw: spamd_request("CHECK", zlib.compress(raw, 1), None, "Compress: zlib")
    yield "TELL, learn", spamd, lambda raw: tell_request(raw, ("ham", "spam")[len(raw) % 2], "bob")
    yield "TELL, forget", spamd, lambda raw: spamd_request("TELL", raw, "bob", "Remove: local")
    for path in ("deliver", "classify", "explain", "learn?label=ham&user=cy", "forget?user=cy"):
        yield f"POST /{path.partition('?')[0]}", http, lambda raw, path=path: _http(f"POST /{path}", raw)
    for path in ("status", "metrics", "health"):
        yield f"GET /{path}", http, lambda _, path=path: _http(f"GET /{path}", b"")


def _http(target: str, body: bytes) -> bytes:
    head = f"{target} HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body
