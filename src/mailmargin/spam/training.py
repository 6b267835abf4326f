"""The bulk solve, in bounded memory.

Lessons are taken a block at a time, oldest first, with spam and ham interleaved. Each block is scored before it is
learned, so it is a held-out fold of the kind that new mail will be: later than all that the model has seen. Only the
lessons that are near the boundary are kept in memory; the others cannot change the solution.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.spam.features import PARTS, WIDTH, feature_rows
from mailmargin.spam.solving import LOSS, MAX_SUPPORT, TOLERANCE, Lessons, as_examples, fetch
from mailmargin.spam.store import Store
from mailmargin.spam.store.ledger import Ledger
from mailmargin.spam.weights import Weights
from mailmargin.support import progress
from mailmargin.svm.online import example_margins, solve
from mailmargin.svm.rows import add_rows

_FIRST_BLOCK, _LARGEST_BLOCK, _GROWTH = 10, 2500, 0.25
_KEPT_MARGIN = 1.1  # A lesson this near the boundary may yet become a support vector.
_BLOCK_SWEEPS, _FINAL_SWEEPS = 3, 20
_CONVERGED, _MAX_SWEEPS, _MAX_PASSES = 0.002, 1000, 10


class Solved(NamedTuple):
    ids: np.ndarray
    spam: np.ndarray
    margins: np.ndarray  # Held out.


class BulkSolver:
    def __init__(self, prior: Weights | None) -> None:
        self.prior = prior
        self.dense = np.zeros(WIDTH, np.float32)
        self._lessons = Lessons([], [], [])
        self._coefficients = np.zeros(0)

    @property
    def ids(self) -> Sequence[int]:
        return self._lessons.ids

    def support(self) -> dict[int, float]:
        return {id: value for id, value in zip(self.ids, self._coefficients.tolist(), strict=True) if value}

    def resume(self, lessons: Lessons, support: Mapping[int, float]) -> None:
        """Start from `lessons` with their coefficients in `support`."""
        self._lessons = lessons
        self._coefficients = np.array([support.get(id, 0.0) for id in lessons.ids])
        self.dense = add_rows(feature_rows(lessons.excerpts), np.repeat(self._coefficients, PARTS), 0 * self.dense)

    def learn(self, store: Store, owner: str, labelled: np.ndarray, known: int) -> Solved:
        """One pass over the (id, spam) rows of `labelled`, after `known` other lessons."""
        ids, spam, margins = [], [], []
        with progress.task("Solving", len(labelled)) as bar:
            for block in _blocks(labelled, known):
                with store.reading() as connection:
                    lessons = fetch(Ledger(connection, owner), block.tolist())
                margins.append(self.add(lessons))
                ids.append(np.array(lessons.ids, np.int64))
                spam.append(np.array(lessons.spam, bool))
                self.improve(TOLERANCE, _BLOCK_SWEEPS)
                bar.advance(len(block))
        self.improve(TOLERANCE, _FINAL_SWEEPS)
        return Solved(*(np.concatenate(parts or [np.zeros(0)]) for parts in (ids, spam, margins)))

    def converge(self, store: Store, owner: str, labelled: np.ndarray) -> None:
        """Pass over the lessons until none that was left out lies inside the margin."""
        for _ in range(_MAX_PASSES):
            self.improve(_CONVERGED, _MAX_SWEEPS)
            missed = 0
            for block in progress.track(list(_blocks(labelled, 4 * _LARGEST_BLOCK)), "Checking"):
                with store.reading() as connection:
                    lessons = fetch(Ledger(connection, owner), set(block.tolist()).difference(self.ids))
                missed += np.count_nonzero(np.where(lessons.spam, 1, -1) * self.add(lessons) < 1 - _CONVERGED)
                if len(self.ids) > MAX_SUPPORT:
                    self.improve(TOLERANCE, _BLOCK_SWEEPS)
            if not missed:
                return
        self.improve(_CONVERGED, _MAX_SWEEPS)

    def add(self, lessons: Lessons) -> np.ndarray:
        """Take in those of `lessons` that are near the boundary. Returns the margins of all."""
        margins = Weights(self.dense).margins(lessons.excerpts)
        if self.prior is not None:
            margins += self.prior.margins(lessons.excerpts)
        near = np.flatnonzero(np.where(lessons.spam, 1, -1) * margins < _KEPT_MARGIN)
        self._lessons = Lessons(*(old + new for old, new in zip(self._lessons, _chosen(lessons, near), strict=True)))
        self._coefficients = np.concatenate([self._coefficients, np.zeros(len(near))])
        return margins

    def drop(self, ids: Iterable[int]) -> None:
        self._keep(~np.isin(self.ids, list(ids)))

    def improve(self, tol: float, sweeps: int) -> None:
        examples = as_examples(self._lessons.spam, self._lessons.excerpts, self.prior)
        solve(examples, LOSS, tol, sweeps, self._coefficients, self.dense)
        near = examples.signs * example_margins(examples, self.dense) < _KEPT_MARGIN
        kept = near | (self._coefficients != 0)
        kept[np.argsort(-np.abs(self._coefficients) - kept, kind="stable")[MAX_SUPPORT:]] = False
        self._keep(kept)

    def _keep(self, kept: np.ndarray) -> None:
        lost = np.flatnonzero(~kept & (self._coefficients != 0))
        if len(lost):
            rows = feature_rows(_chosen(self._lessons, lost).excerpts)
            add_rows(rows, np.repeat(-self._coefficients[lost], PARTS), self.dense)
        self._lessons, self._coefficients = _chosen(self._lessons, np.flatnonzero(kept)), self._coefficients[kept]


def _chosen(lessons: Lessons, places: np.ndarray) -> Lessons:
    return Lessons(*([column[place] for place in places.tolist()] for column in lessons))


def _blocks(labelled: np.ndarray, known: int) -> Iterator[np.ndarray]:
    """The ids in growing blocks, each with the next stretch of the spam and the next stretch of the ham."""
    ids, spam = labelled[:, 0], labelled[:, 1] > 0
    progress_made = np.empty(len(ids))
    for members in (spam, ~spam):
        progress_made[members] = (np.arange(members.sum()) + 0.5) / max(members.sum(), 1)
    ids, first = ids[np.argsort(progress_made, kind="stable")], 0
    while first < len(ids):
        size = min(max(_FIRST_BLOCK, int(_GROWTH * (known + first))), _LARGEST_BLOCK)
        yield ids[first : first + size]
        first += size
