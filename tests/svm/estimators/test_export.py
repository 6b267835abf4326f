"""`to_sklearn`: a model that scikit-learn, and so ONNX Runtime, can serve alone."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse
from skl2onnx import to_onnx
from sklearn import svm as reference
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

from mailmargin.support.errors import MailmarginError
from mailmargin.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

MODELS = [
    SVC(),
    SVC(kernel="poly", calibrate=True),
    SVC(kernel="linear"),
    SVC(solver="lowrank", rank=50),
    NuSVC(),
    SVR(),
    NuSVR(kernel="linear"),
    OneClassSVM(),
    LinearSVC(),
    LinearSVC(penalty="l1"),
    LinearSVR(),
]


def data(classes):
    return make_classification(200, 6, n_informative=4, n_classes=classes, random_state=0)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.float32, sparse.csr_array, lambda X: pd.DataFrame(X, columns=list("abcdef"))])
def test_the_converted_model_answers_alike_and_names_nothing_of_ours(model, classes, form):
    X, y = data(classes)
    ours = clone(model).fit(form(X[:150]), y[:150])
    pickled = pickle.dumps(ours.to_sklearn())
    theirs = pickle.loads(pickled)

    assert b"mailmargin" not in pickled
    assert type(theirs) is getattr(reference, type(ours).__name__)
    for method, error in (("predict", 1e-6), ("decision_function", 1e-6), ("predict_proba", 0.01)):
        if hasattr(ours, method):
            found, expected = (getattr(each, method)(form(X[150:])) for each in (theirs, ours))
            np.testing.assert_allclose(found, expected, atol=error, rtol=1e-5)


@pytest.mark.parametrize("kernel", ["precomputed", rbf_kernel])
def test_a_kernel_of_ones_own_converts(kernel):
    X, y = data(3)
    rows = rbf_kernel(X) if kernel == "precomputed" else X
    ours = SVC(kernel=kernel).fit(rows, y)
    np.testing.assert_allclose(ours.to_sklearn().decision_function(rows), ours.decision_function(rows))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_onnx_runtime_predicts_alike(model):
    X, y = data(3)
    ours, rows = clone(model).fit(X[:150], y[:150]), X[150:].astype(np.float32)
    graph = to_onnx(ours.to_sklearn(), rows[:1]).SerializeToString()
    served = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"]).run(None, {"X": rows})
    np.testing.assert_allclose(served[0].ravel(), ours.predict(rows), atol=1e-3)


def test_a_scikit_learn_that_reads_the_model_differently_is_noticed(monkeypatch):
    with pytest.raises(NotFittedError):
        SVC().to_sklearn()
    monkeypatch.setattr(reference.SVR, "predict", lambda self, X: np.zeros(len(X)))
    with pytest.raises(MailmarginError, match="does not give this model's margins"):
        SVR().fit(*data(2)).to_sklearn()
