"""The training rows' held-out scores, kept with a model so that it is never judged on rows that it has seen."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mailmargin.campaign.results import Arms, HeldOut
from mailmargin.ranking.calibration import logistic

_FORECASTS = ("score", "baseline", "expected_amount", "uplift", "if_mailed")
_SURE_ERRORS = 4  # Standard errors by which the share of matches must pass what chance gives.
_STRAY_SHARE = 0.001  # Of a table's rows. So few may match by chance even if no two training rows do.


@dataclass(frozen=True)
class Record:
    fingerprints: np.ndarray
    truth: np.ndarray
    score: np.ndarray
    baseline: np.ndarray
    amount: np.ndarray | None
    expected_amount: np.ndarray | None
    weight: np.ndarray | None = None
    rival: np.ndarray | None = None
    # Only for a model of uplift, whose `score` is the log-odds of a response over both groups:
    uplift: np.ndarray | None = None
    if_mailed: np.ndarray | None = None  # The chance of a response.
    mailed: np.ndarray | None = None
    propensity: np.ndarray | None = None

    def __post_init__(self) -> None:
        arrays = [array for array in vars(self).values() if array is not None]
        alike = all(array.shape == (len(self.truth),) for array in arrays)
        if not alike or self.truth.dtype != bool or self.truth.all() or not self.truth.any():
            raise ValueError("not a record of both outcomes")
        if len({array is None for array in (self.uplift, self.if_mailed, self.mailed, self.propensity)}) > 1:
            raise ValueError("part of an experiment")
        if self.mailed is not None and (self.mailed.dtype != bool or self.mailed.all() or not self.mailed.any()):
            raise ValueError("not a record of both groups")

    def held_out(self, trained_rows: int) -> HeldOut:
        chance = logistic(self.score)
        arms = None
        if self.mailed is not None and self.propensity is not None and self.uplift is not None:
            arms = Arms(self.mailed, self.propensity, chance, self.uplift)
        return HeldOut(
            truth=self.truth,
            score=self.score,
            probability=chance if self.if_mailed is None else self.if_mailed,
            baseline=self.baseline,
            amount=self.amount,
            expected_amount=self.expected_amount,
            trained_rows=trained_rows,
            weight=self.weight,
            rival=self.rival,
            arms=arms,
        )

    def correct(self, table: "Record") -> HeldOut:
        """Another table's scores, with the held-out score in place of the model's for any row that it trained on."""
        if _same_rows(self.fingerprints, table.fingerprints) and self.truth.sum() == table.truth.sum():
            return self.held_out(len(self.truth))
        seen = trained_on(self.fingerprints, table.fingerprints)
        order = np.argsort(self.fingerprints, kind="stable")
        match = order[np.searchsorted(self.fingerprints, table.fingerprints[seen], sorter=order)]

        def honest(own: Any, theirs: Any) -> Any:
            if theirs is not None:
                theirs = theirs.copy()
                theirs[seen] = own[match]
            return theirs

        corrected = {name: honest(getattr(self, name), getattr(table, name)) for name in _FORECASTS}
        return replace(table, **corrected).held_out(len(match))


def trained_on(training: np.ndarray, table: np.ndarray) -> np.ndarray:
    """From the fingerprints of both, which rows of a table are training rows. None are, if chance explains them."""
    seen = np.isin(table, training)
    # A new customer matches a training row about as often as the training rows match each other.
    counts = np.unique(training, return_counts=True)[1]
    chance = counts[counts > 1].sum() / len(training)
    error = np.sqrt(2 * chance * (1 - chance) * (1 / len(table) + 1 / len(training)))
    if _same_rows(training, table) or seen.mean() > chance + _SURE_ERRORS * error + _STRAY_SHARE:
        return seen
    return np.zeros(len(table), dtype=bool)


def _same_rows(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(np.sort(first), np.sort(second))
