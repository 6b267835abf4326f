"""Which variables violate the optimality conditions, and which of them the next round works on."""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.svm.exact import smo
from mailmargin.svm.exact.smo import Dual


class Extremes(NamedTuple):
    """The arrays of `smo.mark_movable`. With two sums, each side is measured from its own level."""

    rising: np.ndarray
    falling: np.ndarray
    top: float  # The highest residual that can rise.
    bottom: float  # The lowest that can fall.

    @classmethod
    def of(cls, dual: Dual) -> "Extremes":
        rising, falling = np.empty((2, len(dual.lower)))
        smo.mark_movable(dual, rising, falling)
        if dual.two_sums:
            smo.centre_sides(dual, rising, falling)
        return cls(rising, falling, float(rising.max()), -float(falling.max()))

    @property
    def violation(self) -> float:
        return self.top - self.bottom

    def unsettled(self) -> np.ndarray:
        """False for a variable at a bound that has no partner to leave it with."""
        return (self.rising >= self.bottom) | (self.falling >= -self.top)


def next_working_set(
    dual: Dual, extremes: Extremes, last: np.ndarray, size: int, draw: np.random.Generator
) -> np.ndarray:
    """The `last` set's free variables, up to half of `size`, then the worst violators. Spoils `extremes`."""
    rising, falling, top, bottom = extremes
    # The variables that define the violation are chosen afresh, so that no round goes without them.
    is_worst = (rising[last] == top) | (falling[last] == -bottom)
    carried = last[dual.take(last).free() & ~is_worst]
    if len(carried) > size // 2:
        carried = draw.permutation(carried)[: size // 2]
    rising[carried] = -math.inf
    falling[carried] = -math.inf

    sides = [dual.upper > 0, dual.upper <= 0] if dual.two_sums else [None]
    heap = np.empty((size - len(carried)) // (2 * len(sides)))
    chosen = [carried]
    for side in sides:
        for values, floor in ((rising, bottom), (falling, -top)):
            places = np.empty(len(heap), np.intp)
            smo.largest(values if side is None else np.where(side, values, -math.inf), floor, heap, places)
            chosen.append(places[places >= 0])
            falling[chosen[-1]] = -math.inf  # A free variable could be chosen both ways.
    return np.sort(np.concatenate(chosen))
