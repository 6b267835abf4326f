"""Dense and CSR input, as the solvers read it: in chunks of rows, and never as one wide dense array."""

from typing import Any

import numpy as np

from mailmargin.support.threads import Threads, slices

# Entries in a chunk of rows. This many stay in the L2 cache from one pass to the next.
_CHUNK_ENTRIES = 1 << 18
# Rows in a chunk, however wide they are, so that a call's overhead is shared.
_FEWEST_CHUNK_ROWS = 64
# Entries of a dense array, below which converting it to CSR cannot repay its cost.
_FEWEST_THINNED_ENTRIES = 1 << 20
# Columns of a dense array, below which multiplying its zeros is faster than an inverted index.
_FEWEST_THINNED_COLUMNS = 500
# The share of entries that are not zero, above which the same holds.
_DENSEST_THINNED = 1 / 16
# Rows that are enough to estimate that share.
_SAMPLED_ROWS = 32


def is_sparse(rows: Any) -> bool:
    return hasattr(rows, "tocsr")


def as_matrix(rows: Any) -> Any:
    """A float array, or CSR with sorted columns and no repeats. Copies only when it must, and never changes `rows`."""
    rows = rows.tocsr() if is_sparse(rows) else np.asarray(rows)
    if rows.dtype not in (np.float32, np.float64):
        rows = rows.astype(np.float64)
    if is_sparse(rows) and not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def nonzero_share(dense: np.ndarray) -> float:
    """An estimate of the share of entries that are not zero."""
    sample = dense[:: max(1, len(dense) // _SAMPLED_ROWS)]
    return np.count_nonzero(sample) / sample.size


def thinned(rows: Any, threads: Threads) -> Any:
    """A large array that is nearly all zeros as CSR. Any other rows as they are."""
    if is_sparse(rows) or rows.size < _FEWEST_THINNED_ENTRIES or rows.shape[1] < _FEWEST_THINNED_COLUMNS:
        return rows
    if nonzero_share(rows) > _DENSEST_THINNED:
        return rows
    from scipy.sparse import csr_array, vstack

    def to_csr(part: slice) -> Any:
        return csr_array(csr_arrays(rows[part]), rows[part].shape)

    return vstack(threads.map(to_csr, chunks(*rows.shape)), format="csr")


def csr_arrays(rows: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(values, columns, row starts) of CSR or dense rows. Several times faster than SciPy's conversion."""
    if is_sparse(rows):
        return rows.data, rows.indices, rows.indptr
    count, width = rows.shape
    flat = rows.reshape(-1)
    places = np.flatnonzero(flat != 0)
    first_places = np.arange(count + 1) * width
    starts = np.searchsorted(places, first_places)
    return flat[places], places - np.repeat(first_places[:-1], np.diff(starts)), starts


def chunks(count: int, width: int) -> list[slice]:
    return slices(count, max(_FEWEST_CHUNK_ROWS, _CHUNK_ENTRIES // max(width, 1)))


def row_range(rows: Any, part: slice) -> Any:
    """`rows[part]`, without the copy that SciPy would make."""
    count = part.stop - part.start
    if count == rows.shape[0]:
        return rows
    if not is_sparse(rows):
        return rows[part]
    starts = rows.indptr[part.start : part.stop + 1]
    entries = slice(starts[0], starts[-1])
    some = type(rows)((count, rows.shape[1]))
    some.data = rows.data[entries]
    some.indices = rows.indices[entries]
    some.indptr = starts - starts[0]
    return some
