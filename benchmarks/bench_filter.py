"""`Filter` in process: one verdict beside bogofilter's bulk time per message, and the cost of a lesson."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bogofilter import Bogofilter
from benchmarks.data import corpus
from benchmarks.harness import print_table, timed
from mailmargin.spam import Filter

SAMPLE = 6000


def run(full: bool) -> None:
    print_table(
        "`classify`, one message at a time, with the store on disk",
        ["Corpus", "Median", "Mean", "`bogofilter -b`, mean", "Ratio to the median", "Ratio to the mean"],
        map(_classify, ["spamassassin", "trec06p", "enron1"]),
    )
    print_table(
        "`learn`, written through to disk",
        ["Lessons before", "A lesson that it already agreed with", "A correction", "Forgetting that", "Opening"],
        _learn([1000, 8000, 36_000] if full else [1000, 8000]),
    )


def _classify(name: str) -> list[str]:
    lessons = corpus(name)
    lessons = lessons[:: max(1, len(lessons) // SAMPLE)]
    taught, files = lessons[::2], [file for _, file in lessons[1::2]]
    messages = [file.read_bytes() for file in files]
    with tempfile.TemporaryDirectory() as scratch, Filter(Path(scratch, "home")) as ours:
        theirs = Bogofilter(Path(scratch, "bogofilter"))
        theirs.train(taught)
        ours.train((file.read_bytes(), label) for label, file in taught)
        bulk = timed(lambda: theirs.scores(files))[0] / len(files)
        seconds = [timed(lambda raw=raw: ours.classify(raw))[0] for raw in messages]
    median, mean = statistics.median(seconds), statistics.mean(seconds)
    return [name, *(f"{t * 1e6:.0f} µs" for t in (median, mean, bulk)), f"{bulk / median:.1f}x", f"{bulk / mean:.1f}x"]


def _learn(sizes: list[int]) -> Iterator[list[str]]:
    lessons, known = corpus("trec06p"), 0
    with tempfile.TemporaryDirectory() as home, Filter(home) as ours:
        for size in sizes:
            ours.train(((file.read_bytes(), label) for label, file in lessons[known:size]), n_jobs=None)
            known, agreed, corrections, undone = size, [], [], []
            for _, file in lessons[size : size + 60]:
                raw = file.read_bytes()
                if ours.taught(raw) is None and abs(margin := ours.classify(raw).margin) > 1:
                    label, other = ("spam", "ham") if margin > 0 else ("ham", "spam")
                    corrections.append(timed(lambda raw=raw, other=other: ours.learn(raw, other))[0])
                    undone.append(timed(lambda raw=raw: ours.forget(raw))[0])
                    agreed.append(timed(lambda raw=raw, label=label: ours.learn(raw, label))[0])
            opening = [timed(lambda: _open(home))[0] for _ in range(5)]
            costs = agreed, corrections, undone, opening
            yield [f"{size:,}", *(f"{statistics.median(seconds) * 1e3:.1f} ms" for seconds in costs)]


def _open(home: str) -> None:
    with Filter(home) as spam_filter:
        spam_filter.classify(b"")
