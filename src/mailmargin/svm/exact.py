"""The exact kernel SVM, by block decomposition.

With y the signs, c the costs and b = y * alpha, it solves the dual

    maximise  y.b - b'Kb / 2    subject to  sum(b) = 0  and  0 <= y_i b_i <= c_i,

and stops, as LIBSVM does, when the gap (see smo.py) over every row is at most `tol`. Each round runs SMO on a working
set, then updates the other rows' residuals with one kernel product. Rows that are settled at a bound are set aside,
and catch up on all they missed before the solver may stop. docs/solvers.md has the method and its reasons.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.svm import smo
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.matrices import Columns, Matrix, kernel_matrix
from mailmargin.svm.packing import error_bound
from mailmargin.svm.smo import Dual
from mailmargin.svm.stopping import Budget, Stop
from mailmargin.svm.threads import Threads, slices

_FINEST_SINGLE_TOL = 1e-4
_FEWEST_SINGLE_ROWS = 1000  # Below this, float64 costs next to nothing.
_BLOCK_REDUCTION = 0.1
_STEPS_PER_BLOCK_ROW = 20
_ROUNDS_BETWEEN_CHECKS = 4
_SHRINK_COMPUTED, _SHRINK_KEPT = 0.8, 1 / 3  # Narrowing leaves kept values behind, so it must gain more.
_SETTLED = 0.5
_CARRY = 0.5
_CATCH_UP_PAIRS = 100_000_000  # Between looks at the clock.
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


def solve_kernel(
    rows: Any,
    signs: np.ndarray,
    costs: np.ndarray,
    kernel: Kernel,
    *,
    tol: float = 1e-3,
    start: np.ndarray | None = None,
    budget: Budget | None = None,
    cache_mb: float = 1024,
    n_jobs: int | None = None,
    device: str = "cpu",
) -> KernelSolution:
    """Fit finite dense or CSR `rows` to `signs` of +1 and -1. A row whose cost is zero is scored but not learned.

    `start` is an earlier solution's coefficients; they are brought within the costs. The answer does not depend on
    `n_jobs`. Unless `budget` sets a limit, one on the steps keeps an ill-conditioned problem from running for ever.
    """
    with Threads(n_jobs) as threads:
        matrix = kernel_matrix(rows, kernel, single_suffices(len(signs), tol), threads, device)
        return solve_matrix(matrix, signs, costs, tol=tol, start=start, budget=budget, cache_mb=cache_mb)


def single_suffices(rows: int, tol: float) -> bool:
    """Whether to begin in float32."""
    return rows >= _FEWEST_SINGLE_ROWS and tol >= _FINEST_SINGLE_TOL


def solve_matrix(
    matrix: Matrix,
    signs: np.ndarray,
    costs: np.ndarray,
    *,
    tol: float,
    start: np.ndarray | None = None,
    start_products: np.ndarray | None = None,
    budget: Budget | None = None,
    cache_mb: float = 1024,
) -> KernelSolution:
    """As `solve_kernel`. A feasible `start` may come with `start_products = K @ start`, which saves a pass."""
    signs, costs = np.asarray(signs, np.float64), np.asarray(costs, np.float64)
    check_problem(len(matrix.rounding), signs, costs, tol)
    lower, upper = np.minimum(signs * costs, 0), np.maximum(signs * costs, 0)
    with progress.task("Solving", 1) as bar, np.errstate(over="ignore", invalid="ignore"):
        dual = Dual(np.zeros(len(signs)), signs.copy(), lower, upper)
        solver = _Solver(matrix, signs, dual, tol, budget or Budget(), int(cache_mb * 2**20), bar)
        if start is not None and start_products is not None:
            dual.coefficients[:], dual.residuals[:] = start, signs - start_products
        elif start is not None:
            dual.coefficients[:] = _feasible(np.asarray(start, np.float64), lower, upper)
            solver.recompute_residuals()
        return solver.solution(solver.run())


def check_problem(rows: int, signs: np.ndarray, costs: np.ndarray, tol: float) -> None:
    if signs.shape != (rows,) or costs.shape != (rows,) or not (np.abs(signs) == 1).all():
        raise InputError(f"Give each of the {rows:,} rows a sign of +1 or -1, and a cost.")
    if not (costs.min(initial=0) >= 0 and costs.max(initial=0) < math.inf):
        raise InputError("C and the weights must be finite, and not negative.")
    if not (costs[signs > 0].any() and costs[signs < 0].any()):
        raise InputError("An SVM needs rows of both classes, with weights above zero.")
    if not tol > 0:
        raise InputError(f"tol must be above zero, not {tol}.")


def _feasible(start: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Clip to the bounds, then scale the heavier class down until the two balance."""
    if start.shape != lower.shape or not np.isfinite(start).all():
        raise InputError(f"A warm start needs one finite coefficient for each of the {len(lower):,} rows.")
    start = start.clip(lower, upper)
    positive, negative = start[start > 0].sum(), -start[start < 0].sum()
    if not math.isclose(positive, negative, rel_tol=1e-12):
        start[start > 0 if positive > negative else start < 0] *= min(positive, negative) / max(positive, negative)
    return start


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


