"""From margins to verdicts and probabilities, by the margins that lessons had before their labels were known."""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.calibration import Sigmoid, fit_sigmoid, logit
from mailmargin.spam.learning.record import Evidence
from mailmargin.spam.results import Settings, Thresholds
from mailmargin.spam.store.queries import Manifest

LEAST_OF_EACH = 5  # Every verdict is unsure until there are this many lessons of each label.
# A model of much spam and next to no ham finds everything spammy, so the ham must also reach one of these.
_LEAST_HAM_SHARE = 0.1  # Of the spam.
_FAIR_SAMPLE = 30  # Lessons.

# The spam threshold is the mean of two estimates of a safe margin.
_SPAM_PROBABILITY = 0.98  # One is where the record makes spam this likely.
_HAM_MISFILED = 0.0009  # The other is where the upper tail of the ham has this share left,
_TAIL_FROM = 0.97  # if it falls off exponentially from this quantile.
_HAM_PROBABILITY = 0.2  # The ham threshold is the margin at which spam is this likely.

# Limits on the thresholds. They lie inside the SVM's margin of 1, so that a lesson always gets its own verdict.
HIGHEST_SPAM = 0.9
_LOWEST_SPAM = 0.4
_LOWEST_SHIFTED_SPAM = 0.3  # Once the owner's drags have lowered it.
_HIGHEST_HAM = 0.0
_LOWEST_HAM = -0.3

# A short record has not shown the rare mistakes yet, so the spam threshold is drawn towards a wary one.
_WARY_SPAM = 0.6
_WARY_WEIGHT = 100  # It counts for this many margins of ham.
_LEAST_EVIDENCE = 20  # Margins of each label, before the record is used at all.
_IMAGINED = 10  # Messages of each label, at margins of 1 and -1, which keep a short or lopsided record sensible.
_LARGEST_EXPONENT = 700  # Beyond it, exp overflows.


class Calibration(NamedTuple):
    """The thresholds, and the sigmoid that turns a margin into a probability. The defaults are for no record."""

    ham: float = 2 * _LOWEST_HAM
    spam: float = HIGHEST_SPAM
    slope: float = math.log(_IMAGINED + 1)
    offset: float = 0.0
    evidence: float = 0  # The number of margins of the rarer label behind it.

    @property
    def sigmoid(self) -> Sigmoid:
        return Sigmoid(self.slope, self.offset)

    def probability(self, margin: float) -> float:
        return 1 / (1 + math.exp(min(-self.slope * margin - self.offset, _LARGEST_EXPONENT)))

    def shifted(self, shift: float) -> "Calibration":
        return self._replace(spam=min(max(self.spam + shift, _LOWEST_SHIFTED_SPAM), HIGHEST_SPAM))


def calibration_of(manifest: Manifest) -> Calibration:
    return Calibration(*manifest.calibration).shifted(manifest.threshold_shift)


def calibrate(evidence: Evidence) -> Calibration:
    truth, margins = evidence.believed().record
    ham = margins[~truth]
    rarer = min(len(ham), len(truth) - len(ham))
    if rarer < _LEAST_EVIDENCE:
        return Calibration(evidence=rarer)
    counts = np.append(np.ones(len(truth)), [_IMAGINED, _IMAGINED])
    slope, offset = fit_sigmoid(np.append(truth, [False, True]), np.append(margins, [-1, 1]), counts)
    safe = ((logit(_SPAM_PROBABILITY) - offset) / slope + _end_of_tail(ham)) / 2
    safe = (len(ham) * safe + _WARY_WEIGHT * _WARY_SPAM) / (len(ham) + _WARY_WEIGHT)
    likely_ham = (logit(_HAM_PROBABILITY) - offset) / slope
    return Calibration(
        ham=min(max(likely_ham, _LOWEST_HAM), _HIGHEST_HAM),
        spam=min(max(safe, _LOWEST_SPAM), HIGHEST_SPAM),
        slope=slope,
        offset=offset,
        evidence=rarer,
    )


def _end_of_tail(ham: np.ndarray) -> float:
    tail = np.sort(ham)[int(_TAIL_FROM * (len(ham) - 1)) :]
    mean_excess = (tail[1:] - tail[0]).mean()
    return float(tail[0] + mean_excess * math.log((1 - _TAIL_FROM) / _HAM_MISFILED))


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
