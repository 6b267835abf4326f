"""Fitted models as scikit-learn's own classes, for serving without Mailmargin and for converters such as skl2onnx.

scikit-learn has no public way to be handed a kernel model, so this sets private attributes of its estimators. A
release could change those, which is why each conversion is tried on some support vectors before it is returned.
"""

import copy
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn import svm

from mailmargin.support.errors import MailmarginError
from mailmargin.svm.compute.inputs import is_sparse

# Support vectors on which a conversion is tried.
_TRIED_ROWS = 8
# How far its margins may be from ours, in all and as a share of their size. Ours may be float32.
_ALLOWED_DIFFERENCE = 1e-3
# scikit-learn's default for `max_iter` in its linear models, which have no value for "no limit".
_LINEAR_MAX_ITER = 1000

_COPIED = (
    "class_weight_", "classes_", "feature_names_in_", "fit_status_", "intercept_", "n_features_in_", "n_iter_",
    "offset_", "shape_fit_",
)  # fmt: skip


def full_csr(dense: np.ndarray, kind: Any = sparse.csr_matrix) -> Any:
    """CSR that stores every entry, zeros too, since scikit-learn reads the coefficients' values as a dense array."""
    count, width = dense.shape
    columns = np.tile(np.arange(width, dtype=np.int32), count)
    return kind((dense.ravel(), columns, np.arange(count + 1, dtype=np.int32) * width), dense.shape)


def linear_estimator(ours: Any) -> Any:
    theirs = _twin(ours)
    theirs.max_iter = ours.max_iter if ours.max_iter >= 0 else _LINEAR_MAX_ITER
    theirs.coef_ = ours.coef_.copy()
    return theirs


def kernel_estimator(ours: Any) -> Any:
    model = ours._model.portable()
    theirs = _twin(ours)
    takes_sparse = is_sparse(ours.support_vectors_)
    coefficients = np.array(model.coefficients, order="C")
    theirs._dual_coef_ = full_csr(coefficients) if takes_sparse else coefficients
    theirs.dual_coef_ = theirs._dual_coef_ * ours._sign
    theirs._intercept_ = model.intercepts.copy()
    theirs._n_support = model.counts.astype(np.int32)
    theirs.support_ = ours.support_.copy() if model is ours._model else np.arange(len(model.vectors), dtype=np.int32)
    theirs.support_vectors_ = np.empty((0, 0))
    if model.kernel.name != "precomputed":
        theirs.support_vectors_ = _csr_for_libsvm(model.vectors) if takes_sparse else model.vectors.astype(np.float64)
    theirs._sparse = takes_sparse
    theirs._gamma = model.kernel.gamma
    theirs._num_iter = np.atleast_1d(ours.n_iter_).astype(np.int32)
    theirs._BaseLibSVM__Xfit = ours._training_rows

    sigmoids = getattr(ours, "_sigmoids", [])
    theirs._probA = np.array([-sigmoid.slope for sigmoid in sigmoids])
    theirs._probB = np.array([-sigmoid.offset for sigmoid in sigmoids])
    theirs._effective_probability = bool(sigmoids)
    if sigmoids:
        theirs.probability = True
    if model.kernel.name != "precomputed" and len(ours.support_):
        _try_out(ours, theirs)
    return theirs


def _twin(ours: Any) -> Any:
    """scikit-learn's estimator of the same name, with our parameters and plain attributes."""
    name = next(kind.__name__ for kind in type(ours).__mro__ if kind.__module__.startswith("mailmargin."))
    theirs = getattr(svm, name)()
    given = ours.get_params(deep=False)
    theirs.set_params(**{name: given[name] for name in theirs.get_params() if name != "probability"})
    for attribute in _COPIED:
        if hasattr(ours, attribute):
            setattr(theirs, attribute, copy.copy(getattr(ours, attribute)))
    return theirs


def _csr_for_libsvm(vectors: Any) -> Any:
    vectors = sparse.csr_matrix(vectors, dtype=np.float64, copy=True)
    vectors.indices = vectors.indices.astype(np.int32)
    vectors.indptr = vectors.indptr.astype(np.int32)
    return vectors


def _try_out(ours: Any, theirs: Any) -> None:
    rows = ours.support_vectors_[:_TRIED_ROWS]
    rows = _csr_for_libsvm(rows) if is_sparse(rows) else rows
    trial = copy.copy(theirs)
    vars(trial).pop("feature_names_in_", None)
    trial.decision_function_shape = "ovo"
    expected = ours._sign * ours._model.margins(rows)
    refusal = f"scikit-learn {sklearn.__version__} does not give this model's margins. Keep Mailmargin's estimator."
    try:
        found = getattr(trial, "decision_function", trial.predict)(rows)
    except (AttributeError, TypeError, ValueError) as error:
        raise MailmarginError(refusal) from error
    if not np.allclose(found.ravel(), expected.ravel(), _ALLOWED_DIFFERENCE, _ALLOWED_DIFFERENCE):
        raise MailmarginError(refusal)
