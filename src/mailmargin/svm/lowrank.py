"""An approximate kernel SVM: a linear SVM on Nystrom features (Williams and Seeger 2001).

With L some landmark rows and K(L, L) = U S U', the features K(x, L) U S^(-1/2) have dot products that approximate the
kernel. A linear model on them is a kernel model on the landmarks, so it is stored and scored like an exact one.
"""

import math
from typing import Any

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads, slices
from mailmargin.svm.compute.cpu import Panels, Sources
from mailmargin.svm.compute.inputs import as_matrix, row_range
from mailmargin.svm.compute.layout import choose_layout
from mailmargin.svm.compute.packing import Packed
from mailmargin.svm.compute.precision import too_large
from mailmargin.svm.exact.problem import KernelSolution
from mailmargin.svm.exact.solver import check_problem, solve_kernel
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.linear.rows import as_rows, margins
from mailmargin.svm.linear.solver import solve_linear
from mailmargin.svm.stopping import Budget

# The error that float32 may make in a kernel value, as a share of the largest. The approximation's own is far more.
_SINGLE_ERROR = 3e-5
# Rows that a thread maps at a time: a whole number of strips, whose kernel values stay near the L2 cache.
_CHUNK_ROWS = 480


class Nystrom:
    """The feature map of a kernel, from some landmark rows."""

    def __init__(self, landmarks: Any, kernel: Kernel, n_jobs: int | None = None) -> None:
        self._kernel = kernel.plain()
        self._n_jobs = n_jobs
        everyone = np.arange(landmarks.shape[0])
        alone = Threads(1)
        # A column with two values among the landmarks may have more in other rows, so none is packed as a flag.
        self._layout = choose_layout(landmarks, self._kernel, alone).without_flags()
        packed = self._layout.pack(landmarks, self._kernel, np.float64, alone)
        if not packed.is_representable():
            raise too_large(self._kernel)
        among = Panels(packed, everyone, alone).values(Sources(packed), everyone)[:, : len(everyone)]
        single = self._layout.pack(landmarks, self._kernel, np.float32, alone)
        if single.is_representable() and single.rounding().max() ** 2 <= _SINGLE_ERROR * np.abs(among).max():
            packed = single
        self._whitening = _whitening(among, packed.rounding().max() ** 2)
        self._to_landmarks = Panels(packed, everyone, alone)
        directions = Packed.for_dot_products(self._whitening.T, packed.table.dtype)
        self._to_features = Panels(directions, np.arange(len(directions.table)), alone)

    def transform(self, rows: Any) -> np.ndarray:
        """The float32 features of rows that are dense or CSR, and as wide as the landmarks."""
        features = np.empty((rows.shape[0], self._whitening.shape[1]), np.float32)

        def fill(part: slice) -> None:
            dtype = self._to_landmarks.dtype
            everyone = np.arange(part.stop - part.start)
            packed = self._layout.pack(row_range(rows, part), self._kernel, dtype, Threads(1))
            values = self._to_landmarks.values(Sources(packed), everyone)[:, : self._to_landmarks.count]
            mapped = self._to_features.values(Sources(Packed.for_dot_products(values, dtype)), everyone)
            with np.errstate(over="ignore"):
                features[part] = mapped[:, : features.shape[1]]
            if not np.isfinite(features[part]).all():
                raise too_large(self._kernel)
            bar.advance(len(everyone))

        with Threads(self._n_jobs) as threads, progress.task("Mapping rows", len(features)) as bar:
            threads.map(fill, slices(len(features), _CHUNK_ROWS))
        return features

    def coefficients(self, weights: np.ndarray) -> np.ndarray:
        """The coefficients on the landmarks that give the same margins as `weights` on the features."""
        return self._whitening @ np.asarray(weights, np.float64)


def solve_lowrank(
    rows: Any,
    signs: np.ndarray,
    costs: np.ndarray,
    kernel: Kernel,
    *,
    rank: int = 1024,
    seed: int = 0,
    tol: float = 1e-3,
    budget: Budget | None = None,
    n_jobs: int | None = None,
) -> KernelSolution:
    """As `solve_kernel`, with coefficients on at most `rank` rows. With no more rows than that, it is exact."""
    rows = as_matrix(rows)
    signs = np.asarray(signs, np.float64)
    costs = np.asarray(costs, np.float64)
    check_problem(rows.shape[0], signs, costs, tol)
    if kernel.name == "precomputed":
        raise InputError('solver="lowrank" needs the rows themselves. Use solver="exact" for a precomputed kernel.')
    if rank < 1:
        raise InputError(f"rank must be at least 1, not {rank}.")
    candidates = np.flatnonzero(costs)
    if len(candidates) <= rank:
        return solve_kernel(rows, signs, costs, kernel, tol=tol, budget=budget, n_jobs=n_jobs)
    landmarks = np.sort(np.random.default_rng(seed).choice(candidates, rank, replace=False))
    nystrom = Nystrom(rows[landmarks], kernel, n_jobs)
    features = as_rows(nystrom.transform(rows))
    linear = solve_linear(features, signs, costs, tol=tol, budget=budget, seed=seed, n_jobs=n_jobs)
    coefficients = np.zeros(len(signs))
    coefficients[landmarks] = nystrom.coefficients(linear.weights)
    return KernelSolution(
        coefficients,
        linear.intercept,
        margins(features, linear.weights, n_jobs=n_jobs) + linear.intercept,
        float(linear.alphas.sum() - linear.weights @ linear.weights / 2),
        linear.violation,
        linear.iterations,
        linear.stop,
    )


def _whitening(among: np.ndarray, error: float) -> np.ndarray:
    """U S^(-1/2), without the directions that are negative, or that an `error` in each kernel value would swamp."""
    spectrum, directions = np.linalg.eigh(among)
    kept = spectrum > max(error * math.sqrt(len(among)), 1e-13 * np.abs(spectrum).max())
    if not kept.any():
        return np.zeros((len(among), 1))
    return directions[:, kept] / np.sqrt(spectrum[kept])
