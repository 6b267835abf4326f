"""The compiled loops that evaluate a kernel: six source rows against one vector of target rows at a time.

A packed row (see packing.py) is its own term, then numbers, then words of flags; its rare columns are kept apart.
Every kernel is a function of one argument,

    term(x) + term(z) + numbers(x) . numbers(z) + rare(x) . rare(z) + flag_weight * (flags that differ),

which is built in registers, turned into the kernel's value and added to float64 sums without leaving the L1 cache.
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
    spread,
    store,
    subtract_square,
)

STRIP = 6
DECAY, POWER, TANH = range(3)
FUNCTIONS = {"rbf": DECAY, "poly": POWER, "sigmoid": TANH}


class Form(NamedTuple):
    """How to read packed rows, and which function to apply to their argument."""

    function: int
    degree: int
    numbers: int
    flags: int
    flag_weight: float
    subtracts: bool  # Take distances as differences, because the numbers are too large for |x|^2 + |z|^2 - 2 x.z.


class Compressed(NamedTuple):
    """A sparse matrix by rows or by columns. It has no `starts` when there are no rare columns at all."""

    starts: np.ndarray
    places: np.ndarray
    values: np.ndarray


class Wanted(NamedTuple):
    """What a sweep does with each value. Empty arrays ask for nothing."""

    weights: np.ndarray
    sums: np.ndarray  # `sums[m, target]` gains the value times `weights[source, m]`, in source order.
    slots: np.ndarray
    kept: np.ndarray  # `kept[slots[source], target]` becomes the value, unless the slot is negative.
    target_weights: np.ndarray
    source_sums: np.ndarray  # `source_sums[source]` gains the value times `target_weights[target]`.


@compiled(_nrt=False, forceinline=True)
def _kernel_values(argument: Any, function: int, degree: int) -> Any:
    if function == DECAY:
        return simd.decay(argument)
    if function == TANH:
        return simd.tanh(argument)
    power = argument if degree & 1 else spread(1, argument)
    while degree > 1:
        degree >>= 1
        argument = simd.multiply(argument, argument)
        if degree & 1:
            power = simd.multiply(power, argument)
    return power


@compiled(_nrt=False)
def fill_panels(table: np.ndarray, targets: np.ndarray, panels: np.ndarray) -> None:
    """Transpose the target rows, a vector's worth to each panel. Spare lanes repeat the last row."""
    count, width = len(targets), simd.width(table)
    for panel in range(len(panels)):
        for lane in range(width):
            row = np.uint64(targets[min(panel * width + lane, count - 1)])
            for k in range(table.shape[1]):
                panels[panel, k, lane] = table[row, k]


@compiled(_nrt=False)
def rare_products(rare: Compressed, sources: np.ndarray, postings: Compressed, products: np.ndarray) -> None:
    """Each source's dot product with every target over the rare columns, from the targets' inverted index."""
    for s in range(len(sources)):
        for lane in range(products.shape[1]):
            products[s, lane] = 0
        for k in range(np.uint64(rare.starts[sources[s]]), np.uint64(rare.starts[sources[s] + 1])):
            column, value = np.intp(rare.places[k]), rare.values[k]
            for entry in range(np.uint64(postings.starts[column]), np.uint64(postings.starts[column + 1])):
                products[s, postings.places[entry]] += value * postings.values[entry]


