"""The default SVM: an additive kernel, plus a low-rank RBF kernel for interactions, under squared loss.

Each column is scaled by its own strength, so that hundreds of weak columns cannot drown a few strong ones. The
additive features' Gram matrix is computed once, fold by fold. All that depends on the outcomes (strengths, landmarks,
the solution) is worked out again inside each fold.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mailmargin.campaign.models.basis import GAP, LEVEL, LINE, RAMP, TREND, Basis, fit_basis, weighted_sum
from mailmargin.campaign.models.fitted import EVERY_ROW, Validated, within
from mailmargin.campaign.models.interactions import Interactions, rbf_rows
from mailmargin.campaign.rows import blocks, take_rows
from mailmargin.campaign.workers import Run
from mailmargin.svm.expansion import Expansion
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.path import solve_path

COSTS = tuple(10.0 ** np.arange(-6, 0.6, 0.5))
GAMMAS = (0.25, 0.7)  # Squared distances average 2 on every table, so the same few values suit them all.
_FEWEST_LANDMARKS, _MOST_LANDMARKS = 96, 256
_KERNEL_VALUES = 400_000  # A small table can afford more landmarks.
_MOST_INTERACTING = 64
_TREND_WEIGHT = 0.7
_LINE_WEIGHT = 2.0
_BLOCK = 1024


@dataclass(frozen=True)
class AdditiveSvm:
    basis: Basis
    weights: np.ndarray
    intercept: float
    inputs: np.ndarray  # The features that the RBF kernel sees, and their scales.
    scales: np.ndarray
    gamma: float
    landmarks: np.ndarray
    coefficients: np.ndarray

    def margins(self, values: np.ndarray) -> np.ndarray:
        margins = np.empty(len(values))
        for block in blocks(len(values), _BLOCK):
            features = self.basis.expand(values[block])
            interactions = self._expansion.margins(rbf_rows(features, self.inputs, self.scales), n_jobs=1)
            margins[block] = weighted_sum(features, self.weights) + interactions
        return margins

    def fits(self, columns: int) -> bool:
        return (
            self.basis.fits(columns)
            and self.weights.shape == self.basis.kinds.shape
            and within(self.inputs, len(self.weights))
            and self.landmarks.shape == self.coefficients.shape + self.scales.shape
            and self.scales.shape == self.inputs.shape
            and self.coefficients.ndim == 1
        )

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(Kernel("rbf", self.gamma), self.landmarks, self.coefficients, self.intercept)


class Problem(NamedTuple):
    values: np.ndarray
    levels: np.ndarray
    targets: np.ndarray  # 1 and -1 for a response, or amounts.
    weights: np.ndarray
    folds: np.ndarray
    costs: tuple[float, ...] = COSTS
    gammas: tuple[float, ...] = GAMMAS
    seed: int = 0


class _Design(NamedTuple):
    problem: Problem
    basis: Basis
    variances: np.ndarray


class _Path(NamedTuple):
    """A column for each C."""

    weights: np.ndarray
    coefficients: np.ndarray  # On the landmarks.
    intercepts: np.ndarray


def response_weights(truth: np.ndarray) -> np.ndarray:
    """Halfway, by ratio, to balanced classes. Full balance lets a few responders' noise in, and none ignores them."""
    weights = np.where(truth, np.sqrt(1 / truth.mean() - 1), 1.0)
    return weights / weights.mean()


def fit_additive(problem: Problem, informative_rows: int, run: Run) -> Validated:
    """Choose C and gamma by cross-validation. Margins have mean 0 and deviation 1 on the rows that were fitted."""
    design = _Design(problem, *fit_basis(problem.values, problem.levels, informative_rows))
    folds = list(range(problem.folds.max() + 1))
    products = run(_fold_products, folds, design, "Expanding the columns")
    total = np.sum(products, axis=0)
    jobs = [(EVERY_ROW, total)] + [(fold, total - products[fold]) for fold in folds]
    models, *margins = run(_fit_fold, jobs, design, "Choosing C and gamma")

    members = [problem.folds == fold for fold in folds]
    merits = np.array([_merits(own, problem.targets[rows]) for own, rows in zip(margins, members, strict=True)])
    merits = (merits * np.bincount(problem.folds)[:, None]).reshape(len(folds), len(problem.gammas), -1)
    held_out = np.empty(len(problem.targets))
    for own, rows, own_merits in zip(margins, members, merits, strict=True):
        # A fold that helped to choose its own model would report that model's luck as well as its merit.
        held_out[rows] = own[:, _choose(merits.sum(axis=0) - own_merits, len(held_out) - len(own))]
    best = _choose(merits.sum(axis=0), len(held_out))
    gamma, cost = list(product(problem.gammas, problem.costs))[best]
    return Validated(models[best], held_out, {"C": float(cost), "gamma": gamma})


