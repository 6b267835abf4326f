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


class SplitSearch(NamedTuple):
    """Settings and working space that last for a whole tree."""

    min_leaf: float
    sets_the_average: np.ndarray  # For each attribute. One with very many levels has a misleadingly high gain.
    bits_of_whole: np.ndarray  # n log2 n, since most weights are counts.
    lines: np.ndarray
    candidates: np.ndarray  # Attribute, gain, gain ratio and threshold.


def split_search(data: Binned, min_leaf: float) -> SplitSearch:
    rows = len(data.labels)
    few_levels = data.level_counts < 0.3 * rows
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
    """(splits tried, bits left, sum of w log w over the branches, threshold) for a branch a level."""
    large, left, spread = 0, 0.0, 0.0
    for at in range(count):
        large += lines[at, 1] + lines[at, 2] > min_leaf - SLACK
        left += _information(lines[at, 1], lines[at, 2], table)
        spread += _bits(lines[at, 1] + lines[at, 2], table)
    return int(large >= 2), left, spread, np.nan


@compiled
def _by_threshold(
    lines: np.ndarray, count: int, negative: float, positive: float, min_leaf: float, table: np.ndarray
) -> tuple[int, float, float, float]:
    """The same for the best cut in two. Each side needs a twentieth of the rows, but never more than 25."""
    known = negative + positive
    least = max(min_leaf, min(0.05 * known, 25.0)) - SLACK
    tried, left, best_below, threshold = 0, np.inf, 0.0, 0.0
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
                left, best_below, threshold = bits, below, middle if middle < lines[at + 1, 0] else lines[at, 0]
    return tried, left, _bits(best_below, table) + _bits(known - best_below, table), threshold


@compiled
def best_split(data: Binned, tally: Tally, negative: float, positive: float, search: SplitSearch) -> tuple[int, float]:
    """(attribute, threshold) for a node with these class weights, or NO_SPLIT as the attribute."""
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
            gains += gain * sets_the_average[attribute]
            averaged += sets_the_average[attribute]
    best, best_ratio, best_threshold = NO_SPLIT, 0.0, 0.0
    for at in range(found if averaged else 0):
        if candidates[at, 1] >= gains / averaged - 1e-3 and candidates[at, 2] > best_ratio + SLACK:
            best, best_ratio, best_threshold = int(candidates[at, 0]), candidates[at, 2], candidates[at, 3]
    return best, best_threshold
