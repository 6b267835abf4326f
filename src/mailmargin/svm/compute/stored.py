"""Sums and blocks from kernel values that are already in memory."""

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.support.threads import Threads, slices

# Values that one core reads from memory in a second.
_VALUES_A_SECOND = 3e9
# How many times slower that is when they are scattered.
_SCATTERED_SLOWDOWN = 3
# Targets whose float64 sums stay in the L1 cache.
_SUMMED_TARGETS = 4096
# Rows that one compiled call gathers.
_GATHERED_ROWS = 1024
# Rows that are transposed together: a cache line of float32.
_MIRRORED_ROWS = 16


def add_rows(kept: np.ndarray, slots: np.ndarray, weights: np.ndarray, sums: np.ndarray, threads: Threads) -> None:
    """`sums += weights @ kept[slots, :len(sums)]`."""
    threads.map(
        lambda part: add_weighted_rows(kept, slots, weights, part.start, sums[part]),
        slices(len(sums), _SUMMED_TARGETS, threads.count, 64),
        len(slots) * len(sums) / _VALUES_A_SECOND,
    )


def gather(kept: np.ndarray, slots: np.ndarray, columns: np.ndarray, block: np.ndarray, threads: Threads) -> None:
    """`block[s] = kept[slots[s], columns]`, for each slot that is not negative."""
    threads.map(
        lambda part: gather_rows(kept, slots[part], columns, block[part]),
        slices(len(slots), _GATHERED_ROWS, threads.count),
        _SCATTERED_SLOWDOWN * len(slots) * len(columns) / _VALUES_A_SECOND,
    )


def sums_by_group(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[rows, groups, outputs]: `values[:, columns] @ weights`, summed apart over each stretch between two `starts`."""
    sums = np.zeros((len(values), len(starts) - 1, weights.shape[1]))
    _add_by_group(values, columns, starts, weights, sums)
    return sums


@compiled(_nrt=False)
def mirror(values: np.ndarray, first: int, end: int) -> None:
    """`values[first:end, :first] = values[:first, first:end].T`, in a matrix of [rows, rows or more]."""
    for left in range(0, first, _MIRRORED_ROWS):
        for row in range(np.uint64(first), np.uint64(end)):
            for column in range(np.uint64(left), np.uint64(min(left + _MIRRORED_ROWS, first))):
                values[row, column] = values[column, row]


@compiled(_nrt=False, fastmath={"contract"})
def add_weighted_rows(kept: np.ndarray, slots: np.ndarray, weights: np.ndarray, first: int, sums: np.ndarray) -> None:
    """Add to `sums` [targets] the rows `slots` of `kept` [slots, all targets], from column `first` on.

    `weights` is as long as `slots`. Four rows go at a time, to keep memory busy.
    """
    last = len(slots) - 1
    for s in range(0, len(slots), 4):
        row0 = kept[slots[s], first:]
        row1 = kept[slots[min(s + 1, last)], first:]
        row2 = kept[slots[min(s + 2, last)], first:]
        row3 = kept[slots[min(s + 3, last)], first:]
        weight0 = weights[s]
        weight1 = weights[s + 1] if s + 1 <= last else 0.0
        weight2 = weights[s + 2] if s + 2 <= last else 0.0
        weight3 = weights[s + 3] if s + 3 <= last else 0.0
        for t in range(len(sums)):
            sums[t] = sums[t] + weight0 * row0[t] + weight1 * row1[t] + weight2 * row2[t] + weight3 * row3[t]


@compiled(_nrt=False)
def gather_rows(kept: np.ndarray, slots: np.ndarray, columns: np.ndarray, block: np.ndarray) -> None:
    """Fill `block` [len(slots), len(columns) or more] from `kept` [slots, all targets]."""
    for s in range(len(slots)):
        if slots[s] >= 0:
            row = kept[slots[s]]
            for t in range(len(columns)):
                block[s, t] = row[np.uint64(columns[t])]


@compiled(_nrt=False, fastmath={"contract"})
def _add_by_group(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    """Add to `sums` [rows, groups, outputs]. `columns` is [vectors], and `weights` [vectors, outputs].

    The terms are added in the order of the vectors, as a sweep adds them, so the two give the same bits.
    """
    for row in range(len(values)):
        for group in range(len(starts) - 1):
            vectors = range(np.uint64(starts[group]), np.uint64(starts[group + 1]))
            if weights.shape[1] == 1:  # A single sum can stay in a register.
                total = 0.0
                for vector in vectors:
                    total += values[row, np.uint64(columns[vector])] * weights[vector, 0]
                sums[row, group, 0] += total
            else:
                for vector in vectors:
                    value = np.float64(values[row, np.uint64(columns[vector])])
                    for output in range(weights.shape[1]):
                        sums[row, group, output] += value * weights[vector, output]
