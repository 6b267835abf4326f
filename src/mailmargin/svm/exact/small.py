"""Small problems, many in one compiled call: plain SMO in float64, on kernel rows that are computed when first needed.

Python's share of the general solver would cost more than such a problem does, and many classes make thousands of
them. This is only a first attempt. A problem that it does not finish in a few steps a row, or that float64 cannot
resolve, is left to decomposition.py.
"""

import math
from typing import NamedTuple

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.svm.compute import simd, tiles
from mailmargin.svm.compute.cpu import Sources, values_only
from mailmargin.svm.compute.packing import Packed
from mailmargin.svm.compute.precision import error_bound
from mailmargin.svm.compute.simd import aligned_empty, lane_count
from mailmargin.svm.exact import smo
from mailmargin.svm.exact.matrices import ComputedMatrix, StoredMatrix
from mailmargin.svm.exact.problem import KernelSolution, Problems
from mailmargin.svm.exact.smo import Dual
from mailmargin.svm.stopping import Budget, Stop

# SMO steps that any problem may take. They cost about as much as the general solver's first Newton step.
_STEPS = 10_000
# More SMO steps for each variable. Most problems need fewer than two.
_STEPS_A_VARIABLE = 10
# Rows up to which a fit is polished. It then takes a moment, and weights equal repeated rows exactly.
POLISHED_ROWS = 200
# The violation that polishing aims for: a little above float64's rounding.
_POLISH_TOL = 1e-11
# SMO steps that polishing may take. An ill-conditioned problem stays at `tol`.
_POLISH_STEPS = 2000
# Rows up to which the whole kernel matrix may be stored (128 MB).
_MOST_STORED_ROWS = 4096
# Rows of a pair below which nearly all become support vectors, so that every pair needs most of its kernel values.
_TINY_PAIR_ROWS = 128
# Bytes of one problem's rows, up to which they stay in the cache from one strip of kernel rows to the next.
_MOST_LAZY_BYTES = 1 << 21


class KernelRows(NamedTuple):
    """Where kernel values come from: `stored` [rows, rows or more] or, if that is empty, `table`."""

    table: tiles.Table
    stored: np.ndarray
    diagonal: np.ndarray  # [rows]
    rounding: np.ndarray  # [rows]


def kernel_rows(matrix: ComputedMatrix | StoredMatrix, sizes: np.ndarray, is_easy: bool = False) -> KernelRows | None:
    """From a float64 matrix, for problems that each have `sizes` of its rows. None if it is too large.

    An easy problem needs so few kernel rows that computing them as they are needed is always best.
    """
    count = len(matrix.rounding)
    if isinstance(matrix, ComputedMatrix) and isinstance(matrix.sources, Sources) and matrix.packed.rare is None:
        stays_in_cache = sizes.max() * matrix.packed.table[0].nbytes <= _MOST_LAZY_BYTES
        are_tiny_pairs = len(sizes) > 1 and sizes.mean() <= _TINY_PAIR_ROWS
        gains_from_sharing = are_tiny_pairs and matrix.sources.keeps_rows and count <= _MOST_STORED_ROWS
        if is_easy or (stays_in_cache and not gains_from_sharing):
            return KernelRows(matrix.packed.for_tiles(), np.empty((0, 0)), matrix.packed.diagonal(), matrix.rounding)
    is_ready = isinstance(matrix, StoredMatrix) and matrix.values.dtype == np.float64
    if count > _MOST_STORED_ROWS and not is_ready:
        return None
    values = np.ascontiguousarray(matrix.values if isinstance(matrix, StoredMatrix) else matrix.whole(), np.float64)
    no_table = Packed.for_dot_products(np.empty((0, 0)), np.float64).for_tiles()
    return KernelRows(no_table, values, values.diagonal().copy(), matrix.rounding)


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
    def none_yet(cls, problems: Problems) -> "Solutions":
        count = len(problems.totals)
        intercepts, half_widths, objectives, violations = np.empty((4, count))
        coefficients, margins = np.empty((2, len(problems.targets)))
        iterations = np.empty(count, np.int64)
        solved = np.zeros(count, bool)
        return cls(coefficients, margins, intercepts, half_widths, objectives, violations, iterations, solved)

    def record(self, number: int, problems: Problems, solution: KernelSolution) -> None:
        """Fill in what another solver found."""
        self.coefficients[problems.span(number)] = solution.coefficients
        self.margins[problems.span(number)] = solution.margins
        self.intercepts[number] = solution.intercept
        self.half_widths[number] = solution.half_width
        self.objectives[number] = solution.objective
        self.violations[number] = solution.violation
        self.iterations[number] = solution.iterations


