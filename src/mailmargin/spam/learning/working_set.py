"""Some examples, held in memory as a problem for the SVM to improve on while all the others stay fixed."""

from collections.abc import Mapping

import numpy as np

from mailmargin.spam.learning.examples import Views
from mailmargin.spam.learning.features import PARTS, feature_rows
from mailmargin.spam.learning.weights import ZERO, Weights, margins
from mailmargin.svm.linear.online import Examples
from mailmargin.svm.linear.rows import add_rows

COST = 2.0  # The SVM's C. Higher, and a few mislabelled lessons do real harm.
TOLERANCE = 0.02  # Of a margin.
MAX_SUPPORT = 12_000  # Bounds the memory of a solve, and the size of a model, however many lessons there are.

# A correction may cost this many times more than another lesson, so that it always gets its way. It is pushed past its
# target by a share of how far it was from being clear, so that near copies cross over with it.
INSISTENCE = 5
_OVERSHOOT, _CLEAR = 0.5, 0.5


def correction_targets(targets: np.ndarray, signed_margins: np.ndarray) -> np.ndarray:
    return targets + _OVERSHOOT * np.maximum(_CLEAR * targets - signed_margins, 0)


def coefficients_of(views: Views, support: Mapping[int, float]) -> np.ndarray:
    return np.array([support.get(key, 0.0) for key in views.keys])


def as_examples(views: Views, coefficients: np.ndarray, prior: Weights = ZERO) -> Examples:
    """`prior` is a model that this one adds to. A correction that needed more than `COST` keeps it."""
    signs, targets = views.signs, views.targets
    costs = np.maximum(COST * targets, signs * coefficients)
    if prior is not ZERO:
        targets = targets - signs * margins(views.excerpts, prior)
    return Examples(feature_rows(views.excerpts), PARTS, signs, targets, costs)


def add_views(views: Views, amounts: np.ndarray, dense: np.ndarray) -> None:
    add_rows(feature_rows(views.excerpts), np.repeat(amounts, PARTS), dense)
