"""Some lessons, held in memory as a problem for the SVM to improve on while all the others stay fixed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.spam.features import PARTS, feature_rows
from mailmargin.spam.store.ledger import Ledger
from mailmargin.spam.weights import Weights
from mailmargin.svm.online import Examples, Loss, solve, sweep

LOSS = Loss(upper=10.0, ridge=0.0)
TOLERANCE = 0.02  # Of a margin.
MAX_SUPPORT = 8000  # Bounds the memory of a solve, and the size of a model, however many lessons there are.


class Lessons(NamedTuple):
    ids: list[int]
    spam: list[bool]
    excerpts: list[bytes]


def fetch(ledger: Ledger, ids: Iterable[int]) -> Lessons:
    """Those of `ids` that are still stored, oldest first."""
    wanted = list(set(ids))
    excerpts = ledger.excerpts(wanted)
    entries = [entry for entry in ledger.entries(wanted) if entry.id in excerpts]
    return Lessons([e.id for e in entries], [e.spam for e in entries], [excerpts[e.id] for e in entries])


def as_examples(spam: Sequence[bool], excerpts: Sequence[bytes], prior: Weights | None) -> Examples:
    """`prior` is the main model, for a user who leans on it."""
    offsets = np.zeros(len(excerpts)) if prior is None else prior.margins(excerpts)
    return Examples(feature_rows(excerpts), PARTS, np.where(spam, 1.0, -1.0), offsets)


class Subproblem:
    """Improves `dense`, the weights of a model with this `support`, in place."""

    def __init__(
        self, lessons: Lessons, support: Mapping[int, float], dense: np.ndarray, prior: Weights | None
    ) -> None:
        self._ids, self._dense = lessons.ids, dense
        self.examples = as_examples(lessons.spam, lessons.excerpts, prior)
        self._coefficients = np.array([support.get(id, 0.0) for id in lessons.ids])

    def sweep(self, order: np.ndarray) -> None:
        sweep(self.examples, order, LOSS, TOLERANCE, self._coefficients, self._dense)

    def solve(self, sweeps: int) -> None:
        solve(self.examples, LOSS, TOLERANCE, sweeps, self._coefficients, self._dense)

    def coefficients(self) -> dict[int, float]:
        return dict(zip(self._ids, self._coefficients.tolist(), strict=True))
