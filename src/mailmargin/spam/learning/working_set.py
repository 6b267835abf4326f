"""Some examples, held in memory as a problem for the SVM to improve on while all the others stay fixed."""

from collections.abc import Mapping

import numpy as np

from mailmargin.spam.learning.examples import Views
from mailmargin.spam.learning.features import PARTS
from mailmargin.spam.learning.weights import ZERO, Weights, margins
from mailmargin.svm.linear.online import Examples
from mailmargin.svm.linear.rows import add_rows

COST = 2.0  # The SVM's C. Higher, and a few mislabelled lessons do real harm.
# A provisional lesson costs less, since nobody vouched for its label. A wrong one of spam does the more harm.
_PROVISIONAL_HAM_COST = 1.2
_PROVISIONAL_SPAM_COST = 0.55
TOLERANCE = 0.02  # Of a margin. Smaller steps are not taken.
MAX_SUPPORT = 12_000  # Examples. Bounds the memory of a solve, and the size of a model, however many lessons there are.

INSISTENCE = 5  # A correction may cost this many times `COST`, so that it always gets its way.
_CLEAR = 0.5  # The share of its target from which an example is clearly on its own side.
_OVERSHOOT = 0.5  # The share of its distance from there by which a correction is pushed past its target.


def correction_targets(targets: np.ndarray, signed_margins: np.ndarray) -> np.ndarray:
    """Further than an ordinary lesson's, so that near copies of a corrected message cross over with it."""
    return targets + _OVERSHOOT * np.maximum(_CLEAR * targets - signed_margins, 0)


def coefficients_of(views: Views, support: Mapping[int, float]) -> np.ndarray:
    return np.array([support.get(key, 0.0) for key in views.keys])


def as_examples(views: Views, coefficients: np.ndarray, prior: Weights = ZERO) -> Examples:
    """`prior` is a model that this one adds to, for real lessons only. A correction that cost more keeps its cost."""
    signs, targets = views.signs, views.targets
    provisional_costs = np.where(signs > 0, _PROVISIONAL_SPAM_COST, _PROVISIONAL_HAM_COST)
    costs = np.maximum(np.where(views.provisional, provisional_costs, COST) * targets, signs * coefficients)
    if prior is not ZERO:
        targets = targets - signs * margins(views.excerpts, prior)
    return Examples(views.rows(), PARTS, signs, targets, costs)


def add_views(views: Views, amounts: np.ndarray, dense: np.ndarray) -> None:
    add_rows(views.rows(), np.repeat(amounts, PARTS), dense)
