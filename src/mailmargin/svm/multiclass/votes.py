"""From the margins of one-against-one machines to a verdict on each class."""

from typing import Any

import numpy as np

from mailmargin.support.jit import compiled


class Votes:
    """Each class's wins and summed margins, for an array of rows. Pairs run (0, 1), (0, 2) ... (1, 2) ..."""

    def __init__(self, shape: tuple[int, ...], class_count: int) -> None:
        self.class_count = class_count
        self._wins = np.zeros((*shape, class_count))
        self._sums = np.zeros((*shape, class_count))

    @classmethod
    def of(cls, margins: np.ndarray, class_count: int) -> "Votes":
        """From [rows, pairs]."""
        votes = cls((len(margins),), class_count)
        _tally(np.ascontiguousarray(margins), votes._wins, votes._sums)
        return votes

    def add(self, first: int, second: int, margins: np.ndarray) -> None:
        """One pair's margins, which are positive for `first`."""
        self._wins[..., first] += np.where(margins > 0, 1, 0)
        self._wins[..., second] += np.where(margins > 0, 0, 1)
        self._sums[..., first] += margins
        self._sums[..., second] -= margins

    def place(self, rows: tuple[Any, ...], votes: "Votes", classes: np.ndarray) -> None:
        """Give these `rows` the `votes` of a model that knew only some `classes`. The others lose to them all."""
        absent = self.class_count - len(classes)
        wins = np.zeros((len(votes._wins), self.class_count))
        sums = np.full(wins.shape, -1.0)
        wins[:, classes] = votes._wins + absent
        sums[:, classes] = votes._sums + (1 if absent else 0)
        self._wins[rows] = wins
        self._sums[rows] = sums

    def leave_unscored(self, rows: tuple[Any, ...]) -> None:
        self._sums[rows] = np.nan

    def complete(self) -> np.ndarray:
        """Whether every row along the last axis was scored."""
        return ~np.isnan(self._sums.sum(axis=(-2, -1)))

    def winners(self) -> np.ndarray:
        """The class with the most wins. A tie goes to the earlier class, as in LIBSVM."""
        return self._wins.argmax(axis=-1)

    def only_margins(self) -> np.ndarray:
        """The margins of a model that has a single machine."""
        return self._sums[..., 0]

    def scores(self) -> np.ndarray:
        """scikit-learn's decision function: for two classes the second's margin, else wins with ties broken."""
        if self.class_count == 2:
            return self._sums[..., 1]
        return self._wins + self._sums / (3 * (np.abs(self._sums) + 1))


@compiled(_nrt=False)
def _tally(margins: np.ndarray, wins: np.ndarray, sums: np.ndarray) -> None:
    """Add `margins` [rows, pairs] to `wins` and `sums`, which are [rows, classes]."""
    classes = wins.shape[1]
    for row in range(len(margins)):
        pair = 0
        for first in range(classes):
            first_wins = 0.0
            first_sum = 0.0
            for second in range(first + 1, classes):
                margin = margins[row, np.uint64(pair)]
                won = 1.0 if margin > 0 else 0.0
                first_wins += won
                first_sum += margin
                wins[row, np.uint64(second)] += 1 - won
                sums[row, np.uint64(second)] -= margin
                pair += 1
            wins[row, first] += first_wins
            sums[row, first] += first_sum
