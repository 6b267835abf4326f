"""Newton's method on the primal, for tall or badly scaled data, where coordinate descent crawls.

Both losses are solved through one piecewise quadratic, in which a row's multiplier follows its signed margin m:

    alpha_i(m) = clip(anchor_i + sharpness * C_i * (1 - m), 0, upper_i)

The squared hinge is this with no anchor and a sharpness of 2. For the hinge it is an augmented Lagrangian: once the
quadratic is minimised, the alphas become the anchors and the sharpness grows, until no row violates. Only rows
strictly between their bounds ("curved" rows) enter the Hessian, and each step ends in an exact line search.

The hinge takes many steps, so rows that are far from the margin are set aside as it goes, and checked at the end.
"""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.linear.hessians import FACTORED_WIDTH, FactoredHessian, IterativeHessian
from mailmargin.svm.linear.problem import LinearProblem, LinearState, worst_violation
from mailmargin.svm.linear.rows import REORDER, add_rows, margins
from mailmargin.svm.stopping import Budget

_FIRST_STRENGTH = 10.0  # Sharpness times C. Starting gently keeps a huge C from making the first steps crawl.
_SHARPNESS_GROWTH = 4.0
_MAX_SHARPNESS = 1e7
_ROUGH_STEPS = 5  # No more, because a sample can miss a rare column altogether.
_SAMPLE_PER_COLUMN = 300
_FAR = 2.0  # From the margin, as a multiple of the worst violation.
_LEEWAY = 2.0  # A step of this many times that distance shows that rows were set aside too soon.
_FEWEST_SET_ASIDE = 1000


class _InPlay(NamedTuple):
    """The rows that the steps work on."""

    numbers: np.ndarray
    signs: np.ndarray
    costs: np.ndarray
    upper: np.ndarray
    anchors: np.ndarray
    alphas: np.ndarray
    signed_margins: np.ndarray


