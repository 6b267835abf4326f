"""`spam sync` on corpora laid out as Maildirs, with some spam read and kept, beside bogofilter on the same folders."""

import itertools
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from benchmarks.bogofilter import SPAM_CUTOFF, Bogofilter
from benchmarks.data import corpus
from benchmarks.harness import MAILMARGIN, measured_command, print_table, timed
from mailmargin.ranking.roc import auc
from mailmargin.spam import Filter
from mailmargin.spam.sync.choices import Choices
from mailmargin.spam.sync.journal_file import open_journal
from mailmargin.spam.sync.maildir import MaildirMailbox
from mailmargin.spam.sync.survey import Survey
from mailmargin.spam.verdicts.marking import mark

CORPORA = ("spamassassin", "trec06p", "enron1", "enron2")
MESSAGES = 6000  # Of each corpus.
FIRST_RUN_SHARE = 0.6
DAY = 100  # Messages.
LEAST_OF_EACH = 200  # In the folders before the first night.
HAM_KEPT = 0.7  # Of what reached the Inbox.
DRAGGED = 0.5  # Of the missed spam.
RESCUED = 0.25  # Of the misfiled ham.
SPAM_KEPT = 0.05  # Of the missed spam.
TIMED_MESSAGES = 30_000
REPEATS = 3
LEAST_AREA = 5e-5  # The floor of a corpus's 1-AUC, so that a perfect one does not decide the mean.

Labelled = tuple[str, Path]
FIGURES = ["Ham misfiled", "Spam missed", "1-AUC"]


