"""The compiled steps of the exact solver: choosing a working set, and SMO inside it.

A row can rise while its coefficient is below `upper`, and fall while it is above `lower`. The coefficients are
optimal when no row that can rise has a higher residual than one that can fall; the excess is called the gap.
"""

from typing import Any, NamedTuple

import numpy as np

from mailmargin.support.jit import compiled

# A float's lowest bits carry its index, so an arg-max is an integer maximum. A block has at most 4,096 rows.
_INDEX_MASK = (1 << 12) - 1
_MAGNITUDE = (1 << 63) - 1
_NO_KEY = -_MAGNITUDE
_FLATTEST = 1e-290  # Stands in for a curvature that is not positive, and sends the step to a bound.


class Dual(NamedTuple):
    """The solver's variables for some rows. A residual is a row's sign less its margin without the intercept."""

    coefficients: np.ndarray
    residuals: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def at_zero(cls, signs: np.ndarray, costs: np.ndarray) -> "Dual":
        return cls(np.zeros(len(signs)), signs.copy(), np.minimum(signs * costs, 0), np.maximum(signs * costs, 0))

    def take(self, places: np.ndarray) -> "Dual":
        return Dual(self.coefficients[places], self.residuals[places], self.lower[places], self.upper[places])

    def free(self) -> np.ndarray:
        return (self.lower < self.coefficients) & (self.coefficients < self.upper)


@compiled(_nrt=False, forceinline=True)
def _bits(value: float) -> Any:
    return np.float64(value).view(np.int64)


@compiled(_nrt=False, forceinline=True)
def _key(value: float, index: int) -> int:
    """An integer that sorts as `value` does, to 12 digits, and remembers `index`."""
    bits = _bits(value)
    return (bits ^ ((bits >> 63) & _MAGNITUDE)) & ~_INDEX_MASK | index


@compiled(_nrt=False, fastmath={"contract"})
def optimise_block(block: np.ndarray, dual: Dual, enough: float, most_steps: int, scratch: np.ndarray) -> int:
    """Take second-order SMO steps (Fan, Chen and Lin 2005) until the gap is at most `enough`, and count them."""
    coefficients, residuals, lower, upper = dual
    size, diagonal, cannot_rise, cannot_fall = len(coefficients), scratch[0], scratch[1], scratch[2]
    highest = _NO_KEY
    for k in range(size):
        diagonal[k] = block[k, k]
        cannot_rise[k] = 0.0 if coefficients[k] < upper[k] else np.inf
        cannot_fall[k] = 0.0 if coefficients[k] > lower[k] else np.inf
        highest = max(highest, _key(residuals[k] - cannot_rise[k], k))
    for steps in range(most_steps):
        i = highest & _INDEX_MASK
        top, row_i, own, best, violators = residuals[i] - cannot_rise[i], block[i], diagonal[i], _NO_KEY, 0
        for k in range(size):
            excess = top - (residuals[k] + cannot_fall[k])
            curvature = own + diagonal[k] - 2.0 * row_i[k]
            curvature = curvature if curvature > _FLATTEST else _FLATTEST
            # A float's bits are close to its logarithm, so this ranks excess^2 / curvature without dividing.
            gain = _bits(excess) - (_bits(curvature) >> 1)
            best = max(best, gain & ~_INDEX_MASK | k if excess > 0.25 * enough else _NO_KEY)
            violators += excess > enough
        if violators == 0:
            return steps
        j = best & _INDEX_MASK
        row_j, room_i, room_j = block[j], upper[i] - coefficients[i], coefficients[j] - lower[j]
        step = min((top - residuals[j]) / max(own + diagonal[j] - 2.0 * row_i[j], _FLATTEST), min(room_i, room_j))
        coefficients[i] = upper[i] if step == room_i else min(coefficients[i] + step, upper[i])
        coefficients[j] = lower[j] if step == room_j else max(coefficients[j] - step, lower[j])
        cannot_rise[i], cannot_fall[i] = 0.0 if coefficients[i] < upper[i] else np.inf, 0.0
        cannot_fall[j], cannot_rise[j] = 0.0 if coefficients[j] > lower[j] else np.inf, 0.0
        highest = _NO_KEY
        for k in range(size):
            residuals[k] -= step * (np.float64(row_i[k]) - row_j[k])
            highest = max(highest, _key(residuals[k] - cannot_rise[k], k))
    return most_steps


@compiled(_nrt=False)
def mark_movable(dual: Dual, rising: np.ndarray, falling: np.ndarray) -> None:
    """Fill in the residuals of the rows that can rise, and the negated residuals of those that can fall."""
    for k in range(len(rising)):
        rising[k] = dual.residuals[k] if dual.coefficients[k] < dual.upper[k] else -np.inf
        falling[k] = -dual.residuals[k] if dual.coefficients[k] > dual.lower[k] else -np.inf


@compiled(_nrt=False)
def largest(values: np.ndarray, floor: float, heap: np.ndarray, places: np.ndarray) -> None:
    """Fill `places` with where the largest values above `floor` are, or with -1 if there are too few."""
    size = len(places)
    for at in range(size):
        heap[at], places[at] = floor, -1
    for k in range(len(values)):
        if values[k] > floor:
            at, child = 0, 1
            while child < size:
                child += child + 1 < size and heap[child + 1] < heap[child]
                if heap[child] >= values[k]:
                    break
                heap[at], places[at] = heap[child], places[child]
                at, child = child, 2 * child + 1
            heap[at], places[at] = values[k], k
            floor = heap[0]
