"""A model's weights, dense or packed, and the margins that they give."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.spam.learning.features import PARTS, WIDTH, hash_excerpts
from mailmargin.support.jit import compiled
from mailmargin.svm.linear.rows import binary_sum

_ROUNDING_DUST = 1e-6  # What adding a lesson and taking it away again may leave in float32.
_EXCERPTS_AT_ONCE = 64  # So that their features stay in the processor's cache.


class Weights(NamedTuple):
    """Dense, `values` alone. Packed, only those that are not zero, and a bit for each column that says which."""

    values: np.ndarray
    used: np.ndarray = np.zeros(0, np.uint64)  # Shape (WIDTH // 64,) when packed, and empty when dense.
    used_before: np.ndarray = np.zeros(0, np.uint32)  # The number of values before each word of `used`.

    @classmethod
    def packed(cls, dense: np.ndarray) -> "Weights":
        used = np.abs(dense) > _ROUNDING_DUST
        return cls._indexed(dense.compress(used), np.packbits(used, bitorder="little").tobytes())

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> "Weights":
        """The size of the compressed bits, those bits, and then the values."""
        size = 4 + int.from_bytes(data[:4], "little")
        return cls._indexed(np.frombuffer(data[size:], "<f4").astype(np.float32), zlib.decompress(data[4:size]))

    @classmethod
    def _indexed(cls, values: np.ndarray, bits: bytes) -> "Weights":
        used = np.frombuffer(bits, "<u8").astype(np.uint64)
        counts = np.bitwise_count(used)
        if len(used) * 64 != WIDTH or counts.sum() != len(values):
            raise ValueError("the weights do not match their columns")
        return cls(values, used, np.cumsum(counts, dtype=np.uint32) - counts)

    @property
    def is_dense(self) -> bool:
        return len(self.values) > 0 and len(self.used) == 0

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.used.nbytes + self.used_before.nbytes

    def to_bytes(self) -> bytes:
        packed = self if len(self.used) else Weights.packed(self.dense_copy())
        bits = zlib.compress(packed.used.astype("<u8").tobytes(), 1)
        return len(bits).to_bytes(4, "little") + bits + packed.values.astype("<f4").tobytes()

    def dense_copy(self) -> np.ndarray:
        if self.is_dense:
            return self.values.copy()
        dense = np.zeros(WIDTH, np.float32)
        bits = np.unpackbits(self.used.astype("<u8").view(np.uint8), bitorder="little")
        dense[np.flatnonzero(bits.view(bool))] = self.values
        return dense


ZERO = Weights(np.zeros(0, np.float32))


def margins(excerpts: Sequence[bytes], weights: Weights, prior: Weights = ZERO) -> np.ndarray:
    """By the sum of two models. `prior`, the main model that a user leans on, is dense."""
    result = np.empty(len(excerpts))
    for first in range(0, len(excerpts), _EXCERPTS_AT_ONCE):
        some = excerpts[first : first + _EXCERPTS_AT_ONCE]
        result[first : first + len(some)] = _margins(b"".join(some), len(some), *weights, prior.values)
    return result


def margin(excerpt: bytes, weights: Weights, prior: Weights = ZERO) -> float:
    return _margins(excerpt, 1, *weights, prior.values).item()


@compiled
def _margins(
    data: bytes, count: int, values: np.ndarray, used: np.ndarray, used_before: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """The margins, of shape (count,), of the excerpts that lie end to end in `data`. No argument is changed.

    The next three are the fields of a `Weights`. `prior` has shape (WIDTH,), or is empty.
    """
    starts, columns, scales = hash_excerpts(data, count)
    result = np.zeros(count)
    for row in range(count * PARTS):
        present = columns[starts[row] : starts[row + 1]]
        total = binary_sum(present, prior) if len(prior) else 0.0
        if len(values):
            total += _packed_sum(present, values, used, used_before) if len(used) else binary_sum(present, values)
        result[row // PARTS] += scales[row] * total
    return result


@compiled
def _packed_sum(columns: np.ndarray, values: np.ndarray, used: np.ndarray, used_before: np.ndarray) -> float:
    """The sum of the packed weights in `columns`. An unused column is multiplied by 0, to save a branch."""
    total, one, last = 0.0, np.uint64(1), np.uint64(len(values) - 1)
    for column in columns:
        word, bit = np.uint64(column >> 6), np.uint64(column & 63)
        place = used_before[word] + _count_bits(used[word] & ((one << bit) - one))
        total += values[min(place, last)] * np.float32(used[word] >> bit & one)
    return total


@compiled
def _count_bits(word: np.uint64) -> np.uint64:
    count = np.uint64(0)
    while word:  # The compiler knows this loop, and makes it one instruction.
        word &= word - np.uint64(1)
        count += np.uint64(1)
    return count