def run(full: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = (Path(folder, str(number)) for number in itertools.count())
        print_table("Whole commands on trec06p", ["Run", "Mailmargin", "bogofilter", "Largest process"], times(scratch))
        print_table("One run, then new mail", ["Spam read and kept", "Filter", *FIGURES], first_runs(scratch))
        if full:
            print_table("A run each night", ["Filter", *FIGURES], nights(scratch))


class Maildir:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._arrivals = itertools.count(1_000_000_000)
        for folder in ("", ".Junk"):
            (root / folder / "cur").mkdir(parents=True)

    def put(self, label: str, raw: bytes) -> None:
        """In Junk, or read in the Inbox."""
        folder = self.root / (".Junk" if label == "spam" else "")
        (folder / "cur" / f"{next(self._arrivals)}.host:2,S").write_bytes(raw)


class Ours:
    """`learn` puts mail where its label says, and runs what `spam sync` runs."""

    name = "Mailmargin"

    def __init__(self, folder: Path) -> None:
        self._maildir, self._journal = Maildir(folder / "Maildir"), folder / "sync" / "journal"
        self._filter = Filter.in_memory()
        self._delivered: dict[Path, bytes] = {}  # With our verdict in the header.

    def learn(self, placed: Sequence[Labelled]) -> None:
        for label, file in placed:
            self._maildir.put(label, self._delivered.pop(file, None) or file.read_bytes())
        self._filter.deliveries.flush()
        with open_journal(self._journal) as journal:
            Survey(MaildirMailbox(str(self._maildir.root), Choices()), self._filter, journal).run()

    def judge(self, files: list[Path], is_delivery: bool) -> list[tuple[float, bool]]:
        score = self._filter.deliver if is_delivery else self._filter.classify
        verdicts = [score(file.read_bytes()) for file in files]
        if is_delivery:
            self._delivered = {file: mark(file.read_bytes(), one) for file, one in zip(files, verdicts, strict=True)}
        return [(verdict.margin, verdict.label == "spam") for verdict in verdicts]


class Theirs:
    name = "bogofilter"

    def __init__(self, folder: Path) -> None:
        self._bogofilter = Bogofilter(folder)
        self.learn = self._bogofilter.train

    def judge(self, files: list[Path], is_delivery: bool) -> list[tuple[float, bool]]:
        return [(score, score >= SPAM_CUTOFF) for score in self._bogofilter.scores(files)]


def first_runs(scratch: Iterator[Path]):
    for kept, side in itertools.product((0, 0.02, 0.05), (Ours, Theirs)):
        results = []
        for name in CORPORA:
            mail, draw = corpus(name)[:MESSAGES], random.Random(0)
            cut = int(FIRST_RUN_SHARE * len(mail))
            spam_filter = side(next(scratch))
            spam_filter.learn([("ham" if draw.random() < kept else label, file) for label, file in mail[:cut]])
            results.append((mail[cut:], spam_filter.judge([file for _, file in mail[cut:]], is_delivery=False)))
        yield f"{kept:.0%}", side.name, *figures(results)


def nights(scratch: Iterator[Path]):
    for side in (Ours, Theirs):
        yield side.name, *figures([life(side(next(scratch)), corpus(name)[:MESSAGES]) for name in CORPORA])


def life(spam_filter, mail: list[Labelled]):
    spam = np.cumsum([label == "spam" for label, _ in mail])
    start = 1 + int(np.argmax(np.minimum(spam, np.arange(1, len(mail) + 1) - spam) >= LEAST_OF_EACH))
    spam_filter.learn(mail[:start])
    draw, judged = random.Random(0), []
    for first in range(start, len(mail), DAY):
        day = mail[first : first + DAY]
        verdicts = spam_filter.judge([file for _, file in day], is_delivery=True)
        places = [_place(label, junked, draw.random()) for (label, _), (_, junked) in zip(day, verdicts, strict=True)]
        spam_filter.learn([(place, file) for place, (_, file) in zip(places, day, strict=True) if place])
        judged += verdicts
    return mail[start:], judged


def _place(label: str, junked: bool, chance: float) -> str | None:
    """Where a message lies by night: with the "spam", with the "ham", or in the bin."""
    if junked:
        return "ham" if label == "ham" and chance < RESCUED else "spam"
    if label == "ham":
        return "ham" if chance < HAM_KEPT else None
    if chance < DRAGGED:
        return "spam"
    return "ham" if chance < DRAGGED + SPAM_KEPT else None


def figures(results) -> list[str]:
    """Rates are pooled, and 1-AUC is a geometric mean."""
    truths = [np.array([label == "spam" for label, _ in mail]) for mail, _ in results]
    scores = [np.array([score for score, _ in judged]) for _, judged in results]
    truth, junked = np.concatenate(truths), np.array([junked for _, judged in results for _, junked in judged])
    area = geometric_mean(max(1 - auc(*pair), LEAST_AREA) for pair in zip(truths, scores, strict=True))
    return [f"{junked[~truth].mean():.2%}", f"{1 - junked[truth].mean():.1%}", f"{area:.3%}"]


def times(scratch: Iterator[Path]):
    mail, maildir = corpus("trec06p"), Maildir(next(scratch))
    for label, file in mail[:TIMED_MESSAGES]:
        maildir.put(label, file.read_bytes())
    sync = [*MAILMARGIN, "spam", "sync", maildir.root, "--home"]
    measured_command([*sync, next(scratch)])  # Numba compiles on first use only.
    runs = []
    for _ in range(REPEATS):
        home, theirs = next(scratch), Bogofilter(next(scratch))
        runs.append((measured_command([*sync, home]), timed(partial(theirs.train, mail[:TIMED_MESSAGES]))[0]))
    yield _row(f"The first, on {TIMED_MESSAGES:,} messages", runs)
    runs = []
    for first in range(TIMED_MESSAGES, TIMED_MESSAGES + REPEATS * DAY, DAY):
        day = mail[first : first + DAY]
        for label, file in day:
            maildir.put(label, file.read_bytes())
        runs.append((measured_command([*sync, home]), timed(partial(theirs.train, day))[0]))
    yield _row(f"A later one, with {DAY} new", runs)
    time.sleep(3)  # A folder that has only just changed is always listed.
    idle = [measured_command([*sync, home]) for _ in range(1 + REPEATS)][1:]
    yield "With nothing new", f"{median(cost.seconds for cost in idle):.2f} s", "", f"{idle[-1].megabytes:.0f} MB"


def _row(name: str, runs) -> tuple[str, ...]:
    ours, theirs = median(cost.seconds for cost, _ in runs), median(seconds for _, seconds in runs)
    return name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{max(cost.megabytes for cost, _ in runs):.0f} MB"
