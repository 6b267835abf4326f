"""Target rows laid out for the kernel tiles, and the threads' share of a sweep over them."""

from typing import NamedTuple

import numpy as np

from mailmargin.svm import tiles
from mailmargin.svm.lanes import aligned_empty, lane_count
from mailmargin.svm.packing import Packed, compressed
from mailmargin.svm.threads import Threads, slices

BLOCK_ROWS = 512
# Work is counted in multiplications of float32, of which a core does some 10^11 a second.
_WORTH_A_THREAD = 1e7
_LONGEST_CALL = 3e9  # Between looks at Ctrl-C.
_WORTH_KEEPING = 100  # A value. Below this, memory is no faster than arithmetic.
_FUNCTION_COST = 20
_RARE_COST = 64  # For each product that goes through the inverted index.
_STRETCH, _INDEXED_STRETCH = 8192, 2048
_SOURCE_BYTES = 1 << 19  # The sources of one call, or their rare products, stay in the L2 cache.


class Sources:
    """Packed rows, ready to be the source side of a sweep."""

    block_rows = BLOCK_ROWS

    def __init__(self, packed: Packed) -> None:
        self.packed, self.form, self.table, self.rounding = packed, packed.form, packed.table, packed.rounding()
        self.rare = compressed(packed.rare, packed.table.dtype)
        flag_words = self.table.shape[1] - 1 - self.form.numbers
        self.pair_cost = (_FUNCTION_COST + self.form.numbers + 2 * flag_words) * self.table.itemsize / 4
        if packed.rare is not None:
            shares = np.bincount(packed.rare.indices) / len(self.table)
            self.pair_cost += _FUNCTION_COST + _RARE_COST * (shares @ shares + shares.sum() / 100)
        self.keeps_rows = self.pair_cost > _WORTH_KEEPING

    def panels(self, packed: Packed, targets: np.ndarray, threads: Threads) -> "Panels":
        return Panels(packed, targets, threads)


class _Stretch(NamedTuple):
    first: int
    panels: np.ndarray
    postings: tiles.Compressed


class Panels:
    """Some packed rows, transposed to be the target side of a sweep."""

    def __init__(self, packed: Packed, targets: np.ndarray, threads: Threads) -> None:
        self.count, self.dtype, self._threads = len(targets), packed.table.dtype, threads
        width, depth = lane_count(self.dtype), packed.table.shape[1]
        self.padded = -(-self.count // width) * width

        def lay_out(part: slice) -> _Stretch:
            panels = aligned_empty((-(-(part.stop - part.start) // width), depth, width), self.dtype)
            tiles.fill_panels(packed.table, targets[part], panels)
            by_column = None if packed.rare is None else packed.rare[targets[part]].tocsc()
            return _Stretch(part.start, panels, compressed(by_column, self.dtype))

        parts = slices(self.count, _longest_stretch(packed), threads.count, width)
        self._stretches = threads.map(lay_out, parts, self.count * depth * 50 > _WORTH_A_THREAD)

    def product(
        self,
        sources: Sources,
        chosen: np.ndarray,
        weights: np.ndarray,
        slots: np.ndarray | None = None,
        kept: np.ndarray | None = None,
    ) -> np.ndarray:
        """`weights.T @ K(chosen, targets)`. Rows of K whose slot is not negative are also left in `kept[slot]`."""
        sums = aligned_empty((weights.shape[1], self.padded), np.float64)
        sums.fill(0)
        if slots is None or kept is None:
            slots, kept = np.full(len(chosen), -1), np.empty((0, 0), self.dtype)
        work = len(chosen) * self.count * sources.pair_cost
        self._threads.map(
            lambda stretch: self._sweep(stretch, sources, chosen, weights, sums, slots, kept),
            self._stretches,
            work > _WORTH_A_THREAD,
        )
        return sums[:, : self.count]

    def values(self, sources: Sources, chosen: np.ndarray) -> np.ndarray:
        """`K(chosen, targets)`, with some spare columns at the end."""
        values = aligned_empty((len(chosen), self.padded), self.dtype)
        self.product(sources, chosen, np.empty((len(chosen), 0)), np.arange(len(chosen)), values)
        return values

    def _sweep(
        self,
        stretch: _Stretch,
        sources: Sources,
        chosen: np.ndarray,
        weights: np.ndarray,
        sums: np.ndarray,
        slots: np.ndarray,
        kept: np.ndarray,
    ) -> None:
        panels, indexed = stretch.panels, len(stretch.postings.starts) > 0
        lanes = len(panels) * panels.shape[2]
        row_bytes = self.dtype.itemsize * (panels.shape[1] + lanes * indexed)
        longest = min(_SOURCE_BYTES / row_bytes, _LONGEST_CALL / (lanes * sources.pair_cost))
        step = max(1, int(longest) // tiles.STRIP) * tiles.STRIP
        products = aligned_empty((min(step, len(chosen)), lanes), self.dtype) if indexed else kept[:0]
        tile = aligned_empty((tiles.STRIP, panels.shape[2]), self.dtype)
        for first in range(0, len(chosen), step):
            if self._threads.abandoned:
                return
            part = slice(first, first + step)
            if indexed:
                tiles.rare_products(sources.rare, chosen[part], stretch.postings, products)
            tiles.sweep(
                sources.form, sources.table, chosen[part], panels, products, stretch.first,
                weights[part], sums, slots[part], kept, tile,
            )  # fmt: skip


def _longest_stretch(packed: Packed) -> int:
    if packed.rare is None:
        return _STRETCH
    # Each stretch has an index over all the columns. Together they may not outweigh the data by much.
    rows, columns = packed.rare.shape
    return max(_INDEXED_STRETCH, rows * columns // (2 * packed.rare.nnz + rows))
