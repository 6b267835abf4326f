"""`SVC`."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from mailmargin.support.errors import InputError
from mailmargin.support.jit import compiled
from mailmargin.svm.estimators.base import MarginClassifier, Training, gives_probabilities
from mailmargin.svm.estimators.parameters import seed_from
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.linear.rows import REORDER
from mailmargin.svm.multiclass.coupling import class_probabilities
from mailmargin.svm.multiclass.cross_validation import Calibration, calibrate_pairs
from mailmargin.svm.multiclass.votes import Votes
from mailmargin.svm.pairwise import Labelled, Method, PairwiseFit, fit_pairwise
from mailmargin.svm.stopping import Stop


class SVC(MarginClassifier):
    """A kernel SVM. Several classes are fitted one against one.

    The parameters are scikit-learn's. `shrinking` has no effect, since it never changes the answer, and
    `probability` is another name for `calibrate`. In addition:

    calibrate : fit `predict_proba` on held-out margins.
    solver : "exact", or "lowrank" for a Nystrom approximation on `rank` rows.
    device : "cpu" or "cuda". It is read again at each prediction.
    time_limit : seconds after which `fit` returns the model that it has, with a warning.
    n_jobs : the cores to use; None is all.

    Fitted attributes are scikit-learn's, with `dual_coef_` always an array, and also `gamma_` (the number that
    "scale" or "auto" came to), `stop_reason_` and `violation_`.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        calibrate: bool = False,
        solver: str = "exact",
        rank: int = 1024,
        device: str = "cpu",
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.calibrate = calibrate
        self.solver = solver
        self.rank = rank
        self.device = device
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        training = self.read_training(X, y, sample_weight)
        method, kernel, data = self.method(), self.kernel_for(training), self.kernel_input(training)
        with self.running() as budget:
            fit = fit_pairwise(data, kernel, self.C, method, budget)
            calibration = Calibration([], Stop.CONVERGED)
            if self.calibrates:
                calibration = calibrate_pairs(data, training.repeats, fit.model, self.C, method, budget)
        self._keep(training, fit)
        self._sigmoids = calibration.sigmoids
        self._report(Stop.worst({fit.stop, calibration.stop}), fit.violation)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """[rows] for two classes, where higher means `classes_[1]`; else [rows, classes], or [rows, pairs]."""
        margins = self._margins(X)
        if len(self.classes_) == 2:
            return -margins[:, 0]
        return margins if self.decision_function_shape == "ovo" else Votes.of(margins, len(self.classes_)).scores()

    def predict(self, X: Any) -> np.ndarray:
        votes = Votes.of(self._margins(X), len(self.classes_))
        return self.classes_[self.winners(votes)]

    @available_if(gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        return class_probabilities(self._margins(X), self._fitted_sigmoids(), len(self.classes_))

    @property
    def coef_(self) -> np.ndarray:
        """[pairs, columns], for the linear kernel only."""
        if self._model.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._model.linear_weights * (-1 if len(self.classes_) == 2 else 1)

    def winners(self, votes: Votes) -> np.ndarray:
        """The position in `classes_` of each prediction."""
        if votes.class_count == 2:
            return (votes.scores() > 0).astype(np.intp)
        return votes.scores().argmax(axis=-1) if self.break_ties else votes.winners()

    def method(self) -> Method:
        """The parameters that say how to solve, once they are known to go together."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'.")
        seed = seed_from(self.random_state)
        method = Method(self.tol, self.solver, self.rank, self.device, self.cache_size, self.n_jobs, seed)
        method.check("precomputed" if callable(self.kernel) else self.kernel)
        return method

    def kernel_for(self, training: Training) -> Kernel:
        """The kernel, with "scale" or "auto" worked out for these rows."""
        rows = training.data.rows
        if callable(self.kernel) or self.kernel in ("precomputed", "linear"):
            return Kernel("precomputed" if callable(self.kernel) else self.kernel)
        gamma = self.gamma
        if gamma == "scale":
            variance = _variance(rows, training.repeats)
            if not np.isfinite(variance):
                raise InputError("The values are too large to square. Scale the columns to about -1..1.")
            gamma = 1 / (rows.shape[1] * variance) if variance > 1e-300 else 1.0
        elif gamma == "auto":
            gamma = 1 / rows.shape[1]
        return Kernel(self.kernel, float(gamma), int(self.degree), float(self.coef0))

    def kernel_input(self, training: Training) -> Labelled:
        """What the solver is given: the rows, or the square matrix of a kernel that is the user's own."""
        rows, count = training.data.rows, len(training.repeats)
        if callable(self.kernel):
            rows = self._call_kernel(rows, rows)
        elif self.kernel == "precomputed" and (not isinstance(rows, np.ndarray) or rows.shape != (count, count)):
            kind = "" if isinstance(rows, np.ndarray) else "sparse, with shape "
            raise InputError(f"A precomputed kernel must be a dense square matrix, and this is {kind}{rows.shape}.")
        return training.data._replace(rows=rows)

    @property
    def calibrates(self) -> bool:
        return self.calibrate or (bool(self.probability) and self.probability != "deprecated")

    def _keep(self, training: Training, fit: PairwiseFit) -> None:
        model = self._model = fit.model
        sign = -1 if len(training.labels) == 2 else 1  # scikit-learn turns LIBSVM's sign round for two classes only.
        self.classes_, self.class_weight_ = training.labels, training.class_weights
        self.dual_coef_, self.intercept_ = sign * model.coefficients, sign * model.intercepts
        self.support_, self.n_support_ = fit.support.astype(np.int32), model.counts.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if model.kernel.name == "precomputed" else model.vectors
        self.gamma_, self.n_iter_ = model.kernel.gamma, fit.iterations
        self.fit_status_, self.shape_fit_ = int(fit.stop != Stop.CONVERGED), training.data.rows.shape
        self._training_rows = training.data.rows.copy() if callable(self.kernel) else None

    def _margins(self, X: Any) -> np.ndarray:
        rows = self._read_rows(X)
        if self._training_rows is not None:
            rows = self._call_kernel(rows, self._training_rows)
        return self._model.margins(rows, self.n_jobs, self.device)

    def _call_kernel(self, rows: Any, others: Any) -> np.ndarray:
        values = self.kernel(rows, others)
        values = np.asarray(values.toarray() if hasattr(values, "toarray") else values, np.float64)
        if values.shape != (rows.shape[0], others.shape[0]) or not np.isfinite(values).all():
            raise InputError("The kernel function must return a value for each pair of rows, with no NaN or infinity.")
        return values


def _variance(rows: Any, repeats: np.ndarray) -> float:
    """The variance of all the entries, with each row counted `repeats` times."""
    count, width = rows.shape
    if isinstance(rows, np.ndarray):
        starts, values = np.arange(count + 1) * width, rows.reshape(-1)
    else:
        starts, values = rows.indptr.astype(np.int64), rows.data
    first = repeats.argmax()
    # Moments about a typical entry keep their digits when the columns are far from zero.
    typical = float(values[starts[first] : starts[first + 1]].sum(dtype=np.float64)) / width
    total, squares = _moments(starts, values, width, repeats / (repeats.sum() * width), typical)
    return squares - total * total


@compiled(fastmath=REORDER)
def _moments(
    starts: np.ndarray, values: np.ndarray, width: int, shares: np.ndarray, about: float
) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(shares)):
        absent = width - (starts[i + 1] - starts[i])
        row_total, row_squares = -absent * about, absent * about * about
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            row_total += values[k] - about
            row_squares += (values[k] - about) ** 2
        total += shares[i] * row_total
        squares += shares[i] * row_squares
    return total, squares
