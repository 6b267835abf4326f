"""An automatic search over scikit-learn's regressions, CART and neural networks.

It stands in for the commercial tool that Pion and Hamel compare the SVM with.
"""

import itertools
import time
import warnings
from collections.abc import Callable, Collection
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits

from mailmargin.learners.base import Learner
from mailmargin.learners.scorers import NetworkScorer, Scorer, TreeScorer
from mailmargin.ranking.folds import assign_folds
from mailmargin.ranking.roc import auc
from mailmargin.support import progress
from mailmargin.support.errors import InputError

LINEAR = "linear regression"
LOGISTIC = "logistic regression"
CART = "CART"
NETWORK = "neural network"
FAMILIES = (LINEAR, LOGISTIC, CART, NETWORK)


class Candidate(NamedTuple):
    family: str
    parameters: dict[str, float]

    def fit(self, X: Any, truth: np.ndarray, seed: int) -> Scorer:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # Cross-validation judges a fit that was cut short.
            return _FITTERS[self.family](X, truth, seed, **self.parameters)

    @property
    def settings(self) -> str:
        return ", ".join(f"{name.replace('_', ' ')} {value:g}" for name, value in self.parameters.items())


class Trial(NamedTuple):
    candidate: Candidate
    auc: float  # The mean over the folds.
    seconds: float


