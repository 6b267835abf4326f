"""Ways to get a verdict on each message from a learner that has not been told its label."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.folds import assign_folds
from mailmargin.spam.evaluation.corpus import Corpus
from mailmargin.spam.evaluation.life import Habit, days, opening_length
from mailmargin.spam.filter import Filter
from mailmargin.spam.lessons.meaning import NOT_READY
from mailmargin.spam.meaning.choice import Choice
from mailmargin.spam.results import Label, Settings, Verdict
from mailmargin.spam.streams import Source
from mailmargin.support import progress
from mailmargin.support.errors import InputError


class Judged(NamedTuple):
    """The corpus's rows that were scored, with each one's margin and verdict."""

    rows: np.ndarray
    margins: np.ndarray
    verdicts: np.ndarray


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


class Setup(NamedTuple):
    """What a new filter takes over from someone's own."""

    settings: Settings
    home: Path
    sentence_model: Choice | None

    @classmethod
    def of(cls, spam_filter: Filter, *, with_meaning: bool = True) -> "Setup":
        """A trial must not pass off the plain filter's figures as those with meaning."""
        if not with_meaning:
            return cls(spam_filter.settings, spam_filter.home, None)
        status = spam_filter.meaning.status()
        if status is not None and status.trouble not in ("", NOT_READY):
            raise InputError(f"Meaning is on, but {status.trouble}. Run `mailmargin spam meaning on`, or `off`.")
        return cls(spam_filter.settings, spam_filter.home, spam_filter.meaning.choice)


Learner = Callable[[Split], Judged]


def judge_online(corpus: Corpus, setup: Setup) -> Judged:
    """Score each message and then teach it, from an empty filter: what a user who corrects everything would see."""
    verdicts = []
    with _empty_filter(setup) as spam_filter:
        for row, ref in enumerate(progress.track(corpus.refs, "Scoring and teaching")):
            raw = ref.read()
            verdicts.append(spam_filter.classify(raw))
            spam_filter.learn(raw, _label(corpus, row))
    return _judged(np.arange(len(verdicts)), verdicts)


def judge_life(corpus: Corpus, setup: Setup, habit: Habit, seed: int) -> Judged:
    """What an owner would see who trains on the opening mail, and then corrects only some mistakes."""
    opening = opening_length(corpus.truth)
    with _empty_filter(setup) as spam_filter:
        train_on(spam_filter, corpus.refs, corpus.truth, np.arange(opening))
        verdicts: list[Verdict] = []
        for day in progress.track(days(corpus.truth, opening, habit, seed), "Delivering"):
            today = [spam_filter.deliver(corpus.refs[row].read()) for row in day.rows]
            for row in day.corrected([verdict.label == "spam" for verdict in today]):
                spam_filter.learn(corpus.refs[row].read(), _label(corpus, row))
            verdicts += today
    return _judged(np.arange(opening, len(corpus.truth)), verdicts)


def judge_splits(splits: Sequence[Split], learner: Learner) -> Judged:
    """Pooled over the splits, as in the paper, in place of an average of their rates."""
    parts = [learner(split) for split in progress.track(splits, "Training and scoring")]
    return Judged(*map(np.concatenate, zip(*parts, strict=True)))


def filter_learner(corpus: Corpus, setup: Setup, n_jobs: int | None = 1) -> Learner:
    def judge(split: Split) -> Judged:
        with _empty_filter(setup) as spam_filter:
            train_on(spam_filter, corpus.refs, corpus.truth, split.train, n_jobs)
            return judge_on(spam_filter, corpus.refs, split.test, n_jobs)

    return judge


def train_on(
    spam_filter: Filter, messages: Sequence[Source], truth: np.ndarray, rows: np.ndarray, n_jobs: int | None = 1
) -> None:
    spam_filter.train(((messages[row], "spam" if truth[row] else "ham") for row in rows), n_jobs=n_jobs)


def judge_on(spam_filter: Filter, messages: Sequence[Source], rows: np.ndarray, n_jobs: int | None = 1) -> Judged:
    verdicts = []
    for scored in spam_filter.classify_many((messages[row] for row in rows), n_jobs=n_jobs):
        if isinstance(scored, OSError):
            raise scored
        verdicts.append(scored.verdict)
    return _judged(rows, verdicts)


def holdout_split(corpus: Corpus, train_share: float) -> Split:
    """The earlier mail trains. Folders are cut one by one, since Junk is usually far younger than the archive."""
    rows = np.arange(len(corpus.truth))
    in_training = np.zeros(len(rows), dtype=bool)
    for part in [rows[corpus.truth], rows[~corpus.truth]] if corpus.from_folders else [rows]:
        in_training[part[: int(train_share * len(part))]] = True
    split = Split(rows[in_training], rows[~in_training])
    for name, part in zip(("earlier", "later"), split, strict=True):
        if len(set(corpus.truth[part])) < 2:
            raise InputError(f"The {name} part of the mail does not hold both spam and ham. Try --protocol cv.")
    return split


def fold_splits(corpus: Corpus, folds: int, seed: int) -> list[Split]:
    """Copies of a message stay in one fold, or it would be scored by a learner that had seen it."""
    fold = assign_folds(corpus.truth, folds, seed, groups=corpus.identities())
    splits = [Split(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in np.unique(fold)]
    if any(len(set(corpus.truth[split.train])) < 2 for split in splits):
        raise InputError("Cross-validation needs at least two different messages of each class. Give it more mail.")
    return splits


def _empty_filter(setup: Setup) -> Filter:
    spam_filter = Filter.in_memory(setup.home)
    spam_filter.configure(**setup.settings._replace(keep_days=None, keep_lessons=None)._asdict())
    if setup.sentence_model is not None:
        spam_filter.meaning.use(setup.sentence_model)
    return spam_filter


def _label(corpus: Corpus, row: int) -> Label:
    return "spam" if corpus.truth[row] else "ham"


def _judged(rows: np.ndarray, verdicts: list[Verdict]) -> Judged:
    return Judged(rows, np.array([each.margin for each in verdicts]), np.array([each.label for each in verdicts]))
