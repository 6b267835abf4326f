"""The exact kernel SVM beside scikit-learn-intelex, and with --full beside LIBSVM and scikit-learn too."""

import importlib
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn import svm

from benchmarks.data import Unavailable
from benchmarks.harness import print_table, timed
from benchmarks.kernel_problems import Problem, problem
from mailmargin.svm import SVC

LARGE = ("mailing 4250", "mailing 20000", "ijcnn1", "a9a", "enron")
PEER_CACHE_MB = 2048
FIRST_USE = """
import time, numpy as np
from mailmargin.svm import SVC
rows = np.random.default_rng(0).standard_normal((2000, 200))
start = time.perf_counter()
SVC().fit(rows, rows[:, 0] > 0).predict(rows)
print(time.perf_counter() - start)
"""


def peer_module(name: str, package: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Unavailable(f"needs the Python package {package}") from error


class Measured:
    """The seconds of a fit and of a prediction."""

    def __init__(self, model: Any, task: Problem) -> None:
        self.fit, _ = steadily_timed(lambda: model.fit(task.rows, task.labels))
        self.predict, self.margins = steadily_timed(lambda: model.decision_function(task.test_rows))


def steadily_timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Once if it takes over a second; otherwise the median of five more."""
    once = timed(work)
    return once if once[0] > 1 else timed(work, 5)


def beside_intelex(task: Problem, **changes: Any) -> tuple[Measured, Measured]:
    parameters = task.parameters | changes
    peer = peer_module("sklearnex.svm", "scikit-learn-intelex").SVC(cache_size=PEER_CACHE_MB, **parameters)
    for model in (SVC(**parameters), peer):  # Loads each side's code and starts its threads.
        model.fit(task.rows[::8], task.labels[::8]).decision_function(task.test_rows[:100])
    return Measured(SVC(**parameters), task), Measured(peer, task)


def compared(ours: Measured, peer: Measured) -> list[str]:
    fits = [f"{ours.fit:.3f}", f"{peer.fit:.2f}", f"{peer.fit / ours.fit:.1f}x"]
    predictions = [f"{ours.predict:.3f}", f"{peer.predict:.3f}", f"{peer.predict / ours.predict:.1f}x"]
    return [*fits, *predictions, f"{np.abs(ours.margins - peer.margins).max():.4f}"]


def rbf_rows() -> Iterator[list[str]]:
    for form in ("dense", "CSR"):
        ratios = []
        for name in LARGE:
            ours, peer = beside_intelex(problem(name).stored_as(form))
            ratios.append(peer.fit / ours.fit)
            yield [name, form, *compared(ours, peer)]
        yield ["geometric mean", form, "", "", f"{statistics.geometric_mean(ratios):.1f}x", "", "", "", ""]


def other_kernel_rows() -> Iterator[list[str]]:
    for name, gamma in (("mailing 4250", 1 / 577), ("ijcnn1", 0.2), ("a9a", 1 / 123)):
        task = problem(name).stored_as("dense")
        yield [name, "poly", *compared(*beside_intelex(task, kernel="poly", C=1, gamma=gamma, degree=3, coef0=1))]
        yield [name, "sigmoid", *compared(*beside_intelex(task, kernel="sigmoid", C=1, gamma=gamma / 4, coef0=-1))]


def small_rows() -> Iterator[list[str]]:
    for name in ("heart_scale", "svmguide1"):
        task = problem(name).stored_as("dense")
        ours, peer = (Measured(kind(**task.parameters), task) for kind in (SVC, svm.SVC))
        yield [name, *(f"{1000 * seconds:.2f}" for seconds in (ours.fit, peer.fit, ours.predict, peer.predict))]


def libsvm_seconds(task: Problem) -> float:
    libsvm = peer_module("libsvm.svmutil", "libsvm-official")
    prepared = libsvm.svm_problem(task.labels.astype(float), task.stored_as("CSR").rows.astype(float))
    flags = f"-q -m {PEER_CACHE_MB} -c {task.parameters['C']} -g {task.parameters['gamma']}"
    return timed(lambda: libsvm.svm_train(prepared, flags))[0]


def slow_peer_rows() -> Iterator[list[str]]:
    for name in LARGE:
        task = problem(name).stored_as("CSR" if name == "enron" else "dense")
        task = task._replace(test_rows=task.test_rows[:1000])
        ours = Measured(SVC(**task.parameters), task)
        peer, libsvm = Measured(svm.SVC(cache_size=PEER_CACHE_MB, **task.parameters), task), libsvm_seconds(task)
        ratios = [f"{seconds:.1f} ({seconds / ours.fit:.0f}x)" for seconds in (libsvm, peer.fit)]
        yield [name, f"{ours.fit:.3f}", *ratios, f"{np.abs(ours.margins - peer.margins).max():.4f}"]


def first_use_rows() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as cache:
        for state in ("nothing compiled", "a later process"):
            settings = os.environ | {"NUMBA_CACHE_DIR": cache}
            yield [state, f"{float(subprocess.check_output([sys.executable, '-c', FIRST_USE], env=settings)):.2f}"]


def run(full: bool) -> None:
    print_table("First fit and prediction, 2,000 x 200", ["Cache", "Seconds"], first_use_rows())
    headers = ["Problem", "Fit", "scikit-learn", "Predict", "scikit-learn"]
    print_table("Small problems, milliseconds", headers, small_rows())
    headers = ["Fit", "intelex", "Ratio", "Predict", "intelex", "Ratio", "Largest margin difference"]
    print_table("RBF kernel, seconds", ["Problem", "Input", *headers], rbf_rows())
    print_table("Other kernels, seconds", ["Problem", "Kernel", *headers], other_kernel_rows())
    if full:
        headers = ["Problem", "Mailmargin", "LIBSVM", "scikit-learn", "Largest margin difference"]
        print_table("RBF fits, seconds", headers, slow_peer_rows())
