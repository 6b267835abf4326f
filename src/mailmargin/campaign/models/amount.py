"""What a customer spends if they respond: the default SVM again, as a regression on the responders."""

from dataclasses import dataclass

import numpy as np

from mailmargin.campaign.models.additive.design import Problem
from mailmargin.campaign.models.additive.fold_svm import AdditiveSvm
from mailmargin.campaign.models.additive.selection import fit_additive
from mailmargin.campaign.models.base import Validated
from mailmargin.campaign.models.training_rows import Rows, take_rows
from mailmargin.campaign.workers import Run
from mailmargin.ranking.folds import assign_folds

_FEWEST_SPENDERS = 50  # With fewer, everyone is expected to spend the average.
_LEARNT_QUANTILE = 0.99  # The largest amounts must not decide whom the model favours, though they count in the average.


@dataclass(frozen=True)
class AmountModel:
    svm: AdditiveSvm | None
    slope: float
    offset: float
    least: float
    most: float

    def margins(self, values: np.ndarray) -> np.ndarray:
        return self.from_margins(np.zeros(len(values)) if self.svm is None else self.svm.margins(values))

    def from_margins(self, margins: np.ndarray) -> np.ndarray:
        return np.clip(self.slope * margins + self.offset, self.least, self.most)

    def fits(self, columns: int) -> bool:
        return self.svm is None or self.svm.fits(columns)


def fit_amount(rows: Rows, amounts: np.ndarray, folds: int, seed: int, run: Run) -> Validated:
    """Held out for every row: the model never sees those who did not respond."""
    known = rows.truth & ~np.isnan(amounts)
    spenders = rows.take(known)
    spent = amounts[known]
    counts = spenders.counts
    mean = float(np.average(spent, weights=counts))
    least, capped = np.quantile(spent, [1 - _LEARNT_QUANTILE, _LEARNT_QUANTILE])
    targets = np.clip(spent, least, capped)
    own_folds = assign_folds(spenders.truth, folds, seed, spenders.groups)
    if len(spent) < _FEWEST_SPENDERS or least == capped or own_folds.max() == 0:
        average = AmountModel(None, 0.0, mean, mean, mean)
        return Validated(average, average.margins(rows.values), {})

    standard = (targets - targets.mean()) / targets.std()
    problem = Problem(spenders.values, rows.levels, standard, counts, own_folds, seed)
    svm, margins, details = fit_additive(problem, len(spent), run)
    # A regression on the held-out margins shrinks the forecasts towards the mean as far as they are noise.
    centre = float(np.average(margins, weights=counts))
    centred = margins - centre
    slope = max(float(counts @ (centred * targets) / (counts @ centred**2 + 1e-12)), 0.0)
    model = AmountModel(svm, slope, mean - slope * centre, float(least), float(max(capped, mean)))
    expected = np.empty(len(amounts))
    expected[known] = model.from_margins(margins)
    expected[~known] = model.margins(take_rows(rows.values, ~known))
    return Validated(model, expected, details)
