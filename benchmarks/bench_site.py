"""Whose model should learn from silence, on a site of many users with little mail each."""

import numpy as np

from benchmarks import bench_life
from benchmarks.data import corpus
from benchmarks.harness import print_table
from mailmargin.spam import Filter

USERS = 200
MESSAGES = 4000  # Of each corpus, so about 16 for each user after the opening mail.
OWN_HAM = (-1, -0.1)  # The margins of uncorrected mail that a user's own model is taught as ham.


class Site:
    """The postmaster trains the main model. Each message goes to a user by lot, and so does its correction."""

    def __init__(self, taught: bench_life.Mail, learner: str) -> None:
        self._main = bench_life.Ours(None, taught, learn_from_silence=learner == "The main model").filter
        self._users = [self._main.for_user(f"user{number}") for number in range(USERS)]
        self._teaches_users = learner == "Each user's own"
        self._random = np.random.default_rng(0)
        self._today: dict[object, tuple[Filter, float, str]] = {}

    def deliver(self, files):
        self._today = {}
        for file in files:
            user = self._users[self._random.integers(USERS)]
            verdict = user.deliver(file.read_bytes())
            self._today[file] = user, verdict.margin, verdict.label
        return [(margin, label) for _, margin, label in self._today.values()]

    def end_day(self, corrections: bench_life.Mail) -> None:
        labels = {file: label for label, file in corrections}
        for file, (user, margin, verdict) in self._today.items():
            # The product has no such mode, so real lessons stand in for provisional ones.
            if self._teaches_users and OWN_HAM[0] < margin < OWN_HAM[1]:
                labels.setdefault(file, "ham")
            elif self._teaches_users and verdict == "spam" and margin < 1:
                labels.setdefault(file, "spam")
            if file in labels:
                user.learn(file.read_bytes(), labels[file], typical=False)


def run(full: bool) -> None:
    names = bench_life.CHOSEN_ON if full else ["trec06p", "enron1"]
    rows = (
        [learner, *bench_life.figures([_live(name, learner) for name in names])]
        for learner in ("None", "Each user's own", "The main model")
    )
    print_table(f"{USERS} users with the typical habit", ["Who learns from silence", *bench_life.FIGURES], rows)


def _live(name: str, learner: str) -> bench_life.Outcome:
    mail = corpus(name)[:MESSAGES]
    taught, first = bench_life.opening(mail)
    judged = [pair for day in bench_life.each_day(Site(taught, learner), mail, first, "typical") for pair in day]
    return bench_life.Outcome(bench_life.truth_of(mail[first:]), *map(np.array, zip(*judged, strict=True)))
