"""Pion and Hamel's preparation: standardise, square, fill gaps with the mean and flag them, one-hot, and scale."""

from dataclasses import dataclass

import numpy as np

from mailmargin.campaign.models.base import within
from mailmargin.campaign.models.training_rows import Rows, blocks

VALUE, SQUARE, LEVEL, GAP = range(4)
_LEVELS_IN_ALL = 2000  # Flags over all categories. Each adds a column of float32 for every row.
_FARTHEST = 10  # On the scale of [-1, 1]. A value beyond is most likely a typing error, and must not overflow a kernel.


@dataclass(frozen=True)
class Preparation:
    """A feature for each entry: the column less `centres`, or its square, or a flag; then times `scales` plus `shifts`.

    Scaling to [-1, 1] undoes any earlier division by the deviation, so that step of standardising needs no numbers.
    """

    kinds: np.ndarray
    columns: np.ndarray
    centres: np.ndarray  # A number's mean, or the level that is flagged.
    scales: np.ndarray
    shifts: np.ndarray

    @property
    def is_square(self) -> np.ndarray:
        return self.kinds == SQUARE

    def transform(self, values: np.ndarray) -> np.ndarray:
        features = np.empty((len(values), len(self.kinds)), dtype=np.float32)
        for block in blocks(len(values), 1024):
            features[block] = self._by_feature(values[block]).T
        return features

    def only(self, chosen: np.ndarray) -> "Preparation":
        return Preparation(*(array[chosen] for array in vars(self).values()))

    def fits(self, columns: int) -> bool:
        alike = all(array.shape == self.kinds.shape for array in vars(self).values())
        return alike and within(self.kinds, GAP + 1) and within(self.columns, columns)

    def _by_feature(self, values: np.ndarray) -> np.ndarray:
        features = values.T[self.columns] - self.centres[:, None]
        gaps = np.isnan(features)
        flagged = self.kinds == LEVEL
        features[flagged] = features[flagged] == 0
        features[gaps] = 0
        features[self.kinds == GAP] = gaps[self.kinds == GAP]
        features[self.is_square] **= 2
        return np.clip(features * self.scales[:, None] + self.shifts[:, None], -_FARTHEST, _FARTHEST)


def fit_preparation(rows: Rows) -> Preparation:
    """Every feature spans [-1, 1] on these rows, as after LIBSVM's svm-scale."""
    most_levels = max(_LEVELS_IN_ALL // max(int(np.count_nonzero(rows.levels)), 1), 2)
    entries: list[tuple[int, int, float, float, float]] = []  # Kind, column, centre, least and greatest.
    for column, cells in enumerate(rows.values.T):
        known = cells[~np.isnan(cells)]
        if rows.levels[column]:
            entries += [(LEVEL, column, level, 0, 1) for level in np.unique(known)[:most_levels]]
        elif len(known) and (least := float(known.min())) < (greatest := float(known.max())):
            mean = known.mean(dtype=np.float64)
            entries.append((VALUE, column, mean, least - mean, greatest - mean))
            if ((known > least) & (known < greatest)).any():  # The square of a yes-or-no column says nothing new.
                entries.append((SQUARE, column, mean, 0, max(mean - least, greatest - mean) ** 2))
        if 0 < len(known) < len(cells):
            entries.append((GAP, column, 0, 0, 1))
    kinds, columns, centres, lows, highs = np.array(entries or [(GAP, 0, 0, 0, 1)], dtype=np.float64).T
    scales = 2 / (highs - lows)
    return Preparation(kinds.astype(np.int64), columns.astype(np.int64), centres, scales, -1 - lows * scales)
