"""The exact kernel SVM.

With y the signs, c the costs and b = y * alpha, it solves the dual

    maximise  y.b - b'Kb / 2    subject to  sum(b) = 0  and  0 <= y_i b_i <= c_i,

and stops, as LIBSVM does, when the gap (see smo.py) over every row is at most `tol`. docs/solvers.md has the method.
"""

import math
from typing import Any

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads
from mailmargin.svm.exact.decomposition import KernelSolution, Start, decompose
from mailmargin.svm.exact.matrices import Matrix, kernel_matrix
from mailmargin.svm.exact.starts import given_start, sampled_start
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.stopping import Budget

__all__ = ["KernelSolution", "check_problem", "single_suffices", "solve_kernel", "solve_matrix"]

_CACHE_MB = 1024
_FINEST_SINGLE_TOL = 1e-4
_FEWEST_SINGLE_ROWS = 1000  # Below this, float64 costs next to nothing.


def solve_kernel(
    rows: Any,
    signs: np.ndarray,
    costs: np.ndarray,
    kernel: Kernel,
    *,
    tol: float = 1e-3,
    start: np.ndarray | None = None,
    budget: Budget | None = None,
    cache_mb: float = _CACHE_MB,
    n_jobs: int | None = None,
    device: str = "cpu",
) -> KernelSolution:
    """Fit finite dense or CSR `rows` to `signs` of +1 and -1. A row whose cost is zero is scored but not learned.

    `start` is an earlier solution's coefficients; they are brought within the costs. The answer does not depend on
    `n_jobs`. Unless `budget` sets a limit, one on the steps keeps an ill-conditioned problem from running for ever.
    """
    signs, costs = np.asarray(signs, np.float64), np.asarray(costs, np.float64)
    check_problem(np.shape(rows)[0], signs, costs, tol)
    with Threads(n_jobs) as threads:
        matrix = kernel_matrix(rows, kernel, single_suffices(len(signs), tol), threads, device)
        first = None if start is None else given_start(matrix, signs, costs, start)
        return solve_matrix(matrix, signs, costs, first, tol, budget or Budget(), cache_mb)


def solve_matrix(
    matrix: Matrix,
    signs: np.ndarray,
    costs: np.ndarray,
    start: Start | None,
    tol: float,
    budget: Budget,
    cache_mb: float = _CACHE_MB,
) -> KernelSolution:
    """As `solve_kernel`, for a problem that has passed `check_problem`."""
    room = int(cache_mb * 2**20)
    if start is None:
        start = sampled_start(matrix, signs, costs, budget, room)
    return decompose(matrix, signs, costs, start, tol, budget, room)


def single_suffices(rows: int, tol: float) -> bool:
    """Whether to begin in float32."""
    return rows >= _FEWEST_SINGLE_ROWS and tol >= _FINEST_SINGLE_TOL


def check_problem(rows: int, signs: np.ndarray, costs: np.ndarray, tol: float) -> None:
    if signs.shape != (rows,) or costs.shape != (rows,) or not (np.abs(signs) == 1).all():
        raise InputError(f"Give each of the {rows:,} rows a sign of +1 or -1, and a cost.")
    if not (costs.min(initial=0) >= 0 and costs.max(initial=0) < math.inf):
        raise InputError("C and the weights must be finite, and not negative.")
    if not (costs[signs > 0].any() and costs[signs < 0].any()):
        raise InputError("An SVM needs rows of both classes, with weights above zero.")
    if not tol > 0:
        raise InputError(f"tol must be above zero, not {tol}.")
