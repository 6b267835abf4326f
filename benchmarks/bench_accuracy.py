"""The spam filter's accuracy beside bogofilter's, with one set of defaults for every corpus."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.bogofilter import SPAM_CUTOFF, Bogofilter
from benchmarks.data import corpus
from benchmarks.harness import print_table
from mailmargin.ranking.roc import auc
from mailmargin.spam import Filter

POOLED = ["spamassassin", "trec06p", "enron1", "enron2", "enron3"]
OTHERS = ["lingspam", "ccert-body"]
COLUMNS = ["1-AUC", "bogofilter's", "Ratio", "Ham misfiled", "bogofilter's", "Spam missed", "bogofilter's"]

Lessons = list[tuple[str, Path]]


class Outcome(NamedTuple):
    truth: np.ndarray
    scores: np.ndarray
    called_spam: np.ndarray

    @property
    def one_minus_auc(self) -> float:
        return 1 - auc(self.truth, self.scores)


def run(full: bool) -> None:
    pooled, others = (POOLED, OTHERS) if full else (["spamassassin", "enron1"], [])
    print_table("Each message scored, then taught, from an empty filter", ["Corpus", *COLUMNS], _online(pooled, others))
    print_table("Trained in bulk, then left as it is", ["Trained on", *COLUMNS], _holdouts())


def _online(pooled: list[str], others: list[str]) -> Iterator[list[str]]:
    pairs = []
    for name in pooled:
        pairs.append(_compare([], corpus(name), online=True))
        yield [name, *_cells(*pairs[-1])]
    together = (Outcome(*map(np.concatenate, zip(*side, strict=True))) for side in zip(*pairs, strict=True))
    ratio = statistics.geometric_mean(theirs.one_minus_auc / ours.one_minus_auc for ours, theirs in pairs)
    yield ["All of those (geometric mean; pooled)", "", "", f"{ratio:.1f}x", *_cells(*together)[3:]]
    for name in others:
        yield [name, *_cells(*_compare([], corpus(name), online=True))]


def _holdouts() -> Iterator[list[str]]:
    trec = corpus("trec06p")
    splits = {
        "trec06p's first 12,000; tested on the next 8,000": (trec[:12_000], trec[12_000:20_000]),
        "trec06p's first 1,000; tested on the next 1,000": (trec[:1000], trec[1000:2000]),
    }
    for name in ("spamassassin", "enron1", "ccert-body"):
        lessons = corpus(name)
        splits[f"{name}'s first 60%"] = lessons[: len(lessons) * 3 // 5], lessons[len(lessons) * 3 // 5 :]
    for name in ("spamassassin", "trec06p"):
        splits[f"{name}, first day: the oldest ham, and the latest spam"] = first_day(corpus(name))
    for name, (taught, tested) in splits.items():
        yield [name, *_cells(*_compare(taught, tested, online=False))]


def first_day(lessons: Lessons) -> tuple[Lessons, Lessons]:
    """The 800 oldest ham and the 500 latest spam of the first 60%, and the 2,500 messages that come next."""
    past, future = lessons[: len(lessons) * 3 // 5], lessons[len(lessons) * 3 // 5 :]
    ham, spam = ([lesson for lesson in past if lesson[0] == label] for label in ("ham", "spam"))
    return ham[:800] + spam[-500:], future[:2500]


def _compare(taught: Lessons, tested: Lessons, *, online: bool) -> tuple[Outcome, Outcome]:
    verdicts, scores = [], []
    with tempfile.TemporaryDirectory() as scratch, Filter.in_memory() as ours:
        theirs = Bogofilter(Path(scratch, "bogofilter"))
        theirs.train(taught)
        ours.train((file.read_bytes(), label) for label, file in taught)
        for batch in [[lesson] for lesson in tested] if online else [tested]:
            verdicts += [ours.classify(file.read_bytes()) for _, file in batch]
            scores += theirs.scores([file for _, file in batch])
            if online:
                ours.learn(batch[0][1].read_bytes(), batch[0][0])
                theirs.train(batch)
    truth = np.array([label == "spam" for label, _ in tested])
    return (
        Outcome(truth, np.array([v.margin for v in verdicts]), np.array([v.label == "spam" for v in verdicts])),
        Outcome(truth, np.array(scores), np.array(scores) >= SPAM_CUTOFF),
    )


def _cells(ours: Outcome, theirs: Outcome) -> list[str]:
    sides = ours, theirs
    return [
        *(f"{side.one_minus_auc:.4%}" for side in sides),
        f"{theirs.one_minus_auc / ours.one_minus_auc:.1f}x" if ours.one_minus_auc else "",
        *(f"{side.called_spam[~side.truth].mean():.3%}" for side in sides),
        *(f"{1 - side.called_spam[side.truth].mean():.1%}" for side in sides),
    ]
