"""Timing, peer programs and Markdown tables for every benchmark."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from benchmarks.data import Unavailable

MAILMARGIN = (sys.executable, "-m", "mailmargin")


# A child starts with its parent's peak memory on the books, so a small process in between starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # The peak of the largest process.


def forget_user_settings() -> None:
    """Keep this process and its children away from a live store, which a postmaster's shell may name."""
    for name in list(os.environ):
        if name.startswith("MAILMARGIN_") and name != "MAILMARGIN_DATA":
            del os.environ[name]


def program(name: str) -> str:
    """The path of an outside program. Daemons are often in sbin, which is not on every user's PATH."""
    found = shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"]))
    if found is None:
        raise Unavailable(f"needs the program {name}")
    return found


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median wall-clock seconds of `work`, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def timed_command(command: Sequence[object], stdin: bytes = b"", repeats: int = 1) -> tuple[float, bytes]:
    """The median seconds of a whole command, start-up included, and what it printed."""
    words = [str(word) for word in command]
    return timed(lambda: subprocess.run(words, input=stdin, stdout=subprocess.PIPE, check=True).stdout, repeats)


def measured_command(command: Sequence[object]) -> Cost:
    """The time and memory of one run of a whole command."""
    return Cost(*map(float, timed_command([sys.executable, "-c", _LAUNCHER, *command])[1].split()))


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured, as Markdown."""
    print(f"\n{title}\n\n| {' | '.join(headers)} |\n|{'---|' * len(headers)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
