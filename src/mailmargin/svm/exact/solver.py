"""The exact kernel SVM.

It solves the dual in problem.py, and stops, as LIBSVM does, when the violation (see smo.py) over every variable is at
most `tol`. docs/solvers.md has the method.
"""

import math
from typing import Any

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads
from mailmargin.svm.exact.decomposition import decompose
from mailmargin.svm.exact.matrices import Matrix, kernel_matrix
from mailmargin.svm.exact.problem import KernelSolution, Problem, Start, pose
from mailmargin.svm.exact.small import POLISHED_ROWS, Reach, SmallSolver, kernel_rows
from mailmargin.svm.exact.starts import first_start, given_start
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.machines import Machine
from mailmargin.svm.stopping import Budget

# Megabytes of kernel rows that a solve may keep, unless it is told otherwise.
CACHE_MB = 1024
# The tolerance below which float32's rounding would soon be in the way.
_FINEST_SINGLE_TOL = 1e-4
# Rows below which float64 costs next to nothing.
_FEWEST_SINGLE_ROWS = 1000


def solve_kernel(
    rows: Any,
    signs: np.ndarray,
    costs: np.ndarray,
    kernel: Kernel,
    *,
    tol: float = 1e-3,
    start: np.ndarray | None = None,
    budget: Budget | None = None,
    cache_mb: float = CACHE_MB,
    n_jobs: int | None = None,
    device: str = "cpu",
) -> KernelSolution:
    """Fit finite dense or CSR `rows` to `signs` of +1 and -1. A row whose cost is zero is scored but not learned.

    `start` is an earlier solution's coefficients; they are brought within the costs. The answer does not depend on
    `n_jobs`. Unless `budget` sets a limit, one on the steps keeps an ill-conditioned problem from running for ever.
    """
    signs = np.asarray(signs, np.float64)
    costs = np.asarray(costs, np.float64)
    check_problem(np.shape(rows)[0], signs, costs, tol)
    problems = pose(Machine(), signs, costs, np.array([0, len(signs)]))
    budget = budget or Budget()
    with Threads(n_jobs) as threads:
        matrix = kernel_matrix(rows, kernel, single_suffices(len(signs), tol), threads, device)
        first = None if start is None else given_start(matrix, problems.one(0), start)
        if len(signs) <= POLISHED_ROWS:
            sizes = np.array([len(signs)])
            reach = Reach.covering(sizes)
            kernel_values = kernel_rows(matrix, sizes, reach)
            solver = SmallSolver(reach, tol, budget, polishes=True)
            found = solver.attempt(kernel_values, np.arange(len(signs)), problems, first)
            if found.solved[0]:
                return found.only()
        return solve_matrix(matrix, problems.one(0), first, tol, budget, cache_mb)


def solve_matrix(
    matrix: Matrix, problem: Problem, start: Start | None, tol: float, budget: Budget, cache_mb: float = CACHE_MB
) -> KernelSolution:
    """Solve any kind of machine. `matrix` has a row for each variable."""
    room = int(cache_mb * 2**20)
    if start is None:
        matrix, start = first_start(matrix, problem, budget, room)
    return decompose(matrix, problem, start, tol, budget, room)


def single_suffices(rows: int, tol: float) -> bool:
    """Whether to begin in float32."""
    return rows >= _FEWEST_SINGLE_ROWS and tol >= _FINEST_SINGLE_TOL


def check_problem(rows: int, signs: np.ndarray, costs: np.ndarray, tol: float) -> None:
    """Refuse a two-class problem that cannot be solved."""
    if signs.shape != (rows,) or costs.shape != (rows,) or not (np.abs(signs) == 1).all():
        raise InputError(f"Give each of the {rows:,} rows a sign of +1 or -1, and a cost.")
    if not (costs.min(initial=0) >= 0 and costs.max(initial=0) < math.inf):
        raise InputError("C and the weights must be finite, and not negative.")
    if not (costs[signs > 0].any() and costs[signs < 0].any()):
        raise InputError("An SVM needs rows of both classes, with weights above zero.")
    if not tol > 0:
        raise InputError(f"tol must be above zero, not {tol}.")
