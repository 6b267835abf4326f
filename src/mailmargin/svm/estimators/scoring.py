"""Scoring a search's held-out results as scikit-learn's scorers would score the fitted models."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

# What `make_scorer` returns. Such a scorer asks the model for one kind of answer, and never looks at the rows.
_MetricScorer = type(get_scorer("accuracy"))

Metric = Callable[..., float]


class Unrecorded(Exception):
    """A scorer needs something that only a real fit can give."""


class Recorded(BaseEstimator):
    """Stands in for a fitted model, and answers with results that were recorded for the rows being scored."""

    def __init__(self, predictions: np.ndarray) -> None:
        self.predictions = predictions

    def predict(self, rows: Any) -> np.ndarray:
        return self.predictions


class RecordedRegressor(RegressorMixin, Recorded):
    pass


class RecordedClassifier(ClassifierMixin, Recorded):
    def __init__(self, predictions: np.ndarray, margins: np.ndarray, classes_: np.ndarray) -> None:
        self.predictions = predictions
        self.margins = margins
        self.classes_ = classes_

    def decision_function(self, rows: Any) -> np.ndarray:
        return self.margins


def metrics_of(scoring: Any, classifies: bool) -> dict[str, Metric]:
    """By the name that it has in `cv_results_`, each scorer. Raises Unrecorded if one may need a real model."""
    if isinstance(scoring, list | tuple | set) and len(set(scoring)) == len(scoring):
        scoring = {name: name for name in scoring}
    named = scoring if isinstance(scoring, dict) else {"score": scoring}
    if not named or not all(isinstance(name, str) for name in named):
        raise Unrecorded
    return {name: _metric(scorer, classifies) for name, scorer in named.items()}


def _metric(scorer: Any, classifies: bool) -> Metric:
    if classifies and scorer in (None, "accuracy"):
        return _accuracy
    scorer = get_scorer(scorer or "r2") if isinstance(scorer, str | None) else scorer
    if not isinstance(scorer, _MetricScorer):
        raise Unrecorded
    return scorer


def _accuracy(model: Recorded, rows: Any, truth: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """scikit-learn's own checks would cost more than a small grid's fits."""
    right = model.predictions == truth
    if sample_weight is None:
        return np.count_nonzero(right) / len(right)
    return float(sample_weight[right].sum() / sample_weight.sum())
