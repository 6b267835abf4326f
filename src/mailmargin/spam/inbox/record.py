"""The filter's record, from the margins that its lessons had before their labels were known."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mailmargin.ranking.intervals import proportion_interval
from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.scoreboard import Band, Scoreboard
from mailmargin.spam.inbox.suggestions import progress
from mailmargin.spam.results import Prediction, Record, Status, Thresholds
from mailmargin.spam.verdicts.status import predict

_EDGES = np.linspace(-2.4, 2.4, 33)
_CURVE_POINTS, _FEWEST_A_POINT = 12, 25
_THRESHOLDS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)


def describe_meter(status: Status) -> dict[str, Any]:
    facts = {name: getattr(status, name) for name in ("ham", "spam", "ready", "evidence", "advice")}
    return facts | {"progress": progress(status), "prediction": status.prediction and _rates(status.prediction)}


def describe_record(review: Review) -> dict[str, Any]:
    record, scores = review.filter.record(), review.scores
    truth, margins = record
    bands = scores.bands()
    return {
        "edges": _EDGES.tolist(),
        "mail": {band.name: _histogram(scores.margins[bands == band]) for band in (Band.ham, Band.unsure, Band.spam)},
        "lessons": {"spam": _histogram(margins[truth]), "ham": _histogram(margins[~truth])},
        "curve": learning_curve(truth, margins) if len(truth) else [],
        "costs": list(_costs(scores, record)),
        "automatic": review.filter.settings.spam_threshold is None,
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


def _costs(scores: Scoreboard, record: Record) -> Iterator[dict[str, Any]]:
    for threshold in sorted({*_THRESHOLDS, scores.thresholds.spam} - {math.inf}):
        if prediction := predict(record, Thresholds(threshold, threshold)):
            yield _rates(prediction) | {
                "threshold": threshold,
                "in_use": threshold == scores.thresholds.spam,
                "called_spam": int(np.count_nonzero(scores.bands(threshold) == Band.spam)),
            }


def _rates(prediction: Prediction) -> dict[str, Any]:
    return {rate: getattr(prediction, rate)._asdict() for rate in ("ham_misfiled", "spam_missed", "unsure")}


def _histogram(margins: np.ndarray) -> list[int]:
    return np.histogram(np.clip(margins, _EDGES[0], _EDGES[-1]), _EDGES)[0].tolist()
