"""The compiled loops that evaluate a kernel, between source rows and target rows.

Every kernel is a function of one argument, in which each kind of column (see packing.py) has a part:

    term(x) + term(z) + numbers(x).numbers(z) + rare(x).rare(z)
        + flag_weight * (the bits that differ) + (the weights of the listed flags that both raise)

A vector is a register or a few, and a lane is one number in it. A panel is a vector's worth of targets, transposed so
that each of their columns is one vector. A strip is six sources against a panel, which is built in registers. A tile
is a few strips, which are turned into kernel values and added to float64 sums without leaving the L1 cache.
"""

from typing import Any, NamedTuple

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.compute import simd
from mailmargin.svm.compute.simd import (
    add,
    add_product,
    count_differences,
    counted,
    load,
    load_wide,
    spread,
    store,
    subtract_square,
    widen,
)

# Sources whose running sums fill three quarters of the registers.
STRIP = 6
# Sources in a tile: enough to share the cost of starting each loop, and few enough for the L1 cache.
TILE_ROWS = 4 * STRIP

DECAY, POWER, TANH = range(3)
FUNCTIONS = {"rbf": DECAY, "poly": POWER, "sigmoid": TANH}


class Form(NamedTuple):
    """How to read packed rows, and which function to apply to their argument."""

    function: int
    degree: int
    numbers: int  # How many columns are numbers.
    flags: int  # How many are bits.
    flag_weight: float  # What each bit that differs adds to the argument.
    subtracts: bool  # Take distances as differences, because the numbers are too large for |x|^2 + |z|^2 - 2 x.z.


class Table(NamedTuple):
    """Packed rows, without their rare columns."""

    form: Form
    values: np.ndarray  # [rows, 1 + numbers + words]: a row's term, its numbers, then its bits.
    raised: np.ndarray  # [rows, 1 + longest list]: how many listed flags a row raises, which, then one past the last.
    listed_weights: np.ndarray  # [listed]: what a flag adds to the argument of two rows that both raise it.

    @property
    def panel_depth(self) -> int:
        """Vectors in a panel: the values, the listed flags, then the zeros that pad a short list."""
        return self.values.shape[1] + len(self.listed_weights) + 1


class Compressed(NamedTuple):
    """A sparse matrix by rows or by columns. It has no `starts` when there are no rare columns at all."""

    starts: np.ndarray
    places: np.ndarray
    values: np.ndarray


class Wanted(NamedTuple):
    """What a sweep does with each value. Empty arrays ask for nothing."""

    weights: np.ndarray  # [sources, outputs]
    sums: np.ndarray  # [outputs, targets]: gains the value times `weights[source, output]`, in source order.
    slots: np.ndarray  # [sources]
    kept: np.ndarray  # [slots, targets]: row `slots[source]` becomes the values, unless the slot is negative.
    target_weights: np.ndarray  # [targets]
    source_sums: np.ndarray  # [sources]: gains the value times `target_weights[target]`.


@compiled(_nrt=False)
def fill_panels(table: Table, targets: np.ndarray, panels: np.ndarray) -> None:
    """Transpose the rows `targets` into `panels` [panels, depth, lanes]. Spare lanes repeat the last row."""
    _, values, raised, listed_weights = table
    width = simd.width(values)
    first_listed = values.shape[1]
    for panel in range(len(panels)):
        for k in range(first_listed, panels.shape[1]):
            for lane in range(width):
                panels[panel, k, lane] = 0
        for lane in range(width):
            row = np.uint64(targets[min(panel * width + lane, len(targets) - 1)])
            for k in range(values.shape[1]):
                panels[panel, k, lane] = values[row, k]
            for k in range(raised[row, 0]):
                flag = raised[row, 1 + k]
                panels[panel, first_listed + flag, lane] = listed_weights[flag]


@compiled(_nrt=False)
def rare_products(rare: Compressed, sources: np.ndarray, postings: Compressed, products: np.ndarray) -> None:
    """Fill `products` [sources, targets] with dot products over the rare columns, from the targets' inverted index."""
    for s in range(len(sources)):
        for target in range(products.shape[1]):
            products[s, target] = 0
        for k in range(np.uint64(rare.starts[sources[s]]), np.uint64(rare.starts[sources[s] + 1])):
            column = np.intp(rare.places[k])
            value = rare.values[k]
            for entry in range(np.uint64(postings.starts[column]), np.uint64(postings.starts[column + 1])):
                products[s, postings.places[entry]] += value * postings.values[entry]


