"""Small problems, many in one compiled call, on one thread.

Python's share of the general solver would cost more than such a problem does, and many classes or a grid make
thousands of them. This is only a first attempt. A problem that it does not finish in a few steps a row, or whose
rounding it cannot vouch for, is handed on to decomposition.py.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from mailmargin.svm.compute import tiles
from mailmargin.svm.compute.cpu import FUNCTION_COST, Sources, values_only
from mailmargin.svm.compute.packing import Packed
from mailmargin.svm.compute.simd import aligned_empty, lane_count
from mailmargin.svm.exact import smo
from mailmargin.svm.exact.matrices import ComputedMatrix, StoredMatrix
from mailmargin.svm.exact.problem import Problems, Solutions, Start
from mailmargin.svm.exact.small_rounds import BLOCK_ROWS, Cache, KernelRows, Limits, Scratch, solve_each
from mailmargin.svm.stopping import Budget

# Rows up to which a fit is polished. It then takes a moment, and weights equal repeated rows exactly.
POLISHED_ROWS = 200
# Rows up to which any problem is small.
_ALWAYS_SMALL_ROWS = 1000
# Rows above which kept kernel rows come from main memory, and setting settled rows aside gains more.
_MOST_ROWS = 5000
# Multiply-adds in the kernel matrix of a lone problem, above which the general solver's threads gain more.
MOST_COST_ALONE = 4e8
# The same when every thread has problems of its own. It only keeps Ctrl-C from waiting.
MOST_COST_SIDE_BY_SIDE = 1e10
# Kernel rows that a larger problem is allowed, in case it is so easy that it needs no more.
_EASY_KERNEL_ROWS = 128
# Multiply-adds that this gamble may cost.
_MOST_COST_OF_A_GAMBLE = 1e8
# Rows up to which the whole kernel matrix may be stored (128 MB).
_MOST_STORED_ROWS = 4096
# Rows of a pair below which nearly all become support vectors, so that every pair needs most of its kernel values.
_TINY_PAIR_ROWS = 128
# Bytes of one problem's rows, up to which they stay in the cache from one round's kernel rows to the next.
_MOST_LAZY_BYTES = 1 << 21


class Reach(NamedTuple):
    """Which problems to attempt, and how far."""

    rows: int  # A problem with more is not attempted.
    kernel_rows: int  # One that needs more is handed on.

    @property
    def is_a_gamble(self) -> bool:
        """Whether only an easy problem has room to finish."""
        return self.kernel_rows < self.rows

    @classmethod
    def covering(cls, sizes: np.ndarray) -> "Reach":
        """Room to finish every problem of these many rows."""
        largest = int(sizes.max())
        return cls(largest, largest)

    @classmethod
    def of(cls, sizes: np.ndarray, columns: int, most_cost: float, cache_mb: float) -> "Reach":
        """For problems of these many rows, whose kernel matrices may each cost `most_cost` multiply-adds."""
        value_cost = FUNCTION_COST + columns
        affordable = min(_MOST_ROWS, math.sqrt(most_cost / value_cost), math.sqrt(cache_mb * 2**20 / 8))
        small = sizes[sizes <= max(_ALWAYS_SMALL_ROWS, affordable)]
        if len(small):
            return cls.covering(small)
        if sizes.max() * _EASY_KERNEL_ROWS * value_cost <= _MOST_COST_OF_A_GAMBLE:
            return cls(int(sizes.max()), _EASY_KERNEL_ROWS)
        return NO_REACH


NO_REACH = Reach(0, 0)


def kernel_rows(matrix: ComputedMatrix | StoredMatrix, sizes: np.ndarray, reach: Reach) -> KernelRows | None:
    """The source for problems that each have `sizes` of the matrix's rows. None if it would be too dear."""
    count = len(matrix.rounding)
    may_be_stored = count <= _MOST_STORED_ROWS and not reach.is_a_gamble
    if isinstance(matrix, StoredMatrix):
        values = matrix.values
    elif isinstance(matrix.sources, Sources) and matrix.packed.rare is None:
        table = matrix.packed.table
        stays_in_cache = reach.rows * table[0].nbytes <= _MOST_LAZY_BYTES
        gains_from_sharing = len(sizes) > 1 and sizes.mean() <= _TINY_PAIR_ROWS and matrix.sources.keeps_rows
        if not may_be_stored or (stays_in_cache and not gains_from_sharing):
            return KernelRows(matrix.packed.for_tiles(), table[:0], matrix.rounding, matrix.is_precise)
        values = matrix.whole()
    elif may_be_stored and reach.rows <= _ALWAYS_SMALL_ROWS:
        values = np.ascontiguousarray(matrix.whole())
    else:
        return None
    no_table = Packed.for_dot_products(np.empty((0, 0)), values.dtype).for_tiles()
    return KernelRows(no_table, values, matrix.rounding, matrix.is_precise)


class SmallSolver:
    """Threads may share one. Each keeps its own kernel rows, which serve its next problem if that has the same rows."""

    def __init__(self, reach: Reach, tol: float, budget: Budget, polishes: bool = False) -> None:
        self._reach = reach
        self._budget = budget
        self._limits = Limits(float(tol), int(min(budget.iterations, 2**62)), polishes)
        self._own = threading.local()

    def attempt(
        self, kernel: KernelRows | None, rows: np.ndarray, problems: Problems, start: Start | None = None
    ) -> Solutions:
        """`rows` has the problems' rows of the kernel, end to end. Only a problem whose sides balance takes `start`."""
        found = Solutions.none_yet(problems, start)
        if kernel is not None and self._budget.spent() is None:
            solve_each(kernel, rows, problems, self._limits, *self._room_for(kernel), found)
        return found

    def _room_for(self, kernel: KernelRows) -> tuple[Cache, Scratch]:
        own = self._own
        shape = (kernel.table.panel_depth, kernel.table.values.dtype)
        if getattr(own, "shape", None) != shape:
            own.shape = shape
            own.room = _allocate(self._reach, *shape)
        elif own.kernel is not kernel:
            own.room[0].counts[:] = 0
        own.kernel = kernel
        return own.room


def _allocate(reach: Reach, depth: int, dtype: np.dtype) -> tuple[Cache, Scratch]:
    lanes = lane_count(dtype)
    panels = math.ceil(reach.rows / lanes)
    rows, slots = np.empty((2, reach.rows), np.intp)
    cache = Cache(
        rows,
        slots,
        np.zeros(2, np.intp),
        aligned_empty((panels, depth, lanes), dtype),
        values_only(np.arange(reach.kernel_rows), aligned_empty((reach.kernel_rows, panels * lanes), dtype)),
        aligned_empty((tiles.TILE_ROWS, lanes), dtype),
    )
    variables = 2 * reach.rows  # Regression has two a row.
    largest_set = min(BLOCK_ROWS, variables)
    residuals, products, rounding, rising, falling = np.empty((5, variables))
    places, block_slots, missing = np.empty((3, BLOCK_ROWS), np.intp)
    scratch = Scratch(
        np.arange(variables), residuals, products, rounding, rising, falling, places, block_slots, missing,
        changes=np.empty(BLOCK_ROWS),
        working_sets=np.empty((2, BLOCK_ROWS), np.intp),
        block_dual=np.empty((4, BLOCK_ROWS)),
        barriers=np.empty((smo.SCRATCH_ROWS, BLOCK_ROWS)),
        block=np.empty((largest_set, largest_set), dtype),
    )  # fmt: skip
    return cache, scratch
