"""Learning from a mailing with a control group: checking that the groups are alike, and fitting response and uplift."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.columns.bands import Bands
from mailmargin.campaign.models.base import Validated, fold_numbers
from mailmargin.campaign.models.blend import Blend, Part, fit_link
from mailmargin.campaign.models.training_rows import Rows
from mailmargin.campaign.models.uplift.model import Experiment, UpliftModel, fit_uplift
from mailmargin.campaign.models.uplift.pairwise import PairwiseProblem
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.results import Finding
from mailmargin.campaign.tables.names import listed
from mailmargin.campaign.workers import Run, local
from mailmargin.ranking.calibration import logistic

_FALSE_ALARMS = 0.001  # The share of truly random experiments that are said not to look so.
_TELLING_DIFFERENCE = 0.03  # The share of a group that would have to change band. Less hardly biases an uplift.
_LEAST_PROPENSITY = 0.1  # Of a group's share. Rarer rows would each count for too many.
_COLUMNS_NAMED = 3  # In one warning.


class UpliftScorer(NamedTuple):
    response: Blend
    model: UpliftModel

    def margins(self, values: np.ndarray) -> np.ndarray:
        return self.model.uplift(values, logistic(self.response.margins(values)))


class Propensity(NamedTuple):
    chances: np.ndarray  # For each row, of being mailed.
    findings: tuple[Finding, ...]


class ExperimentFit(NamedTuple):
    response: Validated  # Its margins are the log-odds of a response over both groups, at the true rate.
    uplift: Validated
    propensity: Propensity

    @property
    def ranker(self) -> UpliftScorer:
        return UpliftScorer(self.response.scorer, self.uplift.scorer)


def fit_experiment(
    rows: Rows, mailed: np.ndarray, counts: np.ndarray, bands: Sequence[Bands], options: FitOptions, run: Run
) -> ExperimentFit:
    """`counts` are the whole sampling weights, with a mean of 1."""
    folds = fold_numbers(rows, options.folds, options.seed)
    problem = PairwiseProblem(rows, counts, folds, run)
    response = _calibrated(problem, rows.truth, counts)
    propensity = propensities(rows, mailed, counts, bands, options, problem)
    experiment = Experiment(rows.truth, mailed, propensity.chances, logistic(response.held_out), counts, folds)
    uplift = fit_uplift(problem, experiment)
    trust = uplift.details["trust"]
    summary = f"an additive + pairwise SVM of uplift, shrunk {1 - trust:.0%} of the way to a curve in the response rate"
    return ExperimentFit(response._replace(details={"trust": trust, "summary": summary}), uplift, propensity)


def propensities(
    rows: Rows,
    mailed: np.ndarray,
    counts: np.ndarray,
    bands: Sequence[Bands],
    options: FitOptions,
    problem: PairwiseProblem | None = None,
) -> Propensity:
    """The same chance for everyone if the groups look random. If not, a model's held-out chances, and a warning."""
    share = float(np.average(mailed, weights=counts))
    unlike = unlike_columns(bands, rows.values, mailed, counts)
    if not unlike:
        return Propensity(np.full(len(mailed), share), ())
    problem = problem or PairwiseProblem(rows, counts, fold_numbers(rows, options.folds, options.seed), local)
    chances = logistic(_calibrated(problem, mailed, counts).held_out)
    message = (
        f"The groups of {options.treated!r} do not look random: they differ in {listed(unlike[:_COLUMNS_NAMED])}. "
        "The figures adjust for the table's columns, but not for whatever else decided who was mailed."
    )
    bounded = np.clip(chances, _LEAST_PROPENSITY * share, 1 - _LEAST_PROPENSITY * (1 - share))
    return Propensity(bounded, (Finding(str(options.treated), "suspicious", message),))


def unlike_columns(columns: Sequence[Bands], values: np.ndarray, mailed: np.ndarray, counts: np.ndarray) -> list[str]:
    """The columns whose bands differ between the groups by more than chance explains, the most unlike first."""
    from scipy.special import chdtrc

    signed = counts * np.where(mailed, 1 / counts[mailed].sum(), -1 / counts[~mailed].sum())
    differences = {}
    for bands, cells in zip(columns, values.T, strict=True):
        band = bands.of(cells)
        gaps = np.bincount(band, signed)
        # Were the groups random, a band's variance would follow its share of all the squared weights.
        variances = np.bincount(band, counts**2) * np.sum(signed**2) / np.sum(counts**2)
        filled = variances > 0
        chance = chdtrc(max(np.count_nonzero(filled) - 1, 1), np.sum(gaps[filled] ** 2 / variances[filled]))
        moved = np.abs(gaps).sum() / 2
        if chance < _FALSE_ALARMS / len(columns) and moved >= _TELLING_DIFFERENCE:
            differences[bands.column] = moved
    return sorted(differences, key=lambda name: -differences[name])


def _calibrated(problem: PairwiseProblem, outcome: np.ndarray, counts: np.ndarray) -> Validated:
    """A model whose margins are the log-odds of a yes-or-no outcome."""
    standard = (outcome - outcome.mean()) / outcome.std()
    svm, margins, _ = problem.fit(standard)
    spread = max(float(margins.std()), 1e-6)
    centre = float(margins.mean())
    margins = (margins - centre) / spread
    link = fit_link(outcome, margins, counts)
    return Validated(Blend((Part(svm.standardised(centre, spread), link),)), link.apply(margins), {})
