"""Everything that a fit makes: the model, its logistic baseline, the amount model, and their held-out record."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from mailmargin.campaign.fit.dataset import Dataset
from mailmargin.campaign.fit.effects import drivers, fit_effects
from mailmargin.campaign.fit.experiment import fit_experiment
from mailmargin.campaign.fit.held_out import Record
from mailmargin.campaign.fit.model_file import Fitted
from mailmargin.campaign.models.amount import fit_amount
from mailmargin.campaign.models.base import fold_numbers
from mailmargin.campaign.models.blend import Blend, Link, Part
from mailmargin.campaign.models.methods import cross_validate
from mailmargin.campaign.models.paper.recipes import fit_baseline
from mailmargin.campaign.models.training_rows import fingerprints
from mailmargin.campaign.results import Driver, Finding
from mailmargin.campaign.tables.names import listed
from mailmargin.campaign.workers import workers
from mailmargin.ranking.calibration import logistic, logit
from mailmargin.ranking.lift import population_weights
from mailmargin.ranking.roc import auc
from mailmargin.support import progress

_TOO_GOOD_AUC = 0.95  # Nothing that is known before a mailing tells this well who will answer it.
_SUSPECT_SHARE = 0.3  # Of the strongest column's importance. A column with this much is named beside it.
_MOST_SUSPECTS = 4  # Columns that one warning names.


def fit_everything(data: Dataset) -> Fitted:
    rows = data.rows
    options = data.options
    with workers(options.scheduler) as run:
        experiment = None
        if data.mailed is not None:
            counts = population_weights(rows.truth, options.true_rate if data.weights is None else data.weights)
            with threadpool_limits(1, "blas"):  # Its many small products only wait for each other's threads.
                experiment = fit_experiment(rows, data.mailed, counts, data.bands, options, run)
        response = cross_validate(rows, options, run) if experiment is None else experiment.response
        amount = None if data.amounts is None else fit_amount(rows, data.amounts, options.folds, options.seed, run)
    with progress.task("Fitting the logistic baseline"):
        baseline = fit_baseline(rows, fold_numbers(rows, options.folds, options.seed))
        ranker = response.scorer if experiment is None else experiment.ranker
        effects = fit_effects(ranker, data.bands, rows.values)

    # Sampling by outcome moves everyone's log-odds by the same amount.
    shift = logit(options.true_rate) - logit(float(rows.truth.mean())) if options.true_rate else 0.0
    response_shift = shift if experiment is None else 0.0  # An experiment is fitted with its weights.
    spent = None
    if amount is not None and data.amounts is not None:
        spent = np.where(np.isnan(data.amounts), amount.held_out, data.amounts)
    record = Record(
        fingerprints=fingerprints(rows.values),
        truth=rows.truth,
        score=response.held_out + response_shift,
        baseline=baseline.held_out + shift,
        amount=spent,
        expected_amount=None if amount is None else amount.held_out,
        weight=data.weights,
        rival=data.rival,
    )
    findings = data.findings
    if experiment is not None:
        findings += experiment.propensity.findings
        record = replace(
            record,
            uplift=experiment.uplift.held_out,
            if_mailed=experiment.uplift.scorer.if_mailed(logistic(response.held_out), experiment.uplift.held_out),
            mailed=data.mailed,
            propensity=experiment.propensity.chances,
        )
    if (area := auc(rows.truth, response.held_out)) >= _TOO_GOOD_AUC:
        findings += (_too_good(area, drivers(data.bands, effects, options.true_rate)),)
    return Fitted(
        options=replace(options, scheduler=None),
        schema=data.schema,
        response=response.scorer.shifted(response_shift),
        baseline=Blend((Part(baseline.scorer, Link(1.0, shift)),)),
        amount=None if amount is None else amount.scorer,
        bands=data.bands,
        effects=effects,
        record=record,
        findings=findings,
        details=response.details,
        uplift=None if experiment is None else experiment.uplift.scorer,
    )


def _too_good(area: float, strongest_first: list[Driver]) -> Finding:
    """Columns are screened one at a time, so a leak that takes two of them shows only in the whole model."""
    least = _SUSPECT_SHARE * strongest_first[0].importance
    suspects = [driver.column for driver in strongest_first[:_MOST_SUSPECTS] if driver.importance >= least]
    message = (
        f"The model's AUC of {area:.3f} is too good to trust. It leans on {listed(suspects)}. "
        "If any of these was recorded or updated after the mailing, fit again with --drop."
    )
    return Finding(suspects[0], "suspicious", message)
