"""Dense, sparse and binary rows behind the two operations that a linear SVM needs: a dot product and an addition.

Numba picks the operation from the type of the rows, so each algorithm is written once and compiled for the layouts
that are really used. Binary rows take the path that Drucker proposes: a sum of weights, with no multiplication.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from mailmargin.support.errors import InputError
from mailmargin.support.jit import compiled
from mailmargin.support.threads import Threads, slices
from mailmargin.svm.compute.inputs import as_matrix, csr_arrays, is_sparse, nonzero_share
from mailmargin.svm.compute.prefetch import prefetch

# Lets sums be vectorised, and still honours NaN and infinity.
REORDER = {"reassoc", "contract"}
# Entries that a compiled call may visit before Python looks at the clock and at Ctrl-C.
_CHUNK_ENTRIES = 30_000_000
# Entries that take as long to visit as starting on a row does.
_ROW_OVERHEAD = 20
# Entries of a product, above which it repays waking other threads.
_THREADED_ENTRIES = 3_000_000
# Entries of a dense array, below which skipping its zeros cannot repay listing the rest.
_FEWEST_THINNED_ENTRIES = 100_000
# The share of entries that are not zero, above which multiplying the zeros is faster.
_DENSEST_THINNED = 0.2


class DenseRows(NamedTuple):
    values: np.ndarray  # C-ordered, float32 or float64.

    @property
    def width(self) -> int:
        return self.values.shape[1]


class SparseRows(NamedTuple):
    """Row i holds `values[starts[i]:starts[i + 1]]` in the same stretch of `columns`, which has no repeats."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    width: int


class BinaryRows(NamedTuple):
    """Row i holds `scales[i]` in each of `columns[starts[i]:starts[i + 1]]`, which has no repeats."""

    starts: np.ndarray
    columns: np.ndarray
    scales: np.ndarray
    width: int


Rows = DenseRows | SparseRows | BinaryRows


def as_rows(matrix: Any) -> Rows:
    """The rows of an array or SciPy sparse matrix, sharing its memory where possible."""
    if isinstance(matrix, Rows):
        return matrix
    matrix = as_matrix(matrix)
    if not is_sparse(matrix):
        return DenseRows(np.ascontiguousarray(matrix))
    if matrix.shape[1] >= 2**32:
        raise InputError(f"A linear SVM takes fewer than 2^32 columns, not {matrix.shape[1]:,}. Hash them to fewer.")
    return _listed(*csr_arrays(matrix), matrix.shape[1])


def without_zeros(rows: Rows) -> Rows:
    """Dense rows that are mostly zeros, as one-hot tables are, in a layout that skips them."""
    if not isinstance(rows, DenseRows) or rows.values.size < _FEWEST_THINNED_ENTRIES:
        return rows
    if nonzero_share(rows.values) > _DENSEST_THINNED:
        return rows
    return _listed(*csr_arrays(rows.values), rows.width)


def submatrix(rows: Rows, chosen: np.ndarray, columns: np.ndarray) -> Rows:
    """The `chosen` rows on only some `columns`, which are in ascending order."""
    if isinstance(rows, DenseRows):
        values = rows.values[chosen]
        return DenseRows(values if len(columns) == rows.width else values.take(columns, axis=1))
    new_numbers = np.full(rows.width, -1, np.int32)
    new_numbers[columns] = np.arange(len(columns))
    starts = np.zeros(len(chosen) + 1, np.int64)
    room = int((rows.starts[chosen + 1] - rows.starts[chosen]).sum())
    kept_columns = np.empty(room, np.uint32)
    values = np.empty(room)
    _copy_entries(rows, chosen, new_numbers, starts, kept_columns, values)
    return SparseRows(starts, kept_columns[: starts[-1]], values[: starts[-1]], len(columns))


def narrowed(rows: SparseRows | BinaryRows, chosen: np.ndarray, scratch: np.ndarray) -> tuple[Rows, np.ndarray]:
    """The `chosen` rows on only the columns that they use, and those columns. The other rows become empty.

    `scratch` is a uint32 zero for each column, and is left so.
    """
    sizes = np.zeros(len(rows.starts), np.int64)
    sizes[chosen + 1] = rows.starts[chosen + 1] - rows.starts[chosen]
    starts = np.cumsum(sizes)
    columns = np.empty(starts[-1], np.uint32)
    used = np.empty(starts[-1] + 1, np.uint32)
    used = used[: _renumber(rows.starts, rows.columns, starts, columns, used, scratch)]
    if isinstance(rows, BinaryRows):
        return BinaryRows(starts, columns, rows.scales, len(used)), used
    entries = np.arange(starts[-1]) + np.repeat(rows.starts[:-1] - starts[:-1], sizes[1:])
    return SparseRows(starts, columns, rows.values[entries], len(used)), used


def row_count(rows: Rows) -> int:
    return len(rows.values) if isinstance(rows, DenseRows) else len(rows.starts) - 1


def entry_count(rows: Rows) -> int:
    return rows.values.size if isinstance(rows, DenseRows) else int(rows.starts[-1] - rows.starts[0])


