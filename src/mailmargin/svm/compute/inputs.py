"""Dense and CSR input, as the kernel solvers read it: in chunks of rows, and never as one wide dense array."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mailmargin.support.threads import Threads, slices

_CHUNK_ENTRIES = 1 << 18  # Stays in the L2 cache between NumPy calls.
_THINNED_COLUMNS, _THINNED_DENSITY = 500, 1 / 16
_WIDEST_LOOKUP = 1 << 24


def is_sparse(rows: Any) -> bool:
    return hasattr(rows, "tocsr")


def as_matrix(rows: Any) -> Any:
    """A float array, or CSR without repeated entries. Copies only when it must."""
    rows = rows.tocsr() if is_sparse(rows) else np.asarray(rows)
    if rows.dtype not in (np.float32, np.float64):
        rows = rows.astype(np.float64)
    if is_sparse(rows) and not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def thinned(rows: Any, threads: Threads) -> Any:
    """A large array that is nearly all zeros as CSR. Any other rows as they are."""
    if is_sparse(rows) or rows.size < 4 * _CHUNK_ENTRIES or rows.shape[1] < _THINNED_COLUMNS:
        return rows
    sample = rows[:: max(1, len(rows) // 32)]
    if np.count_nonzero(sample) > _THINNED_DENSITY * sample.size:
        return rows
    from scipy.sparse import vstack

    return vstack(threads.map(lambda part: _to_csr(rows[part]), chunks(*rows.shape)), format="csr")


def _to_csr(dense: np.ndarray) -> Any:
    """Several times faster than SciPy's conversion."""
    from scipy.sparse import csr_array

    rows, columns = np.divmod(np.flatnonzero(dense != 0), dense.shape[1])
    return csr_array((dense[rows, columns], columns, np.searchsorted(rows, np.arange(len(dense) + 1))), dense.shape)


def filled_columns(rows: Any) -> tuple[np.ndarray, np.ndarray]:
    """The columns that CSR rows use, and how many rows use each."""
    if rows.shape[1] > _WIDEST_LOOKUP:
        return np.unique(np.append(rows.indices, 0), return_counts=True)  # Never empty, so it can be searched.
    filled = np.bincount(rows.indices)
    return np.flatnonzero(filled), filled[filled > 0]


@dataclass(frozen=True)
class Renumbering:
    """Puts some of the columns in use first, then the rest of them, then every other column in one last place."""

    used: np.ndarray
    places: np.ndarray
    lookup: np.ndarray | None  # By old column, unless there are too many of those.

    @classmethod
    def of(cls, used: np.ndarray, first: np.ndarray, width: int) -> "Renumbering":
        places = np.empty(len(used), np.int32)
        places[np.argsort(~first, kind="stable")] = np.arange(len(used))
        if width > _WIDEST_LOOKUP:
            return cls(used, places, None)
        lookup = np.full(width, len(used), np.int32)
        lookup[used] = places
        return cls(used, places, lookup)

    def apply(self, rows: Any) -> Any:
        from scipy.sparse import csr_array

        rows = rows if is_sparse(rows) else _to_csr(rows)
        if self.lookup is not None:
            columns = self.lookup.take(rows.indices)
        else:
            found = np.searchsorted(self.used, rows.indices).clip(max=len(self.used) - 1)
            columns = np.where(self.used[found] == rows.indices, self.places[found], len(self.used))
        return csr_array((rows.data, columns, rows.indptr), shape=(rows.shape[0], len(self.used) + 1))


def chunks(count: int, width: int) -> list[slice]:
    return slices(count, max(64, _CHUNK_ENTRIES // max(width, 1)))


def row_range(rows: Any, part: slice) -> Any:
    """`rows[part]`, without the copy that SciPy would make."""
    if part.stop - part.start == rows.shape[0]:
        return rows
    if not is_sparse(rows):
        return rows[part]
    some, starts = type(rows)((part.stop - part.start, rows.shape[1])), rows.indptr[part.start : part.stop + 1]
    entries = slice(starts[0], starts[-1])
    some.data, some.indices, some.indptr = rows.data[entries], rows.indices[entries], starts - starts[0]
    return some


def split(rows: Any, renumbering: Renumbering | None, common: int) -> tuple[np.ndarray, Any]:
    """The common columns as an array, and the rare ones as CSR."""
    if renumbering is None:
        return (rows.toarray() if is_sparse(rows) else rows), None
    rows = renumbering.apply(rows)
    return rows[:, :common].toarray(), rows[:, common:]
