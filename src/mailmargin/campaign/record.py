"""The training rows' held-out scores, kept with a model so that it is never judged on rows that it has seen."""

from dataclasses import dataclass

import numpy as np

from mailmargin.campaign.results import HeldOut
from mailmargin.ranking.calibration import logistic


@dataclass(frozen=True)
class Record:
    fingerprints: np.ndarray
    truth: np.ndarray
    score: np.ndarray
    baseline: np.ndarray
    amount: np.ndarray | None
    expected_amount: np.ndarray | None

    def __post_init__(self) -> None:
        arrays = [array for array in vars(self).values() if array is not None]
        alike = all(array.shape == (len(self.truth),) for array in arrays)
        if not alike or self.truth.dtype != bool or self.truth.all() or not self.truth.any():
            raise ValueError("not a record of both outcomes")

    def held_out(self, trained_rows: int) -> HeldOut:
        amounts = self.amount, self.expected_amount
        return HeldOut(self.truth, self.score, logistic(self.score), self.baseline, *amounts, trained_rows)

    def correct(self, table: "Record") -> HeldOut:
        """Another table's scores, with the held-out score in place of the model's for any row that it trained on."""
        order = np.argsort(self.fingerprints, kind="stable")
        ours = self.fingerprints[order]
        if np.array_equal(ours, np.sort(table.fingerprints)) and self.truth.sum() == table.truth.sum():
            return self.held_out(len(ours))
        match = order[np.minimum(np.searchsorted(ours, table.fingerprints), len(ours) - 1)]
        seen = self.fingerprints[match] == table.fingerprints
        if not self._beyond_chance(seen):
            return table.held_out(0)

        def honest(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
            return np.where(seen, own[match], theirs)

        expected = table.expected_amount
        if expected is not None and self.expected_amount is not None:
            expected = honest(self.expected_amount, expected)
        score, baseline = honest(self.score, table.score), honest(self.baseline, table.baseline)
        return Record(table.fingerprints, table.truth, score, baseline, table.amount, expected).held_out(
            int(seen.sum())
        )

    def _beyond_chance(self, seen: np.ndarray) -> bool:
        """A new customer matches a training row about as often as the training rows match each other."""
        counts = np.unique(self.fingerprints, return_counts=True)[1]
        chance = counts[counts > 1].sum() / len(self.fingerprints)
        error = np.sqrt(2 * chance * (1 - chance) * (1 / len(seen) + 1 / len(self.fingerprints)))
        return bool(seen.mean() > chance + 4 * error + 0.001)
