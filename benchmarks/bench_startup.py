"""How long the command takes to answer, and what a first run after installing adds."""

import os
import sys
import tempfile
from unittest import mock

from benchmarks.harness import MAILMARGIN, print_table, timed_command
from mailmargin.spam import Filter
from mailmargin.spam.synthetic import synthetic_mail

_WITHOUT_RESERVE = (
    sys.executable,
    "-c",
    "from mailmargin.cli.main import start; start.__code__ = start.__code__.replace(co_stacksize=20); start()",
)


def run(full):
    print_table("Start-up", ["Command", "Seconds"], _rows())


def _rows():
    yield "`python -c pass`", f"{timed_command([sys.executable, '-c', 'pass'], repeats=5)[0]:.2f}"
    for words in ("--help", "spam --help", "campaign fit --help", "svm --help"):
        yield f"`mailmargin {words}`", f"{timed_command([*MAILMARGIN, *words.split()], repeats=5)[0]:.2f}"
    with tempfile.TemporaryDirectory() as home:
        mail = synthetic_mail(200)
        with Filter(home) as spam_filter:
            spam_filter.train(mail)
        for variant, command in (("", MAILMARGIN), (", with no frame chunk reserved", _WITHOUT_RESERVE)):
            seconds, _ = timed_command([*command, "spam", "filter", "--home", home], mail[0].raw, repeats=9)
            yield f"`mailmargin spam filter`{variant}", f"{seconds:.2f}"
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        for when in ("compiling both jobs", "afterwards"):
            yield f"`mailmargin demo`, {when}", f"{timed_command([*MAILMARGIN, 'demo'])[0]:.2f}"
