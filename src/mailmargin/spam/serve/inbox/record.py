"""The filter's record, from the margins that its lessons had before their labels were known."""

import itertools
import math
from typing import Any

import numpy as np

from mailmargin.ranking.intervals import proportion_interval
from mailmargin.spam.results import Status
from mailmargin.spam.serve.inbox.review import Review
from mailmargin.spam.serve.inbox.scoreboard import Band

_EDGES = np.linspace(-1.6, 1.6, 33)
_CURVE_POINTS, _FEWEST_A_POINT = 12, 10
_RATES = ("ham_misfiled", "spam_missed", "unsure")
_THRESHOLDS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)


def describe_meter(status: Status) -> dict[str, Any]:
    rates = status.prediction and {rate: getattr(status.prediction, rate)._asdict() for rate in _RATES}
    facts = {name: getattr(status, name) for name in ("ham", "spam", "ready", "advice")}
    return facts | {"prediction": rates, "readiness": 1.0 if status.ready else 0.5}


def describe_record(review: Review) -> dict[str, Any]:
    truth, margins = review.filter.record()
    if truth.all() or not truth.any():
        return {"costs": []}
    # The costs come from the same lessons as the predicted performance, so that the two agree.
    recent = slice(-prediction.messages if (prediction := review.status.prediction) else 0, None)
    thresholds = {*_THRESHOLDS, review.scores.thresholds.spam} - {math.inf}
    return {
        "spread": spread(truth, margins),
        "curve": learning_curve(truth, margins),
        "costs": [_cost(review, cut, truth[recent], margins[recent]) for cut in sorted(thresholds)],
        "automatic": review.filter.settings.spam_threshold is None,
    }


def spread(truth: np.ndarray, margins: np.ndarray) -> dict[str, list[float]]:
    within = np.clip(margins, _EDGES[0], _EDGES[-1])
    spam, ham = (np.histogram(within[members], _EDGES)[0].tolist() for members in (truth, ~truth))
    return {"edges": _EDGES.tolist(), "spam": spam, "ham": ham}


def learning_curve(truth: np.ndarray, margins: np.ndarray) -> list[dict[str, Any]]:
    """The error in each stretch of lessons. Early stretches are short, since that is where the filter changes most."""
    wrong = (margins > 0) != truth
    points = min(max(round(math.sqrt(len(wrong) / _FEWEST_A_POINT)), 1), _CURVE_POINTS)
    edges = np.rint(len(wrong) * np.linspace(0, 1, points + 1) ** 2).astype(int).tolist()
    return [
        {"lessons": end, "error": proportion_interval(wrong[start:end].sum(), end - start)._asdict()}
        for start, end in itertools.pairwise(edges)
    ]


def _cost(review: Review, threshold: float, truth: np.ndarray, margins: np.ndarray) -> dict[str, Any]:
    called, scores = margins >= threshold, review.scores
    return {
        "threshold": threshold,
        "in_use": threshold == scores.thresholds.spam,
        "ham_misfiled": proportion_interval((called & ~truth).sum(), (~truth).sum())._asdict(),
        "spam_missed": proportion_interval((~called & truth).sum(), truth.sum())._asdict(),
        "called_spam": int(np.count_nonzero(scores.bands(threshold) == Band.spam)),
    }
