"""Customers as numbers: what every model is fitted on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_CAPPING_ROUNDS = 4  # Capping one value's share lowers the total, and so the cap. This many rounds nearly settle it.


class Rows(NamedTuple):
    """`values` is float32, stored column by column, with NaN for a gap. A category is its level's number."""

    values: np.ndarray
    levels: np.ndarray  # For each column, how many levels it has; 0 for a number.
    truth: np.ndarray
    groups: np.ndarray | None = None  # Rows of one group are one customer, and stay in one fold.
    weights: np.ndarray | None = None  # Sampling weights, with a mean of 1 among responders and among the others.

    @property
    def counts(self) -> np.ndarray:
        """How many times each row counts."""
        return np.ones(len(self.truth)) if self.weights is None else self.weights

    def take(self, chosen: np.ndarray) -> "Rows":
        groups = None if self.groups is None else self.groups[chosen]
        weights = None if self.weights is None else self.weights[chosen]
        return Rows(take_rows(self.values, chosen), self.levels, self.truth[chosen], groups, weights)


def take_rows(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The rows that a mask or an array of row numbers picks, still stored column by column."""
    numbers = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
    return values.T.take(numbers, axis=1).T


def blocks(count: int, size: int = 4096) -> Iterator[slice]:
    """Runs of rows short enough that their expanded features stay small."""
    return (slice(start, start + size) for start in range(0, count, size))


def some_rows(count: int, most: int, seed: int = 0) -> np.ndarray:
    """The numbers, in order, of all rows or of a seeded sample of `most`."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def quantile_knots(ordered: np.ndarray, parts: int) -> np.ndarray:
    """Values, from the least to the greatest, that cut sorted numbers into at most `parts` of about equal size.

    A value that many rows share, such as 0, counts as one part at most. It would otherwise use up all the knots.
    """
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    distinct = ordered[starts]
    if len(distinct) <= parts + 1:
        return distinct
    shares = np.diff(starts, append=len(ordered)).astype(np.float64)
    for _ in range(_CAPPING_ROUNDS):
        shares = np.minimum(shares, shares.sum() / parts)
    reached = np.cumsum(shares)
    inner = np.searchsorted(reached, np.arange(1, parts) / parts * reached[-1] * (1 - 1e-12))
    return np.unique(distinct[np.r_[0, inner, len(distinct) - 1]])


def fingerprints(values: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row. Model files store these, so it must never change."""
    hashes = np.zeros(len(values), dtype=np.uint64)
    for column in values.T:
        bits = np.where(np.isnan(column), np.float32(np.inf), column + np.float32(0)).view(np.uint32)
        hashes = (hashes + bits + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes
