"""The paper's recipes: its preparation and sample, principal components or stepwise columns, then one learner."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mailmargin.campaign.models.base import Validated, fold_numbers
from mailmargin.campaign.models.paper.logistic import Logistic, fit_logistic
from mailmargin.campaign.models.paper.preparation import Preparation, fit_preparation
from mailmargin.campaign.models.training_rows import Rows, blocks, some_rows
from mailmargin.campaign.options import FitOptions
from mailmargin.learners.scorers import NetworkScorer, scorer_from_arrays
from mailmargin.ranking.folds import assign_folds
from mailmargin.support.errors import InputError
from mailmargin.svm.expansion import Expansion
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.stopping import Stop

COSTS = tuple(2.0 ** np.arange(-3, 10, 2))  # From 1/8 to 512, in the steps of LIBSVM's guide.
GAMMA_FACTORS = tuple(4.0 ** np.arange(-3, 2))  # Times LIBSVM's default, which is 1 / features.
_GRID_ROWS = 4250  # The size of the paper's sample.
_VARIANCE_KEPT = 0.9  # The share of the variance at which the principal components stop.


@dataclass(frozen=True)
class KernelSvm:
    kernel: Kernel
    vectors: np.ndarray
    coefficients: np.ndarray
    intercept: float

    def score(self, features: np.ndarray) -> np.ndarray:
        return self._expansion.margins(features)

    def fits(self, features: int) -> bool:
        return self.vectors.shape == (self.coefficients.size, features) and self.coefficients.ndim == 1

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(self.kernel, self.vectors, self.coefficients, self.intercept)


@dataclass(frozen=True)
class Learner:
    """A regression, tree or network from `mailmargin.learners`."""

    arrays: dict[str, np.ndarray]

    def score(self, features: np.ndarray) -> np.ndarray:
        return scorer_from_arrays(self.arrays, features.shape[1]).score(features.astype(np.float64))

    def fits(self, features: int) -> bool:
        return scorer_from_arrays(self.arrays, features).fits(features)


@dataclass(frozen=True)
class Features:
    """The prepared columns, or their principal components."""

    preparation: Preparation
    axes: np.ndarray | None = None
    origin: np.ndarray | None = None

    @property
    def width(self) -> int:
        return len(self.preparation.kinds) if self.axes is None else self.axes.shape[1]

    def transform(self, values: np.ndarray) -> np.ndarray:
        if self.axes is None:
            return self.preparation.transform(values)
        components = np.empty((len(values), self.width), dtype=np.float32)
        for block in blocks(len(values)):
            components[block] = self.preparation.transform(values[block]) @ self.axes - self.origin
        return components

    def fits(self, columns: int) -> bool:
        if self.axes is None or self.origin is None:
            return self.axes is None and self.preparation.fits(columns)
        return self.preparation.fits(columns) and self.axes.shape == (self.preparation.kinds.size, *self.origin.shape)


@dataclass(frozen=True)
class PreparedModel:
    features: Features
    learner: KernelSvm | Learner

    def margins(self, values: np.ndarray) -> np.ndarray:
        margins = np.empty(len(values))
        for block in blocks(len(values), 16_384):
            margins[block] = self.learner.score(self.features.transform(values[block]))
        return margins

    def fits(self, columns: int) -> bool:
        return self.features.fits(columns) and self.learner.fits(self.features.width)


class Trained(NamedTuple):
    scorer: Any
    details: dict[str, Any]


def balanced_sample(truth: np.ndarray, seed: int) -> np.ndarray:
    """The numbers of all the responders and as many others, or the reverse where responders are the majority."""
    rarer, commoner = sorted((np.flatnonzero(truth), np.flatnonzero(~truth)), key=len)
    return np.sort(np.concatenate([rarer, commoner[some_rows(len(commoner), len(rarer), seed)]]))


def train_prepared(rows: Rows, options: FitOptions) -> Trained:
    features = fit_features(rows, options.features)
    if options.balanced:
        rows = rows.take(balanced_sample(rows.truth, options.seed))
    matrix = features.transform(rows.values)
    if options.chosen_method == "paper-svm":
        learner, details = _fit_svm(matrix, rows, options)
    elif options.method == "logistic":
        logistic = fit_logistic(matrix, rows.truth, fold_numbers(rows, options.folds, options.seed), rows.counts)
        learner = _linear(logistic)
        details = {"summary": f"logistic regression (L2 penalty {logistic.penalty:g})"}
    else:
        from mailmargin.learners.methods import fit_method

        fitted = fit_method(options.method, matrix, rows.truth, options.seed, options.time_budget)
        learner = Learner(fitted.scorer.to_arrays())
        details = {"summary": fitted.summary, "trials": list(fitted.trials)}
    return Trained(PreparedModel(features, learner), details | {"rows": len(matrix), "columns": features.width})


def fit_baseline(rows: Rows, folds: np.ndarray) -> Validated:
    """The plain logistic regression that every report is measured against: no squares, and every row."""
    preparation = fit_preparation(rows)
    features = Features(preparation.only(~preparation.is_square))
    logistic = fit_logistic(features.transform(rows.values), rows.truth, folds, rows.counts)
    return Validated(PreparedModel(features, _linear(logistic)), logistic.held_out, {})


def _linear(logistic: Logistic) -> Learner:
    return Learner(NetworkScorer.linear(logistic.weights, logistic.intercept).to_arrays())


def fit_features(rows: Rows, choice: str) -> Features:
    """As in the paper, components and stepwise columns come from all the training rows, before any sample."""
    preparation = fit_preparation(rows)
    if choice == "all":
        return Features(preparation)
    if choice == "stepwise":
        from mailmargin.learners.stepwise import stepwise_fit

        kept = stepwise_fit(preparation.transform(rows.values), rows.truth).columns
        # With nothing significant there is nothing to choose between the columns.
        return Features(preparation.only(kept) if len(kept) else preparation)
    if choice == "pca-no-squares":
        preparation = preparation.only(~preparation.is_square)
    return _principal_components(preparation, rows.values)


def _principal_components(preparation: Preparation, values: np.ndarray) -> Features:
    """Components of the correlation matrix, each then scaled to [-1, 1] like any other feature."""
    from sklearn.decomposition import PCA

    matrix = preparation.transform(values)
    deviations = np.maximum(matrix.std(axis=0), 1e-3)
    means = matrix.mean(axis=0)
    matrix -= means
    matrix /= deviations
    analysis = PCA(_VARIANCE_KEPT, svd_solver="covariance_eigh").fit(matrix)
    components = matrix @ analysis.components_.T
    lows = components.min(axis=0)
    scales = 2 / np.maximum(components.max(axis=0) - lows, 1e-6)
    axes = (analysis.components_.T * scales / deviations[:, None]).astype(np.float64)
    return Features(preparation, axes, means @ axes + 1 + lows * scales)


def _fit_svm(matrix: np.ndarray, rows: Rows, options: FitOptions) -> tuple[Any, dict[str, Any]]:
    from mailmargin.svm.exact.solver import solve_kernel

    kernel, cost, accuracy = _search_grid(matrix, rows, options)
    # The rarer class costs C a row, and the other as much in all: on a balanced sample, C for every row.
    counts = np.bincount(rows.truth)
    costs = cost * rows.counts * counts.min() / counts[rows.truth.astype(np.intp)]
    solution = solve_kernel(matrix, np.where(rows.truth, 1.0, -1.0), costs, kernel)
    support = np.flatnonzero(solution.coefficients)
    if not len(support):
        raise InputError("The SVM found no support vectors. Try a larger C, or another kernel.")
    summary = f"the paper's SVM ({kernel.name} kernel, C={cost:g}, gamma={kernel.gamma:.3g})"
    if solution.stop != Stop.CONVERGED:
        summary += ", stopped before it converged"
    details = {"C": cost, "gamma": kernel.gamma, "cv_accuracy": accuracy, "support_vectors": len(support)}
    model = KernelSvm(kernel, matrix[support], solution.coefficients[support], float(solution.intercept))
    return model, details | {"summary": summary}


def _search_grid(matrix: np.ndarray, rows: Rows, options: FitOptions) -> tuple[Kernel, float, float]:
    """The kernel and C of best cross-validated accuracy on a balanced sample, and that accuracy.

    With C given there is no search, and gamma has LIBSVM's default.
    """
    from mailmargin.svm.grid import held_out_margins

    sample = balanced_sample(rows.truth, options.seed)
    sample = sample[some_rows(len(sample), _GRID_ROWS, options.seed)]
    truth = rows.truth[sample]
    groups = None if rows.groups is None else rows.groups[sample]
    factors = (1.0,) if options.kernel == "linear" or options.C else GAMMA_FACTORS
    gammas = [options.gamma] if options.gamma else [factor / matrix.shape[1] for factor in factors]
    kernels = [Kernel(options.kernel, float(gamma), options.degree) for gamma in gammas]
    costs = [options.C] if options.C else list(COSTS)
    folds = assign_folds(truth, options.folds, options.seed, groups)
    grid = held_out_margins(matrix[sample], np.where(truth, 1.0, -1.0), np.ones(len(truth)), folds, kernels, costs)
    accuracies = ((grid.margins > 0) == truth).mean(axis=2)
    kernel, cost = np.unravel_index(np.argmax(accuracies), accuracies.shape)
    return kernels[kernel], float(costs[cost]), float(accuracies.max())
