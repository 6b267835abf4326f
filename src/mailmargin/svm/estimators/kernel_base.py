"""What the five kernel estimators share: the kernel, the fit, and scikit-learn's attributes."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils import Tags

from mailmargin.support.errors import InputError
from mailmargin.support.jit import compiled
from mailmargin.svm.compute.inputs import is_sparse
from mailmargin.svm.estimators import export
from mailmargin.svm.estimators.base import MarginEstimator
from mailmargin.svm.estimators.inputs import Training, read_rows, read_training, row_count
from mailmargin.svm.estimators.parameters import check_parameters, seed_from
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.linear.rows import REORDER
from mailmargin.svm.machines import Machine
from mailmargin.svm.training import Fit, Labelled, Method, fit_machines

# Entries, zeros included, up to which sparse rows are fitted as an array. That is quicker, and gives the same bits.
_MOST_DENSIFIED_ENTRIES = 1 << 15


class SparseKernelError(InputError, TypeError):
    """scikit-learn raises a TypeError here."""


class KernelEstimator(MarginEstimator):
    cache_size: float
    coef0: float
    degree: int
    device: str
    gamma: float | str
    kernel: Any
    tol: float

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    @property
    def coef_(self) -> Any:
        """[pairs of classes, or 1; columns]: the weights of a linear kernel. Sparse after a sparse fit."""
        if self._model.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._sign * self._model.linear_weights
        if is_sparse(self.dual_coef_):
            weights = _csr_type()(weights)
        (weights.data if is_sparse(weights) else weights).flags.writeable = False  # Writing would change nothing.
        return weights

    def to_sklearn(self) -> Any:
        """This fitted model as scikit-learn's class of the same name, which needs no Mailmargin to load or predict."""
        self._check_fitted()
        return export.kernel_estimator(self)

    def machine(self) -> Machine:
        """The parameters that say what to fit."""
        raise NotImplementedError

    def method(self) -> Method:
        """The parameters that say how to solve, once they are known to go together."""
        given = vars(self)
        method = Method(self.tol, device=self.device, cache_mb=self.cache_size, n_jobs=self.n_jobs)
        if "solver" in given:
            method = method._replace(solver=given["solver"], rank=given["rank"])
        method = method._replace(seed=seed_from(given.get("random_state")))
        method.check("precomputed" if callable(self.kernel) else self.kernel)
        return method

    def read_training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        """Check the parameters and the input of a fit."""
        check_parameters(vars(self))
        if self.kernel == "precomputed" and is_sparse(X):
            raise SparseKernelError("Sparse precomputed kernels cannot be used. Give a dense square matrix.")
        return read_training(self, X, y, sample_weight, checks_rows=not callable(self.kernel))

    def kernel_input(self, training: Training) -> Labelled:
        """What the solver is given: the rows, or the square matrix of a kernel that is the user's own."""
        rows = training.data.rows
        if callable(self.kernel):
            rows = self._call_kernel(rows, rows)
        elif self.kernel == "precomputed" and rows.shape[0] != rows.shape[1]:
            raise InputError(f"A precomputed kernel must be a square matrix, and this is {rows.shape}.")
        elif is_sparse(rows) and rows.shape[0] * rows.shape[1] <= _MOST_DENSIFIED_ENTRIES:
            rows = rows.toarray()
        return training.data._replace(rows=rows)

    def kernel_for(self, rows: Any, repeats: np.ndarray) -> Kernel:
        """The kernel, with "scale" or "auto" worked out for these rows."""
        if callable(self.kernel) or self.kernel in ("precomputed", "linear"):
            return Kernel("precomputed" if callable(self.kernel) else self.kernel)
        gamma = self.gamma
        if gamma == "scale":
            variance = _variance(rows, repeats)
            if not np.isfinite(variance):
                raise InputError("The values are too large to square. Scale the columns to about -1..1.")
            gamma = 1 / (rows.shape[1] * variance) if variance > 1e-300 else 1.0
        elif gamma == "auto":
            gamma = 1 / rows.shape[1]
        return Kernel(self.kernel, float(gamma), int(self.degree), float(self.coef0))

    @property
    def _sign(self) -> int:
        """scikit-learn turns LIBSVM's sign round for a classifier of two classes, and for nothing else."""
        return -1 if len(getattr(self, "classes_", ())) == 2 else 1

    @property
    def _gamma(self) -> float:
        """scikit-learn has no public name for `gamma_`, so programs read this one."""
        return self.gamma_

    def _max_iter_warning(self) -> str:
        return (
            f"Solver terminated early (max_iter={self.max_iter}).  "
            "Consider pre-processing your data with StandardScaler or MinMaxScaler."
        )

    def _fit_one_machine(self, X: Any, y: Any, sample_weight: Any) -> Fit:
        """The fit of a regression or a one-class model."""
        training = self.read_training(X, y, sample_weight)
        method = self.method()
        data = self.kernel_input(training)
        with self.running() as budget:
            fit = fit_machines(data, self.kernel_for(data.rows, training.repeats), self.machine(), method, budget)
        self._keep(training, fit)
        self.n_support_: np.ndarray = self.n_support_[:1]
        self.n_iter_: Any = int(fit.iterations[0])
        return fit

    def _keep(self, training: Training, fit: Fit) -> None:
        rows = training.data.rows
        model = self._model = fit.model
        self.dual_coef_ = self._sign * model.coefficients
        self.intercept_ = self._sign * model.intercepts
        self.support_ = fit.support.astype(np.int32)
        self.n_support_ = model.counts.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if model.kernel.name == "precomputed" else model.vectors
        if is_sparse(rows) and not callable(self.kernel):
            self.dual_coef_ = export.full_csr(self.dual_coef_, _csr_type())
            self.support_vectors_ = _csr_type()(model.vectors if is_sparse(model.vectors) else rows[fit.support])
        self.gamma_ = model.kernel.gamma
        self.n_iter_ = fit.iterations
        self.fit_status_ = 0 if fit.stop == "converged" else 1
        self.shape_fit_ = getattr(rows, "shape", (len(training.repeats),))
        self._training_rows = None
        if callable(self.kernel):
            self._training_rows = rows.copy() if hasattr(rows, "copy") else rows

    def _margins(self, X: Any) -> np.ndarray:
        """[rows, pairs], with LIBSVM's sign."""
        self._check_fitted()
        rows: Any = read_rows(self, X) if self._training_rows is None else self._call_kernel(X, self._training_rows)
        if self._model.kernel.name == "precomputed" and is_sparse(rows):
            rows = rows.toarray()
        return self._model.margins(rows, self.n_jobs, self.device)

    def _call_kernel(self, rows: Any, others: Any) -> np.ndarray:
        values = self.kernel(rows, others)
        values = np.asarray(values.toarray() if is_sparse(values) else values, np.float64)
        if values.shape != (row_count(rows), row_count(others)) or not np.isfinite(values).all():
            raise InputError("The kernel function must return a value for each pair of rows, with no NaN or infinity.")
        return values


