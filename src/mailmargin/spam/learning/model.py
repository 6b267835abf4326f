"""One owner's SVM, and how it is stored: a snapshot of the weights, and the steps that later lessons took.

Lessons are the truth, and all this is a cache of them. The weights are the sum of the support examples' features,
each times its coefficient, so a step needs to hold only coefficients.
"""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mailmargin.spam.learning.examples import fetch
from mailmargin.spam.learning.features import RECIPE
from mailmargin.spam.learning.weights import ZERO, Weights
from mailmargin.spam.learning.working_set import add_views
from mailmargin.spam.results import StoreError
from mailmargin.spam.store.queries import MAIN, Manifest, Queries, new_token

UNDO_LESSONS = 64  # Forgetting one of the latest so many lessons is exact.

# Loading replays the steps since the snapshot, so a new one is taken after either of these.
_SNAPSHOT_AFTER_EXAMPLES = 1500  # That the steps have touched.
_SNAPSHOT_AFTER_STEPS = 100
_EXAMPLES_AT_ONCE = 500  # Bounds the memory that replaying takes.
_BYTES_A_KEY = 120  # In a Python dict or set, with its value.

_SUPPORT = np.dtype([("key", "<i8"), ("coefficient", "<f8")])
_CHANGE = np.dtype([("key", "<i8"), ("before", "<f8"), ("after", "<f8")])


class StaleWeights(StoreError):
    """The stored weights are damaged, or are for other features. The lessons can give them again."""

    def __str__(self) -> str:
        return "The stored weights do not match the lessons. Run: mailmargin spam rebuild"


class Model(NamedTuple):
    """Never changed once made, so that any thread may score with it while another learns."""

    weights: Weights
    support: Mapping[int, float]  # Sign times alpha, by the key of each example where that is not zero.
    unsaved: frozenset[int] = frozenset()  # The examples that steps have touched since the snapshot.
    steps: int = 0  # Since the snapshot.

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes + _BYTES_A_KEY * (len(self.support) + len(self.unsaved))


EMPTY = Model(ZERO, {})


def at_rest(dense: np.ndarray, owner: str) -> Weights:
    """The main model stays dense, for speed. A user's is packed, since a server holds many."""
    return Weights(dense) if owner == MAIN else Weights.packed(dense)


def load(queries: Queries, manifest: Manifest, known: Manifest, model: Model) -> Model:
    """The model that `manifest` stands for, given the `model` of an earlier manifest, `known`."""
    if not manifest.snapshot:
        return EMPTY
    if manifest.recipe != RECIPE:
        raise StaleWeights
    if manifest.snapshot != known.snapshot:
        model, first = _read_snapshot(queries), manifest.snapshot_before
    elif manifest.last_step != known.last_step:
        first = max(known.last_step + 1, manifest.snapshot_before)
    else:
        return model
    steps = _read_steps(queries, first)
    latest = {key: after for step in steps for key, _, after in step}
    model = with_coefficients(queries, model, latest)
    return model._replace(unsaved=model.unsaved.union(latest), steps=model.steps + len(steps))


def with_coefficients(queries: Queries, model: Model, coefficients: Mapping[int, float]) -> Model:
    """`model` with these examples' coefficients replaced."""
    keys = sorted(key for key, coefficient in coefficients.items() if coefficient != model.support.get(key, 0.0))
    if not keys:
        return model
    dense = model.weights.dense_copy()
    for first in range(0, len(keys), _EXAMPLES_AT_ONCE):
        some = keys[first : first + _EXAMPLES_AT_ONCE]
        views = fetch(queries, some)
        if views.keys != some:
            raise StaleWeights
        add_views(views, np.array([coefficients[key] - model.support.get(key, 0.0) for key in some]), dense)
    return model._replace(weights=at_rest(dense, queries.owner), support=merged(model.support, coefficients))


def merged(support: Mapping[int, float], coefficients: Mapping[int, float]) -> dict[int, float]:
    result = {**support, **coefficients}
    for key, coefficient in coefficients.items():
        if not coefficient:
            del result[key]
    return result


def coefficients_before(queries: Queries, id: int) -> dict[int, float]:
    """What the coefficients that have changed since lesson `id` was taught were before it."""
    return {key: before for step in reversed(_read_steps(queries, id)) for key, before, _ in step}


def save_step(queries: Queries, manifest: Manifest, id: int, before: Model, after: Model) -> tuple[Manifest, Model]:
    """Store how lesson `id` changed the model."""
    touched = {key for key, _ in before.support.items() ^ after.support.items()}
    changes = [(key, before.support.get(key, 0.0), after.support.get(key, 0.0)) for key in sorted(touched)]
    queries.add_step(id, _sealed(np.array(changes, _CHANGE).tobytes()))
    manifest = manifest._replace(last_step=id)
    after = after._replace(unsaved=before.unsaved | touched, steps=before.steps + 1)
    if manifest.snapshot and len(after.unsaved) < _SNAPSHOT_AFTER_EXAMPLES and after.steps < _SNAPSHOT_AFTER_STEPS:
        return manifest, after
    return save_snapshot(queries, manifest, after, before_id=id + 1)


def save_snapshot(queries: Queries, manifest: Manifest, model: Model, before_id: int) -> tuple[Manifest, Model]:
    """Store the whole model, which includes the steps of all lessons before `before_id`."""
    support = np.array(list(model.support.items()), _SUPPORT).tobytes()
    queries.save_snapshot(_sealed(support), _sealed(model.weights.to_bytes()))
    undo_from = max(manifest.undo_from, before_id - UNDO_LESSONS)
    queries.keep_steps(undo_from, before_id)
    manifest = manifest._replace(snapshot=new_token(), recipe=RECIPE, snapshot_before=before_id, undo_from=undo_from)
    return manifest, Model(model.weights, model.support)


def _read_snapshot(queries: Queries) -> Model:
    stored = queries.snapshot()
    if stored is None:
        raise StaleWeights
    support, packed = map(_unsealed, stored)
    try:
        weights = Weights.from_bytes(packed)
    except (ValueError, zlib.error) as error:
        raise StaleWeights from error
    if queries.owner == MAIN:
        weights = Weights(weights.dense_copy())
    return Model(weights, dict(np.frombuffer(support, _SUPPORT).tolist()))


def _read_steps(queries: Queries, first_id: int) -> list[list[tuple[int, float, float]]]:
    return [np.frombuffer(_unsealed(step), _CHANGE).tolist() for step in queries.steps_from(first_id)]


def _sealed(data: bytes) -> bytes:
    """`data` and its checksum. SQLite does not notice damage inside a value."""
    return data + zlib.crc32(data).to_bytes(4)


def _unsealed(sealed: bytes) -> memoryview:
    data = memoryview(sealed)[:-4]
    if zlib.crc32(data).to_bytes(4) != sealed[-4:]:
        raise StaleWeights
    return data
