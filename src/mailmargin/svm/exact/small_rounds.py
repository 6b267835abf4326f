"""The small solver's compiled loop: rounds of SMO on a working set, with every kernel row that it meets kept.

Numba optimises a callee again in each caller, so the helpers are inlined. That makes the first use seconds quicker.
"""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.compute import simd, stored, tiles
from mailmargin.svm.compute.precision import error_bound
from mailmargin.svm.exact import smo
from mailmargin.svm.exact.problem import Problems, Solutions
from mailmargin.svm.exact.smo import Dual
from mailmargin.svm.exact.working_sets import (
    BLOCK_REDUCTION,
    STEPS_A_BLOCK_ROW,
    Extremes,
    find_extremes,
    next_working_set,
)

# Variables in a working set, at most.
BLOCK_ROWS = 256
# New variables in a working set, at least. An easy problem needs few kernel rows, and should not be given more.
_FEWEST_NEWCOMERS = 12
# SMO steps that any problem may take. They cost about as much as the general solver's first Newton step.
_STEPS = 10_000
# More SMO steps for each variable. Most problems need fewer than three.
_STEPS_A_VARIABLE = 10
# The violation that polishing aims for: a little above float64's rounding.
_POLISH_TOL = 1e-11
# SMO steps that polishing may take. An ill-conditioned problem stays at `tol`.
_POLISH_STEPS = 2000


class KernelRows(NamedTuple):
    """Where kernel values come from: `stored` [rows, rows or more] or, if that is empty, `table`."""

    table: tiles.Table
    stored: np.ndarray
    rounding: np.ndarray  # [rows]
    is_precise: bool


class Limits(NamedTuple):
    tol: float
    most_steps: int
    polishes: bool  # Whether to go on to float64's rounding.


class Cache(NamedTuple):
    """Kernel rows among the rows of the last problem. They stay for the next, if it has the same rows."""

    rows: np.ndarray  # [most rows]
    slots: np.ndarray  # [most rows]: where each one's kernel row is kept, or -1.
    counts: np.ndarray  # [2]: how many rows there are, and how many kernel rows are kept.
    panels: np.ndarray  # [panels, depth, lanes]
    wanted: tiles.Wanted  # Its `kept` [slots, most rows or more] holds the kernel rows, in order of arrival.
    tile: np.ndarray


class Scratch(NamedTuple):
    everyone: np.ndarray  # [most variables], like the next five: 0, 1, 2 ...
    residuals: np.ndarray
    products: np.ndarray  # The kernel times the coefficients, for each row.
    rounding: np.ndarray
    rising: np.ndarray
    falling: np.ndarray
    places: np.ndarray  # [BLOCK_ROWS], like the next three: where the working set's rows are in the problem.
    slots: np.ndarray
    missing: np.ndarray
    changes: np.ndarray
    working_sets: np.ndarray  # [2, BLOCK_ROWS]: this round's and the last's, by turns.
    block_dual: np.ndarray  # [4, BLOCK_ROWS]: the arrays of the working set's `Dual`.
    barriers: np.ndarray  # [SCRATCH_ROWS, BLOCK_ROWS]
    block: np.ndarray  # [largest working set, largest working set]


