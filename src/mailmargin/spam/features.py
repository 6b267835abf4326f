"""An excerpt as binary features: hashed byte 4-grams, which need no knowledge of the language."""

from collections.abc import Sequence

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.rows import BinaryRows

RECIPE = 1  # Raise it when the features of an excerpt change: stores then rebuild their weights.
BITS = 20
WIDTH = 1 << BITS
PARTS = 3
_SHARES = np.array([0.45, 0.45, 0.1])


def feature_rows(excerpts: Sequence[bytes]) -> BinaryRows:
    """`PARTS` rows for each excerpt."""
    return BinaryRows(*_hash_excerpts(b"".join(excerpts), len(excerpts)), WIDTH)


@compiled
def _hash_excerpts(data: bytes, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts, scales = np.zeros(count * PARTS + 1, np.int64), np.zeros(count * PARTS)
    columns = np.empty(len(data) + 1, np.uint32)
    seen = np.zeros(WIDTH, np.uint8)
    at = k = 0
    for row in range(count * PARTS):
        gram = row % PARTS
        while at < len(data) and data[at] != 12:
            byte = data[at]
            if row % PARTS != 1 and 48 <= byte <= 57:
                byte = 48
            gram = (gram << 8 | byte) & 0xFFFFFFFF
            column = ((gram + (row % PARTS << 32)) * 0x1E3779B97F4A7C15 >> (64 - BITS)) & (WIDTH - 1)
            if not seen[column]:
                seen[column] = 1
                columns[k] = column
                k += 1
            at += 1
        at += 1
        starts[row + 1] = k
        for j in range(starts[row], k):
            seen[columns[j]] = 0
        scales[row] = np.sqrt(_SHARES[row % PARTS] / max(k - starts[row], 1))
    return starts, columns[:k], scales
