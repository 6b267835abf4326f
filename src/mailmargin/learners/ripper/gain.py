"""The next condition of a rule: the one with the most information gain, as Quinlan's FOIL measures it."""

import math

import numpy as np

from mailmargin.learners.conditions import Test
from mailmargin.learners.tallies import NO_WEIGHT, Binned, Tally, read_attribute
from mailmargin.support.jit import compiled

NO_CONDITION = -1
_LEAST_GAIN = 1e-9  # In nats. A smaller lead is a tie, and the earlier condition keeps its place.

# Plain numbers, for compiled code.
_AT_MOST = int(Test.AT_MOST)
_ABOVE = int(Test.ABOVE)
_EQUAL = int(Test.EQUAL)


@compiled
def best_condition(
    data: Binned, tally: Tally, totals: tuple[float, float], allowed: np.ndarray, min_cover: float, lines: np.ndarray
) -> tuple[int, int, float]:
    """(attribute, test, value) of the best condition on the tallied rows, whose classes weigh `totals`.

    `allowed` [attributes, tests] says what may be asked. `lines` [rows + 1, 3] is working space for `read_attribute`.
    """
    bins, weights = tally
    bin_attribute, bin_value, level_counts = data.bin_attribute, data.bin_value, data.level_counts
    negative, positive = totals
    precision = (positive + 1) / (negative + positive + 1)
    best = (NO_CONDITION, 0, 0.0)
    best_gain = _LEAST_GAIN
    start = 0
    while start < len(bins):
        attribute = bin_attribute[bins[start]]
        start, count, known_negative, known_positive = read_attribute(
            bin_attribute, bin_value, bins, weights, start, negative, positive, lines
        )
        first, last = (_EQUAL, _EQUAL) if level_counts[attribute] else (_AT_MOST, _ABOVE)
        low_negative = low_positive = 0.0
        for at in range(count):
            low_negative += lines[at, 1]
            low_positive += lines[at, 2]
            for test in range(first, last + 1):
                if test == _EQUAL:
                    wrong, right = lines[at, 1], lines[at, 2]
                elif test == _AT_MOST:
                    wrong, right = low_negative, low_positive
                else:
                    wrong, right = known_negative - low_negative, known_positive - low_positive
                better = (right + 1) / ((right + wrong + 1) * precision)
                # log x <= x - 1 spares the logarithm of nearly every condition.
                if right * (better - 1) > best_gain and right > min_cover - NO_WEIGHT and allowed[attribute, test]:
                    gain = right * math.log(better)
                    if gain > best_gain and wrong < negative - NO_WEIGHT:
                        # The cut lies midway to the next value, which serves new rows on both sides equally.
                        value = lines[at, 0]
                        if test != _EQUAL and at + 1 < count and value / 2 + lines[at + 1, 0] / 2 < lines[at + 1, 0]:
                            value = value / 2 + lines[at + 1, 0] / 2
                        best = (attribute, test, value)
                        best_gain = gain + _LEAST_GAIN
    return best
