"""The default SVM on one fold's training rows.

    minimise  |w|^2 / 2 + C * sum_i weight_i * max(0, 1 - aim_i * margin_i)^2

Without the max this is least squares, which `svm.linear.least_squares` solves for every C at once, and which ranks
the Cs well enough. For the chosen C, Newton's method restores the max: it solves least squares on the rows inside the
margin, again and again (Keerthi and DeCoste). Amounts have no classes, and keep the plain squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.models.additive.basis import Basis, weighted_sum
from mailmargin.campaign.models.additive.design import Design
from mailmargin.campaign.models.additive.interactions import Interactions, rbf_rows
from mailmargin.campaign.models.base import within
from mailmargin.campaign.models.training_rows import blocks
from mailmargin.svm.expansion import Expansion
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.linear.least_squares import solve_path

_FEWEST_LANDMARKS = 96  # The rank of the RBF kernel on a large table, where each landmark costs a pass over the rows.
_MOST_LANDMARKS = 256  # Its rank on a small table. Whitening costs the cube of this.
_KERNEL_VALUES = 400_000  # Rows times landmarks, which sets the rank between those two.
_BLOCK = 1024  # Rows whose features and kernel values fit in the processor's cache.
_MOST_NEWTON_STEPS = 4  # Later steps no longer change the ranking.
_SETTLED = 0.01  # Newton's method stops once a smaller share of the rows than this has crossed the margin.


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


class _Solutions(NamedTuple):
    """A column for each C."""

    weights: np.ndarray
    coefficients: np.ndarray  # On the landmarks.
    intercepts: np.ndarray
    penalties: np.ndarray  # |w|^2 / 2.


class FoldSvm:
    def __init__(self, design: Design, fold: int, products: np.ndarray, gammas: Sequence[float]) -> None:
        """`products` are the design's, over every row outside `fold`."""
        self._design = design
        self._products = products
        self._training = training = np.flatnonzero(design.problem.folds != fold)
        strengths = design.strengths(training, products)
        self._scales = design.additive_scales(strengths)
        chances = design.problem.weights[training] / design.problem.weights[training].sum()
        rank = int(np.clip(_KERNEL_VALUES // len(design.problem.folds), _FEWEST_LANDMARKS, _MOST_LANDMARKS))
        draw = np.random.default_rng(design.problem.seed)
        landmarks = draw.choice(training, min(rank, len(training)), replace=False, p=chances)
        self._rbf = Interactions(*design.rbf_inputs(strengths), tuple(gammas), design.features(landmarks))

    def grid_margins(self, rows: np.ndarray, costs: Sequence[float]) -> np.ndarray:
        """The least-squares margins of some rows: a column for each gamma and then each C."""
        wholes = self._with_rbf(self._training, self._products)
        return self._margins(rows, [self._solve(whole, at, costs) for at, whole in enumerate(wholes)])

    def fit(self, cost: float) -> AdditiveSvm:
        """For the one gamma. Its margins are standardised, so that one calibration serves any fold's C."""
        (whole,) = self._with_rbf(self._training, self._products)
        solution = self._solve(whole, 0, [cost])
        margins = self._margins(self._training, [solution])[:, 0]
        if self._design.problem.has_classes:
            solution, margins = self._newton(whole, solution, margins, cost)
        rbf = self._rbf
        spread = max(float(margins.std()), 1e-12)
        weights = solution.weights[:, 0] / spread
        coefficients = solution.coefficients[:, 0] / spread
        intercept = (solution.intercepts[0] - margins.mean()) / spread - rbf.means[0].astype(np.float64) @ coefficients
        kernel = rbf.inputs, rbf.scales, rbf.gammas[0], rbf.landmarks
        return AdditiveSvm(self._design.basis, weights, float(intercept), *kernel, coefficients)

    def _newton(
        self, whole: np.ndarray, solution: _Solutions, margins: np.ndarray, cost: float
    ) -> tuple[_Solutions, np.ndarray]:
        """From least squares to the squared hinge loss. `whole` gains and loses the rows that cross the margin."""
        training = self._training
        problem = self._design.problem
        aims = problem.aims(training)
        inside = np.ones(len(training), dtype=bool)

        def objective(solution: _Solutions, margins: np.ndarray) -> float:
            return solution.penalties[0] + cost * problem.weights[training] @ np.maximum(1 - aims * margins, 0) ** 2

        for _ in range(_MOST_NEWTON_STEPS):
            crossed = inside != (aims * margins < 1)
            inside ^= crossed
            if crossed.mean() <= _SETTLED or len(np.unique(aims[inside])) < 2:
                break
            for sign, rows in ((1, training[crossed & inside]), (-1, training[crossed & ~inside])):
                whole = whole + sign * self._with_rbf(rows, self._design.products(rows))[0]
            trial = self._solve(whole, 0, [cost])
            trial_margins = self._margins(training, [trial])[:, 0]
            if not objective(trial, trial_margins) < objective(solution, margins):
                break
            solution = trial
            margins = trial_margins
        return solution, margins

    def _with_rbf(self, rows: np.ndarray, products: np.ndarray) -> list[np.ndarray]:
        """For each gamma, the design's `products` over some rows, extended by the whitened RBF features."""
        gammas, rank = self._rbf.means.shape
        across = np.zeros((gammas, rank, len(products)))
        among = np.zeros((gammas, rank, rank))
        for block in blocks(len(rows), _BLOCK):
            features = self._design.features(rows[block])
            stacked = self._design.weighted(rows[block], features)
            kernels = self._rbf.kernel_values(features)
            kernels *= stacked[0]  # The roots of the rows' weights.
            across += (kernels.reshape(gammas * rank, -1) @ stacked.T).reshape(across.shape)
            among += [kernel @ kernel.T for kernel in kernels]
        wholes = []
        for whitening, with_additive, with_itself in zip(self._rbf.whitenings, across, among, strict=True):
            border = whitening.T @ with_additive
            wholes.append(np.block([[products, border.T], [border, whitening.T @ with_itself @ whitening]]))
        return wholes

    def _solve(self, whole: np.ndarray, gamma: int, costs: Sequence[float]) -> _Solutions:
        whitening = self._rbf.whitenings[gamma]
        scales = np.concatenate([self._scales, np.ones(whitening.shape[1])])
        path = solve_path(whole, np.array(costs), scales)
        weights, mapped = np.split(path.weights, [len(self._scales)])
        penalties = np.sum((path.weights / scales[:, None]) ** 2, axis=0) / 2
        return _Solutions(
            weights.astype(np.float32), (whitening @ mapped).astype(np.float32), path.intercepts, penalties
        )

    def _margins(self, rows: np.ndarray, by_gamma: list[_Solutions]) -> np.ndarray:
        def of_block(block: slice) -> np.ndarray:
            features = self._design.features(rows[block])
            return np.hstack(
                [
                    features.T @ own.weights + kernel.T @ own.coefficients + own.intercepts
                    for kernel, own in zip(self._rbf.kernel_values(features), by_gamma, strict=True)
                ]
            )

        return np.vstack([of_block(block) for block in blocks(len(rows), _BLOCK)])
