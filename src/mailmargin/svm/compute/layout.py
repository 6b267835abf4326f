"""Deciding, from the rows, which of packing.py's four kinds each column is.

Costs are counted in multiply-adds for one pair of rows, so a column of numbers costs 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.support.threads import Threads
from mailmargin.svm.compute.columns import Renumbering, filled_columns, split
from mailmargin.svm.compute.inputs import chunks, is_sparse, row_range
from mailmargin.svm.compute.packing import FLAGS_IN_A_WORD, LARGEST_EXPANDED, WORD_COST, Layout, listing_cost
from mailmargin.svm.kernels import Kernel

# The share of filled rows at which a flag costs the same in the inverted index as in the dense table.
_FLAG_DENSITY = 1 / 32
# The same for a column of numbers.
_NUMBER_DENSITY = 1 / 8
# The cost of having an inverted index at all.
_INDEX_COST = 16
# Rows below which two values in a column may be chance, and looking for flags costs more than it saves.
_FEWEST_ROWS_FOR_FLAGS = 128
# Listed flags, beyond which a panel of them would fall out of the L2 cache.
_MOST_LISTED = 2048
# The share of rows that raise a flag, beyond which listing it is no cheaper than multiplying it.
_COMMONEST_LISTED = 0.4
# Values that are enough to tell whether sparse input repeats itself, as flags do and TF-IDF does not.
_SAMPLED_VALUES = 256
# Entries (1 GB of float64) that rare columns with huge values may add to the dense table.
_MOST_PROMOTED_ENTRIES = 1 << 27


class _Extents(NamedTuple):
    """What the rows hold. Each array is [chunks, columns]."""

    lows: np.ndarray
    highs: np.ndarray
    totals: np.ndarray
    two_valued: np.ndarray  # Whether the chunk holds nothing but its low and its high.


def choose_layout(rows: Any, kernel: Kernel, threads: Threads, lists_flags: bool = True) -> Layout:
    """The cheapest way to store dense or CSR rows. Only some devices can read listed flags."""
    count, width = rows.shape

    def layout_of(extents: _Extents, renumbering: Renumbering | None) -> Layout:
        return _layout(extents, count, renumbering, kernel.gamma, lists_flags)

    if not is_sparse(rows) or width <= _INDEX_COST or width * count * _FLAG_DENSITY <= rows.nnz:
        layout = layout_of(_extents(rows, None, width, threads), None)
        if not is_sparse(rows) or (len(layout.numbers) - _INDEX_COST) * count * _NUMBER_DENSITY <= rows.nnz:
            return layout

    used, filled = filled_columns(rows)
    needs_table = (filled >= _NUMBER_DENSITY * count) | np.isin(used, _columns_too_large_to_expand(rows, kernel))
    candidates = needs_table
    sample = rows.data[:: 1 + rows.nnz // _SAMPLED_VALUES]
    if 2 * len(np.unique(sample)) < len(sample):
        candidates = needs_table | (filled >= _FLAG_DENSITY * count)
    extents = _extents(rows, Renumbering.of(used, candidates, width), int(candidates.sum()), threads)
    # A thinly filled candidate stays in the table only if it proved to be a flag.
    stays = np.ones(extents.lows.shape[1], bool)
    stays[layout_of(extents, None).numbers] = False
    stays |= needs_table[candidates]
    common = candidates.copy()
    common[candidates] = stays
    return layout_of(_Extents(*(each[:, stays] for each in extents)), Renumbering.of(used, common, width))


def _columns_too_large_to_expand(rows: Any, kernel: Kernel) -> np.ndarray:
    """Columns of CSR rows with a value such as 999999999. Only in the dense table can distances be subtracted."""
    if kernel.name != "rbf" or kernel.gamma == 0:
        return rows.indices[:0]
    huge = np.flatnonzero(np.abs(rows.data) > math.sqrt(LARGEST_EXPANDED / kernel.gamma))
    largest_first = rows.indices[huge[np.argsort(-np.abs(rows.data[huge]), kind="stable")]]
    first_places = np.sort(np.unique(largest_first, return_index=True)[1])
    return largest_first[first_places[: _MOST_PROMOTED_ENTRIES // rows.shape[0]]]


def _extents(rows: Any, renumbering: Renumbering | None, width: int, threads: Threads) -> _Extents:
    parts = chunks(rows.shape[0], width)
    lows, highs, totals = np.empty((3, len(parts), width))
    two_valued = np.empty((len(parts), width), bool)

    def survey(number: int) -> None:
        dense, _ = split(row_range(rows, parts[number]), renumbering, width)
        _survey(dense, lows[number], highs[number], totals[number], two_valued[number])

    threads.map(survey, range(len(parts)))
    return _Extents(lows, highs, totals, two_valued)


@compiled(_nrt=False)
def _survey(dense: np.ndarray, low: np.ndarray, high: np.ndarray, total: np.ndarray, two_valued: np.ndarray) -> None:
    """Fill the four arrays of [columns] from `dense` [rows, columns]."""
    for column in range(dense.shape[1]):
        low[column] = np.inf
        high[column] = -np.inf
        total[column] = 0.0
        two_valued[column] = True
    for row in range(len(dense)):
        for column in range(dense.shape[1]):
            value = np.float64(dense[row, column])
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]
            total[column] += value
    for row in range(len(dense)):
        for column in range(dense.shape[1]):
            two_valued[column] &= (dense[row, column] == low[column]) | (dense[row, column] == high[column])


@np.errstate(over="ignore", invalid="ignore")  # Values that overflow are refused once they are packed.
def _layout(extents: _Extents, count: int, renumbering: Renumbering | None, gamma: float, lists_flags: bool) -> Layout:
    lows, highs, totals, chunk_is_two_valued = extents
    low = lows.min(axis=0)
    high = highs.max(axis=0)
    mean = np.minimum(np.maximum(totals.sum(axis=0) / count, low), high)
    columns = np.arange(len(low))
    if count < _FEWEST_ROWS_FOR_FLAGS or not chunk_is_two_valued.any():
        return Layout(renumbering, columns, columns[:0], columns[:0], low, high, mean)

    keeps_to_extremes = ((lows == low) | (lows == high)) & ((highs == low) | (highs == high))
    two_valued = (chunk_is_two_valued & keeps_to_extremes).all(axis=0)
    steps = high - low
    raised_shares = np.minimum(mean - low, high - mean) / np.where(steps > 0, steps, 1)
    listable = two_valued & (raised_shares < _COMMONEST_LISTED) & (gamma * steps * steps < LARGEST_EXPANDED)
    nothing = np.zeros(len(low), bool)
    as_bits = _with_the_commonest_step(two_valued, steps)
    choices = [(nothing, nothing), (as_bits, nothing)]
    if lists_flags and np.count_nonzero(listable) <= _MOST_LISTED:
        choices += [(nothing, listable), (as_bits, listable & ~as_bits)]

    def cost(choice: tuple[np.ndarray, np.ndarray]) -> float:
        bits, listed = choice
        words = math.ceil(np.count_nonzero(bits) / FLAGS_IN_A_WORD)
        listing = listing_cost(int(np.count_nonzero(listed)), float(raised_shares[listed].sum()))
        return np.count_nonzero(~(bits | listed)) + WORD_COST * words + listing

    bits, listed = min(choices, key=cost)
    return Layout(renumbering, columns[~(bits | listed)], columns[bits], columns[listed], low, high, mean)


def _with_the_commonest_step(two_valued: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The most columns that can share a bit count: those whose two values are equally far apart, and constant ones."""
    distinct, counts = np.unique(steps[two_valued & (steps > 0)], return_counts=True)
    if not len(distinct):
        return np.zeros(len(steps), bool)
    return two_valued & ((steps == distinct[counts.argmax()]) | (steps == 0))
