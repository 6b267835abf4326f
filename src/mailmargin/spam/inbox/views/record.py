"""The filter's record, from the margins that its lessons had before their labels were known."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mailmargin.ranking.intervals import proportion_interval
from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.scoreboard import Band
from mailmargin.spam.inbox.views.meter import rates
from mailmargin.spam.results import Thresholds

_EDGES = np.linspace(-2.4, 2.4, 33)  # Of the histograms' bars, in margins. Few messages lie further out.
_CURVE_POINTS = 12  # As many as a phone can show apart.
_FEWEST_A_POINT = 25  # Lessons. With fewer, a point's interval says nothing.
_THRESHOLDS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)  # The choices offered: from the boundary to the SVM's margin.


def describe_record(review: Review) -> dict[str, Any]:
    truth, margins = review.filter.record()
    settings, present = review.filter.settings, review.catalog.present
    bands, mail_margins = review.scores.bands()[present], review.scores.margins[present]
    return {
        "edges": _EDGES.tolist(),
        "mail": {band.name: _histogram(mail_margins[bands == band]) for band in (Band.ham, Band.unsure, Band.spam)},
        "lessons": {"spam": _histogram(margins[truth]), "ham": _histogram(margins[~truth])},
        "curve": learning_curve(truth, margins) if len(truth) else [],
        "costs": list(_costs(review)),
        "own": {"ham": settings.ham_threshold is not None, "spam": settings.spam_threshold is not None},
    }


def learning_curve(truth: np.ndarray, margins: np.ndarray) -> list[dict[str, Any]]:
    """The error in each stretch of lessons. Early stretches are short, since that is where the filter changes most."""
    wrong = (margins > 0) != truth
    points = min(max(round(math.sqrt(len(wrong) / _FEWEST_A_POINT)), 1), _CURVE_POINTS)
    edges = np.rint(len(wrong) * np.linspace(0, 1, points + 1) ** 2).astype(int).tolist()
    return [
        {"lessons": end, "error": proportion_interval(wrong[start:end].sum(), end - start)._asdict()}
        for start, end in itertools.pairwise(edges)
    ]


def _costs(review: Review) -> Iterator[dict[str, Any]]:
    in_use = review.scores.thresholds
    for threshold in sorted({*_THRESHOLDS, in_use.spam} - {math.inf}):
        if prediction := review.filter.predict(Thresholds(min(in_use.ham, threshold), threshold)):
            called_spam = (review.scores.bands(threshold) == Band.spam) & review.catalog.present
            yield rates(prediction) | {
                "threshold": threshold,
                "in_use": threshold == in_use.spam,
                "called_spam": int(np.count_nonzero(called_spam)),
            }


def _histogram(margins: np.ndarray) -> list[int]:
    return np.histogram(np.clip(margins, _EDGES[0], _EDGES[-1]), _EDGES)[0].tolist()
