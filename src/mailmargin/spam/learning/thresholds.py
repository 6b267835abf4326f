"""From margins to verdicts and probabilities, by the margins that lessons had before their labels were known."""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.calibration import Sigmoid, fit_sigmoid, logit
from mailmargin.spam.learning.record import Evidence
from mailmargin.spam.results import Settings, Thresholds
from mailmargin.spam.store.queries import Manifest

# Every verdict is unsure until there are this many lessons of each label. A model of much spam and next to no ham
# finds everything spammy, so the ham must also reach a share of the spam, or be a fair sample in itself.
LEAST_OF_EACH, _LEAST_HAM_SHARE, _FAIR_SAMPLE = 5, 0.1, 30

# Spam is called from the mean of two estimates of a safe margin: where the record makes spam this likely, and where
# the upper tail of the ham, taken to fall off exponentially from this quantile, has this share left.
_SPAM_PROBABILITY, _TAIL_FROM, _HAM_MISFILED = 0.98, 0.97, 0.0009
_HAM_PROBABILITY = 0.2  # Ham is called below the margin at which spam is this likely.
# The limits stay inside the SVM's margin of 1, so that a lesson always gets its own verdict.
_LOWEST_SPAM, HIGHEST_SPAM, _LOWEST_HAM, _HIGHEST_HAM = 0.4, 0.9, -0.3, 0.0
# A short record has not shown the rare mistakes yet, so the threshold starts from a wary one, worth this many margins.
_WARY_SPAM, _WARY_WEIGHT, _LEAST_EVIDENCE = 0.6, 100, 20
_IMAGINED = 10  # Messages of each label at the margin itself, which keep a short or lopsided record sensible.


class Calibration(NamedTuple):
    ham: float = 2 * _LOWEST_HAM
    spam: float = HIGHEST_SPAM
    slope: float = math.log(_IMAGINED + 1)
    offset: float = 0.0
    evidence: float = 0  # The number of margins of the rarer label behind it.

    @property
    def sigmoid(self) -> Sigmoid:
        return Sigmoid(self.slope, self.offset)

    def probability(self, margin: float) -> float:
        return 1 / (1 + math.exp(min(-self.slope * margin - self.offset, 700)))


def calibrate(record: Evidence) -> Calibration:
    ham = record.margins[~record.truth]
    evidence = min(len(ham), len(record.truth) - len(ham))
    if evidence < _LEAST_EVIDENCE:
        return Calibration(evidence=evidence)
    truth, margins = np.append(record.truth, [False, True]), np.append(record.margins, [-1, 1])
    slope, offset = fit_sigmoid(truth, margins, np.append(np.ones(len(record.truth)), [_IMAGINED, _IMAGINED]))
    safe = ((logit(_SPAM_PROBABILITY) - offset) / slope + _end_of_tail(ham)) / 2
    safe = (len(ham) * safe + _WARY_WEIGHT * _WARY_SPAM) / (len(ham) + _WARY_WEIGHT)
    likely_ham = (logit(_HAM_PROBABILITY) - offset) / slope
    return Calibration(
        min(max(likely_ham, _LOWEST_HAM), _HIGHEST_HAM),
        min(max(safe, _LOWEST_SPAM), HIGHEST_SPAM),
        slope,
        offset,
        evidence,
    )


def _end_of_tail(ham: np.ndarray) -> float:
    tail = np.sort(ham)[int(_TAIL_FROM * (len(ham) - 1)) :]
    return float(tail[0] + (tail[1:] - tail[0]).mean() * math.log((1 - _TAIL_FROM) / _HAM_MISFILED))


def has_started(manifest: Manifest) -> bool:
    enough_ham = manifest.ham >= min(_LEAST_HAM_SHARE * manifest.spam, _FAIR_SAMPLE)
    return min(manifest.spam, manifest.ham) >= LEAST_OF_EACH and enough_ham


def choose_thresholds(manifest: Manifest, calibration: Calibration, settings: Settings) -> Thresholds:
    """The user's own, or else the calibrated ones."""
    ham, spam = (calibration.ham, calibration.spam) if has_started(manifest) else (-math.inf, math.inf)
    if settings.spam_threshold is not None:
        spam = settings.spam_threshold
        ham = min(ham, spam)
    if settings.ham_threshold is not None:
        ham = settings.ham_threshold
        spam = max(ham, spam)
    return Thresholds(ham, spam)
