"""`OneClassSVM`."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from mailmargin.svm.estimators.kernel_base import KernelEstimator
from mailmargin.svm.estimators.manual import KERNEL_ATTRIBUTES, documented
from mailmargin.svm.machines import Machine


@documented(KERNEL_ATTRIBUTES + "offset_ : array [1]\n    `score_samples` less `decision_function`.\n")
class OneClassSVM(OutlierMixin, KernelEstimator):
    """Finds a region that holds all but about a share nu of the rows. A row outside it is an outlier."""

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.device = device
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit X [rows, columns]. y is ignored. A row's weight acts as that many copies of it."""
        fit = self._fit_one_machine(X, None, sample_weight)
        self.offset_ = -self.intercept_
        self._report(fit.stop, fit.violation)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """[rows]: above zero inside the region."""
        return self._margins(X)[:, 0]

    def score_samples(self, X: Any) -> np.ndarray:
        """[rows]: the decision function without its intercept."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """[rows]: 1 inside the region, and -1 for an outlier."""
        return np.where(self.decision_function(X) > 0, 1, -1)

    def machine(self) -> Machine:
        return Machine("one_class", nu=float(self.nu))
