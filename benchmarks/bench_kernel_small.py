"""Small and many-class fits, and one row's prediction, beside scikit-learn: the worst and best of four kernels."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import datasets, svm
from sklearn.preprocessing import scale

import mailmargin.svm
from benchmarks.harness import print_table, timed
from mailmargin.svm import SVC

KERNELS = ("rbf", "poly", "sigmoid", "linear")


def problems() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    yield "iris", *datasets.load_iris(return_X_y=True)
    cancer = datasets.load_breast_cancer()
    yield "breast cancer", scale(cancer.data), cancer.target
    yield "1,500 separable rows", *datasets.make_blobs(1500, 5, centers=2, random_state=0)
    yield "digits", *datasets.load_digits(return_X_y=True)
    yield "800 rows in 40 classes", *datasets.make_classification(800, n_informative=12, n_classes=40, random_state=0)


def milliseconds(work: Callable[[], Any]) -> float:
    work()
    once = timed(work)[0]
    return 1000 * timed(work, max(3, min(200, round(0.06 / once))))[0]


def fit_and_predict(model: Any, rows: Any, labels: np.ndarray) -> tuple[float, float]:
    one = rows[:1]
    return milliseconds(lambda: model.fit(rows, labels)), milliseconds(lambda: model.predict(one))


def small_rows() -> Iterator[list[str]]:
    for name, dense, labels in problems():
        times = np.array([
            [fit_and_predict(kind(kernel=kernel), rows, labels) for kind in (SVC, svm.SVC)]
            for rows in (dense, sp.csr_matrix(dense))
            for kernel in KERNELS
        ])  # fmt: skip
        cells = [name]
        for ours, peer in times.transpose(2, 1, 0):
            cells += [f"{ours[0]:.2g}", f"{peer[0]:.2g}", f"{min(peer / ours):.1f}x to {max(peer / ours):.1f}x"]
        yield cells


def other_fits() -> Iterator[tuple[str, dict[str, Any], str, np.ndarray, np.ndarray]]:
    wine = datasets.load_wine()
    cancer = datasets.load_breast_cancer()
    tables = {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": (scale(wine.data), wine.target),
        "breast cancer": (scale(cancer.data), cancer.target),
    }
    for name, table in tables.items():
        for parameters in ({}, {"loss": "hinge"}, {"penalty": "l1"}):
            yield "LinearSVC", parameters, name, *table
        yield "SVC", {"probability": True}, name, *table
    for parameters in ({}, {"loss": "squared_epsilon_insensitive"}):
        yield "LinearSVR", parameters, "diabetes", *datasets.load_diabetes(return_X_y=True)
    for count in (3000, 6000):
        for parameters in ({}, {"kernel": "linear"}):
            yield (
                "SVC",
                parameters,
                f"{count:,} separable rows",
                *datasets.make_blobs(count, 5, centers=2, random_state=0),
            )


def other_row(kind: str, parameters: dict[str, Any], name: str, rows: np.ndarray, labels: np.ndarray) -> list[str]:
    models = [getattr(module, kind)(**parameters) for module in (mailmargin.svm, svm)]
    with warnings.catch_warnings(action="ignore"):  # scikit-learn's, of deprecation and of its iteration limit.
        ours, peer = (milliseconds(partial(model.fit, rows, labels)) for model in models)
    return [f"`{models[0]}`", name, f"{ours:.2g}", f"{peer:.2g}", f"{peer / ours:.1f}x"]


def run(full: bool) -> None:
    headers = ["Problem", "Fit", "scikit-learn", "Ratios", "One row", "scikit-learn", "Ratios"]
    print_table("Milliseconds for dense RBF; ratios over four kernels, dense and CSR", headers, small_rows())
    headers = ["Estimator", "Problem", "Fit", "scikit-learn", "Ratio"]
    print_table("Milliseconds for other small fits", headers, (other_row(*fit) for fit in other_fits()))