class _Solver:
    def __init__(
        self, matrix: Matrix, signs: np.ndarray, dual: Dual, tol: float, budget: Budget, room: int, bar: progress.Task
    ) -> None:
        self.signs, self.dual, self.tol, self.budget, self.room, self.bar = signs, dual, tol, budget, room, bar
        limited = budget.iterations < math.inf or budget.deadline < math.inf
        self.most_steps = budget.iterations if limited else max(20_000_000, 500 * len(signs))
        self.steps = self.rounds = 0
        self.gained = 0.0  # The objective, kept up round by round because residuals can be stale.
        self.audited_error = 0.0
        self.scratch = np.empty((3, min(len(signs), smo.LARGEST_BLOCK)))
        self._use(matrix)

    def _use(self, matrix: Matrix) -> None:
        self.matrix, self.precise = matrix, None
        rows = np.arange(len(self.signs))
        self.root = self.level = _Level(rows, self.dual, matrix.columns(rows, 2 * self.room // 3))
        self.set_aside: list[_SetAside] = []
        self.working = rows[:0]

    def run(self) -> Stop:
        self.gained = self._objective()
        while True:
            stop = self._optimise_level()
            was_narrow = self.level is not self.root
            if stop is Stop.TIME_LIMIT or not self._widen():
                return Stop.TIME_LIMIT
            if stop is Stop.CONVERGED and was_narrow:
                continue
            if stop is Stop.ITERATION_LIMIT:
                return stop
            if stop is Stop.CONVERGED and self._rounding_is_harmless():
                self._polish()
                return stop
            if (precise := self.precise or self.matrix.precise()) is None:
                return Stop.STALLED
            self._use(precise)
            self.recompute_residuals()
            self.gained = self._objective()

    def _optimise_level(self) -> Stop:
        """Rounds until the rows still in play are optimal. STALLED means that this precision can go no further."""
        since_check = _ROUNDS_BETWEEN_CHECKS if self.rounds else 0
        while True:
            extremes = _Extremes.of(self.level.dual)
            if extremes.gap <= self.tol:
                return Stop.CONVERGED
            if not math.isfinite(extremes.gap):
                raise InputError("The margins overflowed. Lower C, or scale the columns to about 1.")
            if stop := Stop.ITERATION_LIMIT if self.steps >= self.most_steps else self.budget.spent():
                return stop
            if since_check >= _ROUNDS_BETWEEN_CHECKS:
                since_check = 0
                self._report(extremes.gap)
                if not self._rounding_is_harmless(max(self.tol, 0.1 * extremes.gap)):
                    return Stop.STALLED
                if self._narrow(extremes):
                    continue
            since_check += 1
            if not self._round(extremes):
                return Stop.STALLED

    def _round(self, extremes: _Extremes) -> bool:
        """Optimise one working set. False if nothing moved."""
        level = self.level
        self.rounds += 1
        whole = len(level.rows) <= self.matrix.block_rows
        self.working = working = np.arange(len(level.rows)) if whole else self._working_set(extremes)
        before, block = level.dual.take(working), level.dual.take(working)
        enough = 0.8 * self.tol if whole else max(0.8 * self.tol, _BLOCK_REDUCTION * extremes.gap)
        most_steps = int(min(100_000 if whole else _STEPS_PER_BLOCK_ROW * len(working), self.most_steps - self.steps))
        self.steps += smo.optimise_block(level.columns.block(working), block, enough, most_steps, self.scratch)
        change = block.coefficients - before.coefficients
        self.gained += float((change * (before.residuals + block.residuals)).sum()) / 2
        level.dual.coefficients[working] = block.coefficients
        moved = np.flatnonzero(change)
        if whole:
            level.dual.residuals[:] = block.residuals
        else:
            level.dual.residuals[:] -= level.columns.product(
                level.rows[working[moved]], change[moved], block.free()[moved]
            )
        return len(moved) > 0

    def _working_set(self, extremes: _Extremes) -> np.ndarray:
        """The last set's free variables, then the worst violators on each side."""
        size, dual = self.matrix.block_rows, self.level.dual
        carried = self.working[dual.take(self.working).free()]
        if len(carried) > _CARRY * size:
            carried = np.random.default_rng(self.rounds).permutation(carried)[: int(_CARRY * size)]
        chosen, wanted = [carried], (size - len(carried)) // 2
        extremes.rising[carried] = extremes.falling[carried] = -math.inf
        for values, floor in ((extremes.rising, extremes.bottom), (extremes.falling, -extremes.top)):
            places = np.empty(wanted, np.intp)
            smo.largest(values, floor, self.scratch[0], places)
            chosen.append(places[places >= 0])
            extremes.falling[chosen[-1]] = -math.inf
        return np.sort(np.concatenate(chosen))

    def _narrow(self, extremes: _Extremes) -> bool:
        """Set aside the rows at a bound that are far from wanting to leave it, if there are enough of them."""
        level = self.level
        if len(level.rows) <= self.matrix.block_rows:
            return False
        middle, slack = (extremes.top + extremes.bottom) / 2, _SETTLED * extremes.gap
        stays = (extremes.rising >= middle - slack) | (extremes.falling >= -middle - slack)
        kept = level.columns if level.columns.kept_bytes else None
        if np.count_nonzero(stays) > (_SHRINK_KEPT if kept else _SHRINK_COMPUTED) * len(stays):
            return False
        self._write_back()
        staying, leaving = np.flatnonzero(stays), np.flatnonzero(~stays)
        rows, dual = level.rows[staying], level.dual.take(staying)
        self.set_aside.append(_SetAside(level.rows[leaving], rows, dual.coefficients.copy(), kept, leaving))
        caches = sum(group.kept is not None for group in self.set_aside)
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
            group = self.set_aside[-1]
            change = self.dual.coefficients[group.stayed] - group.coefficients
            moved = np.flatnonzero(change)
            columns = group.kept or self.matrix.columns(group.rows, 0)
            missed = self._product(columns, len(group.rows), group.stayed[moved], change[moved], self.budget)
            if missed is None:
                return False
            self.dual.residuals[group.rows] -= missed[group.places] if group.kept else missed
            self.set_aside.pop()
        self.working, self.level = self.level.rows[self.working], self.root
        return True

    def _product(
        self, columns: Columns, targets: int, sources: np.ndarray, weights: np.ndarray, budget: Budget
    ) -> np.ndarray | None:
        """A long product in pieces, with a look at the clock between them."""
        parts = slices(len(sources), max(self.matrix.block_rows, _CATCH_UP_PAIRS // targets))
        returning = self.dual.take(sources).free()
        total = columns.product(sources[:0], weights[:0], returning[:0]) if not parts else 0
        for part in progress.track(parts, "Checking every row") if len(parts) > 1 else parts:
            if part.start and budget.spent() is Stop.TIME_LIMIT:
                return None
            total = total + columns.product(sources[part], weights[part], returning[part])
        return np.asarray(total)

    def recompute_residuals(self) -> None:
        """From nothing. No model can be reported without them, so this does not stop for the time limit."""
        support = np.flatnonzero(self.dual.coefficients)
        products = self._product(self.root.columns, len(self.signs), support, self.dual.coefficients[support], Budget())
        self.dual.residuals[:] = self.signs - products

    def _rounding_is_harmless(self, allowed: float | None = None) -> bool:
        """Whether the residuals are right to half of `allowed`. If a bound cannot tell, some are done in float64."""
        allowed, rounding = (allowed or self.tol) / 2, self.matrix.rounding
        self._write_back()
        bound = error_bound(rounding, self.dual.coefficients)
        if bound <= allowed:
            return True
        if self.rounds and allowed > self.tol / 2 and bound <= 2 * self.audited_error:
            return True
        self.precise = self.precise or self.matrix.precise()
        if self.precise is None:
            return False
        self.audited_error, rows = bound, self.level.rows
        coarsest = rows[np.argsort(rounding[rows])[-_AUDITED_ROWS // 4 :]]
        recent = rows[self.working[:: max(1, 2 * len(self.working) // _AUDITED_ROWS)]]
        sample = np.unique(np.concatenate([coarsest, recent, rows[:: max(1, 4 * len(rows) // _AUDITED_ROWS)]]))
        support = np.flatnonzero(self.dual.coefficients)
        products = self.precise.columns(sample, 0).product(support, self.dual.coefficients[support], support < 0)
        return bool(np.abs(self.signs[sample] - products - self.dual.residuals[sample]).max() <= allowed)

    def _polish(self) -> None:
        """A tiny problem is solved to rounding in a moment, and then weights equal repeated rows exactly."""
        if len(self.signs) <= _POLISHED_ROWS:
            polished = self.dual.take(self.root.rows)
            smo.optimise_block(
                self.root.columns.block(self.root.rows), polished, _POLISH_TOL, _POLISH_STEPS, self.scratch
            )
            if _Extremes.of(polished).gap <= self.tol:
                self.dual.coefficients[:], self.dual.residuals[:] = polished.coefficients, polished.residuals

    def _objective(self) -> float:
        return float((self.dual.coefficients * (self.signs + self.dual.residuals)).sum()) / 2

    def _report(self, gap: float) -> None:
        # The gap starts at 2 and falls about geometrically.
        done = math.log(2 / gap) / math.log(2 / self.tol) if gap < 2 and self.tol < 2 else 0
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
        objective = self.gained if self.set_aside else self._objective()
        return KernelSolution(
            self.dual.coefficients, intercept, margins, objective, max(extremes.gap, 0), self.steps, stop
        )
