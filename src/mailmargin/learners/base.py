"""What the two-class estimators share: checks of their input, and a prediction from the sign of the margin."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from mailmargin.support.errors import InputError

FLOATS = (np.float64, np.float32)


def two_classes(rows: Any, y: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """The two labels in order, and whether each row has the second."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    check_consistent_length(rows, labels)
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) > 2:
        raise InputError("Only binary classification is supported. Wrap the learner in OneVsRestClassifier.")
    if len(classes) < 2:
        raise InputError("The rows are all of one class. Add examples of the other.")
    return classes, codes == 1


class Learner(ClassifierMixin, BaseEstimator):
    """A higher margin means `classes_[1]`, and a margin above zero predicts it."""

    # For each numeric parameter, the range that it must lie in. A whole lower end asks for a whole number.
    _ranges: ClassVar[dict[str, tuple[float, float]]] = {}

    def decision_function(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags

    def _begin_fit(self, rows: Any, y: ArrayLike) -> np.ndarray:
        """Check the parameters and labels, set `classes_`, and return whether each row is of `classes_[1]`."""
        for name, (low, high) in self._ranges.items():
            if (value := getattr(self, name)) is not None:
                kinds = (int, np.integer) if isinstance(low, int) else (int, float, np.number)
                check_scalar(value, name, kinds, min_val=low, max_val=high)
        self.classes_, truth = two_classes(rows, y)
        return truth

    def _numbers(self, X: Any, *, fitting: bool = False) -> Any:
        """`X` as a finite array or CSR matrix."""
        if not fitting:
            check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", dtype=FLOATS, reset=fitting)