@compiled(_nrt=False)
def solve_each(
    kernel: KernelRows, all_rows: np.ndarray, problems: Problems, limits: Limits, cache: Cache, scratch: Scratch,
    found: Solutions,
) -> None:  # fmt: skip
    """Improve the solutions in `found`, of each problem whose rows fit in the cache. `all_rows` has them end to end."""
    shift = len(problems.targets) // len(all_rows) - 1  # From a variable to its row, which in regression has two.
    for number in range(len(found.solved)):
        first = problems.starts[number]
        end = problems.starts[number + 1]
        size = end - first
        rows = all_rows[first >> shift : end >> shift]
        if len(rows) > len(cache.rows):
            continue
        _adopt(kernel, rows, cache)
        targets = problems.targets[first:end]
        totals = problems.totals[number]
        margins = found.margins[first:end]
        residuals = scratch.residuals[:size]
        coefficients = found.coefficients[first:end]
        dual = Dual(coefficients, residuals, problems.lower[first:end], problems.upper[first:end], problems.two_sums)
        products = scratch.products[: len(rows)]
        for row in range(len(rows)):
            products[row] = margins[row << shift]
        if totals[0] > 0 and not _start(kernel, totals, dual, products, cache, scratch):
            continue

        # To the tolerance; then the polish; then to the tolerance again, which a polish cut short may have lost.
        most_steps = min(_STEPS + _STEPS_A_VARIABLE * size, limits.most_steps)
        steps = 0
        for stage in range(3 if limits.polishes else 1):
            tol = _POLISH_TOL if stage == 1 else limits.tol
            taken = _take_rounds(kernel, targets, dual, products, tol, most_steps, cache, scratch)
            if stage == 0:
                steps = taken
                if taken == most_steps:
                    break
            most_steps = _POLISH_STEPS

        violation, found.intercepts[number], found.half_widths[number] = smo.summarise(dual)
        objective = 0.0
        for k in range(size):
            objective += coefficients[k] * (targets[k] + residuals[k]) / 2
            margins[k] = products[k >> shift] + found.intercepts[number]
            scratch.rounding[k] = kernel.rounding[np.uint64(rows[k >> shift])]
        # The error may be only half of the tolerance. In float64, each step's own rounding adds to it.
        error = error_bound(scratch.rounding[:size], coefficients, totals[0] - totals[1])
        error *= math.sqrt(4 + (steps if kernel.is_precise else 0))
        found.objectives[number] = objective
        found.violations[number] = violation
        found.iterations[number] = steps
        found.solved[number] = violation <= limits.tol and error <= limits.tol and math.isfinite(objective)


