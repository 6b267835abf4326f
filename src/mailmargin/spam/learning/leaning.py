"""The model of a user who leans on the main one: the smallest change to it that gets the user's lessons right.

Those lessons are few, and often all of one label. Alone they would raise the weights of everyday words, and three
missed spams would make much ham look like spam. So the main model's support examples take part too, as anchors that
resist being pushed the wrong way. They act only on the columns that the user's lessons have, which keeps the model
small. Such weights cannot be replayed from the user's lessons alone, so each change solves and stores them whole.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from mailmargin.spam.learning import weights
from mailmargin.spam.learning.examples import Views, fetch, keys_of
from mailmargin.spam.learning.features import PARTS, WIDTH
from mailmargin.spam.learning.model import Model
from mailmargin.spam.learning.working_set import COST, INSISTENCE, correction_targets
from mailmargin.spam.store.queries import Queries
from mailmargin.svm.linear.online import Examples, solve, sweep
from mailmargin.svm.linear.rows import BinaryRows

_TOLERANCE = 0.01  # Of a margin.
# These three bound the time that a lesson takes.
_LATEST_LESSONS = 500
_MAX_EARLIER = 2000  # Older examples that have been support vectors.
_MAX_ANCHORS = 1000  # Examples, spread evenly over the main model's support.
_SWEEPS = 30  # At most. A few lessons converge in far fewer.


def targets_over(views: Views, main: Model) -> np.ndarray:
    """The signed margins that the user's own weights should add to the main model's."""
    given = views.signs * weights.margins(views.excerpts, main.weights)
    return correction_targets(views.targets, given) - given


def falls_short(views: Views, own: Model, main: Model) -> bool:
    """Whether the user's weights would have to change to get these examples right."""
    signed = views.signs * weights.margins(views.excerpts, own.weights)
    return bool((signed < targets_over(views, main) - _TOLERANCE).any())


def fit(queries: Queries, main: Model, earlier: Iterable[int], latest: Sequence[int] = ()) -> Model:
    """Solve for the user's latest lessons, and the `earlier` examples that have mattered so far.

    The `latest` examples are a correction that has just been given, which gets its way over all others.
    """
    real = sorted(key for key in earlier if key >= 0)  # While a user leans, provisional lessons go to the main model.
    own = fetch(queries, [*real[-_MAX_EARLIER:], *keys_of(queries.latest_ids(_LATEST_LESSONS)), *latest])
    keys = sorted(main.support)
    anchors = fetch(queries.of_main(), keys[:: len(keys) // _MAX_ANCHORS + 1])
    views, count = own.joined(anchors), len(own.keys)
    rows = _on_first_columns(views.rows(), count * PARTS)
    targets, costs = np.zeros(len(views.keys)), COST * views.targets
    targets[:count] = targets_over(own, main)
    costs[:count] *= np.where(targets[:count] > own.targets, INSISTENCE, 1)
    coefficients, dense = np.zeros(len(views.keys)), np.zeros(WIDTH, np.float32)
    examples = Examples(rows, PARTS, views.signs, targets, costs)
    solve(examples, _TOLERANCE, _SWEEPS, coefficients, dense)
    solve(
        examples, _TOLERANCE, _SWEEPS, coefficients[:count], dense
    )  # Where they disagree, the user has the last word.
    corrected = np.flatnonzero(np.isin(own.keys, latest))
    costs[corrected] += INSISTENCE * COST * own.targets[corrected]
    sweep(examples, corrected, _TOLERANCE, coefficients, dense)
    support = {key: value for key, value in zip(own.keys, coefficients.tolist(), strict=False) if value}
    return Model(weights.Weights.packed(dense), support)


def _on_first_columns(rows: BinaryRows, count: int) -> BinaryRows:
    """`rows` with only the columns that the first `count` of them have."""
    wanted = np.zeros(WIDTH, bool)
    wanted[rows.columns[: rows.starts[count]]] = True
    kept = np.flatnonzero(wanted[rows.columns])
    return rows._replace(starts=np.searchsorted(kept, rows.starts), columns=rows.columns[kept])
