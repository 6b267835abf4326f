"""What `help()` says about each parameter. Estimators that share a parameter share its entry."""

import inspect
import textwrap
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T", bound=type)

# Characters in a line of help.
_WIDTH = 100

# A parameter's type, and its meaning.
_ENTRIES = {
    "C": (
        "float",
        "The cost of a unit of error. Higher fits the training rows more closely, and takes longer. Infinity means "
        "1e10.",
    ),
    "break_ties": (
        "bool",
        "With more than two classes, give a tie in the votes to the class with the larger margins, not to the first.",
    ),
    "cache_size": ("float", "Megabytes of kernel values that each solve may keep. A small one may take 40 anyway."),
    "calibrate": ("bool", "Fit `predict_proba` on held-out margins, at the price of five more fits."),
    "class_weight": (
        'dict, "balanced" or None',
        'What to multiply the cost of each class\'s rows by. "balanced" gives every class the same total.',
    ),
    "coef0": ("float", 'The constant term of the "poly" and "sigmoid" kernels.'),
    "decision_function_shape": (
        '"ovr" or "ovo"',
        "With more than two classes, whether `decision_function` has a column for each class or for each pair.",
    ),
    "degree": ("int", 'The degree of the "poly" kernel.'),
    "device": ('"cpu" or "cuda"', "Where kernel values are computed. It is read again at each prediction."),
    "dual": ('bool or "auto"', "No effect: the method is chosen from the data, and the answer is the same."),
    "epsilon": ("float", "Errors up to this size cost nothing. It is in the units of y."),
    "fit_intercept": ("bool", "Whether the model has an intercept. It is not penalised."),
    "gamma": (
        'float, "scale" or "auto"',
        'What the kernel multiplies a squared distance or a dot product by. "scale" is 1 / (columns * the variance '
        'of X), and "auto" is 1 / columns.',
    ),
    "intercept_scaling": ("float", "No effect, since the intercept is not penalised."),
    "kernel": (
        '"rbf", "poly", "sigmoid", "linear", "precomputed" or a function',
        'With "precomputed", X holds each row\'s kernel values against the training rows. A function is given two '
        "sets of rows, as they were passed, and returns the kernel matrix between them.",
    ),
    "max_iter": ("int", "SMO steps for each machine, after which `fit` warns and keeps what it has. -1 sets no limit."),
    "multi_class": ('"ovr"', "Several classes are fitted one against the rest."),
    "n_jobs": ("int or None", "The cores to use. None is all of them; pass 1 inside a parallel search."),
    "nu": (
        "float above 0, up to 1",
        "At most this share of the training rows are errors, and at least this share are support vectors.",
    ),
    "probability": ("bool", "Another name for `calibrate`."),
    "random_state": (
        "int, RandomState or None",
        "Seeds whatever is drawn at random. None is seed 0, so a fit repeats.",
    ),
    "rank": ("int", 'The rows that solver="lowrank" samples. More is closer to exact, and slower.'),
    "shrinking": ("bool", "No effect: the solver shrinks when that pays, and the answer is the same."),
    "solver": ('"exact" or "lowrank"', '"lowrank" fits a Nystrom approximation of the kernel, for very many rows.'),
    "time_limit": ("float or None", "Seconds after which `fit` warns, and keeps the model that it has."),
    "tol": ("float", "Stop when no row violates the optimality conditions by more than this, in units of the margin."),
    "verbose": ("bool or int", "Draw progress on a terminal, and print how the fit ended."),
    "warm_start": ("bool", "Continue from the last fit, whose rows must come first and in the same order to help."),
}

LINEAR_MAX_ITER = ("int", "Rounds of descent plus Newton steps, after which `fit` warns. -1 sets no limit.")

KERNEL_ATTRIBUTES = """\
support_ : array [vectors]
    The training row of each support vector.
support_vectors_ : array [vectors, columns]
    Sparse after a sparse fit, like `dual_coef_` and `coef_`. Empty if the kernel is your own.
n_support_ : array [classes, or 1]
dual_coef_ : array [classes - 1, or 1; vectors]
intercept_ : array [pairs of classes, or 1]
coef_ : array [pairs of classes, or 1; columns]
    For the linear kernel only. Read-only.
gamma_ : float
    The number that "scale" or "auto" came to.
n_iter_ : int, or an array [pairs of classes]
"""

_ENDING_ATTRIBUTES = """\
stop_reason_ : "converged", "time_limit", "iteration_limit" or "stalled"
violation_ : float
    How far the model is from the optimality conditions, in the units of `tol`.
"""


def documented(attributes: str, ending: bool = True, **own_entries: tuple[str, str]) -> Callable[[T], T]:
    """Adds the parameters of a class's `__init__`, and its `attributes`, to its docstring.

    With `ending`, it also has the attributes that say how a fit ended.
    """
    entries = _ENTRIES | own_entries
    attributes += _ENDING_ATTRIBUTES if ending else ""

    def document(estimator: T) -> T:
        lines = [inspect.cleandoc(estimator.__doc__ or ""), "", "Parameters", "----------"]
        for name, parameter in inspect.signature(estimator).parameters.items():
            kind, meaning = entries[name]
            default = "" if parameter.default is parameter.empty else f", default={parameter.default!r}"
            lines.append(f"{name} : {kind}{default}")
            lines.append(textwrap.fill(meaning, _WIDTH, initial_indent="    ", subsequent_indent="    "))
        estimator.__doc__ = "\n".join([*lines, "", "Attributes", "----------", attributes])
        return estimator

    return document
