"""The other estimators, each beside the faster of scikit-learn and scikit-learn-intelex."""

import warnings
from collections.abc import Iterator

from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning

import mailmargin.svm
from benchmarks.harness import print_table
from benchmarks.kernel_problems import PEER_CACHE_MB, Measured, Problem, peer_module, problem


def friedman() -> Problem:
    rows, values = datasets.make_friedman1(15_000, 20, noise=1, random_state=0)
    return Problem(rows[:10_000], values[:10_000], rows[10_000:], values[10_000:], {})


def cases(full: bool) -> Iterator[tuple[str, dict, str, Problem]]:
    yield "SVR", {}, "friedman", friedman()
    yield "NuSVR", {}, "friedman", friedman()
    if full:
        yield "SVR", {"C": 30}, "friedman", friedman()
    yield "NuSVC", {}, "measurements 100", problem("measurements 100")
    yield "OneClassSVM", {"nu": 0.1}, "measurements 100", problem("measurements 100")
    yield "LinearSVC", {"penalty": "l1"}, "a9a", problem("a9a")
    yield "LinearSVC", {"penalty": "l1"}, "enron", problem("enron")
    yield "LinearSVR", {}, "friedman", friedman()
    yield "LinearSVR", {}, "enron", problem("enron")


def family_rows(full: bool) -> Iterator[list[str]]:
    intelex = peer_module("sklearnex.svm", "scikit-learn-intelex")
    for kind, parameters, name, task in cases(full):
        ours = Measured(getattr(mailmargin.svm, kind)(**parameters), task)
        theirs = parameters | ({} if kind.startswith("Linear") else {"cache_size": PEER_CACHE_MB})
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            peers = {
                peer: Measured(getattr(module, kind)(**theirs), task)
                for peer, module in (("scikit-learn", svm), ("intelex", intelex))
                if hasattr(module, kind)
            }
        faster = min(peers, key=lambda peer: peers[peer].fit)
        yield [f"`{getattr(mailmargin.svm, kind)(**parameters)}`", name, faster, *ours.beside(peers[faster])]


def run(full: bool) -> None:
    print_table("Seconds", ["Estimator", "Problem", "Faster peer", *Measured.headers("Peer")], family_rows(full))
