"""Whole `spam` commands, start-up included, beside bogofilter on 30,000 messages of trec06p."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.data import corpus
from benchmarks.harness import MAILMARGIN, Cost, measured_command, print_table, program, timed, timed_command
from tests.spam.dovecot import PASSWORD, dovecot

MESSAGES, REPEATS = 30_000, 3
ENVELOPE = b"From someone@example.org Mon Jan  5 10:00:00 2026\n"


def run(full: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bench = _Bench(Path(scratch))
        print_table(
            f"Whole commands on {MESSAGES:,} message files",
            ["Command", "Mailmargin", "`bogofilter -b`", "Ratio", "Largest process"],
            bench.beside_bogofilter(),
        )
        print_table("One call, with those lessons", ["Command", "Time"], bench.single_calls())
        print_table(
            "One mbox", ["Command", "Size", "Messages", "Time", "Largest process"], bench.mbox(5e9 if full else 2e8)
        )
        if full:
            print_table("An account on Dovecot, over TLS on loopback", ["Pass", "Time", "Memory"], bench.imap())


class _Bench:
    def __init__(self, scratch: Path) -> None:
        self.scratch, self.home = scratch, scratch / "home"
        self.files = {"spam": [], "ham": []}
        for label in self.files:
            (scratch / label).mkdir()
        for label, file in corpus("trec06p")[:MESSAGES]:
            self.files[label].append(scratch / label / file.name)
            self.files[label][-1].hardlink_to(file)
        self.bogofilter = [program("bogofilter"), "-C", "-d", scratch / "bogofilter"]
        self.folders = [scratch / "spam", scratch / "ham"]

    def beside_bogofilter(self):
        few = [word for label, files in self.files.items() for file in files[:50] for word in (f"--{label}", file)]
        _measure("train", *few, "--home", self.scratch / "warm-up")  # Numba compiles on first use only.
        _measure("rank", *self.files["ham"][:2], "--home", self.scratch / "warm-up")
        yield _row("`spam train`", [self._train_both() for _ in range(REPEATS)])
        theirs = [self._bulk("-TT", self.files["spam"] + self.files["ham"]) for _ in range(REPEATS)]
        for options in (["--format", "jsonl"], ["--format", "table"]):
            runs = [(_measure("rank", *self.folders, *options, "--home", self.home), seconds) for seconds in theirs]
            yield _row(f"`spam rank {' '.join(options)}`", runs)

    def _train_both(self) -> tuple[Cost, float]:
        for folder in (self.home, self.scratch / "bogofilter"):
            shutil.rmtree(folder, ignore_errors=True)
        ours = _measure("train", "--spam", self.folders[0], "--ham", self.folders[1], "--home", self.home)
        return ours, self._bulk("-s", self.files["spam"]) + self._bulk("-n", self.files["ham"])

    def single_calls(self):
        unseen = [file.read_bytes() for _, file in corpus("trec06p")[MESSAGES : MESSAGES + 5]]
        spam = [*MAILMARGIN, "spam"]
        imports = "import chardetng_py, click, numba, sqlite3"
        for name, command in [
            ("`spam filter`", [*spam, "filter", "--home", self.home]),
            ("Python importing only the libraries that `filter` uses", [sys.executable, "-c", imports]),
            ("`bogofilter -p -e`", [*self.bogofilter, "-p", "-e"]),
            ("`spam explain`", [*spam, "explain", "--home", self.home]),
            ("`spam status`", [*spam, "status", "--home", self.home]),
            ("`spam learn --spam`", [*spam, "learn", "--spam", "--home", self.home]),
        ]:
            yield name, f"{1000 * median(timed_command(command, stdin=raw)[0] for raw in unseen):.0f} ms"

    def mbox(self, size: float):
        raws = [file.read_bytes() for files in self.files.values() for file in files]
        once = b"".join(ENVELOPE + re.sub(rb"\n(>*From )", rb"\n>\1", raw) + b"\n\n" for raw in raws)
        copies, path = -int(-size // len(once)), self.scratch / "mbox"
        with path.open("wb") as file:
            file.writelines([once] * copies)
        del raws, once
        seconds, megabytes = _measure("rank", path, "--format", "jsonl", "--home", self.home)
        size_text = f"{path.stat().st_size / 1e9:.1f} GB"
        yield "`spam rank`", size_text, f"{copies * MESSAGES:,}", f"{seconds:.1f} s", f"{megabytes:.0f} MB"

    def imap(self):
        with dovecot() as server:
            login = server.new_login("Junk")
            with server.client(login) as client:
                client.select_folder("INBOX")
            for label, folder in [("ham", ""), ("spam", "Junk")]:
                server.fill(login, (file.read_bytes() for file in self.files[label][:10_000]), folder)
            account = ["--host", "127.0.0.1", "--port", server.tls_port, "--login", login]
            secrets = ["--ca-file", server.certificate, "--password-command", f"echo {PASSWORD}"]
            for name in ("The first, learning from 20,000 messages", "The next, with nothing new"):
                seconds, megabytes = _measure("imap", *account, *secrets, "--home", self.scratch / "imap")
                yield name, f"{seconds:.1f} s", f"{megabytes:.0f} MB"

    def _bulk(self, flag: str, files: list[Path]) -> float:
        names = b"".join(bytes(file) + b"\n" for file in files)
        seconds, result = timed(
            lambda: subprocess.run([*self.bogofilter, flag, "-b"], input=names, capture_output=True)
        )
        if result.returncode > 2:  # 0, 1 and 2 are verdicts.
            raise RuntimeError(result.stderr)
        return seconds


def _measure(*words: object) -> Cost:
    return measured_command([*MAILMARGIN, "spam", *words])


def _row(name: str, runs: list[tuple[Cost, float]]) -> tuple[str, ...]:
    seconds, megabytes = median(cost.seconds for cost, _ in runs), max(cost.megabytes for cost, _ in runs)
    theirs = median(peer for _, peer in runs)
    return name, f"{seconds:.2f} s", f"{theirs:.2f} s", f"{theirs / seconds:.1f}x", f"{megabytes:.0f} MB"
