"""The extra chance of a response that a piece causes, shrunk towards the plain ranking by response.

    uplift(x) = (1 - trust) * curve(p(x)) + trust * (mean + sqrt(p(x) * (1 - p(x))) * svm(x))

p is the chance of a response over both groups. The curve starts as a line through zero, which ranks as p does, and
bends as far as the evidence asks. The SVM learns uplift from the columns themselves, and held-out rows say how far to
trust it. Both are fitted to each row's transformed outcome, whose expected value is its uplift (Nie and Wager's
residuals, as in their R-learner):

    (mailed - e) * (responded - p) / (e * (1 - e)),    where e is the chance of being mailed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.models.base import Validated
from mailmargin.campaign.models.uplift.pairwise import PairwiseProblem, PairwiseSvm

_LEAST_VARIANCE = 0.2  # Of the average customer's. A row that is forecast to vary less would count for too much.
_CHANCE_CHI_SQUARED = 4.0  # Twice what chance gives to a bend's two new terms. Up to this, the curve stays a line.
_TRUST_PRIOR = 0.5  # The trust in the SVM before any evidence. Without evidence the SVM is itself nearly flat.
_TRUST_DEVIATION = 0.25  # Of that prior. Held-out rows measure the trust noisily, so it takes many to move it far.


@dataclass(frozen=True)
class UpliftModel:
    curve: np.ndarray  # The coefficients of 1, p and p squared.
    svm: PairwiseSvm
    trust: float
    mean: float  # The uplift of the average customer.
    least_variance: float
    mailed_share: float

    def uplift(self, values: np.ndarray, chance: np.ndarray) -> np.ndarray:
        """`chance` is that of a response, over both groups."""
        learnt = self.mean + _spread(chance, self.least_variance) * self.svm.margins(values)
        blended = (1 - self.trust) * _on_curve(self.curve, chance) + self.trust * learnt
        return _possible(blended, chance, self.mailed_share)

    def if_mailed(self, chance: np.ndarray, uplift: np.ndarray) -> np.ndarray:
        return np.clip(chance + (1 - self.mailed_share) * uplift, 0, 1)

    def fits(self, columns: int) -> bool:
        return self.curve.shape == (3,) and 0 < self.mailed_share < 1 and self.svm.fits(columns)


class Experiment(NamedTuple):
    """Arrays with an entry for each training row."""

    truth: np.ndarray
    mailed: np.ndarray
    propensity: np.ndarray  # The chance of being mailed.
    chance: np.ndarray  # Of a response, held out.
    counts: np.ndarray  # Sampling weights, with a mean of 1.
    folds: np.ndarray


def fit_uplift(problem: PairwiseProblem, experiment: Experiment) -> Validated:
    truth, mailed, propensity, chance, counts, folds = experiment
    transformed = np.where(mailed, 1 / propensity, -1 / (1 - propensity)) * (truth - chance)
    mean = float(np.average(transformed, weights=counts))
    rate = float(np.average(truth, weights=counts))
    least_variance = _LEAST_VARIANCE * rate * (1 - rate)
    spread = _spread(chance, least_variance)
    svm = problem.fit((transformed - mean) / spread)
    learnt = mean + _centred_by_fold(spread * svm.held_out, folds, counts)
    line = _line(transformed, chance, counts)
    precision = counts / spread**2

    def shrinkage(rows: np.ndarray) -> tuple[np.ndarray, float]:
        curve = line + _bend(transformed[rows] - _on_curve(line, chance[rows]), chance[rows], precision[rows])
        plain = _on_curve(curve, chance[rows])
        return curve, _trust(transformed[rows] - plain, learnt[rows] - plain, precision[rows])

    held_out = np.empty(len(truth))
    for fold in range(folds.max() + 1):
        inside = folds == fold
        curve, trust = shrinkage(np.flatnonzero(~inside))
        held_out[inside] = (1 - trust) * _on_curve(curve, chance[inside]) + trust * learnt[inside]
    held_out = mean + _centred_by_fold(held_out, folds, counts)
    curve, trust = shrinkage(np.arange(len(truth)))
    mailed_share = float(np.average(mailed, weights=counts))
    model = UpliftModel(curve, svm.scorer, trust, mean, least_variance, mailed_share)
    return Validated(model, _possible(held_out, chance, mailed_share), {"trust": trust})


def _centred_by_fold(values: np.ndarray, folds: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A fold's level comes from the other folds, and so is low where its own luck is high. That must not be ranked."""
    return values - (np.bincount(folds, counts * values) / np.bincount(folds, counts))[folds]


def _spread(chance: np.ndarray, least_variance: float) -> np.ndarray:
    """The standard deviation of a yes-or-no outcome."""
    return np.sqrt(np.maximum(chance * (1 - chance), least_variance))


def _on_curve(curve: np.ndarray, chance: np.ndarray) -> np.ndarray:
    return curve[0] + chance * (curve[1] + chance * curve[2])


def _possible(uplift: np.ndarray, chance: np.ndarray, mailed_share: float) -> np.ndarray:
    """Keep the chances with and without the mailing between 0 and 1."""
    held_back = 1 - mailed_share
    lowest = -np.minimum(chance / held_back, (1 - chance) / mailed_share)
    highest = np.minimum((1 - chance) / held_back, chance / mailed_share)
    return np.clip(uplift, lowest, highest)


def _line(transformed: np.ndarray, chance: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Uplift in proportion to response. It always rises, so that a mailing of no clear effect ranks by response."""
    mean = np.average(transformed, weights=counts)
    standard_error = np.linalg.norm(counts * (transformed - mean)) / counts.sum()
    rate = np.average(chance, weights=counts)
    slope = max(mean, standard_error) / rate
    return np.array([mean - slope * rate, slope, 0])


def _bend(left: np.ndarray, chance: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """A parabola in the chance for what the line has `left` unexplained, shrunk by James and Stein's rule."""
    powers = np.array([np.ones(len(chance)), chance, chance**2])
    moments = powers @ (precision * left)
    fitted = np.linalg.lstsq((powers * precision) @ powers.T, moments, rcond=1e-10)[0]
    chi_squared = moments @ fitted / _noise(left, precision)
    return fitted * max(1 - _CHANCE_CHI_SQUARED / (chi_squared + 1e-12), 0)


def _trust(left: np.ndarray, offered: np.ndarray, precision: np.ndarray) -> float:
    """The slope of what the curve has `left` on what the SVM `offered` in its place: 1 if it is right, 0 if noise."""
    centred = offered - np.average(offered, weights=precision)
    pull = _noise(left, precision) / _TRUST_DEVIATION**2
    slope = (precision @ (centred * left) + pull * _TRUST_PRIOR) / (precision @ centred**2 + pull)
    return float(np.clip(slope, 0, 1))


def _noise(left: np.ndarray, precision: np.ndarray) -> float:
    """The variance of a row of precision 1."""
    return float(np.sum((precision * left) ** 2) / precision.sum())
