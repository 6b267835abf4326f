"""The problems that the kernel benchmarks share, and how they are timed."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import make_classification
from sklearn.preprocessing import StandardScaler

from benchmarks import data
from benchmarks.harness import timed
from benchmarks.mailing_shape import mailing

FULL_ROWS = 250_994
PEER_CACHE_MB = 2048
TEST_ROWS = 5000
_PUBLIC = {  # Columns, C and gamma.
    "ijcnn1": (22, 32, 2),
    "a9a": (123, 1, 1 / 123),
    "heart_scale": (13, 1, 1 / 13),
    "svmguide1": (4, 1, 1 / 4),
}


class Problem(NamedTuple):
    rows: Any
    labels: np.ndarray
    test_rows: Any
    test_labels: np.ndarray
    parameters: dict

    def stored_as(self, form: str) -> "Problem":
        """The same problem with "dense" or "CSR" rows."""
        convert = sp.csr_matrix if form == "CSR" else lambda rows: rows.toarray() if sp.issparse(rows) else rows
        return self._replace(rows=convert(self.rows), test_rows=convert(self.test_rows))


class Measured:
    """The seconds of a fit and of a prediction."""

    def __init__(self, model: Any, task: Problem) -> None:
        answer = getattr(model, "decision_function", model.predict)
        model.fit(task.rows[::8], task.labels[::8])  # Loads the code, and starts any threads.
        answer(task.test_rows[:100])
        self.fit, _ = steadily_timed(lambda: model.fit(task.rows, task.labels))
        self.predict, self.margins = steadily_timed(lambda: answer(task.test_rows))

    @staticmethod
    def headers(peer: str) -> list[str]:
        return ["Fit", peer, "Ratio", "Predict", peer, "Ratio", "Largest difference"]

    def beside(self, peer: "Measured") -> list[str]:
        fits = [f"{self.fit:.3f}", f"{peer.fit:.2f}", f"{peer.fit / self.fit:.1f}x"]
        predictions = [f"{self.predict:.3f}", f"{peer.predict:.3f}", f"{peer.predict / self.predict:.1f}x"]
        return [*fits, *predictions, f"{np.abs(self.margins - peer.margins).max():.4f}"]


def steadily_timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Once if it takes over a second; otherwise the median of three more."""
    once = timed(work)
    return once if once[0] > 1 else timed(work, 3)


def peer_module(name: str, package: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise data.Unavailable(f"needs the Python package {package}") from error


@functools.cache
def problem(name: str) -> Problem:
    """A problem by name.

    "mailing ROWS" has half responding. "measurements COLUMNS" and "classes COUNT" are synthetic, with no two-valued
    column. "enron" is TF-IDF words. Any other is a LIBSVM set, perhaps followed by "standardised".
    """
    if name.startswith("measurements"):
        return synthetic_classes(10_000, int(name.split()[1]), 2)
    if name.startswith("classes"):
        return synthetic_classes(15_000, 32, int(name.split()[1]))
    if name.endswith("standardised"):
        task = problem(name.split()[0]).stored_as("dense")
        scaler = StandardScaler().fit(task.rows)
        return task._replace(rows=scaler.transform(task.rows), test_rows=scaler.transform(task.test_rows))
    if name.startswith("mailing"):
        rows = int(name.split()[1])
        return Problem(*mailing(rows, 1, 0.5), *mailing(TEST_ROWS, 2, 0.5), {"C": 1, "gamma": 1 / 577})
    if name == "enron":
        return _enron()
    columns, cost, gamma = _PUBLIC[name]
    rows, labels = data.svm_set(name, "train", columns)
    test_rows, test_labels = data.svm_set(name, "train" if name == "heart_scale" else "test", columns)
    return Problem(
        _int32(rows), labels, _int32(test_rows[:TEST_ROWS]), test_labels[:TEST_ROWS], {"C": cost, "gamma": gamma}
    )


def synthetic_classes(count: int, width: int, classes: int) -> Problem:
    """Standardised measurements in overlapping clusters, with more rows to test on."""
    rows, labels = make_classification(count + TEST_ROWS, width, n_informative=16, n_classes=classes, random_state=0)
    rows = StandardScaler().fit_transform(rows)
    return Problem(rows[:count], labels[:count], rows[count:], labels[count:], {"C": 1, "gamma": 1 / width})


def rare_responders(rows: int = FULL_ROWS) -> Problem:
    """Pion and Hamel's whole mailing: C is 1 for the 0.85% who respond, and the other class is balanced with them."""
    features, labels = mailing(rows, 1)
    weights = {1: 1.0, 0: labels.mean() / (1 - labels.mean())}
    return Problem(features, labels, *mailing(100_000, 2), {"C": 1, "gamma": 1 / 577, "class_weight": weights})


def _enron() -> Problem:
    from sklearn.feature_extraction.text import TfidfVectorizer

    labels, files = zip(*(each for name in ("enron1", "enron2", "enron3") for each in data.corpus(name)), strict=True)
    words = TfidfVectorizer(input="filename", encoding="latin-1", max_features=10_000, sublinear_tf=True)
    rows, is_spam = words.fit_transform(files).sorted_indices(), np.array(labels) == "spam"
    tested = np.arange(len(files)) % 5 == 0
    return Problem(rows[~tested], is_spam[~tested], rows[tested], is_spam[tested], {"C": 10, "gamma": 1})


def _int32(rows: Any) -> Any:
    """scikit-learn refuses the 64-bit indices that its own reader gives."""
    return sp.csr_matrix((rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)), rows.shape)
