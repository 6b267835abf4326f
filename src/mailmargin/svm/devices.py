"""Where kernel values are computed. The solver's outer algorithm is the same on every device."""

from typing import Any

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.matrices import Matrix, StoredMatrix, computed_matrix
from mailmargin.svm.packing import as_matrix, is_sparse
from mailmargin.svm.threads import Threads

DEVICES = ("cpu", "cuda")


def check_device(device: str) -> None:
    """Raise unless the device is there. There is never a fallback to another."""
    if device not in DEVICES:
        raise InputError(f'There is no device {device!r}. Choose "cpu" or "cuda".')
    if device == "cuda":
        from mailmargin.support.errors import import_extra

        import_extra("cupy", "cuda")


def kernel_matrix(rows: Any, kernel: Kernel, single: bool, threads: Threads, device: str = "cpu") -> Matrix:
    """The kernel among `rows`, in float32 if `single` allows it and the values fit."""
    check_device(device)
    rows = as_matrix(rows)
    if kernel.name == "precomputed":
        return _given_matrix(rows, threads)
    return computed_matrix(rows, kernel, single, threads)


def _given_matrix(values: Any, threads: Threads) -> Matrix:
    if is_sparse(values) or values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise InputError(f"A precomputed kernel must be a dense square matrix, not one of shape {values.shape}.")
    rounding = np.sqrt(np.finfo(np.float64).eps * np.abs(values.diagonal(), dtype=np.float64))
    return StoredMatrix(np.ascontiguousarray(values), rounding, lambda: None, threads)