@compiled(_nrt=False)
def sweep(
    form: Form,
    table: np.ndarray,
    sources: np.ndarray,
    first_source: int,
    panels: np.ndarray,
    first_target: int,
    products: np.ndarray,
    wanted: Wanted,
    tile: np.ndarray,
) -> None:
    """Evaluate the kernel between `table[sources]` and the targets in `panels`.

    In `wanted` they are numbered from `first_source` and `first_target`. `products` is from `rare_products`, or is
    empty; `tile` is scratch. The six sums are written out so that they stay in registers.
    """
    weights, sums, slots, kept, target_weights, source_sums = wanted
    width, depth, last = simd.width(table), table.shape[1], len(sources) - 1
    for panel in range(len(panels)):
        base, target = panel * depth * width, first_target + panel * width
        for s in range(0, len(sources), STRIP):
            r0, r1 = np.uint64(sources[s]), np.uint64(sources[min(s + 1, last)])
            r2, r3 = np.uint64(sources[min(s + 2, last)]), np.uint64(sources[min(s + 3, last)])
            r4, r5 = np.uint64(sources[min(s + 4, last)]), np.uint64(sources[min(s + 5, last)])
            terms = load(panels, base)
            a0 = a1 = a2 = a3 = a4 = a5 = spread(0, terms)
            for k in range(1 + form.numbers, depth):
                column, at = load(panels, base + k * width), np.uint64(k)
                a0, a1 = count_differences(a0, column, table[r0, at]), count_differences(a1, column, table[r1, at])
                a2, a3 = count_differences(a2, column, table[r2, at]), count_differences(a3, column, table[r3, at])
                a4, a5 = count_differences(a4, column, table[r4, at]), count_differences(a5, column, table[r5, at])
            a0 = add_product(add(terms, spread(table[r0, 0], terms)), counted(a0), form.flag_weight)
            a1 = add_product(add(terms, spread(table[r1, 0], terms)), counted(a1), form.flag_weight)
            a2 = add_product(add(terms, spread(table[r2, 0], terms)), counted(a2), form.flag_weight)
            a3 = add_product(add(terms, spread(table[r3, 0], terms)), counted(a3), form.flag_weight)
            a4 = add_product(add(terms, spread(table[r4, 0], terms)), counted(a4), form.flag_weight)
            a5 = add_product(add(terms, spread(table[r5, 0], terms)), counted(a5), form.flag_weight)
            if form.subtracts:
                for k in range(1, 1 + form.numbers):
                    column, at = load(panels, base + k * width), np.uint64(k)
                    a0, a1 = subtract_square(a0, column, table[r0, at]), subtract_square(a1, column, table[r1, at])
                    a2, a3 = subtract_square(a2, column, table[r2, at]), subtract_square(a3, column, table[r3, at])
                    a4, a5 = subtract_square(a4, column, table[r4, at]), subtract_square(a5, column, table[r5, at])
            else:
                for k in range(1, 1 + form.numbers):
                    column, at = load(panels, base + k * width), np.uint64(k)
                    a0, a1 = add_product(a0, column, table[r0, at]), add_product(a1, column, table[r1, at])
                    a2, a3 = add_product(a2, column, table[r2, at]), add_product(a3, column, table[r3, at])
                    a4, a5 = add_product(a4, column, table[r4, at]), add_product(a5, column, table[r5, at])
            store(tile, 0 * width, a0)
            store(tile, 1 * width, a1)
            store(tile, 2 * width, a2)
            store(tile, 3 * width, a3)
            store(tile, 4 * width, a4)
            store(tile, 5 * width, a5)
            for r in range(min(STRIP, len(sources) - s)):
                argument, source = load(tile, r * width), np.uint64(first_source + s + r)
                if len(products):
                    argument = add(argument, load(products, (s + r) * products.shape[1] + panel * width))
                values = _kernel_values(argument, form.function, form.degree)
                if len(slots) and slots[source] >= 0:
                    store(kept, slots[source] * kept.shape[1] + target, values)
                for m in range(len(sums)):
                    simd.accumulate(sums, m * sums.shape[1] + target, values, weights[source, m])
                if len(source_sums):
                    source_sums[source] += simd.weighted_total(target_weights, target, values)


@compiled(_nrt=False)
def apply_kernel(
    arguments: np.ndarray, scale: float, shift: float, function: int, degree: int, values: np.ndarray
) -> None:
    """`values = function(scale * arguments + shift)`, over a whole number of vectors."""
    for at in range(0, arguments.size, simd.width(arguments)):
        argument = load(arguments, at)
        store(values, at, _kernel_values(add_product(spread(shift, argument), argument, scale), function, degree))


@compiled(_nrt=False, fastmath={"contract"})
def add_kept_rows(kept: np.ndarray, slots: np.ndarray, weights: np.ndarray, first: int, sums: np.ndarray) -> None:
    """`sums += weights @ kept[slots, first:first + len(sums)]`, four rows at a time to keep memory busy."""
    last = len(slots) - 1
    for s in range(0, len(slots), 4):
        k0, w0 = kept[slots[s], first:], weights[s]
        k1, w1 = kept[slots[min(s + 1, last)], first:], weights[s + 1] if s + 1 <= last else 0.0
        k2, w2 = kept[slots[min(s + 2, last)], first:], weights[s + 2] if s + 2 <= last else 0.0
        k3, w3 = kept[slots[min(s + 3, last)], first:], weights[s + 3] if s + 3 <= last else 0.0
        for t in range(len(sums)):
            sums[t] = sums[t] + w0 * k0[t] + w1 * k1[t] + w2 * k2[t] + w3 * k3[t]


@compiled(_nrt=False)
def gather_kept(kept: np.ndarray, slots: np.ndarray, columns: np.ndarray, block: np.ndarray) -> None:
    """`block[s] = kept[slots[s], columns]` for each slot that is not negative."""
    for s in range(len(slots)):
        if slots[s] >= 0:
            row = kept[slots[s]]
            for t in range(len(columns)):
                block[s, t] = row[np.uint64(columns[t])]
