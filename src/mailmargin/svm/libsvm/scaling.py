"""svm-scale: each feature's range mapped to [lower, upper], and the range file that repeats it on other data."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath
from mailmargin.support.threads import Threads, slices
from mailmargin.svm.libsvm.lines import MAX_INDEX, Lines
from mailmargin.svm.libsvm.parsing import read_text
from mailmargin.svm.libsvm.writing import CHUNK_PAIRS, format_lines, format_table

# Significant digits, as svm-scale writes them.
_DIGITS = 6
# Indices for each pair, up to which a table with an entry for every index is quicker than sorting.
_TABLE_ENTRIES_A_PAIR = 10
# Pieces of text that may wait in memory to be printed.
_MOST_WAITING = 16


class Span(NamedTuple):
    low: float
    high: float


class Scaling(NamedTuple):
    """Feature `indices[k]` goes from `lows[k]`..`highs[k]` to `target`. Features not listed are dropped."""

    target: Span
    indices: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    label_target: Span | None = None
    label_span: Span | None = None


def fit_scaling(data: Lines, target: Span, label_target: Span | None = None) -> Scaling:
    """Find each feature's range. A pair that is left out counts as zero, and a constant feature is dropped."""
    _check_targets(target, label_target)
    indices = _distinct(data.indices)
    slots = _slots(indices, data.indices)
    sometimes_absent = np.bincount(slots, minlength=len(indices)) < len(data.heads)
    lows = np.where(sometimes_absent, 0, np.inf)
    highs = np.where(sometimes_absent, 0, -np.inf)
    np.minimum.at(lows, slots, data.values)
    np.maximum.at(highs, slots, data.values)
    varies = lows < highs
    label_span = Span(data.heads.min(), data.heads.max()) if label_target else None
    return Scaling(target, indices[varies], lows[varies], highs[varies], label_target, label_span)


def unknown_features(data: Lines, scaling: Scaling) -> np.ndarray:
    """The indices in `data` that the scaling drops."""
    return np.setdiff1d(_distinct(data.indices), scaling.indices, assume_unique=True)


def scaled_text(data: Lines, scaling: Scaling) -> Iterator[bytes]:
    """The scaled lines, some at a time, because a zero that is no longer zero can make them far larger."""
    zeros = _stretch(np.zeros(len(scaling.indices)), scaling.lows, scaling.highs, scaling.target)
    pairs_a_line = np.count_nonzero(zeros) + len(data.values) / len(data.heads) + 1
    parts = slices(len(data.heads), int(CHUNK_PAIRS / pairs_a_line))

    def text_of(part: slice) -> bytes:
        lines = _scaled(data.take(np.arange(part.start, part.stop)), scaling, zeros)
        return b"".join(format_lines(lines, _DIGITS))

    with Threads() as threads:
        for wave in progress.track(slices(len(parts), min(2 * threads.count, _MOST_WAITING)), "Scaling"):
            yield from threads.map(text_of, parts[wave])


def _scaled(data: Lines, scaling: Scaling, zeros: np.ndarray) -> Lines:
    """`zeros` is what each feature's zero scales to."""
    slots = _slots(scaling.indices, data.indices)
    known = slots >= 0
    slots = slots[known]
    lines = data.line_numbers()[known]
    values = _stretch(data.values[known], scaling.lows[slots], scaling.highs[slots], scaling.target)
    if zeros.any():
        lines, slots, values = _with_absent_pairs(lines, slots, values, len(data.heads), zeros)
    written = values != 0
    starts = np.searchsorted(lines[written], np.arange(len(data.heads) + 1))
    labels = data.heads
    if scaling.label_target and scaling.label_span:
        labels = _stretch(labels, *scaling.label_span, scaling.label_target)
    return Lines(labels, starts, scaling.indices[slots[written]], values[written])


