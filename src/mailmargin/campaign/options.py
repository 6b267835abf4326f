"""Everything that can be asked of a fit. It imports nothing heavy, so the command line can list the choices."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mailmargin.support.errors import InputError

# These three prepare the columns their own way; the others start from Pion and Hamel's preparation.
BLENDED_METHODS = ("auto", "svm", "trees")
METHODS = (*BLENDED_METHODS, "paper-svm", "logistic", "stepwise", "search")
SAMPLES = ("all", "balanced")
FEATURES = ("all", "pca", "pca-no-squares", "stepwise")
KERNELS = ("rbf", "linear", "poly", "sigmoid")
DECIMALS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
HIDDEN_ROWS = ("use", "skip")
MOST_FOLDS = 20  # More take longer, and tell no more.


@dataclass(frozen=True)
class FitOptions:
    """The options of `mailmargin campaign fit`, by the same names. docs/campaign-model.md explains each."""

    target: str
    positive: Sequence[str] = ()
    id: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    amount: str | None = None
    true_rate: float | None = None
    decimal: str | None = None
    date_order: str | None = None
    method: str = "auto"
    sample: str | None = None
    features: str = "all"
    kernel: str = "rbf"
    degree: int = 3
    C: float | None = None
    gamma: float | None = None
    folds: int = 5
    seed: int = 0
    time_budget: float = 30
    scheduler: str | None = None
    as_of: str | None = None
    weight: str | None = None
    against: str | None = None
    amount_cap: float | None = None
    treated: str | None = None  # COLUMN, or COLUMN=VALUE. In a fitted model, only the column.
    treated_value: str | None = None
    control: str | None = None

    def __post_init__(self) -> None:
        # Python callers write drop="duration" and positive=1, and pandas allows a column named 0.
        for option in ("positive", "drop", "keep", "categorical"):
            object.__setattr__(self, option, _as_texts(getattr(self, option)))
        for option in ("target", "id", "amount", "as_of", "weight", "against", "treated", "treated_value", "control"):
            if getattr(self, option) is not None:
                object.__setattr__(self, option, str(getattr(self, option)))
        self._check_choices()
        self._check_numbers()

    @property
    def roles(self) -> list[str]:
        """The columns that have another job than to describe a customer."""
        rival = None if self.against in self.keep else self.against
        names = (self.target, self.id, self.amount, self.as_of, self.weight, self.treated, rival)
        return [name for name in names if name is not None]

    @property
    def chosen_method(self) -> str:
        """`auto` gives way to the paper's SVM when one of the paper's choices is asked for."""
        return "paper-svm" if self.method == "auto" and self._paper_choices() else self.method

    @property
    def balanced(self) -> bool:
        """The paper's SVM takes the paper's sample unless told otherwise. All else takes every row."""
        return self.sample == "balanced" or (self.sample is None and self.chosen_method == "paper-svm")

    def _paper_choices(self) -> list[str]:
        plain = {"sample": (None, "all"), "features": ("all",), "kernel": ("rbf",)}
        return [f"--{name} {getattr(self, name)}" for name, usual in plain.items() if getattr(self, name) not in usual]

    def _check_choices(self) -> None:
        check_spelling_options(self.decimal, self.date_order)
        for option, choices in (("method", METHODS), ("features", FEATURES), ("kernel", KERNELS)):
            _check_choice(option, getattr(self, option), choices)
        _check_choice("sample", self.sample or "all", SAMPLES)
        method = self.chosen_method
        if method in BLENDED_METHODS and self._paper_choices():
            raise InputError(f"{self._paper_choices()[0]} is one of the paper's choices. Use --method paper-svm.")
        if self.kernel != "rbf" and method != "paper-svm":
            raise InputError(f"--method {method} has no kernel. Use --kernel with --method paper-svm.")
        if self.treated is None and self.control is not None:
            raise InputError("--control names a value of the --treated column. Give that too.")
        if self.treated is not None and (method not in ("auto", "svm") or (self.C, self.gamma) != (None, None)):
            raise InputError("--treated has an SVM of its own, which tunes itself. Leave out the method's options.")
        if self.amount_cap is not None and self.amount is None:
            raise InputError("--amount-cap needs --amount, the column of what responders spent.")
        if (self.C, self.gamma) != (None, None) and method not in ("auto", "svm", "paper-svm"):
            raise InputError(f"--method {method} has no C or gamma. Leave them out.")

    def _check_numbers(self) -> None:
        if self.true_rate is not None and not 0 < self.true_rate < 1:
            raise InputError(f"--true-rate is a share between 0 and 1, such as 0.05 for 5%, not {self.true_rate:g}.")
        if not 2 <= self.folds <= MOST_FOLDS:
            raise InputError(f"--folds must be from 2 to {MOST_FOLDS}, not {self.folds}.")
        if self.seed < 0:
            raise InputError(f"--seed must be 0 or more, not {self.seed}.")
        for option in ("C", "gamma", "degree", "time_budget", "amount_cap"):
            value = getattr(self, option)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"--{option.replace('_', '-')} must be a number above 0, not {value:g}.")


def check_spelling_options(decimal: str | None, date_order: str | None) -> None:
    if decimal is not None:
        _check_choice("decimal", decimal, DECIMALS)
    if date_order is not None:
        _check_choice("date-order", date_order, DATE_ORDERS)


def _as_texts(given: object) -> tuple[str, ...]:
    if given is None:
        return ()
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return (str(given),)


def _check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"--{option} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
