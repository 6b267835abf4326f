"""Kernel values on the CPU: target rows laid out for the tiles, and the threads' shares of a sweep over them.

Costs are counted in float32 multiply-adds.
"""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.threads import Threads, slices
from mailmargin.svm.compute import stored, tiles
from mailmargin.svm.compute.packing import WORD_COST, Packed, compressed, listing_cost
from mailmargin.svm.compute.simd import aligned_empty, lane_count

# Rows in a working set. Their float32 kernel block (1 MB) stays near the L2 cache.
BLOCK_ROWS = 512
# What one core does in a second.
_COST_OF_A_SECOND = 1e11
# The cost of one compiled call, between looks at Ctrl-C.
_LONGEST_CALL = 3e9
# The cost of a kernel value above which caching pays. Below it, memory is no faster than arithmetic.
_WORTH_CACHING = 100
# The cost of exp, tanh or a power, and of adding the result to a sum.
FUNCTION_COST = 20
# The cost of each product that goes through the inverted index.
_RARE_COST = 64
# The cost of transposing one number into a panel.
_COPY_COST = 50
# Targets that a thread takes at a time.
_STRETCH_ROWS = 8192
# The same when only one triangle is computed. Both are on the diagonal, so narrow bands waste less.
_BAND_ROWS = 1024
# Bytes of the sources of one call, or of their rare products, which must stay in the L2 cache.
_SOURCE_BYTES = 1 << 19

_NO_SLOTS = np.empty(0, np.intp)
_NO_NUMBERS = np.empty(0)
_NO_OUTPUTS = np.empty((0, 0))


