"""The exact solver's outer algorithm, on any kernel matrix and device. problem.py states the problem.

Each round runs SMO on a working set, then updates the other residuals with one kernel product. Variables that are
settled at a bound are set aside (shrinking), and catch up on all they missed before the solver may stop.
"""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.threads import slices
from mailmargin.svm.compute.precision import AUDITED_ROWS, error_bound
from mailmargin.svm.exact import free_newton, smo
from mailmargin.svm.exact.matrices import Columns, Matrix
from mailmargin.svm.exact.problem import KernelSolution, Problem, Start
from mailmargin.svm.exact.smo import Dual
from mailmargin.svm.exact.working_sets import BLOCK_REDUCTION, STEPS_A_BLOCK_ROW, Extremes, next_working_set
from mailmargin.svm.stopping import Budget, Stop

# SMO steps between looks at the clock, once the block is all that is in play.
_STEPS_A_CALL = 10_000
# SMO steps in all, when the caller sets no limit. It is twice LIBSVM's.
_STEP_LIMIT = 20_000_000
# The same for each variable, if that comes to more.
_STEP_LIMIT_A_VARIABLE = 500
# SMO steps for each variable that mark a problem as ill-conditioned. Most need fewer than ten.
_ILL_CONDITIONED_STEPS = 50
# Rounds between checks of rounding, shrinking and Newton's method, each of which passes over every variable.
_ROUNDS_BETWEEN_CHECKS = 4
# The share of variables still unsettled at which shrinking repays laying the rest out again.
_SHRINK_COMPUTED = 0.8
# The same when kernel rows are cached. Shrinking leaves the cache behind, so it must gain more.
_SHRINK_CACHED = 1 / 3
# Kernel values between looks at the clock, while variables catch up.
_CATCH_UP_VALUES = 1 << 27


class _Level(NamedTuple):
    """The variables still being optimised."""

    variables: np.ndarray
    dual: Dual
    columns: Columns


class _SetAside(NamedTuple):
    """Variables that left a level."""

    variables: np.ndarray
    places: np.ndarray  # Where they were in it.
    stayed: np.ndarray
    coefficients: np.ndarray  # Of those that stayed, as they were then.
    kept: Columns | None  # The level's columns, if they hold values that are worth using again.


def decompose(matrix: Matrix, problem: Problem, start: Start, tol: float, budget: Budget, room: int) -> KernelSolution:
    """Solve a checked problem, keeping at most `room` bytes of kernel values."""
    with progress.task("Solving", 1) as bar, np.errstate(over="ignore", invalid="ignore"):
        solver = _Solver(matrix, problem, start, tol, budget, room, bar)
        return solver.solution(solver.run())


