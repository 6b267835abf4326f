"""Each method by name: fitted to training rows, with calibrated log-odds for those rows from inside the folds."""

from typing import NamedTuple

import numpy as np

from mailmargin.campaign.models import additive
from mailmargin.campaign.models.blend import Blend, Link, Part, fit_link, fit_shares, losses
from mailmargin.campaign.models.boosting import SHAPES, TreesUnavailable, fit_trees
from mailmargin.campaign.models.fitted import EVERY_ROW, Validated, fold_numbers
from mailmargin.campaign.models.paper import Trained, train_prepared
from mailmargin.campaign.models.trees import weighted_trees
from mailmargin.campaign.options import BLENDED_METHODS, FitOptions
from mailmargin.campaign.rows import Rows, some_rows, take_rows
from mailmargin.campaign.workers import Run, in_turn, local
from mailmargin.ranking.calibration import fit_sigmoid
from mailmargin.ranking.roc import auc

_SVM_PRIOR = 0.45
_ROWS_FOR_SPREAD = 5000


def train(rows: Rows, options: FitOptions) -> Trained:
    """A model that ranks, for a study that judges it on another table. Its margins need not be log-odds."""
    if options.chosen_method not in BLENDED_METHODS:
        return train_prepared(rows, options)
    scorer, _, details = cross_validate(rows, options)
    return Trained(scorer, details | {"rows": len(rows.truth), "columns": len(rows.levels)})


def cross_validate(rows: Rows, options: FitOptions, run: Run = local) -> Validated:
    """A `Blend` whose margins are log-odds. `details["summary"]` says what is in it."""
    folds, method = fold_numbers(rows, options.folds, options.seed), options.chosen_method
    if method not in BLENDED_METHODS:
        return _prepared(rows, folds, options, in_turn if run is local else run)
    if method == "trees":
        return _blend(rows.truth, None, fit_trees(rows, folds, options.seed, run))
    svm = _svm(rows, folds, options, run)
    if method == "svm":
        return svm
    try:
        blend = _blend(rows.truth, svm, fit_trees(rows, folds, options.seed, run))
    except TreesUnavailable as error:
        return _with_summary(svm, f"{svm.details['summary']} alone. {str(error).removesuffix('.')}")
    if blend.details["svm_weight"] < 1 and losses(rows.truth, blend.held_out).sum() < (
        losses(rows.truth, svm.held_out).sum()
    ):
        return blend
    return _with_summary(svm, f"{svm.details['summary']} alone, since boosted trees did not help on held-out rows")


def _with_summary(fitted: Validated, summary: str) -> Validated:
    return fitted._replace(details=fitted.details | {"summary": summary})


def _svm(rows: Rows, folds: np.ndarray, options: FitOptions, run: Run) -> Validated:
    problem = additive.Problem(
        rows.values,
        rows.levels,
        np.where(rows.truth, 1.0, -1.0),
        additive.response_weights(rows.truth),
        folds,
        (options.C,) if options.C else additive.COSTS,
        (options.gamma,) if options.gamma else additive.GAMMAS,
        options.seed,
    )
    scorer, margins, details = additive.fit_additive(problem, int(np.bincount(rows.truth).min()), run)
    link = fit_link(rows.truth, margins)
    summary = f"an additive + RBF SVM (C={details['C']:.3g}, gamma={details['gamma']:g})"
    details |= {"svm_weight": 1.0, "svm_auc": auc(rows.truth, margins), "summary": summary}
    return Validated(Blend((Part(scorer, link),)), link.apply(margins), details)


def _blend(truth: np.ndarray, svm: Validated | None, shapes: dict[str, Validated]) -> Validated:
    sigmoids = [fit_sigmoid(truth, shape.held_out) for shape in shapes.values()]
    log_odds = [sigmoid.log_odds(shape.held_out) for sigmoid, shape in zip(sigmoids, shapes.values(), strict=True)]
    prior = [1 / len(SHAPES)] * len(SHAPES)
    if svm is not None:
        log_odds, prior = [*log_odds, svm.held_out], [*(share * (1 - _SVM_PRIOR) for share in prior), _SVM_PRIOR]
    shares = fit_shares(truth, np.array(log_odds), np.array(prior))
    held_out = shares @ np.array(log_odds)
    last = fit_sigmoid(truth, held_out)  # An average of unlike models is a little too timid.

    scaled = shares * last.slope
    used = [(at, shape.scorer) for at, shape in enumerate(shapes.values()) if shares[at]]
    parts, details = [], {"svm_weight": 0.0, "summary": "boosted trees"}
    if used:
        trees = weighted_trees([scorer for _, scorer in used], [scaled[at] * sigmoids[at].slope for at, _ in used])
        parts.append(
            Part(trees, Link(1.0, float(sum(scaled[at] * sigmoids[at].offset for at, _ in used) + last.offset)))
        )
    if svm is not None:
        part, share = svm.scorer.parts[0], float(shares[-1])
        parts += [Part(part.scorer, part.link.times(float(scaled[-1])))] * (share > 0)
        summary = (
            f"a blend of {share:.0%} {svm.details['summary'].removeprefix('an ')} and {1 - share:.0%} boosted trees"
        )
        details = svm.details | {"svm_weight": share, "summary": summary + ", which did better on held-out rows"}
    details["trees_auc"] = auc(truth, np.mean(log_odds[: len(SHAPES)], axis=0))
    return Validated(Blend(tuple(parts)), last.log_odds(held_out), details)


class _FoldFit(NamedTuple):
    trained: Trained | None
    standard: Link  # Gives its margins mean 0 and deviation 1, since each fold may choose another C or learner.
    held_out: np.ndarray


def _prepared(rows: Rows, folds: np.ndarray, options: FitOptions, run: Run) -> Validated:
    final, *fits = run(_fit_fold, [EVERY_ROW, *range(folds.max() + 1)], (rows, folds, options), "Fitting the folds")
    margins = np.empty(len(folds))
    for fold, fit in enumerate(fits):
        margins[folds == fold] = fit.standard.apply(fit.held_out)
    sigmoid = fit_sigmoid(rows.truth, margins)
    assert final.trained is not None
    part = Part(final.trained.scorer, final.standard.times(sigmoid.slope, sigmoid.offset))
    return Validated(Blend((part,)), sigmoid.log_odds(margins), final.trained.details)


def _fit_fold(shared: tuple[Rows, np.ndarray, FitOptions], fold: int) -> _FoldFit:
    rows, folds, options = shared
    training = rows if fold == EVERY_ROW else rows.take(folds != fold)
    trained = train_prepared(training, options)
    usual = trained.scorer.margins(take_rows(training.values, some_rows(len(training.truth), _ROWS_FOR_SPREAD)))
    spread = float(usual.std()) if usual.std() > 1e-9 * np.abs(usual).max() else 1.0
    held_out = trained.scorer.margins(take_rows(rows.values, folds == fold))
    return _FoldFit(trained if fold == EVERY_ROW else None, Link(1 / spread, -float(usual.mean()) / spread), held_out)