@compiled(_nrt=False)
def sweep(
    table: Table,
    sources: np.ndarray,
    first_source: int,
    panels: np.ndarray,
    first_target: int,
    products: np.ndarray,
    wanted: Wanted,
    tile: np.ndarray,
) -> None:
    """Evaluate the kernel between the rows `sources` of `table` and the targets in `panels` [panels, depth, lanes].

    It changes `wanted`, where they are numbered from `first_source` and `first_target`. `products` is from
    `rare_products`, or is empty. `tile` [TILE_ROWS, lanes] is scratch.
    """
    weights, sums, slots, kept, target_weights, source_sums = wanted
    width = simd.width(tile)
    for panel in range(len(panels)):
        target = first_target + panel * width
        for first in range(0, len(sources), TILE_ROWS):
            count = min(TILE_ROWS, len(sources) - first)
            source = first_source + first
            for s in range(0, count, STRIP):
                _strip_arguments(table, sources, first + s, panels, panel * panels.shape[1] * width, tile, s * width)
            if len(products):
                for s in range(count):
                    rare_part = load(products, (first + s) * products.shape[1] + panel * width)
                    store(tile, s * width, add(load(tile, s * width), rare_part))
            _apply_function(table.form.function, table.form.degree, tile, count * width)
            _add_weighted(tile, count, weights, source, sums, target)
            if len(slots):
                for s in range(count):
                    slot = slots[np.uint64(source + s)]
                    if slot >= 0:
                        store(kept, slot * kept.shape[1] + target, load(tile, s * width))
            if len(source_sums):
                for s in range(count):
                    total = simd.weighted_total(target_weights, target, load(tile, s * width))
                    source_sums[np.uint64(source + s)] += total


@compiled(_nrt=False, forceinline=True)
def _strip_arguments(
    table: Table, sources: np.ndarray, first: int, panels: np.ndarray, panel_start: int, tile: np.ndarray, at: int
) -> None:
    """Write six vectors into `tile`, from `at` on: the arguments of `sources[first:first + 6]` against one panel.

    The six running sums are written out one by one, so that they stay in registers.
    """
    form, values, raised, listed_weights = table
    width = simd.width(values)
    last = len(sources) - 1
    r0 = np.uint64(sources[np.uint64(first)])
    r1 = np.uint64(sources[np.uint64(min(first + 1, last))])
    r2 = np.uint64(sources[np.uint64(min(first + 2, last))])
    r3 = np.uint64(sources[np.uint64(min(first + 3, last))])
    r4 = np.uint64(sources[np.uint64(min(first + 4, last))])
    r5 = np.uint64(sources[np.uint64(min(first + 5, last))])

    terms = load(panels, panel_start)
    a0 = add(terms, spread(values[r0, 0], terms))
    a1 = add(terms, spread(values[r1, 0], terms))
    a2 = add(terms, spread(values[r2, 0], terms))
    a3 = add(terms, spread(values[r3, 0], terms))
    a4 = add(terms, spread(values[r4, 0], terms))
    a5 = add(terms, spread(values[r5, 0], terms))

    if len(listed_weights):
        listed_start = panel_start + values.shape[1] * width
        longest = max(raised[r0, 0], raised[r1, 0], raised[r2, 0], raised[r3, 0], raised[r4, 0], raised[r5, 0])
        for k in range(np.uint64(1), np.uint64(1 + longest)):
            a0 = add(a0, load(panels, listed_start + raised[r0, k] * width))
            a1 = add(a1, load(panels, listed_start + raised[r1, k] * width))
            a2 = add(a2, load(panels, listed_start + raised[r2, k] * width))
            a3 = add(a3, load(panels, listed_start + raised[r3, k] * width))
            a4 = add(a4, load(panels, listed_start + raised[r4, k] * width))
            a5 = add(a5, load(panels, listed_start + raised[r5, k] * width))

    if form.subtracts:
        for k in range(np.uint64(1), np.uint64(1 + form.numbers)):
            column = load(panels, panel_start + np.intp(k) * width)
            a0 = subtract_square(a0, column, values[r0, k])
            a1 = subtract_square(a1, column, values[r1, k])
            a2 = subtract_square(a2, column, values[r2, k])
            a3 = subtract_square(a3, column, values[r3, k])
            a4 = subtract_square(a4, column, values[r4, k])
            a5 = subtract_square(a5, column, values[r5, k])
    else:
        for k in range(np.uint64(1), np.uint64(1 + form.numbers)):
            column = load(panels, panel_start + np.intp(k) * width)
            a0 = add_product(a0, column, values[r0, k])
            a1 = add_product(a1, column, values[r1, k])
            a2 = add_product(a2, column, values[r2, k])
            a3 = add_product(a3, column, values[r3, k])
            a4 = add_product(a4, column, values[r4, k])
            a5 = add_product(a5, column, values[r5, k])

    store(tile, at, a0)
    store(tile, at + width, a1)
    store(tile, at + 2 * width, a2)
    store(tile, at + 3 * width, a3)
    store(tile, at + 4 * width, a4)
    store(tile, at + 5 * width, a5)

    for first_word in range(1 + form.numbers, values.shape[1], simd.WORDS_COUNTED):
        c0 = c1 = c2 = c3 = c4 = c5 = spread(0, terms)
        for k in range(np.uint64(first_word), np.uint64(min(first_word + simd.WORDS_COUNTED, values.shape[1]))):
            words = load(panels, panel_start + np.intp(k) * width)
            c0 = count_differences(c0, words, values[r0, k])
            c1 = count_differences(c1, words, values[r1, k])
            c2 = count_differences(c2, words, values[r2, k])
            c3 = count_differences(c3, words, values[r3, k])
            c4 = count_differences(c4, words, values[r4, k])
            c5 = count_differences(c5, words, values[r5, k])
        store(tile, at + 0 * width, add_product(load(tile, at + 0 * width), counted(c0), form.flag_weight))
        store(tile, at + 1 * width, add_product(load(tile, at + 1 * width), counted(c1), form.flag_weight))
        store(tile, at + 2 * width, add_product(load(tile, at + 2 * width), counted(c2), form.flag_weight))
        store(tile, at + 3 * width, add_product(load(tile, at + 3 * width), counted(c3), form.flag_weight))
        store(tile, at + 4 * width, add_product(load(tile, at + 4 * width), counted(c4), form.flag_weight))
        store(tile, at + 5 * width, add_product(load(tile, at + 5 * width), counted(c5), form.flag_weight))


