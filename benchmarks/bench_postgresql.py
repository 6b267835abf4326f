"""Two daemons on one store, PostgreSQL beside SQLite: the costs, and how soon a lesson to one reaches the other."""

import random
import tempfile
import time

import numpy as np

from benchmarks import data
from benchmarks.daemon import Daemon, daemon, spamd_request, tell_request
from benchmarks.harness import print_table
from benchmarks.load import send_load
from benchmarks.postgresql import postgresql
from mailmargin.spam import Filter


def run(full: bool) -> None:
    mail = [(path.read_bytes(), label) for label, path in random.Random(0).sample(data.corpus("spamassassin"), 3000)]
    with postgresql() as server:
        columns = [_measure(mail, None), _measure(mail, server.new_database())]
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    print_table("Everything on one machine", ["", "SQLite", "PostgreSQL"], rows)


def _measure(mail: list[tuple[bytes, str]], url: str | None) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as home:
        with Filter(home, store=url) as spam_filter:
            spam_filter.train(mail[:1000])
        options = ["--home", home, "--spamd", "127.0.0.1:0", "--allow-tell", *(["--store", url] if url else [])]
        with daemon(*options) as first, daemon(*options) as second:
            port, checks = first.spamd[0][1], [spamd_request("CHECK", raw) for raw, _ in mail[1000:]]
            send_load(port, checks, 200)
            rate = send_load(port, checks, 6000).rate
            lessons = [tell_request(*lesson, f"user{n % 20}") for n, lesson in enumerate(mail[1000:1200])]
            teaching = send_load(port, lessons, len(lessons), clients=1)
            cold = [spamd_request("CHECK", mail[n][0], f"user{n}") for n in range(20)]
            loading = send_load(second.spamd[0][1], cold, len(cold), clients=1)
            delays = 1000 * np.array([_delay(first, second, raw, label) for raw, label in mail[:30]])
    return {
        "Messages a second, one daemon": f"{rate:,.0f}",
        "A lesson, median": f"{teaching.milliseconds(50):.1f} ms",
        "A user's first message, median": f"{loading.milliseconds(50):.1f} ms",
        "From acknowledgement to the other daemon's new verdict, median": f"{np.median(delays):.1f} ms",
        "The same, worst of 30": f"{delays.max():.1f} ms",
    }


def _delay(first: Daemon, second: Daemon, raw: bytes, label: str) -> float:
    """The lesson contradicts the main model, so that it must change the margin."""
    question = spamd_request("HEADERS", raw, "ann")
    before = second.ask(question)
    first.ask(tell_request(raw, "ham" if label == "spam" else "spam", "ann"))
    acknowledged = time.perf_counter()
    for _ in range(20_000):
        if second.ask(question) != before:
            return time.perf_counter() - acknowledged
    raise RuntimeError("The lesson never arrived")
