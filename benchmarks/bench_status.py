"""How often the 95% intervals of `status` hold what the filter then does."""

from collections.abc import Iterator

import numpy as np

from benchmarks import bench_life
from benchmarks.data import corpus
from benchmarks.harness import print_table
from mailmargin.ranking.roc import auc
from mailmargin.spam import Filter, Prediction, read_message
from mailmargin.spam.inbox.suggestions import most_informative_first, spot_checks

NEXT = 1000  # Messages that show the truth.
LEAST_OF_EACH = 20  # Among those, for the trial to count.
TRAINED = (300, 2000)  # Messages.
MAILBOX = 2500  # Messages that training mode picks from.
MARKS = (200, 300, 400)
DAYS = (3, 6, 9, 12, 15)
FIGURES = ["Ham misfiled", "Spam missed", "Unsure", "1-AUC"]

Trial = tuple[Prediction | None, tuple[float, ...] | None]  # What was predicted, and what came true.


def run(full: bool) -> None:
    groups = {"Four corpora": bench_life.CHOSEN_ON} | ({"The other two": bench_life.HELD_OUT} if full else {})
    situations = {"After a train": _trained, "In training mode": _marked, "In the first days of use": _lived}
    rows = (
        [title, group, *_coverage([trial for name in names for trial in trials(corpus(name)[:9000])])]
        for title, trials in situations.items()
        for group, names in groups.items()
    )
    print_table("Intervals that held the truth", ["When", "Mail", "Predicted", "Declined", *FIGURES], rows)


def _trained(mail: bench_life.Mail) -> Iterator[Trial]:
    for size in TRAINED:
        for end in range(max(TRAINED), len(mail) - NEXT + 1, NEXT):
            with Filter.in_memory() as spam_filter:
                spam_filter.train((file.read_bytes(), label) for label, file in mail[end - size : end])
                yield _trial(spam_filter, mail[end : end + NEXT])


def _marked(mail: bench_life.Mail) -> Iterator[Trial]:
    """The truth is the unmarked part of the mail that was set aside for spot checks."""
    for mailbox in (mail[:MAILBOX], mail[MAILBOX : 2 * MAILBOX]):
        messages = [read_message(file.read_bytes()) for _, file in mailbox]
        lots = np.array([int.from_bytes(message.identity[:4]) / 2**32 for message in messages])
        checks, unmarked = spot_checks(lots), np.arange(len(mailbox))
        with Filter.in_memory() as spam_filter:
            for marks in range(max(MARKS)):
                if marks % 5 == 0:
                    margins = spam_filter.margins([message.excerpt for message in messages])
                row = most_informative_first(unmarked, margins, lots, marks, spam_filter.status().evidence < 1)[0]
                spam_filter.learn(mailbox[row][1].read_bytes(), mailbox[row][0], typical=bool(checks[row]))
                unmarked = unmarked[lots[unmarked] != lots[row]]
                if marks + 1 in MARKS:
                    yield _trial(spam_filter, [mailbox[row] for row in unmarked if checks[row]])


def _lived(mail: bench_life.Mail) -> Iterator[Trial]:
    taught, first = bench_life.opening(mail)
    for habit in ("typical", "junk-only"):
        ours = bench_life.Ours(None, taught)
        for day, _ in zip(range(1, max(DAYS) + 1), bench_life.each_day(ours, mail, first, habit), strict=False):
            if day in DAYS:
                yield _trial(ours.filter, mail[first + 100 * day :][:NEXT])


def _trial(spam_filter: Filter, mail: bench_life.Mail) -> Trial:
    prediction, truth = spam_filter.status().prediction, bench_life.truth_of(mail)
    if prediction is None or min(truth.sum(), (~truth).sum()) < LEAST_OF_EACH:
        return prediction, None
    verdicts = [spam_filter.classify(file.read_bytes()) for _, file in mail]
    labels = np.array([verdict.label for verdict in verdicts])
    area = auc(truth, [verdict.margin for verdict in verdicts])
    rates = labels[~truth] == "spam", labels[truth] != "spam", labels == "unsure"
    return prediction, (*map(np.mean, rates), 1 - area)


def _coverage(trials: list[Trial]) -> list[object]:
    held = [
        [estimate.covers(value) for estimate, value in zip(prediction[1:], truths, strict=True)]
        for prediction, truths in trials
        if prediction and truths
    ]
    declined = sum(prediction is None for prediction, _ in trials)
    return [len(held), declined, *(f"{share:.0%}" for share in np.mean(held, axis=0))]
