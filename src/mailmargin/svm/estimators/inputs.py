"""Checking the rows, labels and weights that a user passes.

scikit-learn's checks take longer than a small fit or one prediction, so they see only input that is not plainly right.
Where its own tests match the words of an error, ours has those words too.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from mailmargin.support.errors import InputError
from mailmargin.svm.compute.inputs import as_matrix
from mailmargin.svm.training import Labelled

_ARRAY_FORM: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "order": "C"}
# Entries above which scikit-learn's checks cost nothing beside the work that follows.
_MOST_PLAIN_ENTRIES = 1 << 20
# Classes above which scikit-learn may warn that the labels look like measurements.
_MOST_PLAIN_CLASSES = 20


class Training(NamedTuple):
    data: Labelled  # Its weights include the class weights.
    repeats: np.ndarray  # The sample weights alone.
    classes: np.ndarray  # A classifier's labels, in order. Empty for the others, like the next.
    class_weights: np.ndarray


def read_rows(estimator: Any, X: Any) -> Any:
    """Rows to score: a float array or CSR, with the columns of the fit."""
    rows = None if hasattr(estimator, "feature_names_in_") else _plain_rows(X)
    if rows is None or rows.shape[1] != estimator.n_features_in_:
        rows = validate_data(estimator, X, reset=False, **_ARRAY_FORM)
    return as_matrix(rows)


def read_training(estimator: Any, X: Any, y: Any, sample_weight: Any, *, checks_rows: bool = True) -> Training:
    """The input of a fit. Without `checks_rows`, X may be any sequence, and is passed on as it is."""
    classifies = is_classifier(estimator)
    needs_labels = classifies or is_regressor(estimator)
    for learned in ("n_features_in_", "feature_names_in_"):
        vars(estimator).pop(learned, None)
    rows = _plain_rows(X) if checks_rows else X
    if rows is None:
        rows = validate_data(estimator, X, y if y is None and needs_labels else "no_validation", **_ARRAY_FORM)
    if checks_rows:
        estimator.n_features_in_ = rows.shape[1]
        rows = as_matrix(rows)
    count = row_count(rows)
    if needs_labels:
        y = _checked_labels(estimator, rows, y)
    repeats = _sample_weights(sample_weight, count)
    if classifies:
        return _with_classes(rows, y, repeats, estimator.class_weight)
    values = _finite_values(y) if needs_labels else np.zeros(count)
    return Training(Labelled(rows, values, repeats), repeats, np.empty(0), np.empty(0))


def row_count(rows: Any) -> int:
    return rows.shape[0] if hasattr(rows, "shape") else len(rows)


def _plain_rows(X: Any) -> Any:
    """X, if it is a small table of finite numbers with no column names. Otherwise None."""
    if type(X) is list:
        try:
            X = np.asarray(X)
        except ValueError:
            return None
    if type(X) is np.ndarray:
        values = X
    elif getattr(type(X), "__name__", "") in ("csr_matrix", "csr_array"):
        values = X.data
    else:
        return None
    if X.ndim != 2 or 0 in X.shape or values.dtype.kind not in "biuf" or values.size > _MOST_PLAIN_ENTRIES:
        return None
    if not np.isfinite(values).all():
        return None
    return np.ascontiguousarray(X) if values is X else X


def _checked_labels(estimator: Any, rows: Any, y: Any) -> np.ndarray:
    is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biufU"
    if not is_plain or (y.dtype.kind == "f" and not np.isfinite(y).all()):
        names = vars(estimator).get("feature_names_in_")
        y = validate_data(estimator, y=y)  # Which forgets the names.
        if names is not None:
            estimator.feature_names_in_ = names
    if len(y) != row_count(rows):
        check_consistent_length(rows, y)
    return y


def _finite_values(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind in "biuf":
        return y.astype(np.float64)
    return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")


def _with_classes(rows: Any, y: np.ndarray, repeats: np.ndarray, class_weight: Any) -> Training:
    """Weights act as repeated rows, so a class with none is absent, unless that would leave only one."""
    if y.dtype.kind not in "biufU":
        check_classification_targets(y)
    classes = np.unique(y)
    has_fractions = y.dtype.kind == "f" and (classes % 1).any()
    if has_fractions or len(classes) > max(_MOST_PLAIN_CLASSES, len(y) // 2):
        check_classification_targets(y)
    if len(classes) < 2:
        raise InputError("The rows hold one class only. Give rows of at least two classes.")
    numbers = np.searchsorted(classes, y)
    totals = np.bincount(numbers, repeats)
    class_weights = _class_weights(class_weight, classes, totals)
    present = totals * class_weights > 0
    if not present.any():
        raise InputError("class_weight is zero for every class. Give some a weight above zero.")
    if np.count_nonzero(present) == 1:
        present[:] = True
    renumbered = np.maximum(np.cumsum(present) - 1, 0)[numbers]
    data = Labelled(rows, renumbered, repeats * class_weights[numbers])
    return Training(data, repeats, classes[present], class_weights[present])


def _sample_weights(sample_weight: Any, count: int) -> np.ndarray:
    """As in scikit-learn, a negative weight leaves its row out."""
    if sample_weight is None:
        return np.ones(count)
    if np.isscalar(sample_weight):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (count,):
        raise InputError(f"sample_weight has shape {weights.shape}. Give one weight for each of the {count:,} rows.")
    if weights.max() <= 0:
        raise InputError("Invalid input - all samples have zero or negative weights. Give some a weight above zero.")
    return np.maximum(weights, 0)


def _class_weights(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        return np.divide(totals.sum() / np.count_nonzero(totals), totals, np.zeros(len(totals)), where=totals > 0)
    # A fold may lack a class that the dict names, so a stray key is an error only if some class has no entry.
    names = classes.tolist()
    strays = [key for key in class_weight if key not in names]
    if strays and any(name not in class_weight for name in names):
        raise InputError(f"class_weight names {strays[0]!r}, which is not among the classes {names[:10]}.")
    return np.array([class_weight.get(name, 1) for name in names], np.float64)
