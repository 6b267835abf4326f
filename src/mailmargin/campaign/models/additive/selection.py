"""The default SVM, an additive kernel plus a low-rank RBF kernel, with C and gamma chosen by cross-validation.

The additive features' Gram matrix is computed once, fold by fold. All that depends on the outcomes (strengths,
landmarks, the solution) is worked out again inside each fold.
"""

from collections.abc import Sequence

import numpy as np

from mailmargin.campaign.models.additive.basis import fit_basis
from mailmargin.campaign.models.additive.design import Design, Problem
from mailmargin.campaign.models.additive.fold_svm import AdditiveSvm, FoldSvm
from mailmargin.campaign.models.base import EVERY_ROW, Validated
from mailmargin.campaign.models.training_rows import take_rows
from mailmargin.campaign.workers import Run

COSTS = tuple(10.0 ** np.arange(-6, 0.6, 0.5))  # In half decades, from a table of noise to one of clear rules.
GAMMAS = (0.25, 0.7)  # Squared distances average 2 on every table, so the same few values suit them all.


def response_weights(truth: np.ndarray) -> np.ndarray:
    """Class weights: the root of those for balance. Full balance would magnify a few responders' noise."""
    weights = np.where(truth, np.sqrt(1 / truth.mean() - 1), 1.0)
    return weights / weights.mean()


def fit_additive(
    problem: Problem, informative_rows: int, run: Run, costs: Sequence[float] = COSTS, gammas: Sequence[float] = GAMMAS
) -> Validated:
    """Margins have mean 0 and deviation 1 on the rows that were fitted."""
    design = Design(problem, *fit_basis(problem.values, problem.levels, informative_rows))
    sizes = np.bincount(problem.folds)
    folds = range(len(sizes))
    own = run(_fold_products, folds, design, "Expanding the columns")
    total = sum(own[1:], own[0])
    products = {EVERY_ROW: total} | {fold: np.subtract(total, own[fold], out=own[fold]) for fold in folds}
    jobs = [(fold, products[fold], gammas, costs) for fold in folds]
    merits = np.array(run(_grid_merits, jobs, design, "Choosing C and gamma")) * sizes[:, None, None]

    def choice(fold: int) -> tuple[float, float]:
        # Nested cross-validation: a fold is scored by the C and gamma that the other folds chose.
        others = np.array(folds) != fold
        gamma, cost = _choose(merits[others].sum(axis=0), sizes[others].sum())
        return gammas[gamma], float(costs[cost])

    chosen = [(fold, sums, *choice(fold)) for fold, sums in products.items()]
    final, *fitted = run(_fit_fold, chosen, design, "Fitting the SVM")
    held_out = np.empty(len(problem.folds))
    for fold, model in enumerate(fitted):
        held_out[problem.folds == fold] = model.margins(take_rows(problem.values, problem.folds == fold))
    return Validated(final, held_out, {"C": choice(EVERY_ROW)[1], "gamma": final.gamma})


def _fold_products(design: Design, fold: int) -> np.ndarray:
    return design.products(np.flatnonzero(design.problem.folds == fold))


def _grid_merits(design: Design, job: tuple[int, np.ndarray, Sequence[float], Sequence[float]]) -> np.ndarray:
    """By gamma and C, the held-out margins' correlation with the aims, which is like AUC with less noise."""
    fold, products, gammas, costs = job
    rows = np.flatnonzero(design.problem.folds == fold)
    margins = FoldSvm(design, fold, products, gammas).grid_margins(rows, costs)
    margins = margins - margins.mean(axis=0)
    aims = design.problem.aims(rows) - design.problem.aims(rows).mean()
    return (aims @ margins / (np.linalg.norm(margins, axis=0) * np.linalg.norm(aims) + 1e-12)).reshape(len(gammas), -1)


def _fit_fold(design: Design, job: tuple[int, np.ndarray, float, float]) -> AdditiveSvm:
    fold, products, gamma, cost = job
    return FoldSvm(design, fold, products, [gamma]).fit(cost)


def _choose(merits: np.ndarray, rows: int) -> tuple[int, int]:
    """From correlations times rows, by gamma and C: the likelier gamma, and the likelihood-weighted mean of log C.

    With strong signal this is the best point of the grid. With weak signal, the best point is mostly the luckiest.
    """
    evidence = -rows / 2 * np.log1p(-(np.clip(merits / rows, 0, 0.999) ** 2))
    likelihoods = np.exp((evidence - evidence.max()) / 2)  # Every pair of rows meets twice, once in each one's fold.
    gamma = int(np.argmax(likelihoods.sum(axis=1).round(3)))
    return gamma, round(np.average(np.arange(merits.shape[1]), weights=likelihoods[gamma]))