class Limits(NamedTuple):
    tol: float
    most_steps: int
    most_variables: int  # A larger problem is not attempted.
    polishes: bool  # Whether to go on to float64's rounding.

    @classmethod
    def of(cls, tol: float, budget: Budget, most_variables: int, all_rows: int) -> "Limits":
        return cls(float(tol), int(min(budget.iterations, 2**62)), most_variables, all_rows <= POLISHED_ROWS)


class _Scratch(NamedTuple):
    """Room for the largest problem. Each one-dimensional array has an entry for each variable."""

    panels: np.ndarray  # [panels, depth, lanes]
    wanted: tiles.Wanted  # Its `kept` [variables, variables or more] holds the kernel rows, in order of arrival.
    tile: np.ndarray
    slots: np.ndarray  # Where in `kept` a variable's kernel row is, or -1.
    diagonal: np.ndarray
    rounding: np.ndarray
    residuals: np.ndarray
    barriers: np.ndarray  # [SCRATCH_ROWS, variables]
    batch: np.ndarray  # [STRIP]: the rows that are computed together.


def solve_small(kernel: KernelRows, rows: np.ndarray, problems: Problems, limits: Limits, found: Solutions) -> None:
    """Attempt each problem, and fill in `found` for those that it solves. `rows` [variables] has each one's row."""
    size = min(int(np.diff(problems.starts).max()), limits.most_variables)
    lanes = lane_count(np.float64)
    panels = math.ceil(size / lanes)
    diagonal, rounding, residuals = np.empty((3, size))
    scratch = _Scratch(
        aligned_empty((panels, kernel.table.panel_depth, lanes), np.float64),
        values_only(np.arange(size), aligned_empty((size, panels * lanes), np.float64)),
        aligned_empty((tiles.TILE_ROWS, lanes), np.float64),
        np.empty(size, np.intp),
        diagonal,
        rounding,
        residuals,
        np.empty((smo.SCRATCH_ROWS, size)),
        np.empty(tiles.STRIP, np.intp),
    )
    _solve_each(kernel, rows, problems, limits, scratch, found)


def solve_tiny(
    matrix: ComputedMatrix | StoredMatrix, problems: Problems, tol: float, budget: Budget
) -> KernelSolution | None:
    """One problem with a variable for each row, if it is tiny enough to polish and the attempt succeeds."""
    count = len(problems.targets)
    if count > POLISHED_ROWS or budget.spent() or (kernel := kernel_rows(matrix, np.array([count]))) is None:
        return None
    found = Solutions.none_yet(problems)
    solve_small(kernel, np.arange(count), problems, Limits.of(tol, budget, count, count), found)
    if not found.solved[0]:
        return None
    intercept, half_width, objective, violation, iterations = (field[0].item() for field in found[2:-1])
    margins = matrix.times(found.coefficients) + intercept
    return KernelSolution(
        found.coefficients, intercept, margins, objective, violation, iterations, Stop.CONVERGED, half_width
    )


