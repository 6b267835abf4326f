"""How far rounding can move kernel values and their sums, and so whether float32 will do."""

import math
from typing import Any

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.support.jit import compiled
from mailmargin.svm.compute.tiles import POWER, TANH, Form
from mailmargin.svm.kernels import Kernel

# The relative error of adding a value to a long float64 sum, which is more than that of rounding it to float64.
SUM_ROUNDING = 1e-15
# The largest kernel value in each precision. It leaves room for C and for a sum over many rows.
_LARGEST_VALUE = {np.dtype(np.float32): 1e25, np.dtype(np.float64): 1e250}
# The error in the argument of exp or tanh, beyond which a precision is not worth trying.
_COARSEST_ARGUMENT = 1e-3
# Rows that an audit computes again in float64.
AUDITED_ROWS = 64


def rounding(form: Form, sizes: np.ndarray, dtype: Any) -> np.ndarray:
    """Per row, such that the rounding error of K(x, z) is about `rounding[x] * rounding[z]` at most."""
    unit = 1.5 * float(np.finfo(dtype).eps) + SUM_ROUNDING  # Three roundings, to cover the worst of many rows.
    growth = 1 + math.sqrt(form.numbers) / 4
    if form.function == POWER:
        return np.sqrt(unit * growth * form.degree * sizes**form.degree)
    return np.sqrt(unit * growth * (1 + sizes))


@compiled(_nrt=False, fastmath={"reassoc"})
def error_bound(rounding: np.ndarray, weights: np.ndarray, imbalance: float) -> float:
    """A generous estimate of the error in `K @ weights`. Both arrays are [rows]; `imbalance` is the weights' sum.

    Most errors add like random steps. The error in a row's own term is common to all of its kernel values, so it
    cancels only as far as the weights do.
    """
    coarsest = 0.0
    squares = 0.0
    for row in range(len(rounding)):
        coarsest = max(coarsest, rounding[row])
        squares += (weights[row] * rounding[row]) ** 2
    return coarsest * (math.sqrt(squares) + coarsest * abs(imbalance))


def is_representable(form: Form, sizes: np.ndarray, dtype: Any) -> bool:
    """Whether this precision can hold the kernel's values at all."""
    largest = float(sizes.max(initial=0))
    limit = _LARGEST_VALUE[np.dtype(dtype)]
    if not largest < limit:
        return False
    if form.function == POWER:
        return largest == 0 or abs(form.degree * math.log(largest)) < math.log(limit)
    saturates = form.function == TANH and dtype == np.float64
    return saturates or largest * float(np.finfo(dtype).eps) < _COARSEST_ARGUMENT


def too_large(kernel: Kernel) -> InputError:
    remedy = "lower gamma or the degree" if kernel.degree > 1 else "lower gamma"
    return InputError(
        f"The kernel's values are beyond the range or precision of float64. Scale the columns to about 1, or {remedy}."
    )
