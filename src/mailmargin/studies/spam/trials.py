"""Cross-validating learners on one set of folds, and reading the paper's figures from the pooled scores."""

import functools
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mailmargin.ranking.intervals import Estimate, proportion_interval
from mailmargin.ranking.roc import RocCurve, roc_curve
from mailmargin.spam import Filter
from mailmargin.spam.evaluation.corpus import Corpus
from mailmargin.spam.evaluation.measures import Measures, measure
from mailmargin.spam.evaluation.protocols import Judged, Split, fold_splits, judge_on, train_on
from mailmargin.spam.message import read_message
from mailmargin.studies.spam.learners import Recipe, judged_at_zero, read_spellings
from mailmargin.support import progress
from mailmargin.support.threads import map_with_progress

# RIPPER's few rules give few distinct scores. Other loss ratios give it more operating points.
OTHER_LOSS_RATIOS = (0.125, 8.0)


class Trial(NamedTuple):
    """A held-out score and verdict for every message, and facts about the fit, as means over the folds."""

    truth: np.ndarray
    scores: np.ndarray
    verdicts: np.ndarray
    facts: dict[str, float]
    other_scores: tuple[np.ndarray, ...] = ()

    @property
    def measures(self) -> Measures:
        """With every learner's line at zero, even one that draws its own elsewhere."""
        return measure(self.truth, self.scores, np.where(self.scores > 0, "spam", "ham"))

    @property
    def own_measures(self) -> Measures:
        return measure(self.truth, self.scores, self.verdicts)

    @property
    def wrong(self) -> np.ndarray:
        return (self.scores > 0) != self.truth

    def spam_missed_at(self, ham_misfiled: float) -> Estimate | None:
        """None if the only way to misfile so little ham is to call nothing spam."""
        missed = min(curve.at_false_positive(ham_misfiled).false_negative for curve in self._curves())
        return _unless_all(missed, self.truth.sum())

    def ham_misfiled_at(self, spam_missed: float) -> Estimate | None:
        """None if the only way to miss so little spam is to call everything spam."""
        misfiled = min(curve.at_false_negative(spam_missed).false_positive for curve in self._curves())
        return _unless_all(misfiled, (~self.truth).sum())

    def equal_error(self) -> float:
        return min(curve.equal_error() for curve in self._curves())

    def _curves(self) -> list[RocCurve]:
        return [roc_curve(self.truth, scores) for scores in (self.scores, *self.other_scores)]


class _Fold(NamedTuple):
    judged: Judged
    facts: dict[str, float]


class Trials:
    """Runs each recipe once, however many tables ask for it."""

    def __init__(self, corpus: Corpus, folds: int, seed: int) -> None:
        self.corpus, self._seed = corpus, seed
        self.splits = fold_splits(corpus, folds, seed)
        spellings = read_spellings(corpus)
        self._counts = functools.lru_cache(maxsize=2)(lambda words: words.count(spellings))
        self.done: dict[Recipe | str, Trial] = {}

    def of(self, recipe: Recipe) -> Trial:
        if recipe not in self.done:
            ratios = OTHER_LOSS_RATIOS if recipe.learner == "ripper" else ()
            others = tuple(self._cross_validate(recipe.but(loss_ratio=ratio)).scores for ratio in ratios)
            self.done[recipe] = self._cross_validate(recipe)._replace(other_scores=others)
        return self.done[recipe]

    def of_filter(self, *, headers: bool) -> Trial:
        """Mailmargin's own filter as it ships. Without `headers` it sees what the paper's learners see."""
        key = "filter" if headers else "filter without headers"
        if key not in self.done:
            splits = progress.track(self.splits, "Mailmargin's own filter")
            raws = [ref.read() if headers else _subject_and_text(ref.read()) for ref in self.corpus.refs]
            self.done[key] = self._pool([self._filter_fold(raws, split) for split in splits])
        return self.done[key]

    def _cross_validate(self, recipe: Recipe) -> Trial:
        run = functools.partial(self._fold, recipe, self._counts(recipe.words))
        return self._pool(map_with_progress(run, self.splits, recipe.learner))

    def _fold(self, recipe: Recipe, counts: Any, split: Split) -> _Fold:
        training, test = recipe.features(counts, self.corpus.truth, split)
        started = time.thread_time()
        fitted = recipe.fit(training, self.corpus.truth[split.train], self._seed)
        trained = time.thread_time()
        judged = judged_at_zero(split.test, fitted.score(test))
        times = _times(started, trained, time.thread_time(), split)
        return _Fold(judged, {"words": training.shape[1], **fitted.facts, **times})

    def _filter_fold(self, raws: Sequence[bytes], split: Split) -> _Fold:
        with Filter.in_memory() as spam_filter:
            started = time.process_time()
            train_on(spam_filter, raws, self.corpus.truth, split.train)
            trained = time.process_time()
            judged = judge_on(spam_filter, raws, split.test)
        return _Fold(judged, _times(started, trained, time.process_time(), split))

    def _pool(self, folds: list[_Fold]) -> Trial:
        rows, scores, verdicts = map(np.concatenate, zip(*(fold.judged for fold in folds), strict=True))
        order = np.argsort(rows)
        facts = {name: _over_folds(name, [fold.facts[name] for fold in folds]) for name in folds[0].facts}
        return Trial(self.corpus.truth, scores[order], verdicts[order], facts)


def _times(started: float, trained: float, scored: float, split: Split) -> dict[str, float]:
    return {"training seconds": trained - started, "scoring seconds": (scored - trained) / len(split.test)}


def _over_folds(fact: str, values: list[float]) -> float:
    # The first fold's time can include compiling, which a median leaves out.
    return float(np.median(values) if fact.endswith("seconds") else np.mean(values))


def _unless_all(share: float, messages: int) -> Estimate | None:
    return proportion_interval(round(share * messages), messages) if share < 1 else None


def _subject_and_text(raw: bytes) -> bytes:
    message = read_message(raw)
    subject = " ".join(message.subject.split())
    return f"Subject: {subject}\nContent-Type: text/plain; charset=utf-8\n\n{message.text}".encode()