class AutoSearch(Learner):
    """Tries each family in turn, likeliest settings first, and refits the one with the best cross-validated AUC.

    time_budget: seconds after which no further fit of the search starts. The first candidate always finishes, and
        the winner's refit is extra. The result depends on the machine only if the budget runs out.
    max_rows: the search, but not the refit, uses a sample of this size that favours the rarer class.
    families: which of `FAMILIES` to try.

    Fitting sets `trials_`, `best_` (one of them), `finished_` (whether every candidate was tried) and `scorer_`.
    """

    _ranges: ClassVar = {"time_budget": (0.0, np.inf), "n_folds": (2, np.inf), "max_rows": (4, np.inf)}

    def __init__(
        self,
        time_budget: float = 60.0,
        n_folds: int = 3,
        max_rows: int = 10_000,
        families: Collection[str] = FAMILIES,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.time_budget = time_budget
        self.n_folds = n_folds
        self.max_rows = max_rows
        self.families = families
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        deadline = time.monotonic() + self.time_budget
        if not self.families or not set(self.families) <= set(FAMILIES):
            raise InputError(f"families is {self.families!r}. Give a list of some of: {', '.join(FAMILIES)}.")
        candidates = [candidate for candidate in CANDIDATES if candidate.family in self.families]
        X = self._numbers(X, fitting=True)
        truth = self._begin_fit(X, y)
        if sparse.issparse(X):  # scikit-learn's trees take only 32-bit indices.
            X = sparse.csr_array((X.data, *sparse.safely_cast_index_arrays(X)), shape=X.shape)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        sample = _search_rows(truth, self.max_rows, seed)
        folds = [(sample[fit], sample[held]) for fit, held in _folds(truth[sample], self.n_folds, seed)]
        self.trials_: list[Trial] = []
        # The fits are small, and NumPy's and SciPy's BLAS threads would spend them waiting for each other.
        with threadpool_limits(1, "blas"):
            for candidate in progress.track(candidates, "Searching models"):
                trial = _try(candidate, X, truth, folds, seed, deadline if self.trials_ else np.inf)
                if trial is None:
                    break
                self.trials_.append(trial)
        self.finished_ = len(self.trials_) == len(candidates)
        self.best_ = max(self.trials_, key=lambda trial: trial.auc)
        self.scorer_ = self.best_.candidate.fit(X, truth, seed)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Log-odds; or, if linear regression won, its estimate of the probability less a half."""
        X = self._numbers(X)
        return self.scorer_.score(X)


def _search_rows(truth: np.ndarray, most: int, seed: int) -> np.ndarray:
    shuffled = np.random.default_rng(seed).permutation(len(truth))
    rare, common = sorted((shuffled[truth[shuffled]], shuffled[~truth[shuffled]]), key=len)
    rare = rare[: most // 2]
    return np.sort(np.concatenate([rare, common[: most - len(rare)]]))


def _folds(truth: np.ndarray, wanted: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """(rows to fit, rows to judge) for each fold. A class of one row cannot be held out, so all rows are both."""
    count = min(wanted, int(truth.sum()), int((~truth).sum()))
    fold = assign_folds(truth, count, seed)
    return [((fold != held) | (count == 1), fold == held) for held in range(count)]


def _try(candidate: Candidate, X: Any, truth: np.ndarray, folds: list, seed: int, deadline: float) -> Trial | None:
    start, areas = time.monotonic(), []
    for fit, held in folds:
        if time.monotonic() >= deadline:
            return None
        areas.append(auc(truth[held], candidate.fit(X[fit], truth[fit], seed).score(X[held])))
    return Trial(candidate, float(np.mean(areas)), time.monotonic() - start)


def _on_standard_columns(model: Any, X: Any, truth: np.ndarray) -> NetworkScorer:
    """Fit on standardised columns, and fold the standardising into the first layer."""
    scaler = StandardScaler(with_mean=not sparse.issparse(X)).fit(X)
    model.fit(scaler.transform(X), truth)
    if isinstance(model, MLPClassifier):
        weights, biases = model.coefs_, model.intercepts_
    else:
        weights, biases = [model.coef_.reshape(-1, 1)], [np.atleast_1d(model.intercept_)]
    first = weights[0] / scaler.scale_[:, None]
    shift = scaler.mean_ @ first if scaler.with_mean else 0.0
    return NetworkScorer((first, *weights[1:]), (biases[0] - shift, *biases[1:]))


def _fit_linear(X: Any, truth: np.ndarray, seed: int, penalty: float) -> Scorer:
    return _on_standard_columns(Ridge(alpha=penalty * len(truth)), X, truth - 0.5)


def _fit_logistic(X: Any, truth: np.ndarray, seed: int, C: float) -> Scorer:
    model = LogisticRegression(max_iter=200)
    penalty = {"alpha": 1 / C} if "alpha" in model.get_params() else {"C": C}  # scikit-learn 1.10 replaces C.
    return _on_standard_columns(model.set_params(**penalty), X, truth)


def _fit_network(X: Any, truth: np.ndarray, seed: int, hidden_units: int, penalty: float) -> Scorer:
    # About 400 steps whatever the size: enough to settle on a small table, and no more than a large one needs.
    epochs = int(np.clip(80_000 // len(truth), 3, 100))
    network = MLPClassifier((hidden_units,), alpha=penalty, learning_rate_init=0.01, max_iter=epochs, random_state=seed)
    return _on_standard_columns(network, X, truth)


def _fit_cart(X: Any, truth: np.ndarray, seed: int, leaves: int) -> Scorer:
    model = DecisionTreeClassifier(max_leaf_nodes=leaves, min_samples_leaf=0.005, random_state=seed)
    tree = model.fit(X, truth).tree_
    counts = tree.value[:, 0] * tree.n_node_samples[:, None] + 0.5
    children = np.column_stack([tree.children_left, tree.children_right])
    return TreeScorer(tree.feature.copy(), tree.threshold.copy(), children, np.log(counts[:, 1] / counts[:, 0]))


_FITTERS: dict[str, Callable[..., Scorer]] = {
    LINEAR: _fit_linear,
    LOGISTIC: _fit_logistic,
    CART: _fit_cart,
    NETWORK: _fit_network,
}
_BY_FAMILY = (
    [Candidate(LINEAR, {"penalty": penalty}) for penalty in (0.1, 0.001, 1, 10)],
    [Candidate(LOGISTIC, {"C": C}) for C in (0.01, 0.1, 0.001, 1, 0.0001)],
    [Candidate(CART, {"leaves": leaves}) for leaves in (16, 6, 48)],
    [Candidate(NETWORK, {"hidden_units": n, "penalty": alpha}) for n, alpha in ((16, 1), (32, 0.1), (8, 5))],
)
CANDIDATES = [candidate for turn in itertools.zip_longest(*_BY_FAMILY) for candidate in turn if candidate]
