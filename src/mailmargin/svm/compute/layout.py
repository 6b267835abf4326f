"""Deciding, from the rows, which columns to pack as flags, as numbers and as rare (see packing.py)."""

from typing import Any, NamedTuple

import numpy as np

from mailmargin.support.threads import Threads
from mailmargin.svm.compute.inputs import Renumbering, chunks, filled_columns, is_sparse, row_range, split
from mailmargin.svm.compute.packing import Layout

# The share of filled rows at which a column costs the same in the inverted index as in the dense table.
_FLAG_DENSITY, _NUMBER_DENSITY = 1 / 32, 1 / 8
_FEWEST_FLAGS = 4  # A word costs as much as three numbers.
_INDEX_COST = 16  # Having an inverted index at all costs about as much as this many numbers.


class _Extents(NamedTuple):
    """What the rows hold, by chunk and column."""

    lows: np.ndarray
    highs: np.ndarray
    totals: np.ndarray
    two_valued: np.ndarray


def choose_layout(rows: Any, threads: Threads) -> Layout:
    count, width = rows.shape
    if not is_sparse(rows) or width <= _INDEX_COST or width * count * _FLAG_DENSITY <= rows.nnz:
        layout = _layout(_extents(rows, None, width, threads), count, None)
        if not is_sparse(rows) or (len(layout.numbers) - _INDEX_COST) * count * _NUMBER_DENSITY <= rows.nnz:
            return layout
    used, filled = filled_columns(rows)
    sample = rows.data[:: 1 + rows.nnz // 256]
    repetitive = 2 * len(np.unique(sample)) < len(sample)  # If not, as with TF-IDF, looking for flags is wasted.
    common = filled >= (_FLAG_DENSITY if repetitive else _NUMBER_DENSITY) * count
    extents = _extents(rows, Renumbering.of(used, common, width), int(common.sum()), threads)
    stays = filled[common] >= _NUMBER_DENSITY * count
    stays[_layout(extents, count, None).flags] = True
    common[common.copy()] = stays
    return _layout(_Extents(*(each[:, stays] for each in extents)), count, Renumbering.of(used, common, width))


def _extents(rows: Any, renumbering: Renumbering | None, width: int, threads: Threads) -> _Extents:
    @np.errstate(over="ignore", invalid="ignore")
    def of_chunk(part: slice) -> tuple:
        dense, _ = split(row_range(rows, part), renumbering, width)
        low, high = dense.min(axis=0), dense.max(axis=0)
        return low, high, dense.sum(axis=0), ((dense == low) | (dense == high)).all(axis=0)

    return _Extents(*map(np.array, zip(*threads.map(of_chunk, chunks(rows.shape[0], width)), strict=True)))


@np.errstate(over="ignore", invalid="ignore")  # Values that overflow are refused once they are packed.
def _layout(extents: _Extents, count: int, renumbering: Renumbering | None) -> Layout:
    lows, highs, totals, two_valued = extents
    low, high = lows.min(axis=0).astype(np.float64), highs.max(axis=0).astype(np.float64)
    two_valued = (two_valued & ((lows == low) | (lows == high)) & ((highs == low) | (highs == high))).all(axis=0)
    gaps, is_flag = high - low, np.zeros(len(low), bool)
    distinct, columns = np.unique(gaps[two_valued & (gaps > 0)], return_counts=True)
    if columns.max(initial=0) >= _FEWEST_FLAGS:
        is_flag = two_valued & ((gaps == distinct[columns.argmax()]) | (gaps == 0))
    mean = (totals.sum(axis=0, dtype=np.float64) / count).clip(low, high)
    return Layout(renumbering, np.flatnonzero(~is_flag), np.flatnonzero(is_flag), low, high, mean)
