"""An approximate kernel SVM: a linear SVM on Nystrom features (Williams and Seeger 2001).

With L some landmark rows and K(L, L) = U S U', the features K(x, L) U S^(-1/2) have dot products that approximate the
kernel. A linear model on them is a kernel model on the landmarks, so it is stored and scored like an exact one.
"""

import math
from typing import Any

import numpy as np

from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.svm import tiles
from mailmargin.svm.arrays import as_matrix, row_range
from mailmargin.svm.exact import KernelSolution, check_problem, solve_kernel
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.linear import solve_linear
from mailmargin.svm.packing import Packed, too_large
from mailmargin.svm.panels import Panels, Sources
from mailmargin.svm.rows import as_rows, margins
from mailmargin.svm.stopping import Budget
from mailmargin.svm.survey import choose_layout
from mailmargin.svm.threads import Threads, slices

DEFAULT_RANK = 1024
_SINGLE_ERROR = 1e-5  # Relative to the kernel's largest value.
_CHUNK_ROWS = 480


class Nystrom:
    """The feature map of a kernel, from `rows[landmarks]`."""

    def __init__(self, rows: Any, landmarks: np.ndarray, kernel: Kernel, n_jobs: int | None = None) -> None:
        if kernel.name == "precomputed":
            raise InputError('solver="lowrank" needs the rows themselves. Use solver="exact" for a precomputed kernel.')
        self.landmarks, self._kernel, self._n_jobs = landmarks, kernel.plain(), n_jobs
        vectors, everyone, alone = as_matrix(rows)[landmarks], np.arange(len(landmarks)), Threads(1)
        self._width = vectors.shape[1]
        # A column with two values among the landmarks may have more in other rows, so none is packed as a flag.
        self._layout = choose_layout(vectors, alone).without_flags()
        packed = self._layout.pack(vectors, self._kernel, np.float64, alone)
        if not packed.is_representable():
            raise too_large(self._kernel)
        among = Panels(packed, everyone, alone).values(Sources(packed), everyone)[:, : len(landmarks)]
        single = self._layout.pack(vectors, self._kernel, np.float32, alone)
        if single.is_representable() and single.rounding().max() ** 2 <= _SINGLE_ERROR * np.abs(among).max():
            packed = single
        self._whitening = _whitening(among, packed.rounding().max() ** 2)
        self._to_landmarks = Panels(packed, everyone, alone)
        directions = _for_dot_products(self._whitening.T, packed.table.dtype)
        self._to_features = Panels(directions, np.arange(len(directions.table)), alone)

    def transform(self, rows: Any) -> np.ndarray:
        """The float32 features of finite dense or CSR rows."""
        rows = as_matrix(rows)
        if rows.shape[1] != self._width:
            raise InputError(f"The rows have {rows.shape[1]:,} columns, but the model has {self._width:,}.")
        features = np.empty((rows.shape[0], self._whitening.shape[1]), np.float32)

        def fill(part: slice) -> None:
            dtype, everyone = self._to_landmarks.dtype, np.arange(part.stop - part.start)
            packed = self._layout.pack(row_range(rows, part), self._kernel, dtype, Threads(1))
            values = self._to_landmarks.values(Sources(packed), everyone)[:, : len(self.landmarks)]
            mapped = self._to_features.values(Sources(_for_dot_products(values, dtype)), everyone)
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


def fit_nystrom(
    rows: Any, kernel: Kernel, rank: int = DEFAULT_RANK, seed: int = 0, n_jobs: int | None = None
) -> Nystrom:
    """A map with at most `rank` features, from landmarks drawn at random."""
    return Nystrom(rows, _draw(np.arange(rows.shape[0]), rank, seed), kernel, n_jobs)


def solve_lowrank(
    rows: Any,
    signs: np.ndarray,
    costs: np.ndarray,
    kernel: Kernel,
    *,
    rank: int = DEFAULT_RANK,
    seed: int = 0,
    tol: float = 1e-3,
    budget: Budget | None = None,
    n_jobs: int | None = None,
) -> KernelSolution:
    """As `solve_kernel`, with coefficients on at most `rank` rows. With no more rows than that, it is exact."""
    signs, costs = np.asarray(signs, np.float64), np.asarray(costs, np.float64)
    check_problem(rows.shape[0], signs, costs, tol)
    candidates = np.flatnonzero(costs)
    if len(candidates) <= rank and kernel.name != "precomputed":
        return solve_kernel(rows, signs, costs, kernel, tol=tol, budget=budget, n_jobs=n_jobs)
    nystrom = Nystrom(rows, _draw(candidates, rank, seed), kernel, n_jobs)
    features = as_rows(nystrom.transform(rows))
    linear = solve_linear(features, signs, costs, tol=tol, budget=budget, seed=seed, n_jobs=n_jobs)
    coefficients = np.zeros(len(signs))
    coefficients[nystrom.landmarks] = nystrom.coefficients(linear.weights)
    return KernelSolution(
        coefficients,
        linear.intercept,
        margins(features, linear.weights, n_jobs=n_jobs) + linear.intercept,
        float(linear.alphas.sum() - linear.weights @ linear.weights / 2),
        linear.violation,
        linear.iterations,
        linear.stop,
    )


def _draw(candidates: np.ndarray, rank: int, seed: int) -> np.ndarray:
    if rank < 1:
        raise InputError(f"rank must be at least 1, not {rank}.")
    return np.sort(np.random.default_rng(seed).choice(candidates, min(rank, len(candidates)), replace=False))


def _whitening(among: np.ndarray, error: float) -> np.ndarray:
    """U S^(-1/2), without the directions that are negative, or that an `error` in each kernel value would swamp."""
    spectrum, directions = np.linalg.eigh(among)
    kept = spectrum > max(error * math.sqrt(len(among)), 1e-13 * np.abs(spectrum).max())
    if not kept.any():
        return np.zeros((len(among), 1))
    return directions[:, kept] / np.sqrt(spectrum[kept])


def _for_dot_products(values: np.ndarray, dtype: Any) -> Packed:
    """Rows whose kernel is their plain dot product. The tiles then multiply matrices on our own threads."""
    table = np.zeros((len(values), 1 + values.shape[1]), dtype)
    table[:, 1:] = values
    return Packed(tiles.Form(tiles.POWER, 1, values.shape[1], 0, 0.0, False), table, None, np.empty(0), np.empty(0))
