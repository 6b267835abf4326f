"""A model's weights, dense or packed, and the margins that they give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.spam.features import PARTS, WIDTH, hash_excerpts
from mailmargin.support.jit import compiled
from mailmargin.svm.rows import binary_sum

_ROUNDING_DUST = 1e-6  # What adding a lesson and taking it away again may leave in float32.
_BUCKET_BITS = 6
_EXCERPTS_AT_ONCE = 64  # So that their features stay in the cache.
_NONE = np.zeros(0, np.uint32)


class Weights(NamedTuple):
    """Dense, `values` alone. Packed, the values of ascending `columns`, with the start of each bucket of them."""

    values: np.ndarray
    columns: np.ndarray = _NONE
    buckets: np.ndarray = _NONE

    @classmethod
    def zero(cls) -> "Weights":
        return cls._indexed(np.zeros(0, np.float32), _NONE)

    @classmethod
    def packed(cls, dense: np.ndarray) -> "Weights":
        """The smaller of the two forms."""
        used = np.abs(dense) > _ROUNDING_DUST
        if np.count_nonzero(used) > WIDTH // 4:
            return cls(dense * used)
        columns = np.flatnonzero(used)
        return cls._indexed(dense[columns], columns.astype(np.uint32))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Weights":
        words = np.frombuffer(data, "<u4").astype(np.uint32)
        if len(words) == WIDTH:
            return cls(words.view(np.float32))
        values, columns = np.split(words, 2)
        if columns.max(initial=0) >= WIDTH:
            raise ValueError("a weight's column is out of range")
        return cls._indexed(values.view(np.float32), columns)

    @classmethod
    def _indexed(cls, values: np.ndarray, columns: np.ndarray) -> "Weights":
        edges = np.arange(0, WIDTH + 1, 1 << _BUCKET_BITS, dtype=np.uint32)
        return cls(values, columns, np.searchsorted(columns, edges).astype(np.uint32))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def to_bytes(self) -> bytes:
        return self.values.astype("<f4", copy=False).tobytes() + self.columns.astype("<u4", copy=False).tobytes()

    def dense_copy(self) -> np.ndarray:
        if not len(self.buckets):
            return self.values.copy()
        dense = np.zeros(WIDTH, np.float32)
        dense[self.columns] = self.values
        return dense

    def margins(self, excerpts: Sequence[bytes]) -> np.ndarray:
        margins = np.empty(len(excerpts))
        for first in range(0, len(excerpts), _EXCERPTS_AT_ONCE):
            some = excerpts[first : first + _EXCERPTS_AT_ONCE]
            margins[first : first + len(some)] = _margins(b"".join(some), len(some), *self)
        return margins

    def margin(self, excerpt: bytes) -> float:
        return _margins(excerpt, 1, *self).item()


@compiled
def _margins(data: bytes, count: int, values: np.ndarray, packed: np.ndarray, buckets: np.ndarray) -> np.ndarray:
    starts, columns, scales = hash_excerpts(data, count)
    margins = np.zeros(count)
    for row in range(count * PARTS):
        present = columns[starts[row] : starts[row + 1]]
        total = _packed_sum(present, values, packed, buckets) if len(buckets) else binary_sum(present, values)
        margins[row // PARTS] += scales[row] * total
    return margins


@compiled
def _packed_sum(present: np.ndarray, values: np.ndarray, packed: np.ndarray, buckets: np.ndarray) -> float:
    total = 0.0
    for column in present:
        bucket = column >> _BUCKET_BITS
        for k in range(buckets[bucket], buckets[bucket + 1]):
            total += values[k] * (packed[k] == column)
    return total
