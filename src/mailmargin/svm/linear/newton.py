"""Newton's method on the primal, for tall or badly scaled data, where coordinate descent crawls.

Both losses are solved through one piecewise quadratic, in which a row's alpha follows its surplus s:

    alpha_i(s) = clip(anchor_i - penalty * C_i * s, 0, upper_i)

The squared hinge is this with no anchor and a penalty of 2. For the hinge it is an augmented Lagrangian: once the
quadratic is minimised, the alphas become the anchors (its multipliers) and the penalty grows, until no row violates.
Only free rows, whose alphas are strictly between their bounds, enter the Hessian. Each step ends in a line search.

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

# The first penalty times C. Starting gently keeps a huge C from making the first steps crawl.
_FIRST_STRENGTH = 10.0
# What the penalty is multiplied by when the anchors move. Faster growth needs more steps in between.
PENALTY_GROWTH = 4.0
# The penalty beyond which a surplus's rounding would show in its alpha.
MAX_PENALTY = 1e7
# Steps that take the Hessian of a sample. No more, because a sample can miss a rare column altogether.
_ROUGH_STEPS = 5
# Rows in that sample for each column.
_SAMPLE_PER_COLUMN = 300
# The distance from the margin at which a row is set aside, as a multiple of the worst violation.
_FAR = 2.0
# A step of this many times that distance shows that rows were set aside too soon.
_LEEWAY = 2.0
# What that distance is then multiplied by.
_FAR_GROWTH = 4.0
# Rows that repay copying the rest.
_FEWEST_SET_ASIDE = 1000
# The share of the first slope at which a line search ends.
_LINE_TOL = 0.01
# Trials in a line search. Each at least halves the interval, or quadruples the length.
_LINE_TRIALS = 100


class InPlay(NamedTuple):
    """The rows that the steps work on. Each array is [rows in play]."""

    numbers: np.ndarray
    signs: np.ndarray
    costs: np.ndarray
    upper: np.ndarray
    anchors: np.ndarray
    alphas: np.ndarray
    surpluses: np.ndarray


class Newton:
    """Improves `state` in place, from any weights."""

    def __init__(self, problem: LinearProblem, state: LinearState) -> None:
        self.problem = problem
        self.state = state
        self.violation = math.inf
        self.converged = False
        self._penalty = first_penalty(problem)
        self._hessian = (FactoredHessian if problem.rows.width <= FACTORED_WIDTH else IterativeHessian)(problem)
        self._point = np.append(state.weights.astype(np.float64), state.intercept)
        self._pull = np.zeros_like(self._point)  # sum alpha_i y_i x_i, then sum alpha_i y_i if there is an intercept.
        self._free = np.zeros(len(state.alphas), np.bool_)
        self._far = _FAR
        self._steps = 0
        self._play_all(np.zeros_like(state.alphas) if problem.squared else state.alphas.copy())
        # Descent on unscaled data can leave weights that are worse than none.
        if self._loss(self._play.surpluses) > self._loss(-problem.goals):
            self._point[:] = 0
            self._play.surpluses[:] = -problem.goals
        self._play.alphas[:] = 0
        self._follow_margins()

    def advance(self, budget: Budget) -> None:
        """Take one Newton step."""
        problem = self.problem
        play = self._play
        was_free = self._free.copy()
        self._steps += 1
        downhill = self._downhill()
        direction = self._direction(downhill, budget)
        slopes = self._signed_margins(direction, play.numbers, play.signs)
        distance = max(slopes.max(), -slopes.min())  # How far the margins are from the quadratic's minimum.
        norm = float(direction[:-1] @ direction[:-1])
        length = line_search(play, self._penalty, slopes, norm, float(downhill @ direction))
        strayed = length * distance > self._leeway
        if strayed:
            length = self._leeway / distance
        self._point += length * direction
        play.surpluses[:] += length * slopes
        self._follow_margins()
        self.state.weights = self._point[:-1].copy()
        self.state.intercept = float(self._point[-1])

        worst = self._worst_row()
        self.violation = max(worst, distance)
        if strayed:
            self._bring_back()
        # A short step alone proves nothing: when costs are huge, rows that should leave the Hessian still pin it.
        elif self.violation <= problem.tol and (np.array_equal(was_free, self._free) or self._is_level()):
            self.converged = len(play.numbers) == len(problem.signs) or self._bring_back()
        elif worst > problem.tol and distance <= worst:
            play.anchors[:] = play.alphas
            self._penalty = min(self._penalty * PENALTY_GROWTH, MAX_PENALTY)
            self._follow_margins()
            self._set_aside(self._far * worst)

    def _direction(self, downhill: np.ndarray, budget: Budget) -> np.ndarray:
        """The hinge's first steps are rough anyway, so on a tall table they take the Hessian of a sample."""
        stride = len(self._free) // (_SAMPLE_PER_COLUMN * len(downhill))
        if self.problem.squared or self._steps > _ROUGH_STEPS or stride < 2:
            return self._hessian.solve(self._free, self._penalty, downhill, budget)
        stride |= 1  # Odd, since regression's rows alternate in sign.
        sample = np.zeros_like(self._free)
        sample[::stride] = self._free[::stride]
        return self._hessian.solve(sample, stride * self._penalty, downhill, budget)

    def _play_all(self, anchors: np.ndarray) -> None:
        problem = self.problem
        numbers = np.arange(len(anchors))
        surpluses = self._signed_margins(self._point, numbers, problem.signs) - problem.goals
        self._play = InPlay(numbers, problem.signs, problem.costs, problem.upper, anchors, self.state.alphas, surpluses)
        self._leeway = math.inf

    def _set_aside(self, distance: float) -> None:
        """Leave the rows that are further than this from the margin, and on a bound, where they are."""
        play = self._play
        stays = np.flatnonzero((np.abs(play.surpluses) <= distance) | self._free[play.numbers])
        if len(stays) and len(play.numbers) - len(stays) >= max(_FEWEST_SET_ASIDE, len(stays) // 2):
            self._play = InPlay(*(column[stays] for column in play))
            self._leeway = _LEEWAY * distance

    def _bring_back(self) -> bool:
        """Put every row in play again, and say whether they all meet the tolerance."""
        anchors = self.state.alphas.copy()
        anchors[self._play.numbers] = self._play.anchors
        self._play_all(anchors)
        worst = self._worst_row()
        self.violation = max(self.violation, worst)
        if self.violation > self.problem.tol:
            self._far *= _FAR_GROWTH
            self._penalty /= max(1.0, self._penalty * worst)  # Lower it, so that reactivated rows enter the Hessian.
            self._follow_margins()
        return self.violation <= self.problem.tol

    def _worst_row(self) -> float:
        """The worst violation in play. The squared hinge has none, as its alphas are defined by their margins."""
        play = self._play
        return 0.0 if self.problem.squared else worst_violation(play.alphas, play.surpluses, play.upper)

    def _downhill(self) -> np.ndarray:
        downhill = self._pull.copy()
        downhill[:-1] -= self._point[:-1]
        return downhill

    def _is_level(self) -> bool:
        """Whether the gradient is small beside the terms that make it up."""
        downhill = self._downhill()
        tol = self.problem.tol
        balanced = abs(downhill[-1]) <= tol * self.state.alphas.max()
        return balanced and np.linalg.norm(downhill[:-1]) <= tol * np.linalg.norm(self._point[:-1])

    def _loss(self, surpluses: np.ndarray) -> float:
        shortfalls = np.maximum(-surpluses, 0)
        return float(np.sum(self.problem.costs * (shortfalls**2 if self.problem.squared else shortfalls)))

    def _signed_margins(self, point: np.ndarray, numbers: np.ndarray, signs: np.ndarray) -> np.ndarray:
        if not point.any():
            return np.zeros(len(numbers))
        products = margins(self.problem.rows, point[:-1], numbers, self.problem.n_jobs)
        products += point[-1]
        products *= signs
        return products

    def _follow_margins(self) -> None:
        changes = move_alphas(self._play, self._penalty, self.state.alphas, self._free)
        add_rows(self.problem.rows, changes, self._pull[:-1], self._play.numbers)
        if self.problem.fit_intercept:
            self._pull[-1] += changes.sum()


def first_penalty(problem: LinearProblem) -> float:
    return 2.0 if problem.squared else min(1.0, _FIRST_STRENGTH / float(problem.costs.mean()))


@compiled
def line_search(play: InPlay, penalty: float, slopes: np.ndarray, norm: float, descent: float) -> float:
    """The zero of the derivative along a direction, which is piecewise linear, rising, and `-descent` at 0.

    `slopes` is as in `_along_line`, and `norm` is the squared length of the direction's weights.
    """
    low = 0.0
    high = math.inf
    length = 1.0
    for _ in range(_LINE_TRIALS):
        rise, curvature = _along_line(play, penalty, slopes, length)
        derivative = rise + length * norm - descent
        if abs(derivative) <= _LINE_TOL * descent or descent <= 0:
            break
        if derivative < 0:
            low = length
        else:
            high = length
        guess = length - derivative / (curvature + norm) if curvature + norm > 0 else math.nan
        length = guess if low < guess < high else min((low + high) / 2, 4 * length)
    return length


@compiled
def move_alphas(play: InPlay, penalty: float, all_alphas: np.ndarray, all_free: np.ndarray) -> np.ndarray:
    """Set the alphas from the surpluses, in `play` and in `all_alphas` [rows], and mark `all_free` [rows].

    Returns each change, times its sign: [rows in play].
    """
    numbers, signs, costs, upper, anchors, alphas, surpluses = play
    changes = np.empty(len(alphas))
    for k in range(len(alphas)):
        wanted = anchors[k] - penalty * costs[k] * surpluses[k]
        alpha = min(max(wanted, 0.0), upper[k])
        changes[k] = signs[k] * (alpha - alphas[k])
        alphas[k] = alpha
        all_alphas[numbers[k]] = alpha
        all_free[numbers[k]] = (wanted > 0) & (wanted <= upper[k])
    return changes


@compiled(fastmath=REORDER)
def _along_line(play: InPlay, penalty: float, slopes: np.ndarray, length: float) -> tuple[float, float]:
    """How much the loss's derivative has risen at `length` along a line, and its second derivative there.

    `slopes` [rows in play] is what a unit of length adds to each surplus.
    """
    _, _, costs, upper, anchors, alphas, surpluses = play
    rise = 0.0
    curvature = 0.0
    for k in range(len(alphas)):
        strength = penalty * costs[k]
        wanted = anchors[k] - strength * (surpluses[k] + length * slopes[k])
        rise += (alphas[k] - min(max(wanted, 0.0), upper[k])) * slopes[k]
        if_free = strength * slopes[k] * slopes[k]
        curvature += if_free if (wanted > 0) & (wanted <= upper[k]) else 0.0
    return rise, curvature