@compiled(_nrt=False)
def _solve_each(
    kernel: KernelRows, all_rows: np.ndarray, problems: Problems, limits: Limits, scratch: _Scratch, found: Solutions
) -> None:
    """As `solve_small`. Changes `scratch` and `found`."""
    lanes = simd.width(scratch.tile)
    kept = scratch.wanted.kept
    slots = scratch.slots
    for number in range(len(found.solved)):
        first = problems.starts[number]
        end = problems.starts[number + 1]
        size = end - first
        if size > limits.most_variables:
            continue
        rows = all_rows[first:end]
        targets = problems.targets[first:end]
        coefficients = found.coefficients[first:end]
        residuals = scratch.residuals[:size]
        dual = Dual(coefficients, residuals, problems.lower[first:end], problems.upper[first:end], problems.two_sums)
        for k in range(size):
            slots[k] = -1
            residuals[k] = targets[k]
            scratch.diagonal[k] = kernel.diagonal[rows[k]]
            scratch.rounding[k] = kernel.rounding[rows[k]]
        panels = scratch.panels[: (size + lanes - 1) // lanes]
        if not len(kernel.stored):
            tiles.fill_panels(kernel.table, rows, panels)
        smo.fill_sides(scratch.wanted.slots[:size], problems.totals[number], dual)

        arrived = 0  # Kernel rows so far.
        counted = 0  # Variables whose starting coefficient is in the residuals.
        steps = 0
        steps_left = min(_STEPS + _STEPS_A_VARIABLE * size, limits.most_steps)
        # To the tolerance; then the polish; then to the tolerance again, which a polish cut short may have lost.
        stage = 0
        while stage < (3 if limits.polishes else 1):
            missing = smo.NONE_MISSING
            if counted == size:
                enough = _POLISH_TOL if stage == 1 else smo.AIM * limits.tol
                taken, missing = smo.take_steps(
                    kept, slots, scratch.diagonal, dual, enough, steps_left, scratch.barriers
                )
                steps_left -= taken
                steps += taken if stage == 0 else 0
                if missing == smo.NONE_MISSING:
                    if stage == 0 and steps_left == 0:
                        break
                    stage += 1
                    steps_left = _POLISH_STEPS
            elif coefficients[counted] == 0:
                counted += 1
            elif slots[counted] < 0:
                missing = counted
            else:
                row = kept[slots[counted]]
                for k in range(size):
                    residuals[k] -= coefficients[counted] * row[k]
                counted += 1
            if missing != smo.NONE_MISSING:
                arrived = _fetch(kernel, rows, dual, missing, arrived, panels, scratch)

        violation, found.intercepts[number], found.half_widths[number] = smo.summarise(dual)
        objective = 0.0
        for k in range(size):
            objective += coefficients[k] * (targets[k] + residuals[k]) / 2
            found.margins[first + k] = targets[k] - residuals[k] + found.intercepts[number]
        imbalance = problems.totals[number, 0] - problems.totals[number, 1]
        # Each step rounds again. Even with none, the error may be only half of the tolerance.
        drift = error_bound(scratch.rounding[:size], coefficients, imbalance) * math.sqrt(4 + steps)
        found.objectives[number] = objective
        found.violations[number] = violation
        found.iterations[number] = steps
        found.solved[number] = violation <= limits.tol and drift <= limits.tol and math.isfinite(objective)


@compiled(_nrt=False, forceinline=True)
def _fetch(
    kernel: KernelRows, rows: np.ndarray, dual: Dual, missing: int, arrived: int, panels: np.ndarray, scratch: _Scratch
) -> int:
    """Add the kernel row of variable `missing` to `scratch`, which has `arrived` rows. Returns how many it has now."""
    slots = scratch.slots
    kept = scratch.wanted.kept
    slots[missing] = arrived
    if len(kernel.stored):
        stored_row = kernel.stored[rows[missing]]
        for k in range(len(rows)):
            kept[arrived, k] = stored_row[np.uint64(rows[k])]
        return arrived + 1

    # A strip computes six rows as fast as one, so the likeliest to be needed next come too.
    batch = scratch.batch
    batch[0] = rows[missing]
    count = 1
    while count < tiles.STRIP:
        likeliest = _likeliest(dual, slots, count % 2 == 0)
        if likeliest < 0:
            likeliest = _likeliest(dual, slots, count % 2 == 1)
        if likeliest < 0:
            break
        slots[likeliest] = arrived + count
        batch[count] = rows[likeliest]
        count += 1
    tiles.sweep(kernel.table, batch[:count], arrived, panels, 0, kept[:0], scratch.wanted, scratch.tile)
    return arrived + count


@compiled(_nrt=False)
def _likeliest(dual: Dual, slots: np.ndarray, positive: bool) -> int:
    """Of one side's variables whose slot is negative, the one that pulls hardest away from zero; or -1."""
    best = smo.NO_KEY
    for k in range(len(dual.residuals)):
        is_candidate = (slots[k] < 0) & ((dual.upper[k] > 0) == positive)
        pull = dual.residuals[k] if positive else -dual.residuals[k]
        pull = pull if dual.coefficients[k] == 0 else np.inf  # A starting coefficient needs its row for certain.
        best = max(best, smo.key(pull, k) if is_candidate else smo.NO_KEY)
    return -1 if best == smo.NO_KEY else best & (smo.LARGEST_BLOCK - 1)
