"""The exact kernel SVM beside scikit-learn-intelex, and with --full on CSR rows and beside LIBSVM too.

To measure the code for processors without AVX-512 on one that has it, set NUMBA_CPU_NAME=znver2 and
NUMBA_CPU_FEATURES=+avx2,+fma.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn import svm

from benchmarks.harness import print_table, timed
from benchmarks.kernel_problems import PEER_CACHE_MB, Measured, Problem, peer_module, problem
from mailmargin.support.jit import compiled
from mailmargin.support.threads import Threads
from mailmargin.svm import SVC
from mailmargin.svm.compute import simd
from mailmargin.svm.compute.cpu import Panels, Sources
from mailmargin.svm.compute.layout import choose_layout
from mailmargin.svm.kernels import Kernel

LARGE = (
    "mailing 4250", "mailing 20000", "ijcnn1", "a9a", "a9a standardised", "measurements 100", "measurements 768",
    "classes 10", "classes 26",
)  # fmt: skip
FIRST_USE = """
import time, numpy as np
from mailmargin.svm import SVC
rows = np.random.default_rng(0).standard_normal((2000, 200))
start = time.perf_counter()
SVC().fit(rows, rows[:, 0] > 0).predict(rows)
print(time.perf_counter() - start)
"""


def beside_intelex(task: Problem, **changes: Any) -> tuple[Measured, Measured]:
    parameters = task.parameters | changes | {"decision_function_shape": "ovo"}
    peer = peer_module("sklearnex.svm", "scikit-learn-intelex").SVC(cache_size=PEER_CACHE_MB, **parameters)
    return Measured(SVC(**parameters), task), Measured(peer, task)


def rbf_rows(names: Iterable[str], form: str) -> Iterator[list[str]]:
    ratios = []
    for name in names:
        ours, peer = beside_intelex(problem(name).stored_as(form))
        ratios.append(peer.fit / ours.fit)
        yield [name, *ours.beside(peer)]
    yield ["geometric mean", "", "", f"{statistics.geometric_mean(ratios):.1f}x", "", "", "", ""]


def other_kernel_rows() -> Iterator[list[str]]:
    for name, gamma in (("mailing 4250", 1 / 577), ("ijcnn1", 0.2), ("a9a", 1 / 123)):
        task = problem(name).stored_as("dense")
        poly = {"kernel": "poly", "gamma": gamma, "degree": 3, "coef0": 1}
        for kernel in (poly, {"kernel": "sigmoid", "gamma": gamma / 4, "coef0": -1}):
            ours, peer = beside_intelex(task, C=1, **kernel)
            yield [f"{name}, {kernel['kernel']}", *ours.beside(peer)]


@compiled(_nrt=False)
def multiply_add(vectors: np.ndarray, factor: float, rounds: int) -> None:
    """Six vectors of running sums and no memory traffic: as fast as the processor can multiply and add."""
    width = simd.width(vectors)
    step = simd.load(vectors, 0)
    a0, a1, a2 = simd.load(vectors, width), simd.load(vectors, 2 * width), simd.load(vectors, 3 * width)
    a3, a4, a5 = simd.load(vectors, 4 * width), simd.load(vectors, 5 * width), simd.load(vectors, 6 * width)
    for _ in range(rounds):
        a0 = simd.add_product(a0, step, factor)
        a1 = simd.add_product(a1, step, factor)
        a2 = simd.add_product(a2, step, factor)
        a3 = simd.add_product(a3, step, factor)
        a4 = simd.add_product(a4, step, factor)
        a5 = simd.add_product(a5, step, factor)
    simd.store(vectors, 0, simd.add(simd.add(simd.add(a0, a1), simd.add(a2, a3)), simd.add(a4, a5)))


def peak_rate() -> float:
    """Float32 multiply-adds a second on one core."""
    lanes, rounds = simd.lane_count(np.float32), 2_000_000
    vectors = np.zeros(7 * lanes, np.float32)
    return 6 * lanes * rounds / min(timed(lambda: multiply_add(vectors, 0.5, rounds))[0] for _ in range(9))


def value_seconds(rows: np.ndarray, kernel: Kernel) -> float:
    """What one core takes to compute a float32 kernel value and add it to a sum."""
    alone, chosen = Threads(1), np.arange(504)
    packed = choose_layout(rows, kernel, alone).pack(rows, kernel, np.float32, alone)
    sources, panels, weights = Sources(packed), Panels(packed, np.arange(len(rows)), alone), np.ones((len(chosen), 1))
    return min(timed(lambda: panels.product(sources, chosen, weights))[0] for _ in range(9)) / len(chosen) / len(rows)


def value_rows(peak: float) -> Iterator[list[str]]:
    for name in ("measurements 768", "measurements 100", "mailing 4250", "ijcnn1", "a9a", "a9a standardised"):
        task = problem(name).stored_as("dense")
        seconds = value_seconds(task.rows[:4096], Kernel("rbf", task.parameters["gamma"]))
        yield [name, f"{seconds * 1e9:.2f}", f"{task.rows.shape[1] / seconds / peak:.0%}"]


def libsvm_seconds(task: Problem) -> float:
    libsvm = peer_module("libsvm.svmutil", "libsvm-official")
    prepared = libsvm.svm_problem(task.labels.astype(float), task.stored_as("CSR").rows.astype(float))
    flags = f"-q -m {PEER_CACHE_MB} -c {task.parameters['C']} -g {task.parameters['gamma']}"
    return timed(lambda: libsvm.svm_train(prepared, flags))[0]


def slow_peer_rows(names: Iterable[str]) -> Iterator[list[str]]:
    for name in names:
        task = problem(name).stored_as("CSR" if name == "enron" else "dense")
        task = task._replace(test_rows=task.test_rows[:1000])
        ours = Measured(SVC(**task.parameters), task)
        peer = Measured(svm.SVC(cache_size=PEER_CACHE_MB, **task.parameters), task)
        ratios = [f"{seconds:.1f} ({seconds / ours.fit:.0f}x)" for seconds in (libsvm_seconds(task), peer.fit)]
        yield [name, f"{ours.fit:.3f}", *ratios, f"{np.abs(ours.margins - peer.margins).max():.4f}"]


def first_use_rows() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as cache:
        for state in ("nothing compiled", "a later process"):
            settings = os.environ | {"NUMBA_CACHE_DIR": cache}
            yield [state, f"{float(subprocess.check_output([sys.executable, '-c', FIRST_USE], env=settings)):.2f}"]


def run(full: bool) -> None:
    print_table("First fit and prediction, 2,000 x 200", ["Cache", "Seconds"], first_use_rows())
    peak = peak_rate()
    title = f"One kernel value on one core, whose peak is {peak / 1e9:.0f} billion multiply-adds a second"
    print_table(title, ["Problem", "Nanoseconds", "Columns a second, as a share of the peak"], value_rows(peak))
    headers = ["Problem", *Measured.headers("intelex")]
    print_table("RBF kernel, seconds", headers, rbf_rows(LARGE, "dense"))
    if full:
        print_table("RBF kernel on CSR rows, seconds", headers, rbf_rows(("mailing 4250", "a9a", "enron"), "CSR"))
        print_table("Other kernels, seconds", headers, other_kernel_rows())
        headers = ["Problem", "Mailmargin", "LIBSVM", "scikit-learn", "Largest margin difference"]
        print_table("RBF fits, seconds", headers, slow_peer_rows(("mailing 4250", "ijcnn1", "a9a", "enron")))
