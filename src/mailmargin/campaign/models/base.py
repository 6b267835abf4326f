"""What every method hands back.

Each fitted model also has `fits(columns)`, which says whether its arrays agree with each other and with so many
columns. A model file is checked by it, since compiled loops check nothing.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from mailmargin.campaign.models.training_rows import Rows
from mailmargin.ranking.folds import assign_folds

EVERY_ROW = -1  # The number of the fold that holds nothing out, and so gives the final model.


class Scorer(Protocol):
    def margins(self, values: np.ndarray) -> np.ndarray:
        """Higher for a better prospect. A row's margin does not depend on the other rows."""


class Validated(NamedTuple):
    scorer: Any
    held_out: np.ndarray  # For each training row, the margin of a model that was fitted without its fold.
    details: dict[str, Any]


def fold_numbers(rows: Rows, folds: int, seed: int) -> np.ndarray:
    """The same for every method, so that their held-out margins can be compared row by row."""
    return assign_folds(rows.truth, folds, seed, rows.groups)


def best_without_each_fold(merits: np.ndarray) -> np.ndarray:
    """From a merit for each fold and candidate, the candidate that the other folds prefer, for each fold.

    This is nested cross-validation. A candidate that a fold helped to choose would score too well on that fold.
    """
    return np.argmax(merits.sum(axis=0) - merits, axis=1)


def losses(truth: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """Each row's cross-entropy."""
    return np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds))) - truth * log_odds


def within(numbers: np.ndarray, count: int) -> bool:
    """Whether an array is a list of positions in something of this length."""
    return numbers.ndim == 1 and numbers.dtype == np.int64 and bool(((numbers >= 0) & (numbers < count)).all())
