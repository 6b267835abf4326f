"""The line that data and model files share: some leading numbers, then `index:value` pairs in ascending order."""

from typing import Any, NamedTuple

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.svm.compute.inputs import csr_arrays

# LIBSVM counts its features in a C int.
MAX_INDEX = 2**31 - 2
# Those that a float64 holds exactly, so that one multiplication by them rounds correctly.
POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
# Entries of an array that costs less than importing SciPy.
_DENSE_ENTRIES = 5_000_000
# Entries of an array for each value, up to which it takes about as much memory as CSR and its copies do.
_ENTRIES_A_VALUE = 3
# Columns beyond one for each value, above which the unused ones are left out.
_SPARE_COLUMNS = 1000


class Lines(NamedTuple):
    """Line i has the numbers `heads[i]`, then the pairs from `starts[i]` to `starts[i + 1]`."""

    heads: np.ndarray
    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @property
    def largest_index(self) -> int:
        return int(self.indices.max(initial=0))

    def line_numbers(self) -> np.ndarray:
        """For each pair, the line that it is on, from 0."""
        return np.repeat(np.arange(len(self.heads)), np.diff(self.starts))

    def take(self, chosen: np.ndarray) -> "Lines":
        sizes = np.diff(self.starts)[chosen]
        starts = np.append(0, np.cumsum(sizes))
        pairs = np.arange(starts[-1]) + np.repeat(self.starts[chosen] - starts[:-1], sizes)
        return Lines(self.heads[chosen], starts, self.indices[pairs], self.values[pairs])


def as_matrices(*parts: Lines) -> list[Any]:
    """Matrices with the same columns: arrays where that wastes little, else CSR. Huge indices cost no memory."""
    width = max(part.largest_index for part in parts) + 1
    if (used := _indices_in_use(*parts)) is not None:
        parts = tuple(part._replace(indices=np.searchsorted(used, part.indices).astype(np.int32)) for part in parts)
        width = len(used)
    entries = sum(len(part.values) for part in parts)
    if width * sum(len(part.heads) for part in parts) <= _ENTRIES_A_VALUE * entries + _DENSE_ENTRIES:
        return [as_array(part, width) for part in parts]
    from scipy.sparse import csr_matrix

    return [csr_matrix((part.values, part.indices, part.starts), (len(part.heads), width)) for part in parts]


def _indices_in_use(*parts: Lines) -> np.ndarray | None:
    """The index of each column of `as_matrices`, or None if every index has a column."""
    width = max(part.largest_index for part in parts) + 1
    if width <= sum(len(part.values) for part in parts) + _SPARE_COLUMNS:
        return None
    return np.union1d(0, np.concatenate([part.indices for part in parts]))


def weight_lines(lines: Lines, weights: np.ndarray) -> Lines:
    """A line with no heads for each row of `weights`, whose columns are those of `as_matrices(lines)`."""
    values, columns, starts = csr_arrays(weights)
    used = _indices_in_use(lines)
    indices = columns if used is None else used[columns]
    return Lines(np.empty((len(weights), 0)), starts, indices.astype(np.int32), values)


def as_array(lines: Lines, width: int) -> np.ndarray:
    matrix = np.zeros((len(lines.heads), width))
    matrix.reshape(-1)[lines.line_numbers() * width + lines.indices] = lines.values
    return matrix


def kernel_values(lines: Lines, serials: np.ndarray) -> np.ndarray:
    """From the lines of a precomputed kernel, the values against the training rows with these serial numbers."""
    width = int(serials.max(initial=0)) + 1
    firsts = lines.starts[:-1]
    if (np.diff(lines.starts) < width).any() or (lines.indices[firsts + width - 1] != width - 1).any():
        raise InputError(
            f"Each line of this precomputed kernel must start with 0:SERIAL and give every value from 1 to {width - 1}"
            ", zeros included."
        )
    return lines.values[firsts[:, None] + serials]


def serial_numbers(lines: Lines) -> np.ndarray:
    """The `0:SERIAL` that starts each training line, or support vector, of a precomputed kernel."""
    firsts = lines.starts[:-1]
    if (np.diff(lines.starts) > 0).all() and not lines.indices[firsts].any():
        serials = lines.values[firsts]
        if ((serials >= 1) & (serials <= MAX_INDEX) & (serials == np.floor(serials))).all():
            return serials.astype(np.int64)
    raise InputError("With a precomputed kernel, each line must start with 0:SERIAL, its row number from 1.")