def chunk_rows(rows: Rows) -> int:
    """How many rows a compiled call may visit."""
    return max(1, _CHUNK_ENTRIES * row_count(rows) // (entry_count(rows) + _ROW_OVERHEAD * row_count(rows) + 1))


def margins(rows: Rows, weights: np.ndarray, chosen: np.ndarray | None = None, n_jobs: int | None = None) -> np.ndarray:
    """`row . weights` in float64, for every row or for those `chosen`."""
    if len(weights) != rows.width:
        raise InputError(f"The rows have {rows.width} columns, but the model has {len(weights)}.")
    which = np.arange(row_count(rows)) if chosen is None else chosen
    products = np.empty(len(which))
    if entry_count(rows) * len(which) <= _THREADED_ENTRIES * row_count(rows):
        _fill_products(rows, which, weights, products)
        return products
    with Threads(n_jobs) as threads:
        parts = slices(len(which), chunk_rows(rows), threads.count)
        threads.map(lambda part: _fill_products(rows, which[part], weights, products[part]), parts)
    return products


def add_rows(rows: Rows, amounts: np.ndarray, total: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
    """Add each row, or each `chosen`, times its amount to `total`. Rows whose amount is zero are not read."""
    which = np.arange(len(amounts)) if chosen is None else chosen
    step = chunk_rows(rows)
    for first in range(0, len(amounts), step):
        _add_chosen(rows, which[first : first + step], amounts[first : first + step], total)
    return total


def squared_lengths(rows: Rows) -> np.ndarray:
    if isinstance(rows, BinaryRows):
        return np.diff(rows.starts) * rows.scales.astype(np.float64) ** 2
    if isinstance(rows, DenseRows):
        return _sums_of_squares(np.arange(len(rows.values) + 1) * rows.width, rows.values.reshape(-1))
    return _sums_of_squares(rows.starts, rows.values)


@compiled(fastmath=REORDER, forceinline=True)
def binary_sum(columns: np.ndarray, weights: np.ndarray) -> float:
    """The dot product of `weights` [all columns] with a row that has ones in `columns`."""
    total = 0.0
    for k in range(len(columns)):
        total += weights[columns[k]]
    return total


@compiled(forceinline=True)
def binary_add(columns: np.ndarray, amount: float, weights: np.ndarray) -> None:
    """Add `amount` times a row that has ones in `columns` to `weights` [all columns]."""
    for k in range(len(columns)):
        weights[columns[k]] += amount


def row_dot(rows: Rows, i: int, weights: np.ndarray) -> float:
    """`rows[i] . weights`. For compiled callers."""
    return _DOTS[type(rows)](rows, i, weights)


def row_add(rows: Rows, i: int, amount: float, weights: np.ndarray) -> None:
    """`weights += amount * rows[i]`. For compiled callers."""
    _ADDS[type(rows)](rows, i, amount, weights)


def row_prefetch(rows: Rows, i: int) -> None:
    """Start to load row i, which is about to be used. For compiled callers."""
    _PREFETCHES[type(rows)](rows, i)


def row_entry(rows: SparseRows | BinaryRows, i: int, k: int) -> float:
    """The value at `rows.columns[k]`, which is in row i. For compiled callers."""
    return _ENTRIES[type(rows)](rows, i, k)


def _dense_dot(rows: Any, i: int, weights: np.ndarray) -> float:
    total = 0.0
    for j in range(rows.values.shape[1]):
        total += rows.values[i, j] * weights[j]
    return total


def _sparse_dot(rows: Any, i: int, weights: np.ndarray) -> float:
    total = 0.0
    for k in range(np.uint64(rows.starts[i]), np.uint64(rows.starts[i + 1])):
        total += rows.values[k] * weights[rows.columns[k]]
    return total


def _binary_dot(rows: Any, i: int, weights: np.ndarray) -> float:
    return rows.scales[i] * binary_sum(rows.columns[rows.starts[i] : rows.starts[i + 1]], weights)


def _dense_add(rows: Any, i: int, amount: float, weights: np.ndarray) -> None:
    for j in range(rows.values.shape[1]):
        weights[j] += amount * rows.values[i, j]


def _sparse_add(rows: Any, i: int, amount: float, weights: np.ndarray) -> None:
    for k in range(np.uint64(rows.starts[i]), np.uint64(rows.starts[i + 1])):
        weights[rows.columns[k]] += amount * rows.values[k]


def _binary_add(rows: Any, i: int, amount: float, weights: np.ndarray) -> None:
    binary_add(rows.columns[rows.starts[i] : rows.starts[i + 1]], amount * rows.scales[i], weights)


def _dense_prefetch(rows: Any, i: int) -> None:
    prefetch(rows.values, i * rows.values.shape[1], (i + 1) * rows.values.shape[1])


def _sparse_prefetch(rows: Any, i: int) -> None:
    prefetch(rows.columns, rows.starts[i], rows.starts[i + 1])
    prefetch(rows.values, rows.starts[i], rows.starts[i + 1])


def _binary_prefetch(rows: Any, i: int) -> None:
    prefetch(rows.columns, rows.starts[i], rows.starts[i + 1])


_DOTS: dict[type, Callable[..., float]] = {DenseRows: _dense_dot, SparseRows: _sparse_dot, BinaryRows: _binary_dot}
_ADDS: dict[type, Callable[..., None]] = {DenseRows: _dense_add, SparseRows: _sparse_add, BinaryRows: _binary_add}
_PREFETCHES: dict[type, Callable[..., None]] = {
    DenseRows: _dense_prefetch,
    SparseRows: _sparse_prefetch,
    BinaryRows: _binary_prefetch,
}
_ENTRIES: dict[type, Callable[..., float]] = {
    SparseRows: lambda rows, i, k: rows.values[k],
    BinaryRows: lambda rows, i, k: rows.scales[i],
}
_OPTIONS: Any = {"fastmath": REORDER, "forceinline": True}
overload(row_dot, _OPTIONS, strict=False)(lambda rows, i, weights: _DOTS[rows.instance_class])
overload(row_add, _OPTIONS, strict=False)(lambda rows, i, amount, weights: _ADDS[rows.instance_class])
overload(row_prefetch, _OPTIONS, strict=False)(lambda rows, i: _PREFETCHES[rows.instance_class])
overload(row_entry, _OPTIONS, strict=False)(lambda rows, i, k: _ENTRIES[rows.instance_class])


def _listed(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int) -> Rows:
    """From the arrays of a CSR matrix."""
    values = np.ascontiguousarray(values)
    starts = starts.astype(np.int64)
    # Unsigned, so that compiled code does not test each index for being negative.
    columns = np.ascontiguousarray(columns)
    columns = columns.view(np.uint32) if columns.dtype == np.int32 else columns.astype(np.uint32)
    scales = np.zeros(len(starts) - 1)
    if _find_scales(starts, values, scales):
        return BinaryRows(starts, columns, scales, width)
    return SparseRows(starts, columns, values, width)


@compiled
def _renumber(
    old_starts: np.ndarray, old_columns: np.ndarray, starts: np.ndarray, columns: np.ndarray, used: np.ndarray,
    numbers: np.ndarray,
) -> int:  # fmt: skip
    """Number the columns in the order that they are met, which puts a row's rare columns side by side.

    Fills `columns` [entries] for the rows that `starts` [rows + 1] gives room to, and `used` with each new column's old
    number. Returns how many there are. `numbers` [old columns] is scratch: zeros before and after.
    """
    count = 0
    for i in range(len(starts) - 1):
        old = old_columns[old_starts[i] :]
        new = columns[starts[i] : starts[i + 1]]
        for k in range(len(new)):  # Read first: these loads miss the cache, and must not wait for one another.
            new[k] = numbers[old[k]]
        for k in range(len(new)):
            if not new[k]:
                used[count] = old[k]
                count += 1
                new[k] = numbers[old[k]] = count
            new[k] -= 1
    for k in range(count):
        numbers[used[k]] = 0
    return count


@compiled
def _copy_entries(
    rows: Any, chosen: np.ndarray, new_numbers: np.ndarray, starts: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> None:
    """Fill the last three arrays with a CSR matrix: the `chosen` rows' entries whose `new_numbers` is not negative."""
    kept = 0
    for place, i in enumerate(chosen):
        for k in range(np.uint64(rows.starts[i]), np.uint64(rows.starts[i + 1])):
            column = new_numbers[rows.columns[k]]
            columns[kept] = column  # Overwritten unless it is wanted, which spares a hard-to-guess branch.
            values[kept] = row_entry(rows, i, k)
            kept += 1 if column >= 0 else 0
        starts[place + 1] = kept


@compiled
def _find_scales(starts: np.ndarray, values: np.ndarray, scales: np.ndarray) -> bool:
    """Whether each row of a CSR matrix repeats one value, which goes into `scales` [rows]."""
    for i in range(len(scales)):
        row = values[starts[i] : starts[i + 1]]
        if len(row):
            others = 0
            for k in range(len(row)):
                others += 0 if row[k] == row[0] else 1
            if others:
                return False
            scales[i] = row[0]
    return True


@compiled(fastmath=REORDER)
def _sums_of_squares(starts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[rows]: the sum over each stretch of `values` between two `starts` [rows + 1]."""
    sums = np.empty(len(starts) - 1)
    for i in range(len(sums)):
        total = 0.0
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total += np.float64(values[k]) * values[k]
        sums[i] = total
    return sums


@compiled
def _fill_products(rows: Rows, chosen: np.ndarray, weights: np.ndarray, products: np.ndarray) -> None:
    """Fill `products`, which is as long as `chosen`, with those rows times `weights` [columns]."""
    for k in range(len(chosen)):
        products[k] = row_dot(rows, chosen[k], weights)


@compiled
def _add_chosen(rows: Rows, chosen: np.ndarray, amounts: np.ndarray, total: np.ndarray) -> None:
    """Add to `total` [columns] each `chosen` row times its entry in `amounts`."""
    for k in range(len(amounts)):
        if amounts[k] != 0:
            row_add(rows, chosen[k], amounts[k], total)