class _Solver:
    def __init__(
        self, matrix: Matrix, problem: Problem, start: Start, tol: float, budget: Budget, room: int, bar: progress.Task
    ) -> None:
        self.targets = problem.targets
        self.imbalance = float(problem.totals[0] - problem.totals[1])
        residuals = problem.targets - start.products
        self.dual = Dual(start.coefficients.copy(), residuals, problem.lower, problem.upper, problem.two_sums)
        self.tol = tol
        self.budget = budget
        self.room = room
        self.bar = bar
        self.most_steps = budget.iterations
        if min(budget.iterations, budget.deadline) == math.inf:
            self.most_steps = max(_STEP_LIMIT, _STEP_LIMIT_A_VARIABLE * len(residuals))
        self.steps = start.iterations
        self.steps_at_newton = 0
        self.steps_at_refresh = 0
        self.first_violation = 0.0
        self._use(matrix)

    def _use(self, matrix: Matrix) -> None:
        """Put every variable in play, with `matrix` as the source of kernel values."""
        everything = np.arange(len(self.targets))
        self.matrix = matrix
        self.working = everything[:0]
        self.root = self.level = _Level(everything, self.dual, matrix.columns(everything, self._room_after(0)))
        self.set_aside: list[_SetAside] = []
        self.precise: Matrix | None = None
        self.audited_bound = 0.0
        self.largest_bound = 0.0
        self.objective = self._objective()  # Kept up round by round, because residuals can be stale.

    def _room_after(self, caches: int) -> int:
        """Bytes for one more cache. Each has a third of the last one's room, so that together they fit."""
        return 2 * self.room // 3 ** (caches + 1)

    def run(self) -> Stop:
        while True:
            stop = self._optimise_level()
            was_shrunk = self.level is not self.root
            if stop is Stop.TIME_LIMIT or not self._unshrink():
                return Stop.TIME_LIMIT
            if stop is Stop.ITERATION_LIMIT:
                return stop
            if stop is Stop.CONVERGED and (was_shrunk or self._clear_drift()):
                continue
            if stop is Stop.CONVERGED and self._residuals_are_within(self.tol / 2):
                return stop
            if self.matrix.is_precise:
                return Stop.STALLED
            precise = self.precise or self.matrix.precise()
            self.dual.residuals[:] = self.targets - precise.times(self.dual.coefficients)
            self._use(precise)

    def _optimise_level(self) -> Stop:
        """Rounds until the variables in play are optimal. STALLED means that this precision can go no further."""
        since_check = _ROUNDS_BETWEEN_CHECKS
        while True:
            extremes = Extremes.of(self.level.dual)
            if extremes.violation <= self.tol:
                return Stop.CONVERGED
            if not math.isfinite(extremes.violation):
                raise InputError("The margins overflowed. Lower C, or scale the columns to about 1.")
            if self.steps >= self.most_steps:
                return Stop.ITERATION_LIMIT
            if self.budget.spent() is Stop.TIME_LIMIT:
                if not self.steps:  # One step, so that there is a model.
                    self.most_steps = 1
                    self._round(extremes)
                return Stop.TIME_LIMIT
            if since_check >= _ROUNDS_BETWEEN_CHECKS:
                since_check = 0
                self._report(extremes.violation)
                if not self._residuals_are_within(max(self.tol, extremes.violation / 4), trust_growth=2):
                    return Stop.STALLED
                if self.steps_at_newton > _ILL_CONDITIONED_STEPS * len(self.targets) and not self.matrix.is_precise:
                    return Stop.STALLED  # Float32's rounding hides the flat directions from Newton's method.
                if self._shrink(extremes) or self._try_newton():
                    continue
            since_check += 1
            if not self._round(extremes):
                return Stop.STALLED

    def _round(self, extremes: Extremes) -> bool:
        """Optimise one working set. False if nothing moved."""
        level = self.level
        size = self.matrix.block_rows
        enough = smo.AIM * self.tol
        if len(level.variables) <= size:
            self.working = np.arange(len(level.variables))
            most_steps = _STEPS_A_CALL
        else:
            chosen = np.empty(size, np.intp)
            count = next_working_set(level.dual, extremes, self.working, size // 2, self.steps, chosen)
            self.working = np.sort(chosen[:count])
            enough = max(enough, BLOCK_REDUCTION * extremes.violation)
            most_steps = STEPS_A_BLOCK_ROW * size
        block = level.dual.take(self.working)
        most_steps = int(min(most_steps, self.most_steps - self.steps))
        self.steps += smo.optimise_block(level.columns.block(self.working), block, enough, most_steps)
        return self._accept(self.working, block)

    def _try_newton(self) -> bool:
        """Optimise all the free variables at once, if SMO has been slow enough to pay for it."""
        level = self.level
        free = np.flatnonzero(level.dual.free())
        if not free_newton.is_worthwhile(len(free), self.steps - self.steps_at_newton):
            return False
        self.steps_at_newton = self.steps
        block = level.dual.take(free)
        rounding = self.matrix.rounding[level.variables[free]]
        free_newton.optimise_free(level.columns.block(free), block, rounding, self.budget)
        return self._accept(free, block)

    def _accept(self, places: np.ndarray, block: Dual) -> bool:
        """Take the block's coefficients, and bring the level's residuals into line. False if nothing moved."""
        level = self.level
        change = block.coefficients - level.dual.coefficients[places]
        moved = np.flatnonzero(change)
        self.objective += float((change * (level.dual.residuals[places] + block.residuals)).sum()) / 2
        level.dual.coefficients[places] = block.coefficients
        if len(places) == len(level.variables):
            level.dual.residuals[:] = block.residuals
        elif len(moved):
            sources = level.variables[places[moved]]
            residuals = level.dual.residuals
            residuals -= level.columns.product(sources, change[moved], block.free()[moved])
        return len(moved) > 0

    def _shrink(self, extremes: Extremes) -> bool:
        """Set aside the settled variables, if there are enough of them."""
        level = self.level
        if len(level.variables) <= self.matrix.block_rows:
            return False
        stays = extremes.unsettled()
        kept = level.columns if level.columns.keeps_values else None
        if np.count_nonzero(stays) > (_SHRINK_CACHED if kept else _SHRINK_COMPUTED) * len(stays):
            return False
        self._write_back()
        staying = np.flatnonzero(stays)
        leaving = np.flatnonzero(~stays)
        variables = level.variables[staying]
        dual = level.dual.take(staying)
        self.set_aside.append(_SetAside(level.variables[leaving], leaving, variables, dual.coefficients.copy(), kept))
        caches = len([group for group in self.set_aside if group.kept])
        self.level = _Level(variables, dual, self.matrix.columns(variables, self._room_after(caches)))
        self.working = np.searchsorted(staying, self.working[stays[self.working]])
        return True

    def _write_back(self) -> None:
        if self.level is not self.root:
            self.dual.coefficients[self.level.variables] = self.level.dual.coefficients
            self.dual.residuals[self.level.variables] = self.level.dual.residuals

    def _unshrink(self) -> bool:
        """Bring the variables that were set aside up to date. False if time ran out first."""
        self._write_back()
        while self.set_aside:
            if not self._catch_up(self.set_aside[-1]):
                return False
            self.set_aside.pop()
        self.working = self.level.variables[self.working]
        self.level = self.root
        return True

    def _catch_up(self, group: _SetAside) -> bool:
        change = self.dual.coefficients[group.stayed] - group.coefficients
        sources = group.stayed[change != 0]
        change = change[change != 0]
        returning = self.dual.take(sources).free()
        columns = group.kept or self.matrix.columns(group.variables, 0)
        parts = slices(len(sources), max(self.matrix.block_rows, _CATCH_UP_VALUES // len(group.variables)))
        for part in progress.track(parts, "Checking every row") if len(parts) > 1 else parts:
            if part.start and self.budget.spent() is Stop.TIME_LIMIT:
                return False
            missed = columns.product(sources[part], change[part], returning[part])
            self.dual.residuals[group.variables] -= missed[group.places] if group.kept else missed
        return True

    def _residuals_are_within(self, allowed: float, trust_growth: float = 0) -> bool:
        """Whether rounding has moved them no further. When a bound cannot tell, an audit does.

        An audit that passed is trusted until the bound has grown `trust_growth` times.
        """
        self._write_back()
        bound = error_bound(self.matrix.rounding, self.dual.coefficients, self.imbalance)
        self.largest_bound = max(self.largest_bound, bound)
        if bound <= max(allowed, trust_growth * self.audited_bound):
            return True
        if self.matrix.is_precise:
            return False
        self.audited_bound = bound
        return self._audited_error() <= allowed

    def _audited_error(self) -> float:
        """The worst error of a few residuals, done again in float64: the coarsest, recent ones, and an even spread."""
        self.precise = self.precise or self.matrix.precise()
        in_play = self.level.variables
        each = AUDITED_ROWS // 3
        coarsest = in_play[np.argpartition(self.matrix.rounding[in_play], -min(each, len(in_play)))[-each:]]
        recent = in_play[self.working[:: 1 + len(self.working) // each]]
        spread = in_play[:: 1 + len(in_play) // each]
        sample = np.unique(np.concatenate([coarsest, recent, spread]))
        support = np.flatnonzero(self.dual.coefficients)
        columns = self.precise.columns(sample, 0)
        products = columns.product(support, self.dual.coefficients[support], np.zeros(len(support), bool))
        return float(np.abs(self.targets[sample] - products - self.dual.residuals[sample]).max())

    def _clear_drift(self) -> bool:
        """Compute the residuals afresh if very many updates, each of them rounded, may have added up to matter."""
        drift = self.largest_bound * math.sqrt(self.steps - self.steps_at_refresh)
        if not self.matrix.is_precise or drift <= self.tol:
            return False
        self.dual.residuals[:] = self.targets - self.matrix.times(self.dual.coefficients)
        self.largest_bound = 0.0
        self.steps_at_refresh = self.steps
        return True

    def _objective(self) -> float:
        return float((self.dual.coefficients * (self.targets + self.dual.residuals)).sum()) / 2

    def _report(self, violation: float) -> None:
        """The violation falls about geometrically, so the bar follows its logarithm."""
        self.first_violation = max(self.first_violation, violation)
        done = math.log(self.first_violation / violation) / math.log(2 * self.first_violation / self.tol)
        detail = f"violation {violation:.2g}, {self.steps:,} steps, {len(self.level.variables):,} rows in play"
        self.bar.update(done, detail=detail)

    def solution(self, stop: Stop) -> KernelSolution:
        self._write_back()
        # Stale residuals are better than none for a side that was set aside whole.
        violation, intercept, half_width = smo.summarise(self.dual if self.dual.two_sums else self.level.dual)
        margins = self.targets - self.dual.residuals + intercept
        for group in self.set_aside:
            margins[group.variables] = math.nan
        objective = self.objective if self.set_aside else self._objective()
        return KernelSolution(
            self.dual.coefficients, intercept, margins, objective, violation, self.steps, stop, half_width
        )