def _choose(merits: np.ndarray, rows: int) -> int:
    """From correlations times rows, by gamma and C: the likelier gamma, and the likelihood-weighted mean of log C.

    With strong signal this is the best point of the grid. With weak signal, the best point is mostly the luckiest.
    """
    evidence = -rows / 2 * np.log1p(-(np.clip(merits / rows, 0, 0.999) ** 2))
    likelihoods = np.exp((evidence - evidence.max()) / 2)  # Every pair of rows meets twice, once in each one's fold.
    gamma, steps = int(np.argmax(likelihoods.sum(axis=1).round(3))), merits.shape[1]
    return gamma * steps + round(np.average(np.arange(steps), weights=likelihoods[gamma]))


def _merits(margins: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each column's correlation with the targets: it orders models as AUC does, with less noise."""
    centred, outcomes = margins - margins.mean(axis=0), targets - targets.mean()
    return outcomes @ centred / (np.linalg.norm(centred, axis=0) * np.linalg.norm(outcomes) + 1e-12)


def _weighted(design: _Design, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(1, target, features) for some rows, times the root of their weights."""
    roots = np.sqrt(design.problem.weights[rows]).astype(np.float32)
    stacked = np.empty((len(features) + 2, len(rows)), dtype=np.float32)
    stacked[0], stacked[1] = roots, roots * design.problem.targets[rows]
    np.multiply(features, roots, out=stacked[2:])
    return stacked


def _fold_products(design: _Design, fold: int) -> np.ndarray:
    members = np.flatnonzero(design.problem.folds == fold)
    products = np.zeros((len(design.variances) + 2,) * 2)
    for block in blocks(len(members)):
        rows = members[block]
        stacked = _weighted(design, rows, design.basis.expand(take_rows(design.problem.values, rows)))
        products += stacked @ stacked.T
    return products


def _fit_fold(design: _Design, job: tuple[int, np.ndarray]) -> Any:
    """For each gamma and C: the fold's held-out margins as a column, or with EVERY_ROW the model."""
    fold, products = job
    training = np.flatnonzero(design.problem.folds != fold)
    strengths = _strengths(design, training, products)
    rbf = _interactions(design, training, strengths)
    scales = _feature_scales(design, strengths)
    paths = []
    for at, (across, among) in enumerate(_rbf_products(design, training, rbf)):
        whitening = rbf.whitenings[at]
        across, among = across @ whitening, whitening.T @ among @ whitening
        whole = np.block([[products, across], [across.T, among]])
        paths.append(_solve(whole, scales, whitening, design.problem.costs))
    if fold == EVERY_ROW:
        return _models(design, rbf, paths)
    return _margins(design, rbf, paths, np.flatnonzero(design.problem.folds == fold))


def _solve(products: np.ndarray, scales: np.ndarray, whitening: np.ndarray, costs: tuple[float, ...]) -> _Path:
    """Margins are standardised, so that one calibration serves whichever C a fold takes."""
    path = solve_path(products, np.array(costs), np.concatenate([scales, np.ones(whitening.shape[1])]))
    spreads = np.maximum(path.spreads, 1e-12)
    weights, mapped = np.split(path.weights / spreads, [len(scales)])
    coefficients = whitening @ mapped
    return _Path(weights.astype(np.float32), coefficients.astype(np.float32), (path.intercepts - path.centre) / spreads)


def _models(design: _Design, rbf: Interactions, paths: list[_Path]) -> list[AdditiveSvm]:
    models = []
    for gamma, means, path in zip(rbf.gammas, rbf.means, paths, strict=True):
        kernel = rbf.inputs, rbf.scales, gamma, rbf.landmarks
        for weights, coefficients, intercept in zip(path.weights.T, path.coefficients.T, path.intercepts, strict=True):
            uncentred = float(intercept - means.astype(np.float64) @ coefficients)
            models.append(AdditiveSvm(design.basis, weights.copy(), uncentred, *kernel, coefficients.copy()))
    return models


def _margins(design: _Design, rbf: Interactions, paths: list[_Path], rows: np.ndarray) -> np.ndarray:
    def of_block(block: slice) -> np.ndarray:
        features = design.basis.expand(take_rows(design.problem.values, rows[block]))
        return np.hstack(
            [
                features.T @ path.weights + kernel.T @ path.coefficients + path.intercepts
                for kernel, path in zip(rbf.kernel_values(features), paths, strict=True)
            ]
        )

    return np.vstack([of_block(block) for block in blocks(len(rows), _BLOCK)])


def _strengths(design: _Design, training: np.ndarray, products: np.ndarray) -> np.ndarray:
    """For each column, the cube root of its chi-squared against the target beyond what chance gives."""
    problem, basis = design.problem, design.basis
    mean = products[0, 1] / products[0, 0]
    covariances = products[1, 2:] - mean * products[0, 2:]
    by_chance = np.sum((problem.weights[training] * (problem.targets[training] - mean)) ** 2) * design.variances
    pieces = ~np.isin(basis.kinds, (TREND, LINE))
    chi_squared = _by_column(design, pieces * covariances**2) / (_by_column(design, pieces * by_chance) + 1e-12)
    strengths = np.cbrt(np.maximum(chi_squared, 1))
    return strengths / np.linalg.norm(strengths)


def _feature_scales(design: _Design, strengths: np.ndarray) -> np.ndarray:
    """Each column gets a like variance before its strength, split between its trend and its bends."""
    kinds, columns = design.basis.kinds, design.basis.columns
    ramps = np.maximum(_by_column(design, kinds == RAMP), 1)
    variance = _by_column(design, design.variances * np.isin(kinds, (RAMP, LEVEL))) / ramps + 1e-3
    # A column that seldom varies is scaled up only part of the way, since it has fewer rows to learn from.
    evened = (2 / np.sqrt(variance)) ** 0.5 / np.sqrt(1 + _TREND_WEIGHT**2 * (ramps > 1))
    trend = _TREND_WEIGHT * np.sqrt(variance[columns] / design.variances)
    scales = evened[columns] * np.where(kinds == TREND, trend, ramps[columns] ** -0.5)
    scales = np.where(kinds == LINE, _LINE_WEIGHT / (2 * np.sqrt(design.variances)), scales)
    return np.where(kinds == GAP, 1, scales) * strengths[columns]


def _by_column(design: _Design, per_feature: np.ndarray) -> np.ndarray:
    return np.bincount(design.basis.columns, per_feature, minlength=len(design.problem.levels))


def _interactions(design: _Design, training: np.ndarray, strengths: np.ndarray) -> Interactions:
    """The RBF kernel sees the strongest columns' ranks, levels and gaps, scaled to a total variance of 1."""
    problem, kinds, columns = design.problem, design.basis.kinds, design.basis.columns
    has_trend = _by_column(design, kinds == TREND)[columns] > 0
    eligible = np.isin(kinds, (TREND, LEVEL, GAP)) | ~has_trend
    column_variances = _by_column(design, design.variances * (eligible & (kinds != GAP)))[columns]
    scales = strengths[columns] / np.sqrt(np.where(kinds == GAP, 1, np.maximum(column_variances, 0.01)))
    shares = np.where(eligible, design.variances * scales**2, 0)
    # Rounding settles ties between equally weak columns by their order, the same on every machine.
    inputs = np.sort(np.argsort(-shares.round(9), kind="stable")[: min(_MOST_INTERACTING, eligible.sum())])
    scales = (scales[inputs] / np.sqrt(shares[inputs].sum())).astype(np.float32)

    chances = problem.weights[training] / problem.weights[training].sum()
    rank = min(np.clip(_KERNEL_VALUES // len(problem.folds), _FEWEST_LANDMARKS, _MOST_LANDMARKS), len(training))
    chosen = np.random.default_rng(problem.seed).choice(training, rank, replace=False, p=chances)
    return Interactions(inputs, scales, problem.gammas, design.basis.expand(take_rows(problem.values, chosen)))


def _rbf_products(design: _Design, training: np.ndarray, rbf: Interactions) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each gamma, the products of its kernel values with (1, target, additive features) and with each other."""
    gammas, rank = rbf.means.shape
    across, among = np.zeros((gammas, rank, len(design.variances) + 2)), np.zeros((gammas, rank, rank))
    for block in blocks(len(training), _BLOCK):
        rows = training[block]
        features = design.basis.expand(take_rows(design.problem.values, rows))
        kernels, stacked = rbf.kernel_values(features), _weighted(design, rows, features)
        kernels *= stacked[0]
        across += (kernels.reshape(-1, len(rows)) @ stacked.T).reshape(across.shape)
        among += [kernel @ kernel.T for kernel in kernels]
    return list(zip(across.transpose(0, 2, 1), among, strict=True))
