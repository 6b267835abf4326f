"""The bulk solve, in bounded memory.

Lessons are taken a block at a time, oldest first, with spam and ham interleaved. Each block is scored before it is
learned, so it is a held-out fold of the kind that new mail will be: later than all that the model has seen. Only the
examples that are near the boundary are kept in memory, since the others do not change the solution.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mailmargin.spam.learning import weights
from mailmargin.spam.learning.examples import Views, lessons_of, targets_of, views_of
from mailmargin.spam.learning.features import WIDTH
from mailmargin.spam.learning.weights import Weights
from mailmargin.spam.learning.working_set import MAX_SUPPORT, TOLERANCE, as_examples, coefficients_of
from mailmargin.spam.store import Store
from mailmargin.spam.store.queries import Queries
from mailmargin.support import progress
from mailmargin.svm.linear.online import add_examples, solve, surpluses

_FIRST_BLOCK = 10  # Lessons.
_LARGEST_BLOCK = 4000  # Lessons. Bounds memory.
_GROWTH = 0.3  # A block's size as a share of the lessons before it, so that the model that scores it is not far behind.
_NEAR = 0.1  # An example no further than this share beyond its target may yet become a support vector.
_BLOCK_SWEEPS = 2  # After each block. A rough solution is enough to score the next.
_FINAL_SWEEPS = 12  # After the last.

# For a rebuild.
_CONVERGED = 0.002  # Of a margin: the largest violation of the optimality conditions that may be left.
_MAX_SWEEPS = 1000  # Over the examples in memory.
_MAX_PASSES = 10  # Over all lessons, looking for any that were wrongly left out.


class HeldOut(NamedTuple):
    """The margin that each lesson had before it was learned."""

    ids: np.ndarray
    spam: np.ndarray
    margins: np.ndarray


class BulkSolver:
    """`labelled` arguments have an (id, spam) row for each lesson, oldest first."""

    def __init__(self, store: Store, owner: str, prior: Weights) -> None:
        self._store = store
        self._owner = owner
        self._prior = prior  # The main model, for a user who leans.
        self.dense = np.zeros(WIDTH, np.float32)
        self.keys = np.zeros(0, np.int64)
        self._coefficients = np.zeros(0)
        self._examples = as_examples(views_of([]), self._coefficients)

    def support(self) -> dict[int, float]:
        used = self._coefficients != 0
        return dict(zip(self.keys[used].tolist(), self._coefficients[used].tolist(), strict=True))

    def take(self, views: Views, support: Mapping[int, float]) -> None:
        """Take in `views`, with the coefficients that they have in `support`."""
        if self._prior is not weights.ZERO:  # While a user leans, provisional lessons go to the main model.
            views = views.chosen(~views.provisional)
        coefficients = coefficients_of(views, support)
        examples = as_examples(views, coefficients, self._prior)
        add_examples(examples, coefficients, self.dense)
        self.keys = np.append(self.keys, np.array(views.keys, np.int64))
        self._examples = self._examples.joined(examples)
        self._coefficients = np.append(self._coefficients, coefficients)

    def learn(self, labelled: np.ndarray, known: int) -> HeldOut:
        """One pass over `labelled`, which come after `known` other lessons."""
        blocks = [HeldOut(np.zeros(0, np.int64), np.zeros(0, bool), np.zeros(0))]
        with progress.task("Solving", len(labelled)) as bar:
            for ids in blocks_of(labelled, known):
                if len(blocks) > 1:
                    self.improve(TOLERANCE, _BLOCK_SWEEPS)
                views = self._fetch(ids)
                blocks.append(_by_lesson(views, self._take_near(views)))
                bar.advance(len(ids))
            self.improve(TOLERANCE, _FINAL_SWEEPS)
        return HeldOut(*map(np.concatenate, zip(*blocks, strict=True)))

    def converge(self, labelled: np.ndarray) -> None:
        """Pass over the lessons until none that was left out lies inside the margin."""
        for _ in range(_MAX_PASSES):
            self.improve(_CONVERGED, _MAX_SWEEPS)
            missed = 0
            for first in progress.track(range(0, len(labelled), _LARGEST_BLOCK), "Checking"):
                views = self._fetch(labelled[first : first + _LARGEST_BLOCK, 0])
                views = views.chosen(~np.isin(views.keys, self.keys))
                missed += int((views.signs * self._take_near(views) < views.targets - _CONVERGED).sum())
                if len(self.keys) > MAX_SUPPORT:
                    self.improve(TOLERANCE, _BLOCK_SWEEPS)
            if not missed:
                return
        self.improve(_CONVERGED, _MAX_SWEEPS)

    def drop(self, ids: Collection[int]) -> None:
        self._keep(~np.isin(lessons_of(self.keys), list(ids)))

    def improve(self, tol: float, sweeps: int) -> None:
        solve(self._examples, tol, sweeps, self._coefficients, self.dense)
        kept = (self._coefficients != 0) | (surpluses(self._examples, self.dense) < _NEAR * targets_of(self.keys))
        strongest_first = np.lexsort((~kept, -np.abs(self._coefficients)))
        kept[strongest_first[MAX_SUPPORT:]] = False
        self._keep(kept)

    def _fetch(self, ids: np.ndarray) -> Views:
        with self._store.reading() as connection:
            return views_of(Queries(connection, self._owner).labelled_excerpts(np.sort(ids).tolist()))

    def _take_near(self, views: Views) -> np.ndarray:
        """Take in those of `views` that are near the boundary. Returns the margins of all."""
        margins = weights.margins(views.excerpts, Weights(self.dense), self._prior)
        self.take(views.chosen(views.signs * margins < (1 + _NEAR) * views.targets), {})
        return margins

    def _keep(self, kept: np.ndarray) -> None:
        add_examples(self._examples, np.where(kept, 0, -self._coefficients), self.dense)
        self.keys, self._coefficients = self.keys[kept], self._coefficients[kept]
        self._examples = self._examples.chosen(kept)


def _by_lesson(views: Views, margins: np.ndarray) -> HeldOut:
    ids, first, lesson = np.unique(lessons_of(views.keys), return_index=True, return_inverse=True)
    return HeldOut(ids, np.array(views.spam, bool)[first], np.bincount(lesson, margins))


def blocks_of(labelled: np.ndarray, known: int, largest: int = _LARGEST_BLOCK) -> Iterator[np.ndarray]:
    """The ids in growing blocks, each with the next stretch of the spam and the next stretch of the ham."""
    ids, spam = labelled[:, 0], labelled[:, 1] > 0
    share_seen = np.empty(len(ids))
    for members in (spam, ~spam):
        share_seen[members] = (np.arange(members.sum()) + 0.5) / max(members.sum(), 1)
    ids, first = ids[np.argsort(share_seen, kind="stable")], 0
    while first < len(ids):
        size = min(max(_FIRST_BLOCK, int(_GROWTH * (known + first))), largest)
        yield ids[first : first + size]
        first += size