class Newton:
    """Improves `state` in place, from any weights."""

    def __init__(self, problem: LinearProblem, state: LinearState) -> None:
        self.problem, self.state = problem, state
        self.violation = math.inf
        self.converged = False
        self._sharpness = 2.0 if problem.squared else min(1.0, _FIRST_STRENGTH / problem.costs.mean())
        self._hessian = (FactoredHessian if problem.rows.width <= FACTORED_WIDTH else IterativeHessian)(problem)
        self._point = np.append(state.weights.astype(np.float64), state.intercept)
        self._pull = np.zeros_like(self._point)  # sum alpha_i y_i x_i, then sum alpha_i y_i if there is an intercept.
        self._curved = np.zeros(len(state.alphas), np.bool_)
        self._far, self._steps = _FAR, 0
        self._play_all(np.zeros_like(state.alphas) if problem.squared else state.alphas.copy())
        if self._loss() > problem.costs.sum():  # Descent on unscaled data can leave weights that are worse than none.
            self._point[:] = self._play.signed_margins[:] = 0
        self._play.alphas[:] = 0
        self._follow_margins()

    def advance(self, budget: Budget) -> None:
        """Take one Newton step."""
        problem, play, was_curved = self.problem, self._play, self._curved.copy()
        self._steps += 1
        downhill = self._downhill()
        direction = self._direction(downhill, budget)
        slopes = self._signed_margins(direction, play.numbers, play.signs)
        distance = max(slopes.max(), -slopes.min())  # How far the margins are from the quadratic's minimum.
        length = self._line_search(direction, slopes, float(downhill @ direction))
        strayed = length * distance > self._leeway
        length = self._leeway / distance if strayed else length
        self._point += length * direction
        play.signed_margins[:] += length * slopes
        self._follow_margins()
        self.state.weights, self.state.intercept = self._point[:-1].copy(), float(self._point[-1])

        gap = self._gap()
        self.violation = max(gap, distance)
        if strayed:
            self._bring_back()
        # A short step alone proves nothing: when costs are huge, rows that should let go still pin the margins.
        elif self.violation <= problem.tol and (np.array_equal(was_curved, self._curved) or self._level()):
            self.converged = len(play.numbers) == len(problem.signs) or self._bring_back()
        elif gap > problem.tol and distance <= gap:
            play.anchors[:] = play.alphas
            self._sharpness = min(self._sharpness * _SHARPNESS_GROWTH, _MAX_SHARPNESS)
            self._follow_margins()
            self._set_aside(self._far * gap)

    def _direction(self, downhill: np.ndarray, budget: Budget) -> np.ndarray:
        """The hinge's first steps are rough anyway, so on a tall table they take the Hessian of a sample."""
        stride = len(self._curved) // (_SAMPLE_PER_COLUMN * len(downhill))
        if self.problem.squared or self._steps > _ROUGH_STEPS or stride < 2:
            return self._hessian.solve(self._curved, self._sharpness, downhill, budget)
        sample = np.zeros_like(self._curved)
        sample[::stride] = self._curved[::stride]
        return self._hessian.solve(sample, stride * self._sharpness, downhill, budget)

    def _play_all(self, anchors: np.ndarray) -> None:
        problem, numbers = self.problem, np.arange(len(anchors))
        signed = self._signed_margins(self._point, numbers, problem.signs)
        self._play = _InPlay(numbers, problem.signs, problem.costs, problem.upper, anchors, self.state.alphas, signed)
        self._leeway = math.inf

    def _set_aside(self, distance: float) -> None:
        """Leave the rows that are further than this from the margin, and on a bound, where they are."""
        play = self._play
        stays = np.flatnonzero((np.abs(play.signed_margins - 1) <= distance) | self._curved[play.numbers])
        if len(stays) and len(play.numbers) - len(stays) >= max(_FEWEST_SET_ASIDE, len(stays) // 2):
            self._play = _InPlay(*(column[stays] for column in play))
            self._leeway = _LEEWAY * distance

    def _bring_back(self) -> bool:
        """Put every row in play again, and say whether they all meet the tolerance."""
        anchors = self.state.alphas.copy()
        anchors[self._play.numbers] = self._play.anchors
        self._play_all(anchors)
        gap = self._gap()
        self.violation = max(self.violation, gap)
        if self.violation > self.problem.tol:
            self._far *= 4
            self._sharpness /= max(1.0, self._sharpness * gap)  # Blunt enough for the rows that return to be curved.
            self._follow_margins()
        return self.violation <= self.problem.tol

    def _gap(self) -> float:
        """The worst violation. The squared hinge has none, as its alphas are defined by their margins."""
        play = self._play
        return 0.0 if self.problem.squared else worst_violation(play.alphas, play.signed_margins - 1, play.upper)

    def _downhill(self) -> np.ndarray:
        downhill = self._pull.copy()
        downhill[:-1] -= self._point[:-1]
        return downhill

    def _level(self) -> bool:
        """Whether the gradient is small beside the terms that make it up."""
        downhill, tol = self._downhill(), self.problem.tol
        balanced = abs(downhill[-1]) <= tol * self.state.alphas.max()
        return balanced and np.linalg.norm(downhill[:-1]) <= tol * np.linalg.norm(self._point[:-1])

    def _loss(self) -> float:
        shortfalls = np.maximum(1 - self._play.signed_margins, 0)
        return float(np.sum(self._play.costs * (shortfalls**2 if self.problem.squared else shortfalls)))

    def _signed_margins(self, point: np.ndarray, numbers: np.ndarray, signs: np.ndarray) -> np.ndarray:
        if not point.any():
            return np.zeros(len(numbers))
        products = margins(self.problem.rows, point[:-1], numbers, self.problem.n_jobs)
        products += point[-1]
        products *= signs
        return products

    def _follow_margins(self) -> None:
        changes = _move_alphas(*self._play, self._sharpness, self.state.alphas, self._curved)
        add_rows(self.problem.rows, changes, self._pull[:-1], self._play.numbers)
        if self.problem.fit_intercept:
            self._pull[-1] += changes.sum()

    def _line_search(self, direction: np.ndarray, slopes: np.ndarray, descent: float) -> float:
        """The zero of the derivative along `direction`, which is piecewise linear, rising, and `-descent` at 0."""
        norm = float(direction[:-1] @ direction[:-1])
        low, high, length = 0.0, math.inf, 1.0
        for _ in range(100):
            rise, curvature = _along_line(*self._play[2:], self._sharpness, slopes, length)
            derivative = rise + length * norm - descent
            if abs(derivative) <= 0.01 * descent or descent <= 0:
                break
            low, high = (length, high) if derivative < 0 else (low, length)
            guess = length - derivative / (curvature + norm) if curvature + norm > 0 else math.nan
            length = guess if low < guess < high else min((low + high) / 2, 4 * length)
        return length


@compiled
def _move_alphas(
    numbers: np.ndarray, signs: np.ndarray, costs: np.ndarray, upper: np.ndarray, anchors: np.ndarray,
    alphas: np.ndarray, signed_margins: np.ndarray, sharpness: float, all_alphas: np.ndarray, all_curved: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Set the alphas, and which rows are curved, from the margins. Returns each change, times its sign."""
    changes = np.empty(len(alphas))
    for k in range(len(alphas)):
        wanted = anchors[k] + sharpness * costs[k] * (1 - signed_margins[k])
        alpha = min(max(wanted, 0.0), upper[k])
        changes[k] = signs[k] * (alpha - alphas[k])
        alphas[k] = all_alphas[numbers[k]] = alpha
        all_curved[numbers[k]] = (wanted > 0) & (wanted <= upper[k])
    return changes


@compiled(fastmath=REORDER)
def _along_line(
    costs: np.ndarray, upper: np.ndarray, anchors: np.ndarray, alphas: np.ndarray, signed_margins: np.ndarray,
    sharpness: float, slopes: np.ndarray, length: float,
) -> tuple[float, float]:  # fmt: skip
    """How much the loss's derivative has risen at `length` along a line, and its second derivative there."""
    rise = curvature = 0.0
    for i in range(len(alphas)):
        strength = sharpness * costs[i]
        wanted = anchors[i] + strength * (1 - signed_margins[i] - length * slopes[i])
        rise += (alphas[i] - min(max(wanted, 0.0), upper[i])) * slopes[i]
        curvature += strength * slopes[i] * slopes[i] * ((wanted > 0) & (wanted <= upper[i]))
    return rise, curvature
