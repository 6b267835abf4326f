"""Kernel values on the CPU: target rows laid out for the tiles, and the threads' shares of a sweep over them."""

from typing import NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.threads import Threads, slices
from mailmargin.svm.compute import tiles
from mailmargin.svm.compute.packing import Packed, compressed
from mailmargin.svm.compute.simd import aligned_empty, lane_count

BLOCK_ROWS = 512
_MULTIPLICATIONS_A_SECOND = 1e11  # Of float32, on one core. The costs below are counted in these.
_LONGEST_CALL = 3e9  # Between looks at Ctrl-C.
_WORTH_KEEPING = 100  # A value. Below this, memory is no faster than arithmetic.
_FUNCTION_COST = 20
_RARE_COST = 64  # For each product that goes through the inverted index.
_COPY_COST = 50
_STRETCH, _MIRRORED_STRETCH = 8192, 1024
_SOURCE_BYTES = 1 << 19  # The sources of one call, or their rare products, stay in the L2 cache.


class Sources:
    """Packed rows, ready to be the source side of a sweep."""

    block_rows = BLOCK_ROWS

    def __init__(self, packed: Packed) -> None:
        self.packed, self.rounding, self.rare = packed, packed.rounding(), compressed(packed.rare, packed.table.dtype)
        (count, depth), numbers = packed.table.shape, packed.form.numbers
        self.pair_cost = (_FUNCTION_COST + numbers + 2 * (depth - 1 - numbers)) * packed.table.itemsize / 4
        if packed.rare is not None:
            shares = np.bincount(packed.rare.indices) / count
            self.pair_cost += _FUNCTION_COST + _RARE_COST * float(np.square(shares).sum() + shares.sum() / 100)
        self.keeps_rows = self.pair_cost > _WORTH_KEEPING

    def panels(self, packed: Packed, targets: np.ndarray, threads: Threads) -> "Panels":
        return Panels(packed, targets, threads)

    def product_among(self, chosen: np.ndarray, weights: np.ndarray, threads: Threads) -> np.ndarray:
        """`K(chosen, chosen) @ weights`, from one triangle: each value serves its row and its column."""

        def band(part: slice) -> np.ndarray:
            """What the values between these rows and all up to them add to each row's sum."""
            stretch, count = _lay_out(self.packed, chosen[part]), part.stop - part.start
            own, earlier = np.zeros((1, stretch.lanes)), np.zeros(part.start)
            both_ways = _sums_only(self, weights.reshape(-1, 1), own)._replace(
                target_weights=np.pad(weights[part], (0, stretch.lanes - count)), source_sums=earlier
            )
            _sweep(self, chosen[: part.start], stretch, both_ways, threads)
            _sweep(self, chosen[part], stretch, _sums_only(self, weights[part].reshape(-1, 1), own), threads)
            return np.concatenate([earlier, own[0, :count]])

        # The bands do not depend on the threads, so neither does the order of the sums. Narrow ones waste less on the
        # diagonal, where both triangles are computed.
        bands = slices(len(chosen), min(_MIRRORED_STRETCH, len(chosen) // 16), multiple=64)[::-1]
        sums = np.zeros(len(chosen))
        with progress.task("Computing the margins", sum(part.stop for part in bands)) as bar:
            for wave in slices(len(bands), 8 * threads.count):
                for some in threads.map(band, bands[wave]):
                    sums[: len(some)] += some
                    bar.advance(len(some))
        return sums


class _Stretch(NamedTuple):
    """Some targets, for one thread."""

    first: int
    panels: np.ndarray
    postings: tiles.Compressed

    @property
    def lanes(self) -> int:
        return len(self.panels) * self.panels.shape[2]


class Panels:
    """Some packed rows, transposed to be the target side of a sweep."""

    def __init__(self, packed: Packed, targets: np.ndarray, threads: Threads) -> None:
        self.count, self.dtype, self._threads = len(targets), packed.table.dtype, threads
        width = lane_count(self.dtype)
        self.padded = -(-self.count // width) * width
        copying = self.count * packed.table.shape[1] * _COPY_COST
        self._stretches = threads.map(
            lambda part: _lay_out(packed, targets[part], part.start),
            slices(self.count, _longest_stretch(packed), threads.count, width),
            copying / _MULTIPLICATIONS_A_SECOND,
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
        sums = aligned_empty((weights.shape[1], self.padded), np.float64)
        sums.fill(0)
        wanted = _sums_only(sources, weights, sums)
        if slots is not None and kept is not None:
            wanted = wanted._replace(slots=slots, kept=kept)
        self._threads.map(
            lambda stretch: _sweep(sources, chosen, stretch, wanted, self._threads),
            self._stretches,
            len(chosen) * self.count * sources.pair_cost / _MULTIPLICATIONS_A_SECOND,
        )
        return sums[:, : self.count]

    def values(self, sources: Sources, chosen: np.ndarray) -> np.ndarray:
        """`K(chosen, targets)`, with some spare columns at the end."""
        values = aligned_empty((len(chosen), self.padded), self.dtype)
        self.product(sources, chosen, np.empty((len(chosen), 0)), np.arange(len(chosen)), values)
        return values


def _longest_stretch(packed: Packed) -> int:
    if packed.rare is None:
        return _STRETCH
    # Each stretch has an index over all the columns. Together they may not outweigh the data by much.
    rows, columns = packed.rare.shape
    return max(_STRETCH, rows * columns // (2 * packed.rare.nnz + rows))


def _lay_out(packed: Packed, targets: np.ndarray, first: int = 0) -> _Stretch:
    table, width = packed.table, lane_count(packed.table.dtype)
    panels = aligned_empty((-(-len(targets) // width), table.shape[1], width), table.dtype)
    tiles.fill_panels(table, targets, panels)
    by_column = None if packed.rare is None else packed.rare[targets].tocsc()
    return _Stretch(first, panels, compressed(by_column, table.dtype))


def _sums_only(sources: Sources, weights: np.ndarray, sums: np.ndarray) -> tiles.Wanted:
    nothing_kept = np.empty(0, np.intp), np.empty((0, 0), sources.packed.table.dtype)
    return tiles.Wanted(weights, sums, *nothing_kept, np.empty(0), np.empty(0))


def _sweep(sources: Sources, chosen: np.ndarray, stretch: _Stretch, wanted: tiles.Wanted, threads: Threads) -> None:
    """Compiled calls that are short, and whose sources fit in the cache."""
    form, table, indexed = sources.packed.form, sources.packed.table, sources.packed.rare is not None
    row_bytes = table.itemsize * (table.shape[1] + stretch.lanes * indexed)
    longest = min(_SOURCE_BYTES / row_bytes, _LONGEST_CALL / (stretch.lanes * sources.pair_cost))
    step = max(1, int(longest) // tiles.STRIP) * tiles.STRIP
    products = aligned_empty((min(step, len(chosen)), stretch.lanes), table.dtype) if indexed else wanted.kept[:0]
    tile = aligned_empty((tiles.STRIP, stretch.panels.shape[2]), table.dtype)
    for first in range(0, len(chosen), step):
        threads.check()
        some = chosen[first : first + step]
        if indexed:
            tiles.rare_products(sources.rare, some, stretch.postings, products)
        tiles.sweep(form, table, some, first, stretch.panels, stretch.first, products, wanted, tile)
