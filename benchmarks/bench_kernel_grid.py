"""A C x gamma grid with five folds on 4,250 rows, beside scikit-learn's GridSearchCV on every core."""

from collections.abc import Iterator

import numpy as np
from sklearn import svm
from sklearn.model_selection import GridSearchCV

from benchmarks.harness import print_table, timed
from benchmarks.kernel_problems import problem
from mailmargin.svm import SVC, GridSearchSVC

ROWS = 4250


def search_row(name: str, factors: tuple[float, ...]) -> list[str]:
    task = problem(name).stored_as("dense")
    rows, labels = task.rows[:ROWS], task.labels[:ROWS]
    grid = {key: [task.parameters[key] * factor for factor in factors] for key in ("C", "gamma")}
    ours, found = timed(lambda: GridSearchSVC(SVC(), grid, cv=5, refit=False).fit(rows, labels), 3)
    peer, expected = timed(lambda: GridSearchCV(svm.SVC(), grid, cv=5, refit=False, n_jobs=-1).fit(rows, labels))
    difference = np.abs(found.cv_results_["mean_test_score"] - expected.cv_results_["mean_test_score"]).max()
    size = f"{len(factors)} x {len(factors)}"
    return [name, size, f"{ours:.2f}", f"{peer:.1f}", f"{peer / ours:.0f}x", f"{difference:.4f}"]


def search_rows(full: bool) -> Iterator[list[str]]:
    yield search_row("mailing 4250", (0.25, 1, 4) if full else (0.5, 2))
    for name in ("a9a", "ijcnn1"):
        yield search_row(name, (1 / 16, 0.25, 1, 4))


def run(full: bool) -> None:
    headers = ["Problem", "Grid", "GridSearchSVC", "GridSearchCV", "Ratio", "Largest accuracy difference"]
    print_table("Seconds", headers, search_rows(full))
