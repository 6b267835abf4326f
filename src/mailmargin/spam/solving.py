"""Some examples, held in memory as a problem for the SVM to improve on while all the others stay fixed."""

from collections.abc import Mapping

import numpy as np

from mailmargin.spam.features import PARTS, feature_rows
from mailmargin.spam.views import Views
from mailmargin.spam.weights import Weights
from mailmargin.svm.online import Examples
from mailmargin.svm.rows import add_rows

COST = 2.0  # The SVM's C. Higher, and a few mislabelled lessons do real harm.
TOLERANCE = 0.02  # Of a margin.
MAX_SUPPORT = 12_000  # Bounds the memory of a solve, and the size of a model, however many lessons there are.


def coefficients_of(views: Views, support: Mapping[int, float]) -> np.ndarray:
    return np.array([support.get(key, 0.0) for key in views.keys])


def as_examples(views: Views, coefficients: np.ndarray, prior: Weights | None) -> Examples:
    """`prior` is the main model, for a user who leans on it. A correction that needed more than `COST` keeps it."""
    signs, targets = views.signs, views.targets
    if prior is not None:
        targets = targets - signs * prior.margins(views.excerpts)
    costs = np.maximum(COST * views.targets, signs * coefficients)
    return Examples(feature_rows(views.excerpts), PARTS, signs, targets, costs)


def view_margins(views: Views, weights: Weights, prior: Weights | None) -> np.ndarray:
    margins = weights.margins(views.excerpts)
    return margins if prior is None else margins + prior.margins(views.excerpts)


def add_views(views: Views, amounts: np.ndarray, dense: np.ndarray) -> None:
    add_rows(feature_rows(views.excerpts), np.repeat(amounts, PARTS), dense)
