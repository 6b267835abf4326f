import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import make_classification

from mailmargin.svm.kernels import Kernel
from mailmargin.svm.machines import Machine
from mailmargin.svm.multiclass.small_folds import small_held_out_margins
from mailmargin.svm.stopping import Budget
from mailmargin.svm.training import Labelled, Method


def held_out(data, folds, kernel):
    return small_held_out_margins(data, folds, kernel, Machine(cost=2.0), Method(tol=1e-6), Budget())


@pytest.mark.parametrize("precomputed", [False, True])
def test_the_margins_are_libsvms_without_each_fold(precomputed):
    rows, labels = make_classification(90, 6, n_informative=4, n_classes=3, random_state=0)
    weights = 1.0 + np.arange(90) % 2
    folds = np.arange(90) % 4 - 1
    given, kernel = (rows @ rows.T, Kernel("precomputed")) if precomputed else (rows, Kernel("rbf", 0.1))
    found = held_out(Labelled(given, labels, weights), folds, kernel)

    assert np.isnan(found[folds < 0]).all()
    pairs_of = np.array([[0, 1], [0, 2], [1, 2]])
    for fold in range(3):
        test = folds == fold
        peer = svm.SVC(
            C=2, kernel="linear" if precomputed else "rbf", gamma=0.1, tol=1e-6, decision_function_shape="ovo"
        )
        margins = peer.fit(rows[~test], labels[~test], weights[~test]).decision_function(rows[test])
        np.testing.assert_allclose(found[test], np.take_along_axis(margins, pairs_of[labels[test]], 1), atol=1e-3)


def test_equal_rows_of_a_fold_get_equal_margins_whatever_their_labels():
    draw = np.random.default_rng(0)
    groups = draw.integers(0, 3, 101)
    folds = np.arange(101) % 5
    data = Labelled(draw.normal(size=(3, 4))[groups], draw.integers(0, 2, 101), np.ones(101))
    margins = held_out(data, folds, Kernel("rbf", 0.5))[:, 0]
    assert len(set(zip(groups, folds, margins, strict=True))) == len(set(zip(groups, folds, strict=True)))
