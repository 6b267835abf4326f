import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from benchmarks.mailing_shape import mailing
from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads
from mailmargin.svm.compute.layout import choose_layout
from mailmargin.svm.expansion import Expansion
from mailmargin.svm.kernels import Kernel
from tests.svm.problems import KERNELS, dense, kernel_values, mixed


def model_and_rows(kernel, vectors, rare=0, outputs=()):
    """Some of the rows are unlike any vector: a third value in a flag, a far outlier, and nothing at all."""
    coefficients = np.random.default_rng(0).uniform(-0.1, 0.1, (vectors, *outputs))
    rows = dense(mixed(200, 1, rare=rare)[0])
    rows[3, -1], rows[4], rows[5] = 0.5, 30 * rows[4], 0
    return Expansion(kernel, mixed(vectors, rare=rare)[0], coefficients, 0.25), rows


@pytest.mark.parametrize("kernel", [*KERNELS, Kernel("poly", 0.1, 0), Kernel("poly", 0.02, 6, -1), Kernel("rbf", 0)])
@pytest.mark.parametrize(("vectors", "error"), [(7, 1e-12), (1100, 1e-4)], ids=["few", "many"])
@pytest.mark.parametrize(("rare", "outputs"), [(0, ()), (3000, (3,))], ids=["dense", "sparse"])
def test_margins_are_the_plain_sums(kernel, vectors, error, rare, outputs, device):
    model, rows = model_and_rows(kernel, vectors, rare, outputs)
    expected = kernel_values(kernel, rows[:40], model.vectors) @ model.coefficients + 0.25

    for given in (rows[:40], sp.csr_array(rows[:40]), np.asfortranarray(rows[:40])):
        np.testing.assert_allclose(model.margins(given, device=device), expected, atol=error, rtol=1e-10)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("rare", [0, 300], ids=["dense", "sparse"])
def test_a_row_scores_the_same_alone_as_in_a_batch(kernel, rare):
    model, rows = model_and_rows(kernel, 1100, rare)

    alone = [model.margins(rows[row : row + 1], n_jobs=1)[0] for row in range(70)]

    np.testing.assert_array_equal(alone, model.margins(rows, n_jobs=3)[:70])


@pytest.mark.parametrize("kernel", [Kernel("rbf", 1 / 577), Kernel("poly", 1 / 577, 3, 1.0)], ids=["rbf", "poly"])
@pytest.mark.parametrize("size", [1, 4, 16, 64])
def test_float32_is_given_up_before_its_error_passes_the_bound(kernel, size, device):
    vectors, labels = mailing(1300, 1, 0.5)
    coefficients, rows = size * (2.0 * labels - 1), vectors[:200]

    margins = Expansion(kernel, vectors, coefficients).margins(rows, device=device)

    np.testing.assert_allclose(margins, kernel_values(kernel, rows, vectors) @ coefficients, rtol=0, atol=2e-4)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize(("vectors", "error"), [(300, 1e-11), (1100, 2e-4)], ids=["float64", "float32"])
def test_standardised_flags_are_listed_and_give_the_plain_sums(kernel, vectors, error, device):
    rows = mixed(vectors + 100)[0]
    rows[:, 10:20] = 1 - rows[:, 10:20]  # In these, the higher value is the common one.
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    rows[-1, -1] = 0.123
    model = Expansion(kernel, rows[:vectors], np.random.default_rng(0).uniform(-0.1, 0.1, vectors))

    assert len(choose_layout(model.vectors, kernel.plain(), Threads(1)).listed) >= 30
    expected = kernel_values(kernel, rows[vectors:], model.vectors) @ model.coefficients
    np.testing.assert_allclose(model.margins(rows[vectors:], device=device), expected, atol=error)
    np.testing.assert_allclose(model.margins(rows[-3:], device=device), expected[-3:], atol=error)


def test_a_used_model_pickles():
    model, rows = model_and_rows(KERNELS[0], 50)

    np.testing.assert_array_equal(model.margins(rows), pickle.loads(pickle.dumps(model)).margins(rows))


def test_no_rows_and_no_vectors():
    model, rows = model_and_rows(KERNELS[0], 5)

    assert model.margins(rows[:0]).shape == (0,)
    assert Expansion(KERNELS[0], rows[:0], np.zeros(0), 2.0).margins(rows[:2]).tolist() == [2, 2]


def test_rows_of_another_width_or_beyond_float64_are_refused():
    model, rows = model_and_rows(KERNELS[1], 5)

    with pytest.raises(InputError, match="45 columns, but the model has 46"):
        model.margins(rows[:, 1:])
    with pytest.raises(InputError, match="Scale the columns"):
        model.margins(rows * 1e150)


def test_thousands_of_flags_that_all_differ_are_counted():
    """Without a vector bit count, each byte of a word counts by itself, and could overflow."""
    vectors = np.random.default_rng(0).integers(0, 2, (1100, 2100)).astype(float)
    kernel, weights, rows = Kernel("rbf", 0.001), np.resize([1.0, -1.0], 1100), 1 - vectors[:40]
    plain = kernel_values(kernel, rows, vectors) @ weights
    np.testing.assert_allclose(Expansion(kernel, vectors, weights).margins(rows), plain, atol=1e-4)


def test_the_tiles_are_right_without_wide_vectors(tmp_path):
    """A generic processor gets the narrow tiles that AVX2 and Arm use, and has no FMA or popcount instruction."""
    code = (
        "from tests.svm.test_expansion import *; from mailmargin.svm.compute.simd import VECTOR_BYTES;"
        "test_thousands_of_flags_that_all_differ_are_counted();"
        "model, rows = model_and_rows(KERNELS[0], 1100, 300); rows = rows[6:];"
        "plain = kernel_values(KERNELS[0], rows, model.vectors) @ model.coefficients + 0.25;"
        "print(VECTOR_BYTES, abs(model.margins(rows) - plain).max() < 1e-5)"
    )
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}

    ran = subprocess.run([sys.executable, "-c", code], env=os.environ | settings, capture_output=True, text=True)

    assert ran.stdout == "64 True\n", ran.stderr