@compiled(_nrt=False, inline="always")
def _take_rounds(
    kernel: KernelRows, targets: np.ndarray, dual: Dual, products: np.ndarray, tol: float, most_steps: int,
    cache: Cache, scratch: Scratch,
) -> int:  # fmt: skip
    """Improve `dual` and `products` [rows] until `tol` is met, or the steps or the cache run out. Returns the steps."""
    size = len(targets)
    shift = size // len(products) - 1
    rising = scratch.rising[:size]
    falling = scratch.falling[:size]
    working = scratch.everyone[:0]
    moved = 0
    for coefficient in dual.coefficients:  # After a warm start, most support vectors are about to move.
        moved += 1 if coefficient else 0
    steps = 0
    turn = 0
    while True:
        _fill_residuals(targets, products, dual.residuals)
        top, bottom = find_extremes(dual, rising, falling)
        if not tol < top - bottom < np.inf or steps >= most_steps or (turn and not moved):
            return steps

        enough = smo.AIM * tol
        if size <= BLOCK_ROWS:
            working = scratch.everyone[:size]
        else:
            wanted = min(BLOCK_ROWS, 2 * moved + _FEWEST_NEWCOMERS)  # The set grows as long as its variables move.
            chosen = scratch.working_sets[turn % 2, :wanted]
            extremes = Extremes(rising, falling, top, bottom)
            working = chosen[: next_working_set(dual, extremes, working, wanted // 2, turn, chosen)]
            enough = max(enough, BLOCK_REDUCTION * (top - bottom))
        turn += 1

        count = len(working)
        arrays = scratch.block_dual
        block = Dual(arrays[0, :count], arrays[1, :count], arrays[2, :count], arrays[3, :count], dual.two_sums)
        for s, k in enumerate(working):
            scratch.places[s] = k >> shift
            block.coefficients[s] = dual.coefficients[k]
            block.residuals[s] = dual.residuals[k]
            block.lower[s] = dual.lower[k]
            block.upper[s] = dual.upper[k]
        if not _fetch(kernel, count, cache, scratch):
            return steps
        stored.gather_rows(cache.wanted.kept, scratch.slots[:count], scratch.places[:count], scratch.block)
        allowed = min(STEPS_A_BLOCK_ROW * count, most_steps - steps)
        steps += smo.take_steps(scratch.block, block, enough, allowed, scratch.barriers)

        moved = 0
        for s, k in enumerate(working):
            scratch.changes[moved] = block.coefficients[s] - dual.coefficients[k]
            scratch.slots[moved] = scratch.slots[s]
            moved += 1 if scratch.changes[moved] else 0
            dual.coefficients[k] = block.coefficients[s]
        stored.add_weighted_rows(cache.wanted.kept, scratch.slots[:moved], scratch.changes[:moved], 0, products)


@compiled(_nrt=False, inline="always")
def _fill_residuals(targets: np.ndarray, products: np.ndarray, residuals: np.ndarray) -> None:
    """`products` is [rows], and the others are [variables]. The usual case has its own loop, which is vectorised."""
    if len(products) == len(targets):
        for k in range(len(targets)):
            residuals[k] = targets[k] - products[k]
    else:
        for k in range(len(targets)):
            residuals[k] = targets[k] - products[k >> 1]


@compiled(_nrt=False, inline="always")
def _start(
    kernel: KernelRows, totals: np.ndarray, dual: Dual, products: np.ndarray, cache: Cache, scratch: Scratch
) -> bool:
    """Give each side its total, as `starts.cold_start` does. False if the cache has no room for those rows."""
    size = len(dual.coefficients)
    shift = size // len(products) - 1
    smo.fill_sides(scratch.everyone[:size], totals, dual)
    count = 0
    for k in range(size):
        scratch.places[count] = k >> shift
        scratch.changes[count] = dual.coefficients[k]
        count += 1 if dual.coefficients[k] else 0
        if count == BLOCK_ROWS or k == size - 1:
            if not _fetch(kernel, count, cache, scratch):
                return False
            stored.add_weighted_rows(cache.wanted.kept, scratch.slots[:count], scratch.changes[:count], 0, products)
            count = 0
    return True


@compiled(_nrt=False, inline="always")
def _adopt(kernel: KernelRows, rows: np.ndarray, cache: Cache) -> None:
    """Make `rows` those of the cache."""
    is_same = cache.counts[0] == len(rows)
    for row in range(len(rows)):
        is_same &= cache.rows[row] == rows[row]
        cache.rows[row] = rows[row]
    if is_same:
        return
    cache.counts[0] = len(rows)
    cache.counts[1] = 0
    for row in range(len(rows)):
        cache.slots[row] = -1
    if not len(kernel.stored):
        tiles.fill_panels(kernel.table, rows, cache.panels[: _panels_in_use(cache)])


@compiled(_nrt=False, inline="always")
def _panels_in_use(cache: Cache) -> int:
    return -(-cache.counts[0] // simd.width(cache.tile))


@compiled(_nrt=False)
def _fetch(kernel: KernelRows, count: int, cache: Cache, scratch: Scratch) -> bool:
    """Fill `scratch.slots` with where the kernel rows of the first `count` places are. False if there is no room."""
    kept = cache.wanted.kept
    arrived = cache.counts[1]
    absent = 0
    for s, place in enumerate(scratch.places[:count]):
        if cache.slots[place] < 0:
            if arrived + absent == len(kept):
                cache.counts[0] = 0  # Some slots were promised, and will not be filled.
                return False
            cache.slots[place] = arrived + absent
            scratch.missing[absent] = cache.rows[place]
            absent += 1
        scratch.slots[s] = cache.slots[place]
    cache.counts[1] += absent
    missing = scratch.missing[:absent]
    if len(kernel.stored):
        stored.gather_rows(kernel.stored, missing, cache.rows[: cache.counts[0]], kept[arrived:])
    elif absent:
        panels = cache.panels[: _panels_in_use(cache)]
        tiles.sweep(kernel.table, missing, arrived, panels, 0, kept[:0], cache.wanted, cache.tile)
    return True
