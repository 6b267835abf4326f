"""Boosted trees as plain arrays, so that loading and scoring need no LightGBM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mailmargin.campaign.models.base import within
from mailmargin.support.jit import compiled
from mailmargin.support.threads import Threads, slices

LEAF, BELOW, BELOW_OR_GAP, AMONG = range(4)
LEVEL_SLOTS = 256  # The last stands for a gap.
_MOST_DEPTH = 32  # Of the stack of subtrees' values. A tree of 14 leaves needs at most 14.
_BLOCK = 256  # Rows whose stack fits in the processor's first cache.
_ROWS_A_THREAD = 16_384  # Enough to repay handing them to another thread.


@dataclass(frozen=True)
class Trees:
    """The nodes of all the trees, each after its two subtrees, as in reverse Polish notation.

    A LEAF holds its value in `numbers`. A split takes its first subtree for values up to `numbers` (BELOW), for those
    and gaps (BELOW_OR_GAP), or for the levels that row `numbers` of `level_sets` marks (AMONG).
    """

    kinds: np.ndarray
    columns: np.ndarray
    numbers: np.ndarray
    ends: np.ndarray  # Where each tree's nodes end.
    level_sets: np.ndarray

    def margins(self, values: np.ndarray) -> np.ndarray:
        def of(rows: slice) -> np.ndarray:
            by_column = np.ascontiguousarray(values[rows].T)
            return _margins(by_column, self.kinds, self.columns, self.numbers, self.ends, self.level_sets)

        with Threads() as threads:
            return np.concatenate([np.zeros(0), *threads.map(of, slices(len(values), _ROWS_A_THREAD))])

    def first(self, trees: int) -> "Trees":
        ends = self.ends[:trees]
        nodes = slice(ends[-1] if len(ends) else 0)
        level_sets = self.level_sets[: np.count_nonzero(self.kinds[nodes] == AMONG)]
        return Trees(self.kinds[nodes], self.columns[nodes], self.numbers[nodes], ends, level_sets)

    def fits(self, columns: int) -> bool:
        if not (
            self.kinds.shape == self.columns.shape == self.numbers.shape
            and within(self.kinds, AMONG + 1)
            and within(self.columns, columns)
            and within(self.ends - 1, len(self.kinds))
            and (self.numbers.dtype, self.level_sets.dtype, self.level_sets.shape[1:]) == ("f4", bool, (LEVEL_SLOTS,))
        ):
            return False
        # Each tree leaves one value on the stack, which is taken off before the next begins.
        steps = np.where(self.kinds == LEAF, 1, -1)
        depths = np.cumsum(steps) - np.searchsorted(self.ends, np.arange(len(steps)), side="right")
        sets = self.numbers[self.kinds == AMONG]
        return bool(
            (np.diff(self.ends) > 0).all()
            and ((depths >= 1) & (depths <= _MOST_DEPTH)).all()
            and (depths[self.ends - 1] == 1).all()
            and ((sets >= 0) & (sets < len(self.level_sets))).all()
        )


def mean_of(parts: Sequence[Trees]) -> Trees:
    """One set of trees whose margin is the mean of the parts' margins."""
    numbers = []
    ends = []
    nodes_before = 0
    sets_before = 0
    for part in parts:
        averaged = part.numbers / np.where(part.kinds == LEAF, len(parts), 1)
        numbers.append(averaged + np.where(part.kinds == AMONG, sets_before, 0))
        ends.append(part.ends + nodes_before)
        nodes_before += len(part.kinds)
        sets_before += len(part.level_sets)
    return Trees(
        np.concatenate([part.kinds for part in parts]),
        np.concatenate([part.columns for part in parts]),
        np.concatenate(numbers).astype(np.float32),
        np.concatenate(ends),
        np.concatenate([part.level_sets for part in parts]),
    )


@compiled
def _margins(
    values: np.ndarray,
    kinds: np.ndarray,
    columns: np.ndarray,
    numbers: np.ndarray,
    ends: np.ndarray,
    level_sets: np.ndarray,
) -> np.ndarray:
    """Margins [rows] for `values` [columns, rows]. The other arrays are those of `Trees`.

    It visits every node for a block of rows. For small trees, vector selects beat following each row's branches.
    """
    margins = np.zeros(values.shape[1])
    stack = np.empty((_MOST_DEPTH, _BLOCK), dtype=np.float32)
    for start in range(0, len(margins), _BLOCK):
        sums = margins[start : start + _BLOCK]
        size = len(sums)
        node = 0
        for end in ends:
            depth = 0
            while node < end:
                kind = kinds[node]
                number = numbers[node]
                if kind == LEAF:
                    leaf = stack[depth]
                    for row in range(size):
                        leaf[row] = number
                    depth += 1
                else:
                    depth -= 1
                    cells = values[columns[node], start : start + size]
                    _choose(kind, number, level_sets, cells, stack[depth - 1], stack[depth])
                node += 1
            root = stack[0]
            for row in range(size):
                sums[row] += root[row]
    return margins


@compiled(inline="always")
def _choose(
    kind: int, number: float, level_sets: np.ndarray, cells: np.ndarray, first: np.ndarray, second: np.ndarray
) -> None:
    """Overwrite `first` [rows] with `second` [rows] where the split sends `cells` [rows] to its second subtree.

    Both values are loaded before the test, so that the loop compiles to a select and not a branch.
    """
    if kind == BELOW:
        for row in range(len(cells)):
            kept = first[row]
            other = second[row]
            first[row] = kept if cells[row] <= number else other
    elif kind == BELOW_OR_GAP:
        for row in range(len(cells)):
            kept = first[row]
            other = second[row]
            first[row] = other if cells[row] > number else kept
    else:
        members = level_sets[int(number)]
        gap = np.float32(LEVEL_SLOTS - 1)
        for row in range(len(cells)):
            kept = first[row]
            other = second[row]
            level = cells[row] if cells[row] < gap else gap
            first[row] = kept if members[np.uint8(level)] else other