def format_ranges(scaling: Scaling) -> bytes:
    text = b""
    if scaling.label_target:
        text = b"y\n" + format_table(np.array([scaling.label_target, scaling.label_span]), "%.17g %.17g")
    features = np.column_stack([scaling.indices, scaling.lows, scaling.highs])
    return text + b"x\n%.17g %.17g\n" % scaling.target + format_table(features, "%d %.17g %.17g")


def read_ranges(path: StrPath) -> Scaling:
    words = read_text(path).lower().split()
    label_target = label_span = None
    try:
        if words[:1] == [b"y"]:
            label_target, label_span = (Span(*pair) for pair in _finite(words[1:5]).reshape(2, 2).tolist())
            words = words[5:]
        if words[:1] != [b"x"]:
            raise ValueError("no line that says x")
        target = Span(*_finite(words[1:3]).reshape(2).tolist())
        indices, lows, highs = _finite(words[3:]).reshape(-1, 3).T
        if (np.diff(indices, prepend=-1, append=MAX_INDEX + 1) <= 0).any() or (indices % 1).any():
            raise ValueError("indices out of order")
        if (lows > highs).any():
            raise ValueError("a range that runs backwards")
    except ValueError as error:
        raise InputError(f"{path} is not a whole range file. Write one with: mailmargin svm scale -s FILE") from error
    _check_targets(target, label_target)
    varies = lows < highs
    return Scaling(target, indices[varies].astype(np.int32), lows[varies], highs[varies], label_target, label_span)


def _finite(words: list[bytes]) -> np.ndarray:
    numbers = np.array([float(word) for word in words])
    if not np.isfinite(numbers).all():
        raise ValueError("NaN or infinity")
    return numbers


def _check_targets(*targets: Span | None) -> None:
    for target in targets:
        if target and not -math.inf < target.low < target.high < math.inf:
            raise InputError(f"The lower limit ({target.low:g}) must be below the upper ({target.high:g}), and finite.")


def _distinct(indices: np.ndarray) -> np.ndarray:
    if (largest := indices.max(initial=0)) > _TABLE_ENTRIES_A_PAIR * len(indices):
        return np.unique(indices)
    seen = np.zeros(largest + 1, np.bool_)
    seen[indices] = True
    return np.flatnonzero(seen).astype(np.int32)


def _slots(known: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Where each of `indices` is in the sorted `known`, or -1."""
    largest = max(known.max(initial=0), indices.max(initial=0))
    if largest > _TABLE_ENTRIES_A_PAIR * len(indices):
        slots = np.searchsorted(known, indices)
        return np.where(np.append(known, -1)[slots] == indices, slots, -1)
    table = np.full(largest + 1, -1)
    table[known] = np.arange(len(known))
    return table[indices]


def _stretch(values: np.ndarray, lows: np.ndarray | float, highs: np.ndarray | float, target: Span) -> np.ndarray:
    """In svm-scale's order of operations, so that the two round alike."""
    with np.errstate(all="ignore"):
        stretched = target.low + (target.high - target.low) * (values - lows) / (highs - lows)
    stretched = np.where(values == lows, target.low, np.where(values == highs, target.high, stretched))
    if not np.isfinite(stretched).all():
        raise InputError("Scaling gives infinity: some values are too far apart, or too far outside their range.")
    return stretched


def _with_absent_pairs(
    lines: np.ndarray, slots: np.ndarray, values: np.ndarray, count: int, zeros: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Add each line's missing pairs among the features whose zero scales to something else."""
    filled = np.flatnonzero(zeros)
    columns = _slots(filled, slots)
    absent = np.ones((count, len(filled)), np.bool_)
    absent[lines[columns >= 0], columns[columns >= 0]] = False
    more_lines, more_columns = np.nonzero(absent)
    if not len(more_lines):
        return lines, slots, values
    lines = np.append(lines, more_lines)
    slots = np.append(slots, filled[more_columns])
    order = np.argsort(lines * len(zeros) + slots, kind="stable")  # Two sorted runs, so this is one merge.
    return lines[order], slots[order], np.append(values, zeros[filled[more_columns]])[order]
