"""Class weights by attribute value, from which C4.5 chooses a split and RIPPER a condition.

Each distinct non-zero (attribute, value) is a bin, numbered in order with unknown values last. A tally lists the bins
that some rows occupy, so nothing is sorted after the start, and a word that is absent costs nothing.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mailmargin.support.jit import compiled

NO_WEIGHT = 1e-7  # Above the rounding that subtraction leaves, and below any weight that could matter.


class Binned(NamedTuple):
    starts: np.ndarray  # Row r occupies bins[starts[r] : starts[r + 1]].
    bins: np.ndarray
    labels: np.ndarray  # 0 or 1 for each row.
    bin_attribute: np.ndarray  # The attribute and the value that each bin stands for.
    bin_value: np.ndarray
    level_counts: np.ndarray  # For each attribute; 0 unless it is nominal.


class Tally(NamedTuple):
    bins: np.ndarray  # Ascending.
    weights: np.ndarray  # [bins, 2]: the weight of class 0 and of class 1.


def bin_rows(matrix: sparse.csr_array, truth: np.ndarray, level_counts: np.ndarray) -> Binned:
    values = np.unique(matrix.data)
    spread = max(len(values), 1)
    keys = matrix.indices.astype(np.int64) * spread + np.searchsorted(values, matrix.data)
    distinct, bins = np.unique(keys, return_inverse=True)
    return Binned(
        starts=matrix.indptr.astype(np.int64),
        bins=bins.astype(np.uint32),
        labels=truth.astype(np.uint8),
        bin_attribute=(distinct // spread).astype(np.int32),
        bin_value=values[distinct % spread],
        level_counts=level_counts,
    )


@compiled
def class_weights(labels: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The total weight of class 0 and of class 1. `rows` and `weights` are [chosen]; `labels` is [all rows]."""
    negative = positive = 0.0
    for at in range(len(rows)):
        if labels[rows[at]]:
            positive += weights[at]
        else:
            negative += weights[at]
    return negative, positive


@compiled
def tally_rows(data: Binned, rows: np.ndarray, weights: np.ndarray, among: np.ndarray, scratch: np.ndarray) -> Tally:
    """Tally `rows` [chosen], each counting as its entry of `weights` [chosen].

    `among` is ascending, and holds every bin that those rows occupy. `scratch` [bins, 2] is zero before and after.
    """
    starts, bins = data.starts, data.bins
    entries = 0
    for at in range(len(rows)):
        row = rows[at]
        label, weight = data.labels[row], weights[at]
        entries += starts[row + 1] - starts[row]
        for entry in range(starts[row], starts[row + 1]):
            scratch[bins[entry], label] += weight
    room = min(entries, len(among))
    found, found_weights = np.empty(room, np.uint32), np.empty((room, 2))
    count = 0
    for place in among:
        if scratch[place, 0] + scratch[place, 1] > 0 and count < room:
            found[count] = place
            found_weights[count, 0] = scratch[place, 0]
            found_weights[count, 1] = scratch[place, 1]
            scratch[place, 0] = scratch[place, 1] = 0.0
            count += 1
    return Tally(found[:count], found_weights[:count])


@compiled
def subtract(whole: Tally, part: Tally) -> Tally:
    """The tally of the rows that are not in `part`. It overwrites the arrays of `whole`, and returns views of them."""
    bins, weights = whole
    count = taken = 0
    for at in range(len(bins)):
        negative, positive = weights[at, 0], weights[at, 1]
        if taken < len(part.bins) and part.bins[taken] == bins[at]:
            negative, positive = negative - part.weights[taken, 0], positive - part.weights[taken, 1]
            taken += 1
        if negative != 0 or positive != 0:
            bins[count] = bins[at]
            weights[count, 0] = negative
            weights[count, 1] = positive
            count += 1
    return Tally(bins[:count], weights[:count])


@compiled(inline="always")
def read_attribute(
    bin_attribute: np.ndarray,
    bin_value: np.ndarray,
    bins: np.ndarray,
    weights: np.ndarray,
    start: int,
    negative: float,
    positive: float,
    lines: np.ndarray,
) -> tuple[int, int, float, float]:
    """Fill `lines` with (value, class 0, class 1) for the attribute at `start` of a tally, ascending and with zero.

    `bin_attribute` and `bin_value` are [all bins], `bins` and `weights` are a `Tally`, and `lines` is [rows + 1, 3].
    `negative` and `positive` weigh all the tallied rows. Returns where the next attribute starts, the number of
    lines, and the weight of each class among the rows whose value is known.
    """
    attribute = bin_attribute[bins[start]]
    zero_negative, zero_positive = negative, positive
    end = start
    while end < len(bins) and bin_attribute[bins[end]] == attribute:
        zero_negative -= weights[end, 0]
        zero_positive -= weights[end, 1]
        end += 1
    zero_due = zero_negative + zero_positive > NO_WEIGHT
    count = 0
    for at in range(start, end + 1):
        value = bin_value[bins[at]] if at < end else np.inf
        if zero_due and value > 0:
            lines[count, 0], lines[count, 1], lines[count, 2] = 0.0, zero_negative, zero_positive
            count += 1
            zero_due = False
        if np.isnan(value):
            negative -= weights[at, 0]
            positive -= weights[at, 1]
        elif at < end and weights[at, 0] + weights[at, 1] > NO_WEIGHT:
            lines[count, 0], lines[count, 1], lines[count, 2] = value, weights[at, 0], weights[at, 1]
            count += 1
    return end, count, negative, positive
