"""What `SVC` and `LinearSVC` share: reading the input, limits, and saying how a fit ended."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags, check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from mailmargin.ranking.calibration import Sigmoid
from mailmargin.support import progress
from mailmargin.support.cores import usable_cores
from mailmargin.support.errors import InputError
from mailmargin.svm.estimators.parameters import check_parameters
from mailmargin.svm.pairwise import Labelled
from mailmargin.svm.stopping import Budget, Stop

_ARRAY_FORM: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "order": "C"}


class Training(NamedTuple):
    data: Labelled  # Its weights include the class weights.
    repeats: np.ndarray  # The sample weights alone.
    labels: np.ndarray
    class_weights: np.ndarray


def gives_probabilities(estimator: "MarginClassifier") -> bool:
    if not estimator.calibrates:
        raise AttributeError("Probabilities need calibrate=True.")
    return True


class MarginClassifier(ClassifierMixin, BaseEstimator):
    _sigmoids: list[Sigmoid]
    calibrate: bool
    class_weight: Any
    max_iter: int
    n_jobs: int | None
    time_limit: float | None
    verbose: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def calibrates(self) -> bool:
        return self.calibrate

    @available_if(gives_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def read_training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        """Check the parameters and the input of a fit. Weights act as repeated rows, so a class with none is absent."""
        check_parameters(vars(self))
        rows, y = validate_data(self, X, y, **_ARRAY_FORM)
        repeats = _sample_weights(sample_weight, len(y))
        labels, classes = _classes(y)
        totals = np.bincount(classes, repeats)
        class_weights = _class_weights(self.class_weight, labels, totals)
        present = totals * class_weights > 0
        if np.count_nonzero(present) < 2:
            raise InputError("The rows with any weight hold one class only. Give rows of at least two classes.")
        renumbered = np.maximum(np.cumsum(present) - 1, 0)[classes]
        data = Labelled(_canonical(rows), renumbered, repeats * class_weights[classes])
        return Training(data, repeats, labels[present], class_weights[present])

    def _read_rows(self, X: Any) -> Any:
        check_is_fitted(self, "classes_")
        return _canonical(validate_data(self, X, reset=False, **_ARRAY_FORM))

    def _fitted_sigmoids(self) -> list[Sigmoid]:
        if not self._sigmoids:
            raise NotFittedError("This model was fitted without calibrate=True. Fit it again to get probabilities.")
        return self._sigmoids

    @contextmanager
    def running(self) -> Iterator[Budget]:
        """The limits of one fit, with its progress bars and its share of the cores."""
        with ExitStack() as stack:
            if self.verbose:
                stack.enter_context(progress.shown())
            if usable_cores(self.n_jobs) < usable_cores():
                stack.enter_context(threadpool_limits(usable_cores(self.n_jobs), "blas"))
            yield Budget(self.time_limit, None if self.max_iter < 0 else self.max_iter)

    def _report(self, stop: Stop, violation: float) -> None:
        self.stop_reason_, self.violation_ = stop, violation
        if self.verbose:
            print(f"{type(self).__name__}: {stop}, with a worst violation of {violation:.2g}.", file=sys.stderr)
        if stop != Stop.CONVERGED:
            warnings.warn(stop.advice, ConvergenceWarning, stacklevel=3)


def _canonical(rows: Any) -> Any:
    """Sparse rows with sorted columns and no repeats, leaving the user's matrix as it is."""
    if not isinstance(rows, np.ndarray) and not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and each row's place among them."""
    # scikit-learn's check takes as long as a small fit, so it sees only labels that are not plainly classes.
    if y.dtype.kind not in "biufU":
        check_classification_targets(y)
    labels = np.unique(y)
    if len(labels) > 20 or (y.dtype.kind == "f" and (labels % 1).any()):
        check_classification_targets(y)
    return labels, np.searchsorted(labels, y)


def _sample_weights(sample_weight: Any, count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(count)
    if np.isscalar(sample_weight):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (count,):
        raise InputError(f"sample_weight has shape {weights.shape}. Give one weight for each of the {count:,} rows.")
    if weights.min() < 0:
        raise InputError("sample_weight has a negative value. Use 0 to leave a row out.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a weight above zero.")
    return weights


def _class_weights(class_weight: Any, labels: np.ndarray, totals: np.ndarray) -> np.ndarray:
    if class_weight is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str):
        return np.divide(totals.sum() / np.count_nonzero(totals), totals, np.zeros(len(totals)), where=totals > 0)
    # A fold may lack a class that the dict names, so a stray key is an error only if some class has no entry.
    names = labels.tolist()
    strays = [key for key in class_weight if key not in names]
    if strays and any(name not in class_weight for name in names):
        raise InputError(f"class_weight names {strays[0]!r}, which is not among the classes {names[:10]}.")
    return np.array([class_weight.get(name, 1) for name in names], np.float64)
