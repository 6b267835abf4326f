"""Changes to a model that take a bounded time, however many lessons it has."""

import heapq
from collections.abc import Collection

import numpy as np

from mailmargin.spam.learning import model as models
from mailmargin.spam.learning import weights
from mailmargin.spam.learning.examples import Views, fetch, keys_of
from mailmargin.spam.learning.model import Model
from mailmargin.spam.learning.thresholds import HIGHEST_SPAM
from mailmargin.spam.learning.working_set import (
    INSISTENCE,
    MAX_SUPPORT,
    TOLERANCE,
    as_examples,
    coefficients_of,
    correction_targets,
)
from mailmargin.spam.store.queries import Queries
from mailmargin.svm.linear.online import solve, sweep

_SURE_ENOUGH = 0.8  # An example that already has this share of its target margin changes no weight.

# A lesson revisits a fixed number of support examples, which it may have upset.
_RECENT = 70  # The latest.
_SAMPLED = 130  # Others, at random.

# The gap that a removed lesson leaves is closed by solving for a few others.
_REPAIR_LESSONS = 1200  # The latest lessons, which may now be needed.
_REPAIR_EXAMPLES = 2000  # The latest support examples.
_REPAIR_SWEEPS = 10


def with_lesson(queries: Queries, model: Model, views: Views) -> Model:
    """Step on one lesson's examples, then on some earlier ones, and on its own again. `model` itself if none need."""
    signed = views.signs * weights.margins(views.excerpts, model.weights)
    share_wanted = _SURE_ENOUGH if signed.sum() >= HIGHEST_SPAM else 1
    short = signed < share_wanted * views.targets
    if not short.any():
        return model
    random = np.random.default_rng(len(model.support))
    earlier = sorted(model.support.keys() - views.keys)
    sampled = random.choice(earlier, min(_SAMPLED, len(earlier)), replace=False).tolist()
    views = fetch(queries, sampled + earlier[-_RECENT:]).joined(views.chosen(short))
    coefficients, dense = coefficients_of(views, model.support), model.weights.dense_copy()
    examples = as_examples(views, coefficients)
    new = np.arange(len(views.keys))[-short.sum() :]
    examples.targets[new] = correction_targets(examples.targets[new], signed[short])
    examples.costs[new] *= INSISTENCE
    sweep(examples, np.concatenate([new, random.permutation(new[0]), new]), TOLERANCE, coefficients, dense)
    return _updated(queries, model, views, coefficients, dense)


def without(queries: Queries, model: Model, ids: Collection[int]) -> Model:
    """`model` less these lessons, which must still be stored."""
    return models.with_coefficients(queries, model, dict.fromkeys(keys_of(ids), 0.0))


def repaired(queries: Queries, model: Model) -> Model:
    """`model` with the gap closed that deleted lessons have left."""
    keys = sorted(model.support)[-_REPAIR_EXAMPLES:] + keys_of(queries.latest_ids(_REPAIR_LESSONS))
    return solved_for(queries, model, fetch(queries, keys), _REPAIR_SWEEPS)


def solved_for(queries: Queries, model: Model, views: Views, sweeps: int) -> Model:
    """`model` after at most `sweeps` over `views`, with all other examples left as they are."""
    coefficients, dense = coefficients_of(views, model.support), model.weights.dense_copy()
    solve(as_examples(views, coefficients), TOLERANCE, sweeps, coefficients, dense)
    return _updated(queries, model, views, coefficients, dense)


def _updated(queries: Queries, model: Model, views: Views, coefficients: np.ndarray, dense: np.ndarray) -> Model:
    """The result of a solve, less its weakest examples if there are now too many."""
    support = models.merged(model.support, dict(zip(views.keys, coefficients.tolist(), strict=True)))
    weakest = heapq.nsmallest(len(support) - MAX_SUPPORT, support, key=lambda key: abs(support[key]))
    model = Model(models.at_rest(dense, queries.owner), support)
    return models.with_coefficients(queries, model, dict.fromkeys(weakest, 0.0))
