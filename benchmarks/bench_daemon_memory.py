"""The daemon's memory with 1,000 users, and whether it stays flat under a long run of mail."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks import data
from benchmarks.daemon import daemon, spamd_request
from benchmarks.harness import print_table
from benchmarks.load import send_load
from mailmargin.spam import Filters

USERS = 1000
LESSONS_EACH = 30


def run(full: bool) -> None:
    chance = random.Random(0)
    mail = [(path.read_bytes(), label) for label, path in chance.sample(data.corpus("spamassassin"), 5000)]
    with tempfile.TemporaryDirectory() as home:
        with Filters(home) as filters:
            filters.get(None).train(mail[:1000])
            for user in range(USERS):
                filters.get(f"user{user}").train(chance.sample(mail[1000:], LESSONS_EACH))
        stored = sum(path.stat().st_size for path in Path(home).iterdir()) / 2**20
        print_table(
            f"{USERS:,} users with {LESSONS_EACH} lessons each, in a store of {stored:,.0f} MB",
            ["After", "Resident memory", "CPU a message"],
            _memory(home, [raw for raw, _ in mail], 100_000 if full else 10_000),
        )


def _memory(home: str, messages: list[bytes], step: int) -> Iterator[list[str]]:
    with daemon("--home", home, "--spamd", "127.0.0.1:0") as ours:
        process, port = psutil.Process(ours.process.pid), ours.spamd[0][1]

        def row(after: str, requests: list[bytes], count: int) -> list[str]:
            before = sum(process.cpu_times()[:2])
            send_load(port, requests, count)
            cost = (sum(process.cpu_times()[:2]) - before) / count
            return [after, f"{process.memory_info().rss / 2**20:,.0f} MB", f"{1e6 * cost:,.0f} µs"]

        yield row("1,000 messages for the main model", [spamd_request("CHECK", raw) for raw in messages], 1000)
        requests = [spamd_request("PROCESS", raw, f"user{number % USERS}") for number, raw in enumerate(messages)]
        yield row("each user's first message", requests, USERS)
        for done in range(step, 6 * step, step):
            # A tenth is for names never seen before, as when spammers guess addresses.
            stream = [
                requests[number % len(requests)] if number % 10 else spamd_request("CHECK", b"A: b\n", f"x{number}")
                for number in range(done, done + step)
            ]
            yield row(f"{done:,} more messages", stream, step)
