"""Everything that a fit makes: the model, its logistic baseline, the amount model, and their held-out record."""

from dataclasses import replace

import numpy as np

from mailmargin.campaign.fit.dataset import Dataset
from mailmargin.campaign.fit.effects import fit_effects
from mailmargin.campaign.fit.held_out import Record
from mailmargin.campaign.fit.model_file import Fitted
from mailmargin.campaign.models.amount import fit_amount
from mailmargin.campaign.models.base import fold_numbers
from mailmargin.campaign.models.blend import Blend, Link, Part
from mailmargin.campaign.models.methods import cross_validate
from mailmargin.campaign.models.paper.recipes import fit_baseline
from mailmargin.campaign.models.training_rows import fingerprints
from mailmargin.campaign.workers import workers
from mailmargin.ranking.calibration import logit
from mailmargin.support import progress


def fit_everything(data: Dataset) -> Fitted:
    rows, options = data.rows, data.options
    with workers(options.scheduler) as run:
        response = cross_validate(rows, options, run)
        amount = None if data.amounts is None else fit_amount(rows, data.amounts, options.folds, options.seed, run)
    with progress.task("Fitting the logistic baseline"):
        baseline = fit_baseline(rows, fold_numbers(rows, options.folds, options.seed))
        effects = fit_effects(response.scorer, data.bands, rows.values)

    # Sampling by outcome moves everyone's log-odds by the same amount.
    shift = logit(options.true_rate) - logit(float(rows.truth.mean())) if options.true_rate else 0.0
    spent = expected = None
    if amount is not None and data.amounts is not None:
        spent, expected = np.where(np.isnan(data.amounts), amount.held_out, data.amounts), amount.held_out
    return Fitted(
        replace(options, scheduler=None),
        data.schema,
        response.scorer.shifted(shift),
        Blend((Part(baseline.scorer, Link(1.0, shift)),)),
        None if amount is None else amount.scorer,
        data.bands,
        effects,
        Record(
            fingerprints(rows.values), rows.truth, response.held_out + shift, baseline.held_out + shift, spent, expected
        ),
        data.findings,
        response.details,
    )
