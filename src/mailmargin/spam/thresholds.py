"""From margins to verdicts and probabilities, by the margins that lessons had before their labels were known."""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.calibration import Sigmoid, fit_sigmoid, logit
from mailmargin.spam.results import Record, Settings, Thresholds
from mailmargin.spam.store.ledger import Account, Ledger

RECORD_WINDOW = 4000  # Of each label.

# Every verdict is unsure until there are this many lessons of each label. A model of much spam and next to no ham
# finds everything spammy, so the ham must also reach a share of the spam, or be a fair sample in itself.
LEAST_OF_EACH, _LEAST_HAM_SHARE, _FAIR_SAMPLE = 5, 0.1, 30

# Spam is called from the margin at which the record makes it this likely, and ham below that of the other.
_SPAM_PROBABILITY, _HAM_PROBABILITY = 0.98, 0.1
# The limits stay inside the SVM's margin of 1, so that a lesson always gets its own verdict.
_LOWEST_SPAM, HIGHEST_SPAM, _LOWEST_HAM, _HIGHEST_HAM = 0.35, 0.9, -0.6, 0.0
# A short record has not shown the rare mistakes yet, so thresholds start from a wary one, worth this many margins.
_WARY_SPAM, _WARY_WEIGHT, _LEAST_EVIDENCE = 0.7, 200, 20
_IMAGINED = 10  # Messages of each label at the margin itself, which keep a short or lopsided record sensible.


class Calibration(NamedTuple):
    ham: float = _LOWEST_HAM
    spam: float = HIGHEST_SPAM
    slope: float = math.log(_IMAGINED + 1)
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
    spam_count, ham_count = int(record.truth.sum()), int((~record.truth).sum())
    truth, margins = np.append(record.truth, [False, True]), np.append(record.margins, [-1, 1])
    sigmoid = fit_sigmoid(truth, margins, np.append(np.ones(len(record.truth)), [_IMAGINED, _IMAGINED]))
    evidence = min(spam_count, ham_count)
    if evidence < _LEAST_EVIDENCE:
        return Calibration(evidence=evidence)

    def margin_at(probability: float, count: int, wary: float) -> float:
        margin = (logit(probability) - sigmoid.offset) / sigmoid.slope
        return (count * margin + _WARY_WEIGHT * wary) / (count + _WARY_WEIGHT)

    ham = min(max(margin_at(_HAM_PROBABILITY, spam_count, _LOWEST_HAM / 2), _LOWEST_HAM), _HIGHEST_HAM)
    spam = min(max(margin_at(_SPAM_PROBABILITY, ham_count, _WARY_SPAM), _LOWEST_SPAM), HIGHEST_SPAM)
    return Calibration(ham, spam, *sigmoid, evidence)


def has_started(account: Account) -> bool:
    enough_ham = account.ham >= min(_LEAST_HAM_SHARE * account.spam, _FAIR_SAMPLE)
    return min(account.spam, account.ham) >= LEAST_OF_EACH and enough_ham


def choose_thresholds(account: Account, calibration: Calibration, settings: Settings) -> Thresholds:
    """The user's own, or else the calibrated ones."""
    ham, spam = (calibration.ham, calibration.spam) if has_started(account) else (-math.inf, math.inf)
    if settings.spam_threshold is not None:
        spam = settings.spam_threshold
        ham = min(ham, spam)
    if settings.ham_threshold is not None:
        ham = settings.ham_threshold
        spam = max(ham, spam)
    return Thresholds(ham, spam)
