"""Numbering the distinct cells of a column that arrives in batches, so that each is kept and read only once.

Cells are told apart by a 64-bit hash. Polars' categoricals are exact, but take ten times as long on millions of IDs.
"""

import numpy as np
import polars as pl

from mailmargin.support.jit import compiled

_FIRST_SLOTS = 1 << 10  # Any power of 2 will do, since the table grows.
_SLOTS_A_CELL = 1.5  # At the least. A fuller table makes linear probing slow.
_FREE = -1


class Numbering:
    def __init__(self) -> None:
        self._slots = np.full((_FIRST_SLOTS, 2), _FREE, dtype=np.int64)
        self._count = 0
        self._distinct: list[pl.DataFrame] = []

    def number(self, cells: pl.Series) -> np.ndarray:
        """Each cell's position in `distinct`. An empty cell is a value like any other."""
        self._make_room(self._count + len(cells))
        numbers = np.empty(len(cells), dtype=np.int32)
        new = _look_up(self._slots, self._count, cells.hash().to_numpy().view(np.int64), numbers)
        self._count += len(new)
        # A copy, since a few cells that were picked from a batch would keep all of its text in memory.
        self._distinct.append(pl.DataFrame(cells.gather(new).to_frame().to_arrow()))
        return numbers

    def distinct(self) -> pl.Series:
        """The cells, in order of first appearance."""
        return pl.concat(self._distinct, how="vertical_relaxed", rechunk=True).to_series()

    def _make_room(self, cells: int) -> None:
        if cells * _SLOTS_A_CELL > len(self._slots):
            larger = np.full((1 << int(cells * _SLOTS_A_CELL).bit_length(), 2), _FREE, dtype=np.int64)
            _move(self._slots, larger)
            self._slots = larger


@compiled(inline="always")
def _find(slots: np.ndarray, key: int) -> int:
    """The row of `slots` [a power of 2, (hash, number)] that holds this hash, or else the free one that should."""
    mask = len(slots) - 1
    slot = (key ^ (key >> 32)) & mask
    while slots[slot, 1] != _FREE and slots[slot, 0] != key:
        slot = (slot + 1) & mask
    return slot


@compiled
def _look_up(slots: np.ndarray, count: int, hashes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Fill `numbers` [cells] for `hashes` [cells], adding to `slots`, which hold `count`. Returns the new positions."""
    new = np.empty(len(hashes), dtype=np.int64)
    added = 0
    for cell in range(len(hashes)):
        slot = _find(slots, hashes[cell])
        if slots[slot, 1] == _FREE:
            slots[slot, 0] = hashes[cell]
            slots[slot, 1] = count + added
            new[added] = cell
            added += 1
        numbers[cell] = slots[slot, 1]
    return new[:added]


@compiled
def _move(slots: np.ndarray, larger: np.ndarray) -> None:
    """Copy the entries of `slots` into `larger`, which is empty."""
    for old in range(len(slots)):
        if slots[old, 1] != _FREE:
            slot = _find(larger, slots[old, 0])
            larger[slot, 0] = slots[old, 0]
            larger[slot, 1] = slots[old, 1]
