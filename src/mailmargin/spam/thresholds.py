"""From margins to verdicts and probabilities, by the margins that lessons had before their labels were known."""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.calibration import Sigmoid, fit_sigmoid
from mailmargin.spam.results import Record, Settings, Thresholds
from mailmargin.spam.store.ledger import Account, Ledger

RECORD_WINDOW = 4000  # Of each label.
LEAST_OF_EACH = 5  # Lessons of each label, before any verdict but unsure.

_HAM_MISFILED = 0.0005
_LOWEST, _HIGHEST = 0.2, 0.85


class Calibration(NamedTuple):
    ham: float = -_HIGHEST
    spam: float = _HIGHEST
    slope: float = 3.0
    offset: float = 0.0
    evidence: float = 0  # The number of margins of the rarer label behind it.

    @property
    def sigmoid(self) -> Sigmoid:
        return Sigmoid(self.slope, self.offset)

    def probability(self, margin: float) -> float:
        return 1 / (1 + math.exp(min(-self.slope * margin - self.offset, 700)))


def read_record(ledger: Ledger, limit: int = RECORD_WINDOW) -> Record:
    rows = [(id, spam, margin) for spam in (False, True) for id, margin in ledger.record(spam, limit)]
    table = np.array(sorted(rows), np.float64).reshape(-1, 3)
    return Record(table[:, 1] > 0, table[:, 2])


def calibrate(record: Record) -> Calibration:
    ham, spam = record.margins[~record.truth], record.margins[record.truth]
    evidence = min(len(ham), len(spam))
    if evidence < 20:
        return Calibration(evidence=evidence)
    top = float(np.clip(np.quantile(ham, 1 - _HAM_MISFILED) + 0.1, _LOWEST, _HIGHEST))
    bottom = float(np.clip(np.quantile(spam, 0.005), -_HIGHEST, 0))
    return Calibration(bottom, top, *fit_sigmoid(record.truth, record.margins), evidence)


def choose_thresholds(account: Account, calibration: Calibration, settings: Settings) -> Thresholds:
    """The user's own, or else the calibrated ones. With almost no lessons of one label, every verdict is unsure."""
    started = min(account.spam, account.ham) >= LEAST_OF_EACH
    ham, spam = (calibration.ham, calibration.spam) if started else (-math.inf, math.inf)
    if settings.spam_threshold is not None:
        spam = settings.spam_threshold
        ham = min(ham, spam)
    if settings.ham_threshold is not None:
        ham = settings.ham_threshold
        spam = max(ham, spam)
    return Thresholds(ham, spam)
