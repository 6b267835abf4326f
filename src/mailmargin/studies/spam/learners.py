"""The paper's learners, each with the features that the paper gave it."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mailmargin.learners import BoostedC45, Ripper, Rocchio, WordCounter, WordFeatures
from mailmargin.learners.words import Spellings, count_spellings
from mailmargin.spam.evaluation.corpus import Corpus
from mailmargin.spam.evaluation.protocols import Judged, Learner, Split
from mailmargin.spam.message import read_message
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.svm.linear.solver import solve_linear
from mailmargin.svm.stopping import Budget, Stop

TEXT_CHARACTERS = 200_000  # Of each message, so that one huge message cannot swell the dictionary.
_MOST_ROUNDS = 150  # Boosted trees. Rows with opposite labels can keep training error from ever reaching zero.


@dataclasses.dataclass(frozen=True)
class Words:
    """The options of `WordCounter`. The defaults are the paper's second data set, in lower case."""

    parts: str = "apart"
    stop_words: bool = False
    stem: bool = False
    keep_capitals: bool = False

    def count(self, spellings: Spellings) -> sparse.csr_array:
        return WordCounter(**dataclasses.asdict(self)).fit_transform(spellings)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A learner, and how its features are made."""

    learner: str
    weighting: str
    unit_length: bool
    words: Words = Words()
    best: int | None = None
    criterion: str = "information_gain"
    C: float = 50.0  # The least that the paper calls large.
    loss_ratio: float = 1.0
    absent_words: bool = False  # The paper's rules ask only that words be present.
    trees: int | None = None  # None stops at zero training error, as the paper does.

    def but(self, **changes: Any) -> "Recipe":
        return dataclasses.replace(self, **changes)

    def features(self, counts: sparse.csr_array, truth: np.ndarray, split: Split) -> tuple[Any, Any]:
        """The training and test rows, in a dictionary that is built from the training rows alone."""
        features = WordFeatures(self.weighting, unit_length=self.unit_length, best=self.best, criterion=self.criterion)
        training = features.fit_transform(counts[split.train], truth[split.train]) if counts.shape[1] else None
        if training is None or not training.shape[1]:  # No word is common enough, so nothing tells the messages apart.
            return sparse.csr_array((len(split.train), 1)), sparse.csr_array((len(split.test), 1))
        return training, features.transform(counts[split.test])

    def fit(self, rows: sparse.csr_array, truth: np.ndarray, seed: int) -> "Fitted":
        return _FITS[self.learner](self, rows, truth, seed)


class Fitted(NamedTuple):
    score: Callable[[sparse.csr_array], np.ndarray]  # Above zero is spam.
    facts: dict[str, float]


LEARNERS = {
    "svm-tf": Recipe("svm", "tf", unit_length=True),
    "svm-binary": Recipe("svm", "binary", unit_length=True),
    "boosting": Recipe("boosting", "tf", unit_length=False),
    "ripper": Recipe("ripper", "binary", unit_length=False),
    "rocchio": Recipe("rocchio", "tf", unit_length=False),  # It takes counts, and makes its own unit TF-IDF.
}


def read_spellings(corpus: Corpus) -> Spellings:
    messages = (read_message(ref.read()) for ref in progress.track(corpus.refs, "Counting words"))
    return count_spellings((message.subject, message.text[:TEXT_CHARACTERS]) for message in messages)


def paper_learner(name: str, corpus: Corpus, seed: int = 0) -> Learner:
    """One of `LEARNERS`, for the protocols of `spam evaluate`."""
    if (recipe := LEARNERS.get(name.lower())) is None:
        raise InputError(f"There is no learner {name!r}. Choose from {', '.join(LEARNERS)}.")
    counts = recipe.words.count(read_spellings(corpus))

    def judge(split: Split) -> Judged:
        training, test = recipe.features(counts, corpus.truth, split)
        return judged_at_zero(split.test, recipe.fit(training, corpus.truth[split.train], seed).score(test))

    return judge


def judged_at_zero(rows: np.ndarray, scores: np.ndarray) -> Judged:
    return Judged(rows, scores, np.where(scores > 0, "spam", "ham"))


def _fit_svm(recipe: Recipe, rows: sparse.csr_array, truth: np.ndarray, seed: int) -> Fitted:
    signs, budget = np.where(truth, 1.0, -1.0), Budget(iterations=_MOST_ROUNDS)
    solution = solve_linear(rows, signs, recipe.C, loss="hinge", budget=budget, seed=seed, n_jobs=1)
    facts = {
        "support vectors": float(np.count_nonzero(solution.alphas)),
        "alphas at the bound": float(np.count_nonzero(solution.alphas >= recipe.C * (1 - 1e-9))),
        "unconverged": float(solution.stop is not Stop.CONVERGED),
    }
    return Fitted(lambda test: test @ solution.weights + solution.intercept, facts)


def _fit_boosting(recipe: Recipe, rows: sparse.csr_array, truth: np.ndarray, seed: int) -> Fitted:
    rounds = {"n_rounds": recipe.trees, "stop_at_zero_error": False} if recipe.trees else {}
    model = BoostedC45(random_state=seed).set_params(**rounds).fit(rows, truth)
    return Fitted(model.decision_function, {"trees": model.n_trees_})


def _fit_ripper(recipe: Recipe, rows: sparse.csr_array, truth: np.ndarray, seed: int) -> Fitted:
    model = Ripper(recipe.loss_ratio, rules_for=True, absent_words=recipe.absent_words, random_state=seed)
    return Fitted(model.fit(rows, truth).decision_function, {"rules": len(model.rules_)})


def _fit_rocchio(recipe: Recipe, rows: sparse.csr_array, truth: np.ndarray, seed: int) -> Fitted:
    return Fitted(Rocchio().fit(rows, truth).decision_function, {})


_FITS = {"svm": _fit_svm, "boosting": _fit_boosting, "ripper": _fit_ripper, "rocchio": _fit_rocchio}
