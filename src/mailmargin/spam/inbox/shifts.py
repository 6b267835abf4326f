"""Which verdicts the filter has changed by itself since the page started, and after which lesson or setting.

Each change to the filter begins a round. The rows are scored again over some seconds, so the latest round is not
stored: it is whatever now differs from the verdicts at its start.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

NEVER = 0


class Shifted(NamedTuple):
    """For each row, the round in which its verdict last changed (or NEVER), and its band before that."""

    rounds: np.ndarray
    before: np.ndarray


class Shifts:
    def __init__(self) -> None:
        self.round = NEVER
        self._earlier = Shifted(np.empty(0, np.int32), np.empty(0, np.int8))
        self._first_bands = np.empty(0, np.int8)
        self._bands_at_start = np.empty(0, np.int8)
        self._meant: list[int] = []

    def begin_round(self, bands: np.ndarray, meant: Sequence[int]) -> None:
        """`bands` are the verdicts before the change, and `meant` the rows that the user changed on purpose."""
        self._earlier = self.shifted(bands)
        self._first_bands = np.append(self._first_bands, bands[len(self._first_bands) :])
        self._bands_at_start = bands
        self._meant = list(meant)
        self.round += 1

    def shifted(self, bands: np.ndarray) -> Shifted:
        """A row that an earlier round brought back to its first verdict no longer counts."""
        known = len(self._bands_at_start)
        rounds, before = np.full(len(bands), NEVER, np.int32), bands.copy()
        rounds[:known] = np.where(bands[:known] == self._first_bands, NEVER, self._earlier.rounds)
        before[:known] = self._earlier.before
        moved = np.flatnonzero(bands[:known] != self._bands_at_start)
        rounds[moved] = self.round
        before[moved] = self._bands_at_start[moved]
        rounds[self._meant] = NEVER
        return Shifted(rounds, before)
