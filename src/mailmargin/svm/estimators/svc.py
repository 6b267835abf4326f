"""`SVC` and `NuSVC`."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from mailmargin.support.errors import InputError
from mailmargin.svm.estimators.base import MarginClassifier, gives_probabilities
from mailmargin.svm.estimators.inputs import Training
from mailmargin.svm.estimators.kernel_base import KernelEstimator
from mailmargin.svm.estimators.manual import KERNEL_ATTRIBUTES, documented
from mailmargin.svm.estimators.parameters import finite_cost
from mailmargin.svm.machines import Machine
from mailmargin.svm.multiclass.coupling import class_probabilities
from mailmargin.svm.multiclass.sigmoids import Calibration, calibrate_pairs
from mailmargin.svm.multiclass.votes import Votes
from mailmargin.svm.stopping import Stop
from mailmargin.svm.training import check_nu, fit_machines

_ATTRIBUTES = "classes_ : array [classes]\nclass_weight_ : array [classes]\n" + KERNEL_ATTRIBUTES


class KernelClassifier(MarginClassifier, KernelEstimator):
    break_ties: bool
    class_weight: Any
    decision_function_shape: str
    probability: bool | str

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit X [rows, columns] to the labels y. A row's weight acts as that many copies of it."""
        training = self.read_training(X, y, sample_weight)
        machine = self.machine()
        method = self.method()
        data = self.kernel_input(training)
        kernel = self.kernel_for(data.rows, training.repeats)
        with self.running() as budget:
            fit = fit_machines(data, kernel, machine, method, budget)
            calibration = Calibration([], Stop.CONVERGED)
            if self.calibrates:
                calibration = calibrate_pairs(data, training.repeats, fit.model, machine, method, budget)
        self.classes_ = training.classes
        self.class_weight_ = training.class_weights
        self._sigmoids = calibration.sigmoids
        self._keep(training, fit)
        self._report(Stop.worst({fit.stop, calibration.stop}), fit.violation)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """[rows] for two classes, where higher means `classes_[1]`; else [rows, classes], or [rows, pairs]."""
        margins = self._margins(X)
        if len(self.classes_) == 2:
            return -margins[:, 0]
        return margins if self.decision_function_shape == "ovo" else Votes.of(margins, len(self.classes_)).scores()

    def predict(self, X: Any) -> np.ndarray:
        """[rows]: the class that wins the most pairs."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'.")
        votes = Votes.of(self._margins(X), len(self.classes_))
        return self.classes_[self.winners(votes)]

    @available_if(gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, classes], after a fit with `calibrate=True`."""
        return class_probabilities(self._margins(X), self._fitted_sigmoids(), len(self.classes_))

    @property
    def probA_(self) -> np.ndarray:
        """[pairs]: minus the slope of each sigmoid, as in LIBSVM."""
        _warn_of_removal("probA_")
        return np.array([-sigmoid.slope for sigmoid in self._sigmoids])

    @property
    def probB_(self) -> np.ndarray:
        """[pairs]: minus the offset of each sigmoid."""
        _warn_of_removal("probB_")
        return np.array([-sigmoid.offset for sigmoid in self._sigmoids])

    @property
    def calibrates(self) -> bool:
        return self.calibrate or (bool(self.probability) and self.probability != "deprecated")

    def read_training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        training = super().read_training(X, y, sample_weight)
        machine = self.machine()
        if machine.kind == "nu_svc":
            if self.class_weight is not None:
                warnings.warn("class_weight has no effect on NuSVC. Use SVC, or sample_weight.", stacklevel=3)
            training = training._replace(data=training.data._replace(weights=training.repeats))
            check_nu(training.data, machine)
        if not np.bincount(training.data.labels, training.data.weights).all():
            raise InputError(
                "Invalid input - all samples with positive weights belong to the same class. "
                "Give weight to more than one class."
            )
        return training

    def winners(self, votes: Votes) -> np.ndarray:
        """The position in `classes_` of each prediction."""
        if votes.class_count == 2:
            return np.where(votes.scores() > 0, 1, 0)
        return votes.scores().argmax(axis=-1) if self.break_ties else votes.winners()


def _warn_of_removal(name: str) -> None:
    warnings.warn(f"Attribute `{name}` was deprecated by scikit-learn, and goes when it does.", FutureWarning, 3)


@documented(_ATTRIBUTES)
class SVC(KernelClassifier):
    """A kernel SVM. Several classes are fitted one against one."""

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

    def machine(self) -> Machine:
        return Machine("c_svc", finite_cost(self.C))


@documented(_ATTRIBUTES, class_weight=('dict, "balanced" or None', "No effect, as in scikit-learn. `fit` warns of it."))
class NuSVC(KernelClassifier):
    """`SVC`, with the share of errors that is allowed in place of their cost."""

    def __init__(
        self,
        *,
        nu: float = 0.5,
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
        device: str = "cpu",
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.nu = nu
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
        self.device = device
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def machine(self) -> Machine:
        return Machine("nu_svc", nu=float(self.nu))
