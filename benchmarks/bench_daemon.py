"""`spam serve` beside rspamd on one core, then on every core, then verb by verb."""

import os
import random
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import psutil

from benchmarks import data
from benchmarks.daemon import Daemon, daemon, spamd_request, tell_request
from benchmarks.harness import print_table, program, timed_command
from benchmarks.load import Load, send_load
from benchmarks.rspamd import trained_rspamd
from mailmargin.spam import Filter
from mailmargin.spam.serve.sockets import parse_address

LESSONS = 1000
TOKEN = "benchmark"
CORES = sorted(os.sched_getaffinity(0))


def run(full: bool) -> None:
    for name in ("spamassassin", "trec06p") if full else ("spamassassin",):
        chosen = random.Random(0).sample(data.corpus(name), LESSONS + 4000)
        mail = [(path.read_bytes(), label) for label, path in chosen]
        messages = [raw for raw, _ in mail[LESSONS:]]
        with tempfile.TemporaryDirectory() as home:
            with Filter(home) as spam_filter:
                spam_filter.train(mail[:LESSONS])
            print_table(
                f"{name}: CHECK, with each server on one core and the load generator on another",
                ["Server", "Messages a second", "Times rspamd", "CPU each", "Median at half load", "p99 at half load"],
                _beside_rspamd(home, mail[:LESSONS], messages),
            )
            if name == "spamassassin":
                print_table(
                    f"Workers, which share {len(CORES)} cores with the load generator",
                    ["--workers", "Messages a second", "Cores that each worker used"],
                    _workers(home, messages),
                )
                print_table(
                    "Median time of one request at a time, connecting included",
                    ["Request", "Corpus mail", "5 MB message"],
                    _verbs(home, messages),
                )


def _serve(home: str, *more: object):
    listeners = ["--spamd", "127.0.0.1:0", "--allow-tell", "--http", "127.0.0.1:0"]
    return daemon("--home", home, *listeners, *more, env=os.environ | {"MAILMARGIN_TOKEN": TOKEN})


def _beside_rspamd(home: str, lessons: Sequence[tuple[bytes, str]], messages: list[bytes]) -> Iterator[list[str]]:
    requests = [spamd_request("CHECK", raw, "ann") for raw in messages]
    with trained_rspamd(lessons) as peer:
        baseline, *figures = _on_one_core(peer.port, peer.process_ids, requests)
    yield ["rspamd and Redis", f"{baseline:,.0f}", "1", *figures]
    with _serve(home) as ours:
        port, process = ours.spamd[0][1], [ours.process.pid]
        rate, *figures = _on_one_core(port, process, requests)
        yield ["Mailmargin, main model", f"{rate:,.0f}", f"{rate / baseline:.1f}", *figures]
        for raw, label in lessons[:100]:
            ours.ask(tell_request(raw, label, "ann"))
        rate, *figures = _on_one_core(port, process, requests)
        yield ["Mailmargin, a user with 100 lessons", f"{rate:,.0f}", f"{rate / baseline:.1f}", *figures]
        with _pinned(process):  # On a shared host, the machine's own pauses can be most of a p99.
            floor = send_load(port, [b"PING SPAMC/1.5\r\n\r\n"], int(1.5 * rate), rate=rate / 2)
        yield ["The machine's floor: PING at the same rate", "", "", "", *_latencies(floor)]


def _on_one_core(port: int, process_ids: Iterable[int], requests: list[bytes]) -> tuple[float, str, str, str]:
    """At least three seconds flat out, then as long at half that rate."""
    with _pinned(process_ids) as processes:
        count = max(len(requests), int(3 * send_load(port, requests, 500).rate))
        before = _cpu_seconds(processes)
        rate = send_load(port, requests, count).rate
        cost = (_cpu_seconds(processes) - before) / count
        steady = send_load(port, requests, count // 2, rate=rate / 2)
    return rate, f"{1e6 * cost:,.0f} µs", *_latencies(steady)


@contextmanager
def _pinned(process_ids: Iterable[int]) -> Iterator[list[psutil.Process]]:
    """Put a server's every process and thread on the first core, and this process on the last."""
    parents = [psutil.Process(number) for number in process_ids]
    processes = [process for parent in parents for process in (parent, *parent.children(recursive=True))]
    for process in processes:
        for thread in process.threads():
            os.sched_setaffinity(thread.id, CORES[:1])
    os.sched_setaffinity(0, CORES[-1:])
    try:
        yield processes
    finally:
        os.sched_setaffinity(0, CORES)


def _latencies(load: Load) -> tuple[str, str]:
    return f"{load.milliseconds(50):.2f} ms", f"{load.milliseconds(99):.2f} ms"


def _cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _workers(home: str, messages: list[bytes]) -> Iterator[list[str]]:
    requests = [spamd_request("CHECK", raw) for raw in messages]
    for workers in ("1", "all"):
        with _serve(home, "--workers", workers) as ours:
            send_load(ours.spamd[0][1], requests, 1000, clients=32)
            parent = psutil.Process(ours.process.pid)
            processes = parent.children() or [parent]
            for process in processes:
                process.cpu_percent()
            rate = send_load(ours.spamd[0][1], requests, 15_000, clients=32).rate
            yield [workers, f"{rate:,.0f}", ", ".join(f"{process.cpu_percent() / 100:.2f}" for process in processes)]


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
    for path in ("classify", "explain", "learn?label=ham&user=cy", "forget?user=cy"):
        yield f"POST /{path.partition('?')[0]}", http, lambda raw, path=path: _http(f"POST /{path}", raw)
    for path in ("status", "metrics", "health"):
        yield f"GET /{path}", http, lambda _, path=path: _http(f"GET /{path}", b"")


def _http(target: str, body: bytes) -> bytes:
    head = f"{target} HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body
