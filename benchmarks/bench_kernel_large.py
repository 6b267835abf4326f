"""The whole mailing, exact and low rank, beside the time that BLAS needs for one float32 kernel matrix.

With --full it has all 250,994 rows; otherwise 60,000.
"""

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import print_table, timed
from benchmarks.kernel_problems import FULL_ROWS, rare_responders
from mailmargin.ranking.roc import auc
from mailmargin.svm import SVC

BLAS_TILE = 4096


class Fit(NamedTuple):
    seconds: float
    gigabytes: float
    vectors: int
    test_auc: float


def blas_seconds(rows: np.ndarray) -> float:
    """The products alone, with no exp: the fastest of three bands of the matrix, scaled up to all of it."""
    tile, whole = np.zeros((BLAS_TILE, BLAS_TILE), np.float32), len(rows) // BLAS_TILE * BLAS_TILE

    def band() -> None:
        for first in range(0, whole, BLAS_TILE):
            np.matmul(rows[-BLAS_TILE:], rows[first : first + BLAS_TILE].T, out=tile)

    return min(timed(band)[0] for _ in range(3)) * len(rows) ** 2 / (BLAS_TILE * whole)


def fit(saved: Path, parameters: dict) -> Fit:
    """In a process of its own, so that the peak memory is that of the rows and this fit."""
    arrays = np.load(saved)
    rows, labels = arrays["rows"], arrays["labels"]
    SVC(**parameters).fit(rows[:3000], labels[:3000])  # Loads the compiled code.
    seconds, model = timed(lambda: SVC(**parameters).fit(rows, labels))
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    test_auc = auc(arrays["test_labels"] > 0, model.decision_function(arrays["test_rows"]))
    return Fit(seconds, gigabytes, len(model.support_), test_auc)


def run(full: bool) -> None:
    # The pool starts first because a child process inherits its parent's peak memory.
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1) as pool,
        tempfile.TemporaryDirectory() as scratch,
    ):
        pool.submit(int).result()
        task, saved = rare_responders(FULL_ROWS if full else 60_000), Path(scratch, "mailing.npz")
        np.savez(saved, rows=task.rows, labels=task.labels, test_rows=task.test_rows, test_labels=task.test_labels)
        blas = blas_seconds(task.rows)

        def row(solver: str) -> list[str]:
            done = pool.submit(fit, saved, task.parameters | {"solver": solver}).result()
            figures = [f"{done.seconds:.1f}", f"{done.seconds / blas:.3f}", f"{done.gigabytes:.1f}"]
            return [solver, *figures, f"{done.vectors:,}", f"{done.test_auc:.4f}"]

        headers = ["Solver", "Seconds", "Share of BLAS's time", "Peak GB", "Support vectors", "Test AUC"]
        title = f"{len(task.labels):,} x 577; BLAS needs {blas:.0f} s"
        print_table(title, headers, map(row, ("lowrank", "exact")))
