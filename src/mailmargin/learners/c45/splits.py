"""The choice of a node's test: the best gain ratio among the attributes of at least average gain.

A continuous attribute is cut where its gain is greatest, and pays log2(cuts tried) bits for the choice (Quinlan,
"Improved use of continuous attributes in C4.5", 1996). Gain counts only the rows whose value is known.
"""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.learners.tallies import Binned, Tally, read_attribute
from mailmargin.support.jit import compiled

SLACK = 1e-6  # Differences below this are ties, and the earlier candidate keeps its place.
NO_SPLIT = -1

# Quinlan's own values.
_LEAST_SIDE_SHARE = 0.05  # Of the rows, which each side of a cut must have...
_LEAST_SIDE_CAP = 25.0  # ...but never more rows than this.
_MANY_LEVELS = 0.3  # Levels a row, from which an attribute is left out of the average gain.


class SplitSearch(NamedTuple):
    """Settings and working space that last for a whole tree."""

    min_leaf: float
    sets_the_average: np.ndarray  # For each attribute. One with very many levels has a misleadingly high gain.
    bits_of_whole: np.ndarray  # n log2 n, since most weights are counts.
    lines: np.ndarray  # [rows + 1, 3], for `read_attribute`.
    candidates: np.ndarray  # [attributes, 4]: attribute, gain, gain ratio and threshold.


def split_search(data: Binned, min_leaf: float) -> SplitSearch:
    rows = len(data.labels)
    few_levels = data.level_counts < _MANY_LEVELS * rows
    counts = np.arange(rows + 1.0)
    return SplitSearch(
        min_leaf=float(min_leaf),
        sets_the_average=few_levels | ~few_levels.any(),
        bits_of_whole=counts * np.log2(np.maximum(counts, 1)),
        lines=np.empty((rows + 1, 3)),
        candidates=np.empty((len(few_levels), 4)),
    )


@compiled
def _bits(weight: float, table: np.ndarray) -> float:
    """w log2 w. `table` [rows + 1] has it ready for whole numbers."""
    whole = np.uint64(abs(weight))
    if whole == weight and whole < len(table):
        return table[whole]
    return weight * math.log2(weight) if weight > SLACK else 0.0


@compiled
def _information(negative: float, positive: float, table: np.ndarray) -> float:
    """The bits that name the class of every row."""
    return _bits(negative + positive, table) - _bits(negative, table) - _bits(positive, table)


@compiled
def _by_level(lines: np.ndarray, count: int, min_leaf: float, table: np.ndarray) -> tuple[int, float, float, float]:
    """Judge a split with a branch for each nominal level, in the first `count` of `lines` (see `read_attribute`).

    Returns (splits tried, bits still needed after it, sum of w log2 w over its branches, threshold).
    """
    large_branches = 0
    left = spread = 0.0
    for at in range(count):
        if lines[at, 1] + lines[at, 2] > min_leaf - SLACK:
            large_branches += 1
        left += _information(lines[at, 1], lines[at, 2], table)
        spread += _bits(lines[at, 1] + lines[at, 2], table)
    tried = 1 if large_branches >= 2 else 0
    return tried, left, spread, np.nan


@compiled
def _by_threshold(
    lines: np.ndarray, count: int, negative: float, positive: float, min_leaf: float, table: np.ndarray
) -> tuple[int, float, float, float]:
    """Judge the best cut of a continuous attribute in two. It takes and returns what `_by_level` does."""
    known = negative + positive
    least = max(min_leaf, min(_LEAST_SIDE_SHARE * known, _LEAST_SIDE_CAP)) - SLACK
    tried = 0
    left = np.inf
    best_below = threshold = 0.0
    low_negative = low_positive = 0.0
    for at in range(count - 1):
        low_negative += lines[at, 1]
        low_positive += lines[at, 2]
        below = low_negative + low_positive
        if below > least and known - below > least:
            tried += 1
            bits = _information(low_negative, low_positive, table)
            bits += _information(negative - low_negative, positive - low_positive, table)
            if bits < left - SLACK * known:
                middle = lines[at, 0] / 2 + lines[at + 1, 0] / 2
                left = bits
                best_below = below
                threshold = middle if middle < lines[at + 1, 0] else lines[at, 0]  # Rounding can reach the upper value.
    return tried, left, _bits(best_below, table) + _bits(known - best_below, table), threshold


@compiled
def best_split(data: Binned, tally: Tally, negative: float, positive: float, search: SplitSearch) -> tuple[int, float]:
    """(attribute, threshold) for a node with these class weights, or NO_SPLIT as the attribute.

    It overwrites `search.lines` and `search.candidates`.
    """
    min_leaf, sets_the_average, table, lines, candidates = search
    bins, weights = tally
    bin_attribute, bin_value, level_counts = data.bin_attribute, data.bin_value, data.level_counts
    total = negative + positive
    start = found = averaged = 0
    gains = 0.0
    while start < len(bins):
        attribute = bin_attribute[bins[start]]
        start, count, known_negative, known_positive = read_attribute(
            bin_attribute, bin_value, bins, weights, start, negative, positive, lines
        )
        if level_counts[attribute]:
            tried, left, spread, threshold = _by_level(lines, count, min_leaf, table)
        else:
            tried, left, spread, threshold = _by_threshold(
                lines, count, known_negative, known_positive, min_leaf, table
            )
        if not tried:
            continue
        gain = _information(known_negative, known_positive, table) - left
        gain = (gain - math.log2(tried) if tried > 1 else gain) / total
        if gain > SLACK or level_counts[attribute]:
            unknown = total - known_negative - known_positive
            ratio = gain * total / (_bits(total, table) - spread - _bits(unknown, table))
            candidates[found, 0], candidates[found, 1] = attribute, gain
            candidates[found, 2], candidates[found, 3] = ratio, threshold
            found += 1
            if sets_the_average[attribute]:
                gains += gain
                averaged += 1
    best, best_ratio, best_threshold = NO_SPLIT, 0.0, 0.0
    for at in range(found if averaged else 0):
        if candidates[at, 1] >= gains / averaged - 1e-3 and candidates[at, 2] > best_ratio + SLACK:
            best, best_ratio, best_threshold = int(candidates[at, 0]), candidates[at, 2], candidates[at, 3]
    return best, best_threshold
