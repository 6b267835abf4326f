"""Parting sparse rows into their common columns, which become a dense array, and their rare ones, which stay CSR."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.compute.inputs import csr_arrays, is_sparse

# Columns up to which a table with an entry for each is affordable (64 MB). Wider rows use a binary search.
_WIDEST_LOOKUP = 1 << 24


def filled_columns(rows: Any) -> tuple[np.ndarray, np.ndarray]:
    """The columns that CSR rows use, and how many rows use each."""
    if rows.shape[1] > _WIDEST_LOOKUP:
        return np.unique(np.append(rows.indices, 0), return_counts=True)  # Never empty, so it can be searched.
    filled = np.bincount(rows.indices)
    return np.flatnonzero(filled), filled[filled > 0]


@dataclass(frozen=True)
class Renumbering:
    """Puts some of the columns in use first, then the rest of them, then every other column in one last place."""

    used: np.ndarray  # The old numbers, in ascending order.
    places: np.ndarray  # The new number of each.
    lookup: np.ndarray | None  # The new number of every old column, unless there are too many of those.

    @classmethod
    def of(cls, used: np.ndarray, goes_first: np.ndarray, width: int) -> "Renumbering":
        places = np.empty(len(used), np.int32)
        places[np.argsort(~goes_first, kind="stable")] = np.arange(len(used))
        if width > _WIDEST_LOOKUP:
            return cls(used, places, None)
        lookup = np.full(width, len(used), np.int32)
        lookup[used] = places
        return cls(used, places, lookup)

    def new_numbers(self, columns: np.ndarray) -> np.ndarray:
        if self.lookup is not None:
            return self.lookup.take(columns)
        found = np.searchsorted(self.used, columns).clip(max=len(self.used) - 1)
        return np.where(self.used[found] == columns, self.places[found], len(self.used)).astype(np.int32)


def split(rows: Any, renumbering: Renumbering | None, common: int) -> tuple[np.ndarray, Any]:
    """The first `common` columns, after any renumbering, as a C-ordered array; and the rest as CSR, or None."""
    if renumbering is None:
        return np.ascontiguousarray(rows.toarray() if is_sparse(rows) else rows), None
    from scipy.sparse import csr_array

    values, columns, starts = csr_arrays(rows)
    columns = renumbering.new_numbers(columns)
    values = values.astype(np.float64)
    starts = starts.astype(np.int64)
    dense = np.zeros((rows.shape[0], common))
    _move_common_entries(values, columns, starts, dense)
    rare_shape = (len(dense), len(renumbering.used) + 1 - common)
    return dense, csr_array((values[: starts[-1]], columns[: starts[-1]], starts), rare_shape)


@compiled(_nrt=False)
def _move_common_entries(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, dense: np.ndarray) -> None:
    """Move the entries of the first columns out of a CSR matrix, into `dense` [rows, common columns].

    Changes all four arrays. The entries that stay close up, and their columns are numbered from 0.
    """
    common = dense.shape[1]
    kept = 0
    first = 0
    for row in range(len(dense)):
        end = starts[row + 1]
        for entry in range(first, end):
            if columns[entry] < common:
                dense[row, columns[entry]] = values[entry]
            else:
                values[kept] = values[entry]
                columns[kept] = columns[entry] - common
                kept += 1
        starts[row + 1] = kept
        first = end
