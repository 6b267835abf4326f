"""What every estimator shares: the limits of a fit, and saying how it ended."""

import functools
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from mailmargin.ranking.calibration import Sigmoid
from mailmargin.support import progress
from mailmargin.support.cores import usable_cores
from mailmargin.svm.stopping import Budget, Stop

# Finding the loaded libraries takes longer than a small fit.
_thread_pools = functools.cache(ThreadpoolController)


class MarginEstimator(BaseEstimator):
    max_iter: int
    n_jobs: int | None
    time_limit: float | None
    verbose: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercept_")

    @contextmanager
    def running(self) -> Iterator[Budget]:
        """The limits of one fit, with its progress bars and its share of the cores."""
        with ExitStack() as stack:
            if self.verbose:
                stack.enter_context(progress.shown())
            if self.n_jobs is not None and usable_cores(self.n_jobs) < usable_cores():
                stack.enter_context(_thread_pools().limit(limits=usable_cores(self.n_jobs), user_api="blas"))
            yield Budget(self.time_limit, None if self.max_iter < 0 else self.max_iter)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _max_iter_warning(self) -> str:
        """How scikit-learn's warning begins, since programs filter it by its words."""
        raise NotImplementedError

    def _report(self, stop: Stop, violation: float) -> None:
        self.stop_reason_ = stop
        self.violation_ = violation
        if self.verbose:
            print(f"{type(self).__name__}: {stop}, with a worst violation of {violation:.2g}.", file=sys.stderr)
        if stop == Stop.ITERATION_LIMIT and self.max_iter >= 0:
            warnings.warn(f"{self._max_iter_warning()} {stop.advice}", ConvergenceWarning, stacklevel=3)
        elif stop != Stop.CONVERGED:
            warnings.warn(stop.advice, ConvergenceWarning, stacklevel=3)


def gives_probabilities(estimator: "MarginClassifier") -> bool:
    if not estimator.calibrates:
        raise AttributeError("Probabilities need calibrate=True.")
    return True


class MarginClassifier(ClassifierMixin):
    """What the classifiers share."""

    _sigmoids: list[Sigmoid]
    calibrate: bool

    @property
    def calibrates(self) -> bool:
        return self.calibrate

    @available_if(gives_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """[rows, classes]: the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _fitted_sigmoids(self) -> list[Sigmoid]:
        if not self._sigmoids:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False. Fit again with calibrate=True."
            )
        return self._sigmoids
