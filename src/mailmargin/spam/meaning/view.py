"""One owner's second SVM, how it is stored, and how its margin joins the plain one."""

import json
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mailmargin.spam.meaning.encoder import VECTOR_TYPE
from mailmargin.spam.store.base import DamagedStore
from mailmargin.spam.store.queries import Manifest, Queries

# Only a plain margin nearer to zero than this is worth the sentence model's time. A correction lies beyond it, so
# the second view can never overrule one.
CLOSE_CALL = 0.8
SHARE = 0.3  # The second view's, in the mean of the two margins.

_LENGTH_ERROR = 0.01  # A stored vector whose squared length is further than this from 1 is damaged.


class SecondView(NamedTuple):
    """An RBF SVM. Never changed once made, so that any thread may score with it while another learns."""

    ids: np.ndarray = np.zeros(0, np.int64)  # Of its support vectors, ascending.
    coefficients: np.ndarray = np.zeros(0)  # Sign times alpha.
    vectors: np.ndarray = np.zeros((0, 0), np.float32)  # Shape (support vectors, width).
    intercept: float = 0.0
    gamma: float = 1.0
    is_ready: bool = False  # It has been given the lessons that were there before it.
    calibration: Sequence[float] = ()  # The fields of a `Calibration`, for the joint margin.
    plain_calibration: Sequence[float] = ()  # What the plain margin's was, when that was made.

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes

    def margins(self, vectors: np.ndarray) -> np.ndarray:
        """For vectors of unit length, of shape (width,) or (messages, width)."""
        cosines = vectors.astype(np.float32, copy=False) @ self.vectors.T
        return np.exp(2 * self.gamma * (cosines - 1)) @ self.coefficients + self.intercept

    def to_bytes(self) -> bytes:
        """All but the vectors, which lie with their lessons. zlib adds a checksum."""
        fields = self._asdict() | {"ids": self.ids.tolist(), "coefficients": self.coefficients.tolist()}
        del fields["vectors"]
        return zlib.compress(json.dumps(fields).encode(), 1)


NO_VIEW = SecondView()


def joint_margins(plain: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`second` is NaN where there is none."""
    return np.where((np.abs(plain) < CLOSE_CALL) & ~np.isnan(second), plain + SHARE * (second - plain), plain)


def load(queries: Queries, manifest: Manifest, known: Manifest, view: SecondView) -> SecondView:
    """The view of `manifest`, given the `view` of a `known` one. If it is damaged, the plain filter must go on."""
    if not manifest.second_view:
        return NO_VIEW
    if manifest.second_view == known.second_view:
        return view
    with suppress(DamagedStore):
        return from_bytes(queries, queries.vectors.second_view() or b"") or NO_VIEW
    return NO_VIEW


def from_bytes(queries: Queries, data: bytes) -> SecondView | None:
    """None if it is damaged, or one of its vectors is gone."""
    try:
        fields = json.loads(zlib.decompress(data))
    except zlib.error:
        return None
    ids, vectors = read_vectors(queries, fields["ids"])
    if ids.tolist() != fields["ids"]:
        return None
    return SecondView(**fields | {"ids": ids, "coefficients": np.array(fields["coefficients"]), "vectors": vectors})


def read_vectors(queries: Queries, ids: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Those of `ids` that have a sound vector, ascending, and the vectors."""
    return as_table([(row.id, row.vector) for row in queries.vectors.rows(ids)])


def as_table(rows: Sequence[tuple[int, bytes]]) -> tuple[np.ndarray, np.ndarray]:
    """The ids and vectors of those rows that are sound."""
    if not rows:
        return NO_VIEW.ids, NO_VIEW.vectors
    ((usual_bytes, _),) = Counter(len(vector) for _, vector in rows).most_common(1)
    width = usual_bytes // VECTOR_TYPE.itemsize
    whole = [row for row in rows if len(row[1]) == width * VECTOR_TYPE.itemsize]
    stored = np.frombuffer(b"".join(vector for _, vector in whole), VECTOR_TYPE)
    vectors = stored.reshape(len(whole), width).astype(np.float32)
    is_sound = np.abs(np.einsum("ij,ij->i", vectors, vectors) - 1) < _LENGTH_ERROR
    return np.array([id for id, _ in whole], np.int64)[is_sound], vectors[is_sound]
