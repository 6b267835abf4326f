"""Which variables violate the optimality conditions, and which of them the next round works on."""

from typing import NamedTuple

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.exact import smo
from mailmargin.svm.exact.smo import Dual

# The share of the violation that a round leaves in its block. Going further is wasted, since the rest will move.
BLOCK_REDUCTION = 0.1
# SMO steps in one round, for each variable of its block.
STEPS_A_BLOCK_ROW = 20
# Halvings in the search for the worst violators, after which those that still cannot be told apart are ties.
_MOST_HALVINGS = 30
# The share of the violators that may come from among near ties, in their own order.
_NEAR_TIES = 0.25
# A prime, by which a walk through the last working set visits each of its places once.
_STRIDE = 7919


class Extremes(NamedTuple):
    """The arrays that `find_extremes` fills, and what it returns."""

    rising: np.ndarray
    falling: np.ndarray
    top: float  # The highest residual that can rise.
    bottom: float  # The lowest that can fall.

    @classmethod
    def of(cls, dual: Dual) -> "Extremes":
        rising, falling = np.empty((2, len(dual.lower)))
        return cls(rising, falling, *find_extremes(dual, rising, falling))

    @property
    def violation(self) -> float:
        return self.top - self.bottom

    def unsettled(self) -> np.ndarray:
        """False for a variable at a bound that has no partner to leave it with."""
        return (self.rising >= self.bottom) | (self.falling >= -self.top)


@compiled(_nrt=False)
def find_extremes(dual: Dual, rising: np.ndarray, falling: np.ndarray) -> tuple[float, float]:
    """Fill in the residuals of the variables that can rise, and the negated residuals of those that can fall.

    Both arrays are [variables], and hold minus infinity elsewhere. With two sums, each side is measured from its own
    level, so that the two can be compared. Returns `Extremes.top` and `Extremes.bottom`.
    """
    coefficients, residuals, lower, upper, two_sums = dual
    for k in range(len(rising)):
        residual = residuals[k]
        rising[k] = residual if coefficients[k] < upper[k] else -np.inf
        falling[k] = -residual if coefficients[k] > lower[k] else -np.inf
    top = -np.inf
    bottom = np.inf
    for side in range(2 if two_sums else 1):
        side_top = _highest(dual, side, rising)
        side_bottom = -_highest(dual, side, falling)
        if not two_sums:
            return side_top, side_bottom
        level = smo.middle(side_top, side_bottom)
        for k in range(len(rising)):
            shift = level if smo.side_of(dual, k) == side else 0.0
            rising[k] -= shift
            falling[k] += shift
        top = np.maximum(top, side_top - level)
        bottom = np.minimum(bottom, side_bottom - level)
    return top, bottom


@compiled(_nrt=False)
def _highest(dual: Dual, side: int, values: np.ndarray) -> float:
    """The largest of one side's `values`. They are compared as integers, since only that loop is vectorised."""
    nothing = smo.sortable(-np.inf)
    highest = nothing
    for k in range(len(values)):
        candidate = smo.sortable(values[k])
        highest = max(highest, candidate if smo.side_of(dual, k) == side else nothing)
    return smo.from_sortable(highest)


@compiled(_nrt=False)
def next_working_set(
    dual: Dual, extremes: Extremes, last: np.ndarray, most_carried: int, turn: int, chosen: np.ndarray
) -> int:
    """Fill `chosen` with free variables of the `last` set, then the worst violators. Returns how many it holds.

    Which are carried over, if there are too many, changes with `turn`. Spoils `extremes`.
    """
    rising, falling, top, bottom = extremes
    count = 0
    for step in range(len(last)):
        k = last[(turn + step) * _STRIDE % len(last)]
        is_free = dual.lower[k] < dual.coefficients[k] < dual.upper[k]
        # The variables that define the violation are chosen afresh, so that no round goes without them.
        if count < most_carried and is_free and rising[k] != top and falling[k] != -bottom:
            chosen[count] = k
            count += 1
            rising[k] = -np.inf
            falling[k] = -np.inf

    sides = 2 if dual.two_sums else 1
    each = (len(chosen) - count) // (2 * sides)
    for side in range(sides):
        risers = _pick_largest(dual, side, rising, bottom, top, chosen[count : count + each])
        for k in chosen[count : count + risers]:
            falling[k] = -np.inf  # A free variable could be chosen both ways.
        count += risers
        count += _pick_largest(dual, side, falling, -top, -bottom, chosen[count : count + each])
    return count


@compiled(_nrt=False)
def _pick_largest(dual: Dual, side: int, values: np.ndarray, floor: float, ceiling: float, places: np.ndarray) -> int:
    """Fill `places` with where one side's largest `values` above `floor` are. Returns how many there are.

    Counting is vectorised, so a few halvings of the range from `floor` to `ceiling` are quicker than a heap.
    """
    wanted = len(places)
    above_floor = _count_above(dual, side, values, floor)
    above_ceiling = 0
    for _ in range(_MOST_HALVINGS):
        is_close = above_ceiling > 0 and above_floor - above_ceiling <= _NEAR_TIES * wanted
        if above_floor <= wanted or above_ceiling == wanted or is_close:
            break
        halfway = floor / 2 + ceiling / 2
        above = _count_above(dual, side, values, halfway)
        if above > wanted:
            floor = halfway
            above_floor = above
        else:
            ceiling = halfway
            above_ceiling = above

    count = 0
    ties_left = wanted - above_ceiling
    floor = floor if ties_left else ceiling
    for k in range(len(values)):
        if values[k] > floor and smo.side_of(dual, k) == side:
            places[count] = k
            count += 1
            ties_left -= 0 if values[k] > ceiling else 1
            floor = floor if ties_left else ceiling
            if count == wanted:
                break
    return count


@compiled(_nrt=False)
def _count_above(dual: Dual, side: int, values: np.ndarray, limit: float) -> int:
    count = 0
    for k in range(len(values)):
        count += 1 if (values[k] > limit) & (smo.side_of(dual, k) == side) else 0
    return count
