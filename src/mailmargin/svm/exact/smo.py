"""The compiled steps of the exact solver: SMO inside a working set.

A variable's residual is the objective's gradient: its target, less its row's margin without the intercept. A variable
can rise while it is below `upper`, and fall while it is above `lower`. The coefficients are optimal when none that can
rise has a higher residual than one that can fall. The largest excess is the violation (of the KKT conditions). With
two sums, only variables of the same side are compared.
"""

from typing import Any, NamedTuple

import numpy as np

from mailmargin.support.jit import compiled

# Variables in a block. Their numbers fit in a float's lowest bits, so an arg-max is an integer maximum.
_LARGEST_BLOCK = 1 << 12
_INDEX_MASK = _LARGEST_BLOCK - 1
# All the bits of a float64 but its sign.
_MAGNITUDE = (1 << 63) - 1
# Below every key.
_NO_KEY = -_MAGNITUDE
# Stands in for a curvature that is not positive, and sends the step to a bound.
_FLATTEST = 1e-290
# The share of the wanted violation below which a pair is not worth a step.
_NEGLIGIBLE = 0.25
# The share of `tol` that a block aims for, which leaves room for rounding.
AIM = 0.8
# Rows of the scratch that `take_steps` needs: each side's variables that cannot rise and fall, then the diagonal.
SCRATCH_ROWS = 5


class Dual(NamedTuple):
    """The solver's state for some variables. Each array is [variables]."""

    coefficients: np.ndarray
    residuals: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    two_sums: bool

    def take(self, places: np.ndarray) -> "Dual":
        return Dual(
            self.coefficients[places], self.residuals[places], self.lower[places], self.upper[places], self.two_sums
        )

    def free(self) -> np.ndarray:
        return (self.lower < self.coefficients) & (self.coefficients < self.upper)


def optimise_block(block: np.ndarray, dual: Dual, enough: float, most_steps: int) -> int:
    """`take_steps`, with scratch of its own."""
    return take_steps(block, dual, enough, most_steps, np.empty((SCRATCH_ROWS, len(block))))


@compiled(_nrt=False, forceinline=True)
def _bits(value: float) -> Any:
    return np.float64(value).view(np.int64)


@compiled(_nrt=False, forceinline=True)
def sortable(value: float) -> Any:
    """An integer that sorts as `value` does."""
    bits = _bits(value)
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@compiled(_nrt=False, forceinline=True)
def from_sortable(bits: int) -> Any:
    return np.int64(bits ^ ((bits >> 63) & _MAGNITUDE)).view(np.float64)


@compiled(_nrt=False, forceinline=True)
def _key(value: float, index: int) -> int:
    """An integer that sorts as `value` does, to 12 digits, and remembers `index`."""
    return sortable(value) & ~_INDEX_MASK | index


@compiled(_nrt=False, forceinline=True)
def side_of(dual: Dual, k: int) -> int:
    """Which sum variable k is part of: 1 for the negative side of a problem with two, else 0."""
    return 1 if dual.two_sums and dual.upper[k] <= 0 else 0


