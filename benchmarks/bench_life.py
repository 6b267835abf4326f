"""The filter beside self-training bogofilter, for owners who correct only some of the mistakes."""

import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.bogofilter import HAM_CUTOFF, SPAM_CUTOFF, Bogofilter
from benchmarks.data import corpus
from benchmarks.harness import print_table
from mailmargin.ranking.roc import auc
from mailmargin.spam import Filter
from mailmargin.spam.evaluation.life import HABITS, days, opening_length

CHOSEN_ON = ["spamassassin", "trec06p", "enron1", "enron2"]
HELD_OUT = ["enron3", "nvdimm"]
MESSAGES = 12_000  # Of each corpus.
LEAST_AREA = 5e-5  # The floor of a corpus's 1-AUC, so that a perfect one does not decide the mean.
FIGURES = ["Ham misfiled", "Worst corpus", "Ham unsure", "Spam missed", "1-AUC"]

Mail = list[tuple[str, Path]]
Start = Callable[[Mail], tuple[Mail, int]]  # What to train on, and the first message to deliver.


class Outcome(NamedTuple):
    truth: np.ndarray
    scores: np.ndarray
    verdicts: np.ndarray


def run(full: bool) -> None:
    names = CHOSEN_ON + HELD_OUT if full else ["spamassassin", "enron1"]
    lives = {(habit, side): [live(side, name, habit, opening) for name in names] for habit in HABITS for side in SIDES}
    print_table("Life", ["Habit", "Filter", *FIGURES], ([*key, *figures(each)] for key, each in lives.items()))
    print_table("The typical habit, by corpus", ["Corpus", "Filter", *FIGURES], _by_corpus(names, lives))
    if full:
        print_table("Other first days, with the typical habit", ["Trained on", "Filter", *FIGURES], _first_days(names))


def truth_of(mail: Mail) -> np.ndarray:
    return np.array([label == "spam" for label, _ in mail])


def opening(mail: Mail) -> tuple[Mail, int]:
    length = opening_length(truth_of(mail))
    return mail[:length], length


def old_ham_and_recent_junk(mail: Mail) -> tuple[Mail, int]:
    """The 800 oldest ham, and the 200 latest spam, of the first 40%."""
    past = mail[: len(mail) * 2 // 5]
    return _of("ham", past)[:800] + _of("spam", past)[-200:], len(past)


def little_ham(mail: Mail) -> tuple[Mail, int]:
    """The latest 60 ham and 300 spam, as soon as there are so many."""
    truth = truth_of(mail)
    past = mail[: int(np.argmax((np.cumsum(~truth) >= 60) & (np.cumsum(truth) >= 300))) + 1]
    return _of("ham", past)[-60:] + _of("spam", past)[-300:], len(past)


class Ours:
    def __init__(self, _: Path, taught: Mail, *, learn_from_silence: bool = True) -> None:
        self.filter = Filter.in_memory()
        self.filter.configure(learn_from_silence=learn_from_silence)
        self.filter.train((file.read_bytes(), label) for label, file in taught)

    def deliver(self, files: list[Path]) -> list[tuple[float, str]]:
        verdicts = [self.filter.deliver(file.read_bytes()) for file in files]
        return [(verdict.margin, verdict.label) for verdict in verdicts]

    def end_day(self, corrections: Mail) -> None:
        for label, file in corrections:
            self.filter.learn(file.read_bytes(), label)


class Theirs:
    """At the end of each day it is also taught its own sure verdicts, as by `-u`, unless they were corrected."""

    def __init__(self, folder: Path, taught: Mail) -> None:
        self._bogofilter = Bogofilter(folder / "bogofilter")
        self._bogofilter.train(taught)
        self._verdicts: dict[Path, str] = {}

    def deliver(self, files: list[Path]) -> list[tuple[float, str]]:
        scores = self._bogofilter.scores(files)
        labels = ["spam" if score >= SPAM_CUTOFF else "ham" if score <= HAM_CUTOFF else "unsure" for score in scores]
        self._verdicts = dict(zip(files, labels, strict=True))
        return list(zip(scores, labels, strict=True))

    def end_day(self, corrections: Mail) -> None:
        labels = self._verdicts | {file: label for label, file in corrections}
        self._bogofilter.train((label, file) for file, label in labels.items())


SIDES = {
    "Mailmargin": Ours,
    "bogofilter": Theirs,
    "Mailmargin, not learning from silence": lambda folder, taught: Ours(folder, taught, learn_from_silence=False),
}


def live(side: str, name: str, habit: str, start: Start, seed: int = 0) -> Outcome:
    mail = corpus(name)[:MESSAGES]
    taught, first = start(mail)
    with tempfile.TemporaryDirectory() as folder:
        judged = [pair for day in each_day(SIDES[side](Path(folder), taught), mail, first, habit, seed) for pair in day]
    return Outcome(truth_of(mail[first:]), *map(np.array, zip(*judged, strict=True)))


def each_day(side, mail: Mail, first: int, habit: str, seed: int = 0) -> Iterator[list[tuple[float, str]]]:
    """Each day's scores and verdicts, once its corrections have been made."""
    for day in days(truth_of(mail), first, HABITS[habit], seed):
        judged = side.deliver([mail[row][1] for row in day.rows])
        side.end_day([mail[row] for row in day.corrected([label == "spam" for _, label in judged])])
        yield judged


def figures(outcomes: Sequence[Outcome]) -> list[str]:
    """Rates are pooled, and 1-AUC is a geometric mean."""
    truth, _, verdicts = map(np.concatenate, zip(*outcomes, strict=True))
    worst = max(np.mean(each.verdicts[~each.truth] == "spam") for each in outcomes)
    area = statistics.geometric_mean(max(1 - auc(each.truth, each.scores), LEAST_AREA) for each in outcomes)
    return [
        f"{np.mean(verdicts[~truth] == 'spam'):.3%}",
        f"{worst:.2%}",
        f"{np.mean(verdicts[~truth] == 'unsure'):.1%}",
        f"{np.mean(verdicts[truth] != 'spam'):.1%}",
        f"{area:.3%}",
    ]


def _by_corpus(names: list[str], lives: dict[tuple[str, str], list[Outcome]]) -> Iterator[list[str]]:
    for place, name in enumerate(names):
        for side in ("Mailmargin", "bogofilter"):
            yield [name, side, *figures([lives["typical", side][place]])]


def _first_days(names: list[str]) -> Iterator[list[str]]:
    for title, start in {"Old ham, recent Junk": old_ham_and_recent_junk, "60 ham, 300 spam": little_ham}.items():
        for side in ("Mailmargin", "bogofilter"):
            yield [title, side, *figures([live(side, name, "typical", start) for name in names])]


def _of(wanted: str, mail: Mail) -> Mail:
    return [(label, file) for label, file in mail if label == wanted]
