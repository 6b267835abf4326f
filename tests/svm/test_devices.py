"""The solver and the scorer ask no more of a device than a GPU offers."""

import numpy as np
import pytest
from sklearn.base import clone

from mailmargin.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from mailmargin.svm.compute.cpu import Panels, Sources
from tests.svm.problems import mixed


class Limited:
    """The CPU's arithmetic behind cuda.py's interface: no listed flags, no kept rows, and no spare columns."""

    block_rows = 2048
    lists_flags = False
    keeps_rows = False

    def __init__(self, packed):
        assert len(packed.listed_weights) == 0
        self.packed, self.cpu = packed, Sources(packed)
        self.rounding, self.product_among = self.cpu.rounding, self.cpu.product_among

    def panels(self, packed, targets, threads):
        return LimitedPanels(Panels(packed, targets, threads))


class LimitedPanels:
    def __init__(self, panels):
        self.cpu = panels

    def product(self, sources, chosen, weights):
        return self.cpu.product(sources.cpu, chosen, weights).copy()

    def values(self, sources, chosen):
        return self.cpu.values(sources.cpu, chosen)[:, : self.cpu.count].copy()


@pytest.mark.parametrize("model", [SVC(), NuSVC(nu=0.4), SVR(), NuSVR(), OneClassSVM(nu=0.2)], ids=repr)
@pytest.mark.parametrize("count", [150, 3300])
def test_every_machine_gives_the_cpus_answer_through_that_interface(model, count, monkeypatch):
    rows, signs = mixed(count)
    rows /= rows.std(axis=0)
    labels = np.where(rows[:, 3] > 0.5, 2, signs)

    def answers(**changes):
        fitted = clone(model).set_params(**changes).fit(rows, labels)
        return getattr(fitted, "decision_function", fitted.predict)(rows[:5])

    expected = answers()
    for module in ("training", "expansion", "exact.matrices"):
        monkeypatch.setattr(f"mailmargin.svm.{module}.check_device", lambda name: Limited)
    np.testing.assert_allclose(answers(device="cuda"), expected, atol=0.01)