@compiled(_nrt=False, fastmath={"contract"})
def take_steps(block: np.ndarray, dual: Dual, enough: float, most_steps: int, scratch: np.ndarray) -> int:
    """Improve `dual` by second-order SMO (Fan, Chen and Lin 2005), until its violation is at most `enough`.

    `block` [variables or more, variables or more] is the kernel among the variables, and `scratch` is
    [SCRATCH_ROWS, variables or more]. Returns the steps taken. With two sums, the sides take turns.
    """
    coefficients, residuals, lower, upper, two_sums = dual
    size = len(coefficients)
    sides = 2 if two_sums else 1
    diagonal = scratch[SCRATCH_ROWS - 1]
    for k in range(size):
        diagonal[k] = block[k, k]
    # A barrier is 0 or infinity. Adding it rules a variable out with no branch, so the loops are vectorised.
    for side in range(sides):
        for k in range(size):
            belongs = side_of(dual, k) == side
            scratch[2 * side, k] = 0.0 if belongs and coefficients[k] < upper[k] else np.inf
            scratch[2 * side + 1, k] = 0.0 if belongs and coefficients[k] > lower[k] else np.inf

    steps = 0
    side = 0
    settled_sides = 0
    highest = _NO_KEY
    while steps < most_steps and settled_sides < sides:
        rise_barrier = scratch[2 * side]
        fall_barrier = scratch[2 * side + 1]
        side = (side + 1) % sides
        if highest == _NO_KEY:
            for k in range(size):
                highest = max(highest, _key(residuals[k] - rise_barrier[k], k))
        i = highest & _INDEX_MASK
        highest = _NO_KEY

        top = residuals[i] - rise_barrier[i]
        row_i = block[i]
        own = diagonal[i]
        best = _NO_KEY
        violators = 0
        for k in range(size):
            excess = top - (residuals[k] + fall_barrier[k])
            curvature = own + diagonal[k] - 2.0 * row_i[k]
            curvature = curvature if curvature > _FLATTEST else _FLATTEST
            # A float's bits are close to its logarithm, so this ranks excess^2 / curvature without dividing.
            gain = _bits(excess) - (_bits(curvature) >> 1)
            best = max(best, gain & ~_INDEX_MASK | k if excess > _NEGLIGIBLE * enough else _NO_KEY)
            violators += 1 if excess > enough else 0
        if violators == 0:
            settled_sides += 1
            continue
        j = best & _INDEX_MASK

        row_j = block[j]
        room_i = upper[i] - coefficients[i]
        room_j = coefficients[j] - lower[j]
        unbounded_step = (top - residuals[j]) / max(own + diagonal[j] - 2.0 * row_i[j], _FLATTEST)
        step = min(unbounded_step, min(room_i, room_j))
        coefficients[i] = upper[i] if step == room_i else min(coefficients[i] + step, upper[i])
        coefficients[j] = lower[j] if step == room_j else max(coefficients[j] - step, lower[j])
        rise_barrier[i] = 0.0 if coefficients[i] < upper[i] else np.inf
        fall_barrier[i] = 0.0
        rise_barrier[j] = 0.0
        fall_barrier[j] = 0.0 if coefficients[j] > lower[j] else np.inf
        next_barrier = scratch[2 * side]
        for k in range(size):
            residuals[k] -= step * (np.float64(row_i[k]) - row_j[k])
            highest = max(highest, _key(residuals[k] - next_barrier[k], k))
        steps += 1
        settled_sides = 0
    return steps


@compiled(_nrt=False)
def summarise(dual: Dual) -> tuple[float, float, float]:
    """(violation, intercept, half-width), as `KernelSolution` has them.

    Each side has a level: the mean residual of its free variables or, with none, the middle of the levels that are
    optimal. The intercept is halfway between the two sides' levels.
    """
    coefficients, residuals, lower, upper, two_sums = dual
    violation = 0.0
    first_level = 0.0
    level = 0.0
    for side in range(2 if two_sums else 1):
        top = -np.inf
        bottom = np.inf
        free_total = 0.0
        free_count = 0
        for k in range(len(coefficients)):
            can_rise = side_of(dual, k) == side and coefficients[k] < upper[k]
            can_fall = side_of(dual, k) == side and coefficients[k] > lower[k]
            if can_rise:
                top = max(top, residuals[k])
            if can_fall:
                bottom = min(bottom, residuals[k])
            if can_rise and can_fall:
                free_total += residuals[k]
                free_count += 1
        violation = max(violation, top - bottom)
        level = free_total / free_count if free_count else middle(top, bottom)
        if side == 0:
            first_level = level
    return violation, (first_level + level) / 2, (first_level - level) / 2


@compiled(_nrt=False, forceinline=True)
def middle(top: float, bottom: float) -> float:
    """Halfway between the highest residual that can rise and the lowest that can fall. Either may not exist."""
    if top == -np.inf:
        return 0.0 if bottom == np.inf else bottom
    return top if bottom == np.inf else (top + bottom) / 2


@compiled(_nrt=False)
def fill_sides(order: np.ndarray, totals: np.ndarray, dual: Dual) -> None:
    """Give `dual` feasible coefficients: put variables at their bounds, in `order`, until each side has its total."""
    positive_left = totals[0]
    negative_left = totals[1]
    for k in order:
        rise = min(dual.upper[k], positive_left)
        fall = min(-dual.lower[k], negative_left)
        dual.coefficients[k] = rise - fall
        positive_left -= rise
        negative_left -= fall