@compiled(_nrt=False, forceinline=True)
def _apply_function(function: int, degree: int, values: np.ndarray, size: int) -> None:
    """Turn the first `size` numbers of `values`, a whole number of vectors, from arguments into kernel values."""
    width = simd.width(values)
    if function == DECAY:
        for at in range(0, size, width):
            store(values, at, simd.decay(load(values, at)))
    elif function == TANH:
        for at in range(0, size, width):
            store(values, at, simd.tanh(load(values, at)))
    elif degree != 1:
        for at in range(0, size, width):
            store(values, at, _power(load(values, at), degree))


@compiled(_nrt=False, forceinline=True)
def _power(base: Any, degree: int) -> Any:
    """A vector to a whole power, by repeated squaring."""
    power = base if degree & 1 else spread(1, base)
    while degree > 1:
        degree >>= 1
        base = simd.multiply(base, base)
        if degree & 1:
            power = simd.multiply(power, base)
    return power


@compiled(_nrt=False, forceinline=True)
def _add_weighted(
    tile: np.ndarray, count: int, weights: np.ndarray, source: int, sums: np.ndarray, target: int
) -> None:
    """Add `weights[source:source + count].T @ tile[:count]` to one vector of each row of `sums`, from `target` on.

    Outputs go three at a time while they can, which shares the widening of each value to float64.
    """
    width = simd.width(tile)
    stride = sums.shape[1]
    like = load(tile, 0)
    in_threes = len(sums) - len(sums) % 3
    for output in range(0, in_threes, 3):
        at = output * stride + target
        first = load_wide(sums, at, like)
        second = load_wide(sums, at + stride, like)
        third = load_wide(sums, at + 2 * stride, like)
        for s in range(count):
            row = np.uint64(source + s)
            values = widen(load(tile, s * width))
            first = add_product(first, values, weights[row, np.uint64(output)])
            second = add_product(second, values, weights[row, np.uint64(output + 1)])
            third = add_product(third, values, weights[row, np.uint64(output + 2)])
        store(sums, at, first)
        store(sums, at + stride, second)
        store(sums, at + 2 * stride, third)
    for output in range(in_threes, len(sums)):
        at = output * stride + target
        total = load_wide(sums, at, like)
        for s in range(count):
            weight = weights[np.uint64(source + s), np.uint64(output)]
            total = add_product(total, widen(load(tile, s * width)), weight)
        store(sums, at, total)


@compiled(_nrt=False)
def apply_kernel(
    arguments: np.ndarray, scale: float, shift: float, function: int, degree: int, values: np.ndarray
) -> None:
    """Fill `values` with `function(scale * arguments + shift)`. Both are [rows, a whole number of vectors]."""
    for row in range(len(values)):
        first = row * values.shape[1]
        for at in range(first, first + values.shape[1], simd.width(values)):
            argument = load(arguments, at)
            store(values, at, add_product(spread(shift, argument), argument, scale))
        _apply_function(function, degree, values[row], values.shape[1])
