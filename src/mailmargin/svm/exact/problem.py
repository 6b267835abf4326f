"""The one dual problem that every kind of machine is a case of:

    maximise  targets.b - b'Kb / 2    subject to  lower <= b <= upper,  with sum(b) fixed.

One of each variable's bounds is zero, so it is on the positive or the negative side. The two nu machines fix the sum
of each side apart. With y the signs or the values to predict, w the weights, and W their sum:

    kind          variables a row   targets            bounds           sum of each side
    c_svc         1                 y                  0 to y C w       equal
    nu_svc        1                 0                  0 to y w         nu W / 2
    one_class     1                 0                  0 to w           nu W, and no negative side
    epsilon_svr   2                 y -/+ epsilon      0 to +/- C w     equal
    nu_svr        2                 y                  0 to +/- C w     C nu W / 2

These are LIBSVM's problems (Chang and Lin 2011, section 2), with each alpha multiplied by its sign.
"""

from typing import NamedTuple

import numpy as np

from mailmargin.svm.machines import Machine
from mailmargin.svm.stopping import Stop


class Problem(NamedTuple):
    """The first three arrays are [variables]."""

    targets: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    totals: np.ndarray  # [2]: sizes for the positive and the negative side's sums that are feasible.
    two_sums: bool  # Whether both totals must stay, and not only their difference.

    @property
    def costs(self) -> np.ndarray:
        """How far each variable may go from zero."""
        return self.upper - self.lower

    @property
    def signs(self) -> np.ndarray:
        return np.where(self.upper > 0, 1.0, -1.0)


class Problems(NamedTuple):
    """Several problems of one kind, end to end. The fields are those of `Problem`, with a row of `totals` for each."""

    targets: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    totals: np.ndarray
    two_sums: bool
    starts: np.ndarray  # [problems + 1]: where each one's variables begin.

    def span(self, number: int) -> slice:
        return slice(self.starts[number], self.starts[number + 1])

    def one(self, number: int) -> Problem:
        span = self.span(number)
        return Problem(self.targets[span], self.lower[span], self.upper[span], self.totals[number], self.two_sums)


class KernelSolution(NamedTuple):
    """A margin is `coefficients @ K(rows, x) + intercept`."""

    coefficients: np.ndarray  # Sign times alpha, for every variable.
    intercept: float
    margins: np.ndarray  # Of every variable's row. After a time limit, NaN for those that were set aside.
    objective: float  # The dual's. LIBSVM prints its negative.
    violation: float
    iterations: int
    stop: Stop
    half_width: float = 0.0  # With two sums, the width that was found: nu_svr's epsilon, or minus nu_svc's rho.
    weights: np.ndarray | None = None  # A linear kernel's, where float64 coefficients are too coarse to add up to them.


class Start(NamedTuple):
    """Feasible coefficients, and the kernel matrix times them."""

    coefficients: np.ndarray
    products: np.ndarray
    iterations: int = 0  # Those that went into them, and count against a limit.


class Solutions(NamedTuple):
    """`KernelSolution`'s fields for several problems. The first two are [variables], and the rest [problems]."""

    coefficients: np.ndarray
    margins: np.ndarray
    intercepts: np.ndarray
    half_widths: np.ndarray
    objectives: np.ndarray
    violations: np.ndarray
    iterations: np.ndarray
    solved: np.ndarray

    @classmethod
    def none_yet(cls, problems: Problems, start: Start | None = None) -> "Solutions":
        count = len(problems.totals)
        intercepts, half_widths, objectives, violations = np.zeros((4, count))
        coefficients, margins = np.zeros((2, len(problems.targets))) if start is None else np.array(start[:2])
        iterations = np.zeros(count, np.int64)
        solved = np.zeros(count, bool)
        return cls(coefficients, margins, intercepts, half_widths, objectives, violations, iterations, solved)

    def record(self, number: int, problems: Problems, solution: KernelSolution) -> None:
        self.coefficients[problems.span(number)] = solution.coefficients
        self.margins[problems.span(number)] = solution.margins
        self.intercepts[number] = solution.intercept
        self.half_widths[number] = solution.half_width
        self.objectives[number] = solution.objective
        self.violations[number] = solution.violation
        self.iterations[number] = solution.iterations

    def only(self) -> KernelSolution:
        """The solution of a lone problem that is solved."""
        return KernelSolution(
            self.coefficients, self.intercepts.item(), self.margins, self.objectives.item(), self.violations.item(),
            self.iterations.item(), Stop.CONVERGED, self.half_widths.item(),
        )  # fmt: skip

    def so_far(self, number: int, problems: Problems) -> Start | None:
        """Where an unfinished attempt got to, if it got anywhere."""
        if not self.iterations[number] or not np.isfinite(self.objectives[number]):
            return None
        span = problems.span(number)
        products = self.margins[span] - self.intercepts[number]
        return Start(self.coefficients[span], products, int(self.iterations[number]))


def variables_a_row(machine: Machine) -> int:
    return 2 if machine.regresses else 1


def pose(machine: Machine, labels: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> Problems:
    """A problem for each stretch of rows between two `starts`. `labels` are signs, or the values to predict.

    In regression, a row's positive variable is followed by its negative one.
    """
    costs = weights if machine.kind in ("nu_svc", "one_class") else machine.cost * weights
    totals = np.zeros((len(starts) - 1, 2))
    if machine.kind == "one_class":
        totals[:, 0] = machine.nu * np.add.reduceat(costs, starts[:-1])
    elif machine.kind in ("nu_svc", "nu_svr"):
        totals[:] = machine.nu / 2 * np.add.reduceat(costs, starts[:-1])[:, None]

    if machine.regresses:
        signs = np.tile([1.0, -1.0], len(labels))
        targets = np.repeat(labels, 2) - (machine.epsilon if machine.kind == "epsilon_svr" else 0.0) * signs
        costs = np.repeat(costs, 2)
        starts = 2 * starts
    else:
        signs = np.ones(len(weights)) if machine.kind == "one_class" else labels
        targets = signs if machine.kind == "c_svc" else np.zeros(len(signs))
    lower = np.minimum(signs * costs, 0)
    upper = np.maximum(signs * costs, 0)
    if machine.kind == "nu_svc":  # A fold may fall just short of a nu that all the rows can meet.
        sides = np.add.reduceat(upper, starts[:-1]), -np.add.reduceat(lower, starts[:-1])
        totals = np.minimum(totals, np.minimum(*sides)[:, None])
    # A row that costs nothing is only scored. With a target, its label would show in the rounding of its margin.
    targets = np.where(costs > 0, targets, 0.0)
    return Problems(targets, lower, upper, totals, machine.kind in ("nu_svc", "nu_svr"), starts)
