"""Each method by name: fitted to training rows, with calibrated log-odds for those rows from inside the folds."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.models.additive import selection
from mailmargin.campaign.models.additive.design import Problem
from mailmargin.campaign.models.base import EVERY_ROW, Validated, fold_numbers, losses
from mailmargin.campaign.models.blend import Blend, Link, Part, fit_link, fit_shares
from mailmargin.campaign.models.paper.recipes import Trained, train_prepared
from mailmargin.campaign.models.training_rows import Rows, some_rows, take_rows
from mailmargin.campaign.models.trees.boosting import TreesUnavailable, fit_trees
from mailmargin.campaign.options import BLENDED_METHODS, FitOptions
from mailmargin.campaign.workers import Run, in_turn, local
from mailmargin.ranking.calibration import fit_sigmoid
from mailmargin.ranking.roc import auc

_SVM_PRIOR = 0.45  # The SVM's weight in the blend before any evidence. The three shapes of tree share the rest.
_ROWS_FOR_SPREAD = 5000  # Enough to know the margins' mean and deviation to about 1%.


def train(rows: Rows, options: FitOptions) -> Trained:
    """A model that ranks, for a study that judges it on another table. Its margins need not be log-odds."""
    if options.chosen_method not in BLENDED_METHODS:
        return train_prepared(rows, options)
    scorer, _, details = cross_validate(rows, options)
    return Trained(scorer, details | {"rows": len(rows.truth), "columns": len(rows.levels)})


def cross_validate(rows: Rows, options: FitOptions, run: Run = local) -> Validated:
    """A `Blend` whose margins are log-odds. `details["summary"]` says what is in it."""
    folds = fold_numbers(rows, options.folds, options.seed)
    method = options.chosen_method
    if method not in BLENDED_METHODS:
        return _prepared(rows, folds, options, in_turn if run is local else run)
    if method == "trees":
        return _blend(rows, None, _trees(rows, folds, options.seed, run))
    svm = _svm(rows, folds, options, run)
    if method == "svm":
        return svm
    try:
        blend = _blend(rows, svm, _trees(rows, folds, options.seed, run))
    except TreesUnavailable as error:
        return _with_summary(svm, f"{svm.details['summary']} alone. {str(error).removesuffix('.')}")
    gain = rows.counts @ (losses(rows.truth, svm.held_out) - losses(rows.truth, blend.held_out))
    if blend.details["svm_weight"] < 1 and gain > 0:
        return blend
    return _with_summary(svm, f"{svm.details['summary']} alone, since boosted trees did not help on held-out rows")


def _with_summary(fitted: Validated, summary: str) -> Validated:
    return fitted._replace(details=fitted.details | {"summary": summary})


def _svm(rows: Rows, folds: np.ndarray, options: FitOptions, run: Run) -> Validated:
    weights = selection.response_weights(rows.truth) * rows.counts
    problem = Problem(rows.values, rows.levels, rows.truth, weights, folds, options.seed)
    costs = [options.C] if options.C else selection.COSTS
    gammas = [options.gamma] if options.gamma else selection.GAMMAS
    scorer, margins, details = selection.fit_additive(problem, int(np.bincount(rows.truth).min()), run, costs, gammas)
    link = fit_link(rows.truth, margins, rows.weights)
    summary = f"an additive + RBF SVM (C={details['C']:.3g}, gamma={details['gamma']:g})"
    details |= {"svm_weight": 1.0, "svm_auc": auc(rows.truth, margins), "summary": summary}
    return Validated(Blend((Part(scorer, link),)), link.apply(margins), details)


def _blend(rows: Rows, svm: Validated | None, shapes: list[Validated]) -> Validated:
    """The models come with log-odds, and the blend is their weighted mean."""
    members = _with_equal_spreads(shapes if svm is None else [*shapes, svm])
    prior = np.full(len(shapes), 1 / len(shapes))
    prior = prior if svm is None else np.append(prior * (1 - _SVM_PRIOR), _SVM_PRIOR)
    log_odds = np.array([member.held_out for member in members])
    shares = fit_shares(rows.truth, log_odds, prior, rows.counts)
    # Averaging shrinks the log-odds, so calibrate again.
    last = fit_sigmoid(rows.truth, shares @ log_odds, rows.weights)
    shared_out = [member.scorer.times(float(share) * last.slope) for member, share in zip(members, shares, strict=True)]
    parts = [part for blend in compress(shared_out, shares) for part in blend.parts]
    details = {"svm_weight": 0.0, "summary": "boosted trees"}
    if svm is not None:
        share = float(shares[-1])
        kind = svm.details["summary"].removeprefix("an ")
        summary = f"a blend of {share:.0%} {kind} and {1 - share:.0%} boosted trees, which did best on held-out rows"
        summary = summary if share else "boosted trees alone, since the SVM added nothing on held-out rows"
        details = svm.details | {"svm_weight": share, "summary": summary}
    details["trees_auc"] = auc(rows.truth, log_odds[: len(shapes)].mean(axis=0))
    return Validated(Blend(tuple(parts)).shifted(last.offset), last.log_odds(shares @ log_odds), details)


def _with_equal_spreads(members: list[Validated]) -> list[Validated]:
    """Give each model's log-odds one deviation. On noise, calibration would flatten all but the luckiest model's."""
    common = np.mean([member.held_out.std() for member in members])
    evened = []
    for scorer, log_odds, details in members:
        spread = log_odds.std()
        factor = float(common / spread) if spread > 1e-9 else 1.0
        shift = float(log_odds.mean() * (1 - factor))
        evened.append(Validated(scorer.times(factor).shifted(shift), factor * log_odds + shift, details))
    return evened


def _trees(rows: Rows, folds: np.ndarray, seed: int, run: Run) -> list[Validated]:
    shapes = []
    for trees, margins, details in fit_trees(rows, folds, seed, run):
        link = Link(*fit_sigmoid(rows.truth, margins, rows.weights))
        shapes.append(Validated(Blend((Part(trees, link),)), link.apply(margins), details))
    return shapes


class _FoldFit(NamedTuple):
    trained: Trained | None
    standard: Link  # Gives its margins mean 0 and deviation 1, since each fold may choose another C or learner.
    held_out: np.ndarray


def _prepared(rows: Rows, folds: np.ndarray, options: FitOptions, run: Run) -> Validated:
    final, *fits = run(_fit_fold, [EVERY_ROW, *range(folds.max() + 1)], (rows, folds, options), "Fitting the folds")
    margins = np.empty(len(folds))
    for fold, fit in enumerate(fits):
        margins[folds == fold] = fit.standard.apply(fit.held_out)
    sigmoid = fit_sigmoid(rows.truth, margins, rows.weights)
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
