"""What meaning costs: turning it on, a correction, one process a message, and the daemon beside rspamd."""

import random
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.bench_daemon import LESSONS, USERS, flat_out, pinned
from benchmarks.daemon import daemon, spamd_request
from benchmarks.data import corpus
from benchmarks.harness import MAILMARGIN, print_table, timed, timed_command
from benchmarks.rspamd import trained_rspamd
from benchmarks.sentence_models import installed
from mailmargin.spam import Filter
from mailmargin.spam.meaning.choice import DEFAULT_MODEL, DEFAULT_REVISION
from mailmargin.spam.meaning.view import CLOSE_CALL

STORED = 20_000  # Lessons, when it is turned on.
CORRECTIONS = 40
NEW_MAIL = 4000


def run(full: bool) -> None:
    print_table("spamassassin: each server on one core", ["Server", "Messages a second", "Memory"], serving())
    if full:
        print_table(f"trec06p: {STORED:,} lessons", ["Step", "Time"], large_store())


def serving() -> Iterator[list[str]]:
    chosen = random.Random(0).sample(corpus("spamassassin"), LESSONS + NEW_MAIL)
    lessons = [(path.read_bytes(), label) for label, path in chosen[:LESSONS]]
    mail = [path.read_bytes() for _, path in chosen[LESSONS:]]
    with trained_rspamd(lessons) as peer, pinned(peer.process_ids):
        yield ["rspamd and Redis", f"{flat_out(peer.port, peer.process_ids, 'CHECK', mail, USERS[:1]).rate:,.0f}", ""]
    with tempfile.TemporaryDirectory() as home, Filter(home) as spam_filter:
        spam_filter.train(lessons)
        yield ["Mailmargin, plain", *_served(home, mail)]
        spam_filter.configure(learn_from_silence=False)  # So that both start from the same lessons.
        spam_filter.configure(learn_from_silence=True)
        close = statistics.mean(abs(spam_filter.classify(raw).margin) < CLOSE_CALL for raw in mail)
        installed(Path(home), DEFAULT_MODEL, DEFAULT_REVISION)
        spam_filter.meaning.turn_on()
        yield [f"Mailmargin, meaning on, {close:.0%} close calls at first", *_served(home, mail)]


def large_store() -> Iterator[list[str]]:
    mail = [(path.read_bytes(), label) for label, path in corpus("trec06p")]
    with tempfile.TemporaryDirectory() as home, Filter(home) as spam_filter:
        taught = STORED
        spam_filter.train(mail[:taught])
        while lacking := STORED - len(spam_filter.taught_labels()):  # Copies count once.
            spam_filter.train(mail[taught : (taught := taught + lacking)])
        by_doubt = sorted(mail[-NEW_MAIL:], key=lambda lesson: abs(spam_filter.classify(lesson[0]).margin))
        installed(Path(home), DEFAULT_MODEL, DEFAULT_REVISION)
        yield ["`spam meaning on`", f"{timed_command([*MAILMARGIN, 'spam', 'meaning', 'on', '--home', home])[0]:.0f} s"]
        for kind, (raw, _) in {"clear mail": by_doubt[-1], "a close call": by_doubt[0]}.items():
            seconds = timed_command([*MAILMARGIN, "spam", "filter", "--home", home], raw, repeats=3)[0]
            yield [f"`spam filter`, {kind}", f"{seconds:.2f} s"]
        spam_filter.learn(*by_doubt[0])  # It loads the model and the solver.
        times = [timed(lambda each=each: spam_filter.learn(*each))[0] for each in by_doubt[1 : CORRECTIONS + 1]]
        yield [
            "A correction, median and slowest",
            f"{1000 * statistics.median(times):.0f} and {1000 * max(times):.0f} ms",
        ]


def _served(home: str, mail: list[bytes]) -> list[str]:
    with daemon("--home", home, "--spamd", "127.0.0.1:0") as ours, pinned([ours.process.pid]):
        rate = flat_out(ours.spamd[0][1], [ours.process.pid], "CHECK", mail, USERS[:1]).rate
        if b"meaning not read" in ours.ask(spamd_request("HEADERS", mail[0])):
            raise RuntimeError("The daemon is not using the model, so its speed would mean nothing")
        return [f"{rate:,.0f}", f"{psutil.Process(ours.process.pid).memory_info().rss / 2**20:,.0f} MB"]
