"""`SVR` and `NuSVR`."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from mailmargin.svm.estimators.kernel_base import KernelEstimator
from mailmargin.svm.estimators.manual import KERNEL_ATTRIBUTES, documented
from mailmargin.svm.estimators.parameters import finite_cost
from mailmargin.svm.machines import Machine


class KernelRegressor(RegressorMixin, KernelEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit X [rows, columns] to the values y. A row's weight acts as that many copies of it."""
        fit = self._fit_one_machine(X, y, sample_weight)
        self._report(fit.stop, fit.violation)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """[rows]"""
        return self._margins(X)[:, 0]


@documented(KERNEL_ATTRIBUTES)
class SVR(KernelRegressor):
    """Kernel regression, in which an error costs C for each unit by which it exceeds epsilon."""

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 1024,
        verbose: int = False,
        max_iter: int = -1,
        device: str = "cpu",
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.device = device
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def machine(self) -> Machine:
        return Machine("epsilon_svr", finite_cost(self.C), epsilon=float(self.epsilon))


@documented(KERNEL_ATTRIBUTES)
class NuSVR(KernelRegressor):
    """`SVR`, with the share of rows that may lie outside the tube in place of its width."""

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 1024,
        verbose: int = False,
        max_iter: int = -1,
        device: str = "cpu",
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.device = device
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def machine(self) -> Machine:
        return Machine("nu_svr", finite_cost(self.C), float(self.nu))
