"""The campaign learners by name, each fitted to a prepared matrix and returned as plain arrays."""

from typing import Any, NamedTuple

import numpy as np

from mailmargin.learners.scorers import NetworkScorer, Scorer
from mailmargin.support.errors import InputError

METHODS = ("stepwise", "search")


class FittedMethod(NamedTuple):
    scorer: Scorer
    summary: str
    trials: tuple[dict[str, Any], ...] = ()  # The search's family, settings and auc of each model tried.


def fit_method(name: str, X: np.ndarray, truth: np.ndarray, seed: int = 0, time_budget: float = 60) -> FittedMethod:
    """`time_budget` bounds only the automatic search."""
    if name == "stepwise":
        return _stepwise(X, truth)
    if name == "search":
        return _search(X, truth, seed, time_budget)
    raise InputError(f"There is no learner called {name!r}. Choose from {', '.join(METHODS)}.")


def _stepwise(X: np.ndarray, truth: np.ndarray) -> FittedMethod:
    from mailmargin.learners.stepwise import stepwise_fit

    selection = stepwise_fit(X, truth)
    weights = np.zeros(X.shape[1])
    weights[selection.columns] = selection.weights
    summary = f"stepwise logistic regression on {len(selection.columns)} of {X.shape[1]} columns"
    return FittedMethod(NetworkScorer.linear(weights, selection.intercept), summary)


def _search(X: np.ndarray, truth: np.ndarray, seed: int, time_budget: float) -> FittedMethod:
    from mailmargin.learners.search import AutoSearch

    search = AutoSearch(time_budget, random_state=seed).fit(X, truth)
    winner = search.best_.candidate
    ending = "" if search.finished_ else " before time ran out"
    summary = f"{winner.family} ({winner.settings}), the best of {len(search.trials_)} models tried{ending}"
    trials = ({"family": tried.family, "settings": tried.settings, "auc": auc} for tried, auc, _ in search.trials_)
    return FittedMethod(search.scorer_, summary, tuple(trials))