def _csr_type() -> Any:
    return sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix


def _variance(rows: Any, repeats: np.ndarray) -> float:
    """The variance of all the entries, with each row counted `repeats` times."""
    count, width = rows.shape
    starts = rows.indptr.astype(np.int64) if is_sparse(rows) else np.arange(count + 1) * width
    values = rows.data if is_sparse(rows) else rows.reshape(-1)
    return _weighted_variance(starts, values, width, repeats / (repeats.sum() * width), int(repeats.argmax()))


@compiled(fastmath=REORDER)
def _weighted_variance(starts: np.ndarray, values: np.ndarray, width: int, shares: np.ndarray, typical: int) -> float:
    """Row i holds `values[starts[i]:starts[i + 1]]`, and zeros up to `width`. Its entries each weigh `shares[i]`.

    The moments are taken about the mean of the row `typical`, which keeps their digits when columns are far from zero.
    """
    about = 0.0
    for k in range(starts[typical], starts[typical + 1]):
        about += values[k] / width
    total = 0.0
    squares = 0.0
    for i in range(len(shares)):
        absent = width - (starts[i + 1] - starts[i])
        row_total = -absent * about
        row_squares = absent * about * about
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            row_total += values[k] - about
            row_squares += (values[k] - about) ** 2
        total += shares[i] * row_total
        squares += shares[i] * row_squares
    return squares - total * total
