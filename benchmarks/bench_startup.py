"""How long the command takes to answer, and what a first run after installing adds."""

import os
import sys
import tempfile
from unittest import mock

from benchmarks.harness import MAILMARGIN, print_table, timed_command


def run(full):
    print_table("Start-up", ["Command", "Seconds"], _rows())


def _rows():
    yield "`python -c pass`", f"{timed_command([sys.executable, '-c', 'pass'], repeats=5)[0]:.2f}"
    for words in ("--help", "spam --help", "campaign fit --help", "svm --help"):
        yield f"`mailmargin {words}`", f"{timed_command([*MAILMARGIN, *words.split()], repeats=5)[0]:.2f}"
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        for when in ("compiling both jobs", "afterwards"):
            yield f"`mailmargin demo`, {when}", f"{timed_command([*MAILMARGIN, 'demo'])[0]:.2f}"
