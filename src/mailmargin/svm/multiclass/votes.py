"""From the margins of one-against-one machines to a verdict on each class."""

from typing import Any

import numpy as np


class Votes:
    """Each class's wins and summed margins, for an array of rows. Pairs run (0, 1), (0, 2) ... (1, 2) ..."""

    def __init__(self, shape: tuple[int, ...], class_count: int) -> None:
        self.class_count = class_count
        self._wins, self._sums = np.zeros((2, *shape, class_count))

    @classmethod
    def of(cls, margins: np.ndarray, class_count: int) -> "Votes":
        """From [rows, pairs]."""
        votes, start = cls((len(margins),), class_count), 0
        for first in range(class_count - 1):
            end = start + class_count - 1 - first
            votes._add(first, slice(first + 1, None), margins[:, start:end])
            start = end
        return votes

    def add(self, first: int, second: int, margins: np.ndarray) -> None:
        """One pair's margins, which are positive for `first`."""
        self._add(first, slice(second, second + 1), margins[..., None])

    def place(self, rows: tuple[Any, ...], votes: "Votes", classes: np.ndarray) -> None:
        """Give these `rows` the `votes` of a model that knew only some `classes`. The others lose to them all."""
        wins, sums = np.zeros((2, len(votes._wins), self.class_count))
        wins[:, classes], sums[:, classes] = votes._wins + self.class_count - len(classes), votes._sums
        if len(classes) < self.class_count:
            sums[:, classes] += 1
            sums[:, np.setdiff1d(range(self.class_count), classes)] = -1
        self._wins[rows], self._sums[rows] = wins, sums

    def leave_unscored(self, rows: tuple[Any, ...]) -> None:
        self._sums[rows] = np.nan

    def complete(self) -> np.ndarray:
        """Whether every row along the last axis was scored."""
        return ~np.isnan(self._sums.sum(axis=(-2, -1)))

    def winners(self) -> np.ndarray:
        """The class with the most wins. A tie goes to the earlier class, as in LIBSVM."""
        return self._wins.argmax(axis=-1)

    def scores(self) -> np.ndarray:
        """scikit-learn's decision function: for two classes the second's margin, else wins with ties broken."""
        if self.class_count == 2:
            return self._sums[..., 1]
        return self._wins + self._sums / (3 * (np.abs(self._sums) + 1))

    def _add(self, first: int, others: slice, margins: np.ndarray) -> None:
        self._wins[..., first] += (margins > 0).sum(axis=-1)
        self._wins[..., others] += margins <= 0
        self._sums[..., first] += margins.sum(axis=-1)
        self._sums[..., others] -= margins
