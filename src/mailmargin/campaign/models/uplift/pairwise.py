"""A least-squares SVM with the additive kernel, plus a polynomial kernel of degree 2 on the strongest columns.

Uplift is a faint signal, so every column and every pair of columns gets a prior variance of its own, estimated inside
each fold (empirical Bayes). The features do not depend on the target, so one Gram matrix serves response and uplift.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.models.additive.basis import LINE, Basis, fit_basis, weighted_sum
from mailmargin.campaign.models.additive.design import Design, Problem
from mailmargin.campaign.models.base import Validated, best_without_each_fold, within
from mailmargin.campaign.models.training_rows import Rows, blocks, some_rows, take_rows
from mailmargin.campaign.workers import Run
from mailmargin.ranking.calibration import logistic
from mailmargin.svm.linear.least_squares import solve_path

_MOST_INFORMATIVE = 2304  # Rows that the basis is told of. They give 16 ramps a column, all that uplift can support.
_MOST_PAIRED = 14  # Features that are multiplied with each other, which makes at most 91 pairs.
_ROWS_FOR_PAIRING = 20_000  # A sample of this many shows which columns are the strongest.
_BLOCK = 2048  # Rows whose features fit in the processor's cache.
_LIKELY_COLUMNS = 30  # The prior odds that a column matters are this over the number of columns: 3 to 1 among ten.
_PAIR_DOUBT = 7.0  # The prior log-odds against a pair mattering. Few do, and with few responses many seem to.
_LEAST_VARIANCE = 0.5  # Of any group's prior, in units of what noise alone puts into its fit.
_COST_FACTORS = (1.0, 0.3, 0.1, 0.03)  # On C. Columns that are alike each claim one signal, and so need less.


@dataclass(frozen=True)
class PairwiseFeatures:
    basis: Basis
    firsts: np.ndarray  # For each pair, the two features of the basis that are multiplied.
    seconds: np.ndarray

    @property
    def width(self) -> int:
        return len(self.basis.kinds) + len(self.firsts)

    def expand(self, values: np.ndarray) -> np.ndarray:
        """A row for each feature and a column for each customer."""
        additive = self.basis.expand(values)
        return np.concatenate([additive, additive[self.firsts] * additive[self.seconds]])

    def fits(self, columns: int) -> bool:
        paired = all(within(numbers, len(self.basis.kinds)) for numbers in (self.firsts, self.seconds))
        return self.basis.fits(columns) and paired and self.firsts.shape == self.seconds.shape


@dataclass(frozen=True)
class PairwiseSvm:
    features: PairwiseFeatures
    weights: np.ndarray
    intercept: float

    def margins(self, values: np.ndarray) -> np.ndarray:
        margins = np.empty(len(values))
        for block in blocks(len(values), _BLOCK):
            margins[block] = weighted_sum(self.features.expand(values[block]), self.weights) + self.intercept
        return margins

    def standardised(self, centre: float, spread: float) -> "PairwiseSvm":
        return PairwiseSvm(self.features, self.weights / np.float32(spread), (self.intercept - centre) / spread)

    def fits(self, columns: int) -> bool:
        return self.features.fits(columns) and self.weights.shape == (self.features.width,)


class _Folded(NamedTuple):
    """The training rows, fold by fold."""

    features: PairwiseFeatures
    values: list[np.ndarray]
    counts: list[np.ndarray]


class PairwiseProblem:
    """The Gram matrix of each fold, ready for any target."""

    def __init__(self, rows: Rows, counts: np.ndarray, folds: np.ndarray, run: Run) -> None:
        """`counts` are sampling weights, with a mean of 1."""
        informative = min(int(np.bincount(rows.truth).min()), _MOST_INFORMATIVE)
        problem = Problem(rows.values, rows.levels, rows.truth, counts, folds)
        basis, variances = fit_basis(rows.values, rows.levels, informative)
        ranks_only = basis.kinds != LINE  # A straight line spends the little evidence that there is on the tails.
        design = Design(problem, Basis(*(array[ranks_only] for array in vars(basis).values())), variances[ranks_only])
        features = _with_pairs(design)
        self._counts = counts
        self._members = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        values = [take_rows(rows.values, members) for members in self._members]
        self._folded = _Folded(features, values, [counts[members] for members in self._members])
        self._grams = run(_gram, range(len(values)), self._folded, "Expanding the columns")
        pairs = len(features.firsts)
        self._scales = np.append(design.additive_scales(np.ones(len(rows.levels))), np.ones(pairs))
        # A group is a column's features, which lie together, or one pair.
        column_starts = np.flatnonzero(np.diff(features.basis.columns, prepend=-1))
        self._starts = np.append(column_starts, len(features.basis.kinds) + np.arange(pairs))
        column_doubt = np.log(len(rows.levels) / _LIKELY_COLUMNS)
        self._doubts = np.repeat([column_doubt, _PAIR_DOUBT], [len(column_starts), pairs])

    def fit(self, targets: np.ndarray) -> Validated:
        """Margins estimate the targets themselves."""
        own = [self._products(fold, targets[members]) for fold, members in enumerate(self._members)]
        total = np.sum(own, axis=0)
        noise = np.mean((self._counts * (targets - total[0, 1] / total[0, 0])) ** 2) + 1e-30
        paths = [self._solve(total - products, noise) for products in own]
        merits = np.array([-_squared_errors(products, paths[fold]) for fold, products in enumerate(own)])
        held_out = np.empty(len(targets))
        for fold, best in enumerate(best_without_each_fold(merits)):
            held_out[self._members[fold]] = self._model(paths[fold][:, best]).margins(self._folded.values[fold])
        final = self._solve(total, noise)[:, np.argmax(merits.sum(axis=0))]
        return Validated(self._model(final), held_out, {})

    def _model(self, solution: np.ndarray) -> PairwiseSvm:
        return PairwiseSvm(self._folded.features, solution[1:].astype(np.float32), float(solution[0]))

    def _products(self, fold: int, targets: np.ndarray) -> np.ndarray:
        """The weighted sum of z z' over a fold's rows, where z is (1, target, features)."""
        values = self._folded.values[fold]
        weighted = self._folded.counts[fold] * targets
        moments = np.zeros(self._folded.features.width)
        for block in blocks(len(values), _BLOCK):
            moments += self._folded.features.expand(values[block]) @ weighted[block].astype(np.float32)
        products = np.insert(np.insert(self._grams[fold], 1, 0, axis=0), 1, 0, axis=1)
        products[1] = products[:, 1] = [weighted.sum(), weighted @ targets, *moments]
        return products

    def _solve(self, products: np.ndarray, noise: float) -> np.ndarray:
        """The intercept and then the weights, in a column for each of `_COST_FACTORS`."""
        # With priors in units of the noise's variance, C = 1/2 gives the posterior mean.
        path = solve_path(products, np.array(_COST_FACTORS) / 2, self._prior_deviations(products, noise), tol=1e-4)
        return np.vstack([path.intercepts, path.weights])

    def _prior_deviations(self, products: np.ndarray, noise: float) -> np.ndarray:
        """For each feature, from its group's chi-squared against the target, in units of the noise's deviation."""
        centred = products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:]) / products[0, 0]
        gram = centred[1:, 1:] * self._scales * self._scales[:, None]
        sizes = np.add.reduceat(np.diag(gram), self._starts) + 1e-9
        squares = np.diag(np.add.reduceat(np.add.reduceat(gram**2, self._starts), self._starts, axis=1))
        freedom = sizes**2 / (squares + 1e-18)  # Satterthwaite's effective degrees of freedom.
        ratios = np.add.reduceat((centred[0, 1:] * self._scales) ** 2, self._starts) / (noise * sizes)
        ratios = np.maximum(ratios, 1)
        log_bayes_factors = freedom / 2 * (ratios - 1 - np.log(ratios))
        variances = logistic(log_bayes_factors - self._doubts) * (ratios - 1 + _LEAST_VARIANCE) * freedom / sizes
        return self._scales * np.repeat(np.sqrt(variances), np.diff(self._starts, append=len(gram)))


def _with_pairs(design: Design) -> PairwiseFeatures:
    """Pairs are chosen by response alone, which says nothing of the noise in the difference between the groups."""
    sample = some_rows(len(design.problem.folds), _ROWS_FOR_PAIRING)
    stacked = design.weighted(sample, design.features(sample))
    strengths = design.strengths(sample, (stacked[:2] @ stacked.T).astype(np.float64))
    inputs, _ = design.rbf_inputs(strengths, _MOST_PAIRED)
    firsts, seconds = (inputs[numbers] for numbers in np.triu_indices(len(inputs), 1))
    apart = design.basis.columns[firsts] != design.basis.columns[seconds]
    return PairwiseFeatures(design.basis, firsts[apart], seconds[apart])


def _gram(folded: _Folded, fold: int) -> np.ndarray:
    """The weighted sum of z z' over a fold's rows, where z is (1, features)."""
    values = folded.values[fold]
    gram = np.zeros((folded.features.width + 1,) * 2)
    for block in blocks(len(values), _BLOCK):
        roots = np.sqrt(folded.counts[fold][block]).astype(np.float32)
        stacked = np.vstack([roots, folded.features.expand(values[block]) * roots])
        gram += stacked @ stacked.T
    return gram


def _squared_errors(products: np.ndarray, solutions: np.ndarray) -> np.ndarray:
    """For each solution, its weighted sum of squared errors on the rows that `products` sum over."""
    residuals = np.insert(solutions, 1, -1, axis=0)
    return np.sum(residuals * (products @ residuals), axis=0)
