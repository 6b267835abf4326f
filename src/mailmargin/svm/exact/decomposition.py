"""The exact solver's outer algorithm, on any kernel matrix and device. solver.py states the problem.

Each round runs SMO on a working set, then updates the other rows' residuals with one kernel product. Rows that are
settled at a bound are set aside, and catch up on all they missed before the solver may stop.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.threads import slices
from mailmargin.svm.compute.packing import error_bound
from mailmargin.svm.exact import free_newton, smo
from mailmargin.svm.exact.matrices import Columns, Matrix
from mailmargin.svm.exact.smo import Dual
from mailmargin.svm.stopping import Budget, Stop

_BLOCK_REDUCTION = 0.1  # Solving a block further is wasted, since the rest of the rows will move.
_STEPS_PER_BLOCK_ROW, _STEPS_PER_CALL = 20, 10_000
_STEP_LIMIT, _STEP_LIMIT_PER_ROW = 20_000_000, 500  # When the caller sets no limit.
_ILL_CONDITIONED_STEPS = 50  # A row. Most problems need fewer than ten.
_ROUNDS_BETWEEN_CHECKS = 4
_SHRINK_COMPUTED, _SHRINK_KEPT = 0.8, 1 / 3  # Narrowing leaves kept values behind, so it must gain more.
_CATCH_UP_PAIRS = 1 << 27  # Between looks at the clock.
_AUDITED_ROWS = 64
_POLISHED_ROWS, _POLISH_TOL, _POLISH_STEPS = 200, 1e-11, 5000


class KernelSolution(NamedTuple):
    """A margin is `coefficients @ K(rows, x) + intercept`."""

    coefficients: np.ndarray  # Sign times alpha, for every row.
    intercept: float
    margins: np.ndarray  # Of the training rows. After a time limit, NaN for those that were set aside.
    objective: float  # The dual's. LIBSVM prints its negative.
    violation: float
    iterations: int
    stop: Stop


class Start(NamedTuple):
    """Feasible coefficients, and the kernel matrix times them."""

    coefficients: np.ndarray
    products: np.ndarray


class _Level(NamedTuple):
    """The rows still being optimised."""

    rows: np.ndarray
    dual: Dual
    columns: Columns


class _SetAside(NamedTuple):
    """Rows that left a level, and the coefficients of those that stayed, as they were then."""

    rows: np.ndarray
    stayed: np.ndarray
    coefficients: np.ndarray
    kept: Columns | None  # The level's columns, if they hold values that are worth using again.
    places: np.ndarray


class _Extremes(NamedTuple):
    rising: np.ndarray
    falling: np.ndarray
    top: float
    bottom: float

    @classmethod
    def of(cls, dual: Dual) -> "_Extremes":
        rising, falling = np.empty(len(dual.lower)), np.empty(len(dual.lower))
        smo.mark_movable(dual, rising, falling)
        return cls(rising, falling, float(rising.max()), -float(falling.max()))

    @property
    def gap(self) -> float:
        return self.top - self.bottom


def decompose(
    matrix: Matrix, signs: np.ndarray, costs: np.ndarray, start: Start | None, tol: float, budget: Budget, room: int
) -> KernelSolution:
    """Solve a checked problem, keeping at most `room` bytes of kernel values."""
    dual = Dual.at_zero(signs, costs)
    if start is not None:
        dual.coefficients[:], dual.residuals[:] = start.coefficients, signs - start.products
    with progress.task("Solving", 1) as bar, np.errstate(over="ignore", invalid="ignore"):
        solver = _Solver(matrix, signs, dual, tol, budget, room, bar)
        return solver.solution(solver.run())


class _Solver:
    def __init__(
        self, matrix: Matrix, signs: np.ndarray, dual: Dual, tol: float, budget: Budget, room: int, bar: progress.Task
    ) -> None:
        self.signs, self.dual, self.tol, self.budget, self.room, self.bar = signs, dual, tol, budget, room, bar
        limited = min(budget.iterations, budget.deadline) < math.inf
        self.most_steps = budget.iterations if limited else max(_STEP_LIMIT, _STEP_LIMIT_PER_ROW * len(signs))
        self.steps = self.steps_at_newton = self.steps_at_refresh = 0
        self.scratch = np.empty((3, matrix.block_rows))
        self._use(matrix)

    @cached_property
    def draw(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def _use(self, matrix: Matrix) -> None:
        rows = np.arange(len(self.signs))
        self.matrix, self.working = matrix, rows[:0]
        self.root = self.level = _Level(rows, self.dual, matrix.columns(rows, 2 * self.room // 3))
        self.set_aside: list[_SetAside] = []
        self.precise: Matrix | None = None
        self.audited_bound = self.largest_bound = 0.0
        self.objective = self._objective()  # Kept up round by round, because residuals can be stale.

    def run(self) -> Stop:
        while True:
            stop = self._optimise_level()
            was_narrow = self.level is not self.root
            if stop is Stop.TIME_LIMIT or not self._widen():
                return Stop.TIME_LIMIT
            if stop is Stop.ITERATION_LIMIT:
                return stop
            if stop is Stop.CONVERGED and (was_narrow or self._clear_drift()):
                continue
            if stop is Stop.CONVERGED and self._residuals_are_within(self.tol / 2):
                self._polish()
                return stop
            if self.matrix.is_precise:
                return Stop.STALLED
            precise = self.precise or self.matrix.precise()
            self.dual.residuals[:] = self.signs - precise.times(self.dual.coefficients)
            self._use(precise)

    def _optimise_level(self) -> Stop:
        """Rounds until the rows still in play are optimal. STALLED means that this precision can go no further."""
        since_check = _ROUNDS_BETWEEN_CHECKS
        while True:
            extremes = _Extremes.of(self.level.dual)
            if extremes.gap <= self.tol:
                return Stop.CONVERGED
            if not math.isfinite(extremes.gap):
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
                self._report(extremes.gap)
                if not self._residuals_are_within(max(self.tol, extremes.gap / 4), trust_growth=2):
                    return Stop.STALLED
                if self.steps_at_newton > _ILL_CONDITIONED_STEPS * len(self.signs) and not self.matrix.is_precise:
                    return Stop.STALLED  # Float32's rounding hides the flat directions from Newton's method.
                if self._narrow(extremes) or self._try_newton():
                    continue
            since_check += 1
            if not self._round(extremes):
                return Stop.STALLED

    def _round(self, extremes: _Extremes) -> bool:
        """Optimise one working set. False if nothing moved."""
        level, enough = self.level, 0.8 * self.tol
        if len(level.rows) <= self.matrix.block_rows:
            working, most_steps = np.arange(len(level.rows)), _STEPS_PER_CALL
        else:
            working, enough = self._working_set(extremes), max(enough, _BLOCK_REDUCTION * extremes.gap)
            most_steps = _STEPS_PER_BLOCK_ROW * self.matrix.block_rows
        block, self.working = level.dual.take(working), working
        most_steps = int(min(most_steps, self.most_steps - self.steps))
        self.steps += smo.optimise_block(level.columns.block(working), block, enough, most_steps, self.scratch)
        return self._accept(working, block)

    def _try_newton(self) -> bool:
        """Optimise all the free variables at once, if SMO has been slow enough to pay for it."""
        level, free = self.level, np.flatnonzero(self.level.dual.free())
        if not free_newton.is_worthwhile(len(free), self.steps - self.steps_at_newton):
            return False
        block, self.steps_at_newton = level.dual.take(free), self.steps
        free_newton.optimise_face(level.columns.block(free), block, self.matrix.rounding[level.rows[free]], self.budget)
        return self._accept(free, block)

    def _accept(self, places: np.ndarray, block: Dual) -> bool:
        """Take the block's coefficients, and bring the level's residuals into line. False if nothing moved."""
        level = self.level
        change = block.coefficients - level.dual.coefficients[places]
        self.objective += float((change * (level.dual.residuals[places] + block.residuals)).sum()) / 2
        level.dual.coefficients[places], moved = block.coefficients, np.flatnonzero(change)
        if len(places) == len(level.rows):
            level.dual.residuals[:] = block.residuals
        elif len(moved):
            sources = level.rows[places[moved]]
            level.dual.residuals[:] -= level.columns.product(sources, change[moved], block.free()[moved])
        return len(moved) > 0

    def _working_set(self, extremes: _Extremes) -> np.ndarray:
        """The last set's free variables, up to half of the set, then the worst violators on each side."""
        size, last = self.matrix.block_rows, self.working
        # The rows that define the gap are chosen afresh, so that no round goes without them.
        worst = (extremes.rising[last] == extremes.top) | (extremes.falling[last] == -extremes.bottom)
        carried = last[self.level.dual.take(last).free() & ~worst]
        if len(carried) > size // 2:
            carried = self.draw.permutation(carried)[: size // 2]
        chosen = [carried]
        extremes.rising[carried] = extremes.falling[carried] = -math.inf
        for values, floor in ((extremes.rising, extremes.bottom), (extremes.falling, -extremes.top)):
            places = np.empty((size - len(carried)) // 2, np.intp)
            smo.largest(values, floor, self.scratch[0], places)
            chosen.append(places[places >= 0])
            extremes.falling[chosen[-1]] = -math.inf
        return np.sort(np.concatenate(chosen))

    def _narrow(self, extremes: _Extremes) -> bool:
        """Set aside the rows at a bound that have no partner to leave it with, if there are enough of them."""
        level = self.level
        if len(level.rows) <= self.matrix.block_rows:
            return False
        stays = (extremes.rising >= extremes.bottom) | (extremes.falling >= -extremes.top)
        kept = level.columns if level.columns.keeps_values else None
        if np.count_nonzero(stays) > (_SHRINK_KEPT if kept else _SHRINK_COMPUTED) * len(stays):
            return False
        self._write_back()
        staying, leaving = np.flatnonzero(stays), np.flatnonzero(~stays)
        rows, dual = level.rows[staying], level.dual.take(staying)
        self.set_aside.append(_SetAside(level.rows[leaving], rows, dual.coefficients.copy(), kept, leaving))
        caches = sum(group.kept is not None for group in self.set_aside)  # Each has a third of the last one's room.
        self.level = _Level(rows, dual, self.matrix.columns(rows, 2 * self.room // 3 ** (caches + 1)))
        self.working = np.searchsorted(staying, self.working[stays[self.working]])
        return True

    def _write_back(self) -> None:
        if self.level is not self.root:
            self.dual.coefficients[self.level.rows] = self.level.dual.coefficients
            self.dual.residuals[self.level.rows] = self.level.dual.residuals

    def _widen(self) -> bool:
        """Bring the rows that were set aside up to date. False if time ran out first."""
        self._write_back()
        while self.set_aside:
            if not self._catch_up(self.set_aside[-1]):
                return False
            self.set_aside.pop()
        self.working, self.level = self.level.rows[self.working], self.root
        return True

    def _catch_up(self, group: _SetAside) -> bool:
        change = self.dual.coefficients[group.stayed] - group.coefficients
        sources, change = group.stayed[change != 0], change[change != 0]
        columns, returning = group.kept or self.matrix.columns(group.rows, 0), self.dual.take(sources).free()
        parts = slices(len(sources), max(self.matrix.block_rows, _CATCH_UP_PAIRS // len(group.rows)))
        for part in progress.track(parts, "Checking every row") if len(parts) > 1 else parts:
            if part.start and self.budget.spent() is Stop.TIME_LIMIT:
                return False
            missed = columns.product(sources[part], change[part], returning[part])
            self.dual.residuals[group.rows] -= missed[group.places] if group.kept else missed
        return True

    def _residuals_are_within(self, allowed: float, trust_growth: float = 0) -> bool:
        """Whether rounding has moved them no further. When a bound cannot tell, some are done again in float64.

        An audit that passed is trusted until the bound has grown `trust_growth` times.
        """
        self._write_back()
        bound = error_bound(self.matrix.rounding, self.dual.coefficients)
        self.largest_bound = max(self.largest_bound, bound)
        if bound <= max(allowed, trust_growth * self.audited_bound):
            return True
        if self.matrix.is_precise:
            return False
        self.precise = self.precise or self.matrix.precise()
        self.audited_bound, rows, share = bound, self.level.rows, _AUDITED_ROWS // 3
        coarsest = rows[np.argsort(self.matrix.rounding[rows])[-share:]]
        recent, spread = rows[self.working[:: 1 + len(self.working) // share]], rows[:: 1 + len(rows) // share]
        sample, support = np.unique(np.concatenate([coarsest, recent, spread])), np.flatnonzero(self.dual.coefficients)
        columns = self.precise.columns(sample, 0)
        products = columns.product(support, self.dual.coefficients[support], np.zeros(len(support), bool))
        return bool(np.abs(self.signs[sample] - products - self.dual.residuals[sample]).max() <= allowed)

    def _clear_drift(self) -> bool:
        """Compute the residuals afresh if very many updates, each of them rounded, may have added up to matter."""
        drift = self.largest_bound * math.sqrt(self.steps - self.steps_at_refresh)
        if not self.matrix.is_precise or drift <= self.tol:
            return False
        self.dual.residuals[:] = self.signs - self.matrix.times(self.dual.coefficients)
        self.largest_bound, self.steps_at_refresh = 0.0, self.steps
        return True

    def _polish(self) -> None:
        """A tiny problem is solved to rounding in a moment, and then weights equal repeated rows exactly."""
        if len(self.signs) <= _POLISHED_ROWS:
            polished, block = self.dual.take(self.root.rows), self.root.columns.block(self.root.rows)
            smo.optimise_block(block, polished, _POLISH_TOL, _POLISH_STEPS, self.scratch)
            if _Extremes.of(polished).gap <= self.tol:
                self.dual.coefficients[:], self.dual.residuals[:] = polished.coefficients, polished.residuals

    def _objective(self) -> float:
        return float((self.dual.coefficients * (self.signs + self.dual.residuals)).sum()) / 2

    def _report(self, gap: float) -> None:
        # The gap starts at 2 and falls about geometrically.
        done = math.log(2 / gap) / math.log(2 / self.tol) if gap < 2 else 0
        self.bar.update(done, detail=f"gap {gap:.2g}, {self.steps:,} steps, {len(self.level.rows):,} rows in play")

    def solution(self, stop: Stop) -> KernelSolution:
        self._write_back()
        dual = self.level.dual
        extremes, free = _Extremes.of(dual), dual.free()
        limits = [limit for limit in (extremes.top, extremes.bottom) if math.isfinite(limit)]
        intercept = float(np.mean(dual.residuals[free] if free.any() else limits))
        margins = self.signs - self.dual.residuals + intercept
        for group in self.set_aside:
            margins[group.rows] = math.nan
        objective, gap = self.objective if self.set_aside else self._objective(), max(extremes.gap, 0.0)
        return KernelSolution(self.dual.coefficients, intercept, margins, objective, gap, self.steps, stop)