class Sources:
    """Packed rows, ready to be the source side of a sweep."""

    block_rows: ClassVar[int] = BLOCK_ROWS
    lists_flags: ClassVar[bool] = True

    def __init__(self, packed: Packed) -> None:
        self.packed = packed
        self.table = packed.for_tiles()
        self.rare = compressed(packed.rare, packed.table.dtype)
        self.pair_cost = _pair_cost(packed)
        self.keeps_rows = self.pair_cost > _WORTH_CACHING

    def rounding(self) -> np.ndarray:
        return self.packed.rounding()

    def panels(self, packed: Packed, targets: np.ndarray, threads: Threads) -> "Panels":
        return Panels(packed, targets, threads)

    def product_among(self, chosen: np.ndarray, weights: np.ndarray, threads: Threads) -> np.ndarray:
        """`K(chosen, chosen) @ weights`, from one triangle: each value serves its row and its column."""

        def band(part: slice) -> np.ndarray:
            """What the values between these rows and all up to them add to each row's sum."""
            stretch = _lay_out(self.packed, chosen[part])
            count = part.stop - part.start
            own_sums = np.zeros((1, stretch.lanes))
            earlier_sums = np.zeros(part.start)
            both_ways = _sums_only(self, weights.reshape(-1, 1), own_sums)._replace(
                target_weights=np.pad(weights[part], (0, stretch.lanes - count)), source_sums=earlier_sums
            )
            _sweep(self, chosen[: part.start], stretch, both_ways, threads)
            _sweep(self, chosen[part], stretch, _sums_only(self, weights[part].reshape(-1, 1), own_sums), threads)
            return np.concatenate([earlier_sums, own_sums[0, :count]])

        # The bands do not depend on the threads, so neither does the order of the sums.
        bands = slices(len(chosen), min(_BAND_ROWS, len(chosen) // 16), multiple=64)[::-1]
        sums = np.zeros(len(chosen))
        with progress.task("Computing the margins", sum(part.stop for part in bands)) as bar:
            for wave in slices(len(bands), 8 * threads.count):
                for some in threads.map(band, bands[wave]):
                    sums[: len(some)] += some
                    bar.advance(len(some))
        return sums

    def whole_matrix(self, threads: Threads) -> np.ndarray:
        """The kernel among all the rows, from one triangle, with some spare columns at the end."""
        count = len(self.packed.table)
        width = lane_count(self.packed.table.dtype)
        values = aligned_empty((count, math.ceil(count / width) * width), self.packed.table.dtype)
        everyone = np.arange(count)

        def band(part: slice) -> None:
            stretch = _lay_out(self.packed, everyone[part], part.start)
            _sweep(self, everyone[: part.stop], stretch, values_only(everyone, values), threads)
            stored.mirror(values, part.start, part.stop)

        seconds = count * count * self.pair_cost / _COST_OF_A_SECOND
        threads.map(band, slices(count, min(_BAND_ROWS, count // 16), multiple=64)[::-1], seconds)
        values[:, count:] = 0
        return values


def _pair_cost(packed: Packed) -> float:
    """The cost of one kernel value."""
    count, depth = packed.table.shape
    cost: float = FUNCTION_COST + packed.form.numbers + WORD_COST * (depth - 1 - packed.form.numbers)
    if len(packed.listed_weights):
        cost += listing_cost(len(packed.listed_weights), int(packed.raised[:, 0].sum()) / count)
    cost *= packed.table.itemsize / 4
    if packed.rare is not None:
        shares = np.bincount(packed.rare.indices) / count
        shared_entries = float(shares @ shares)
        lookups = packed.rare.nnz / count / 100  # A source's look into the index serves about this many targets.
        cost += FUNCTION_COST + _RARE_COST * (shared_entries + lookups)
    return cost


class _Stretch(NamedTuple):
    """Some targets, for one thread."""

    first: int
    panels: np.ndarray  # [panels, depth, lanes]
    postings: tiles.Compressed  # The inverted index of their rare columns.

    @property
    def lanes(self) -> int:
        return len(self.panels) * self.panels.shape[2]


class Panels:
    """Some packed rows, transposed to be the target side of a sweep."""

    def __init__(self, packed: Packed, targets: np.ndarray, threads: Threads) -> None:
        self.count = len(targets)
        self.dtype = packed.table.dtype
        self.threads = threads
        width = lane_count(self.dtype)
        self.padded = math.ceil(self.count / width) * width
        copying = self.count * packed.table.shape[1] * _COPY_COST
        self._stretches = threads.map(
            lambda part: _lay_out(packed, targets[part], part.start),
            slices(self.count, _longest_stretch(packed), threads.count, width),
            copying / _COST_OF_A_SECOND,
        )

    def product(
        self,
        sources: Sources,
        chosen: np.ndarray,
        weights: np.ndarray,
        slots: np.ndarray | None = None,
        kept: np.ndarray | None = None,
    ) -> np.ndarray:
        """`weights.T @ K(chosen, targets)`. Rows of K whose slot is not negative are also left in `kept[slot]`."""
        sums = np.zeros((weights.shape[1], self.padded))
        wanted = _sums_only(sources, weights, sums)
        if slots is not None and kept is not None:
            wanted = wanted._replace(slots=slots, kept=kept)
        self._sweep_all(sources, chosen, wanted)
        return sums[:, : self.count]

    def values(self, sources: Sources, chosen: np.ndarray) -> np.ndarray:
        """`K(chosen, targets)`, with some spare columns at the end."""
        values = aligned_empty((len(chosen), self.padded), self.dtype)
        self._sweep_all(sources, chosen, values_only(np.arange(len(chosen)), values))
        return values

    def _sweep_all(self, sources: Sources, chosen: np.ndarray, wanted: tiles.Wanted) -> None:
        self.threads.map(
            lambda stretch: _sweep(sources, chosen, stretch, wanted, self.threads),
            self._stretches,
            len(chosen) * self.count * sources.pair_cost / _COST_OF_A_SECOND,
        )


def values_only(slots: np.ndarray, kept: np.ndarray) -> tiles.Wanted:
    return tiles.Wanted(_NO_OUTPUTS, _NO_OUTPUTS, slots, kept, _NO_NUMBERS, _NO_NUMBERS)


def _sums_only(sources: Sources, weights: np.ndarray, sums: np.ndarray) -> tiles.Wanted:
    return tiles.Wanted(weights, sums, _NO_SLOTS, sources.packed.table[:0], _NO_NUMBERS, _NO_NUMBERS)


def _longest_stretch(packed: Packed) -> int:
    if packed.rare is None:
        return _STRETCH_ROWS
    # Each stretch has an index over all the columns. Together they may not outweigh the data by much.
    rows, columns = packed.rare.shape
    return max(_STRETCH_ROWS, rows * columns // (2 * packed.rare.nnz + rows))


def _lay_out(packed: Packed, targets: np.ndarray, first: int = 0) -> _Stretch:
    table = packed.for_tiles()
    dtype = packed.table.dtype
    width = lane_count(dtype)
    panels = aligned_empty((math.ceil(len(targets) / width), table.panel_depth, width), dtype)
    tiles.fill_panels(table, targets, panels)
    by_column = None if packed.rare is None else packed.rare[targets].tocsc()
    return _Stretch(first, panels, compressed(by_column, dtype))


def _sweep(sources: Sources, chosen: np.ndarray, stretch: _Stretch, wanted: tiles.Wanted, threads: Threads) -> None:
    """Compiled calls that are short, and whose sources fit in the cache."""
    values = sources.packed.table
    has_rare = sources.packed.rare is not None
    row_bytes = values.itemsize * (values.shape[1] + (stretch.lanes if has_rare else 0))
    longest = min(_SOURCE_BYTES / row_bytes, _LONGEST_CALL / (stretch.lanes * sources.pair_cost))
    step = max(1, int(longest) // tiles.STRIP) * tiles.STRIP
    products = aligned_empty((min(step, len(chosen)), stretch.lanes), values.dtype) if has_rare else values[:0]
    tile = aligned_empty((tiles.TILE_ROWS, stretch.panels.shape[2]), values.dtype)
    for first in range(0, len(chosen), step):
        threads.check()
        some = chosen[first : first + step]
        if has_rare:
            tiles.rare_products(sources.rare, some, stretch.postings, products)
        tiles.sweep(sources.table, some, first, stretch.panels, stretch.first, products, wanted, tile)
