"""What each estimator parameter may be."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from mailmargin.support.errors import InputError
from mailmargin.svm.linear.solver import LOSSES


class _Rule(NamedTuple):
    wanted: str
    holds: Callable[[Any], bool]

    def otherwise(self, other: "_Rule") -> "_Rule":
        return _Rule(f"{self.wanted}, or {other.wanted}", lambda value: self.holds(value) or other.holds(value))


def _one_of(*choices: str | int | None, why: str = "") -> _Rule:
    wanted = " or ".join(map(repr, choices)) + (f" ({why})" if why else "")
    return _Rule(wanted, lambda value: isinstance(value, str | Integral | None) and value in choices)


def _whole(least: int) -> _Rule:
    return _Rule(f"a whole number from {least}", lambda value: isinstance(value, Integral) and int(value) >= least)


_FINITE = _Rule("a finite number", lambda value: isinstance(value, Real) and math.isfinite(value))
_POSITIVE = _Rule("a finite number above 0", lambda value: _FINITE.holds(value) and value > 0)
_NOT_NEGATIVE = _Rule("a finite number from 0", lambda value: _FINITE.holds(value) and value >= 0)
_FLAG = _Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
_CLASS_WEIGHTS = _Rule(
    "a dict of finite weights from 0",
    lambda value: isinstance(value, Mapping) and all(map(_NOT_NEGATIVE.holds, value.values())),
)

_RULES = {
    "C": _POSITIVE,
    "break_ties": _FLAG,
    "cache_size": _POSITIVE,
    "calibrate": _FLAG,
    "class_weight": _CLASS_WEIGHTS.otherwise(_one_of("balanced", None)),
    "coef0": _FINITE,
    "decision_function_shape": _one_of("ovr", "ovo"),
    "degree": _whole(0),
    "device": _one_of("cpu", "cuda"),
    "dual": _FLAG.otherwise(_one_of("auto")),
    "fit_intercept": _FLAG,
    "gamma": _NOT_NEGATIVE.otherwise(_one_of("scale", "auto")),
    "intercept_scaling": _POSITIVE,
    "kernel": _one_of("rbf", "poly", "sigmoid", "linear", "precomputed").otherwise(_Rule("a function", callable)),
    "loss": _one_of(*LOSSES),
    "max_iter": _whole(-1),
    "multi_class": _one_of("ovr", why="Crammer and Singer's method is not supported"),
    "n_jobs": _Rule("a whole number but 0", lambda n: isinstance(n, Integral) and n != 0).otherwise(_one_of(None)),
    "penalty": _one_of("l2", why="the l1 penalty is not supported"),
    "probability": _FLAG.otherwise(_one_of("deprecated")),  # What a parameter dict from scikit-learn's SVC holds.
    "rank": _whole(1),
    "shrinking": _FLAG,
    "solver": _one_of("exact", "lowrank"),
    "time_limit": _POSITIVE.otherwise(_one_of(None)),
    "tol": _POSITIVE,
    "warm_start": _FLAG,
}


def check_parameters(parameters: Mapping[str, Any]) -> None:
    for name, value in parameters.items():
        if (rule := _RULES.get(name)) and not rule.holds(value):
            raise InputError(f"The parameter '{name}' must be {rule.wanted}, not {value!r}.")


def seed_from(random_state: Any) -> int:
    """None is seed 0, so that a fit repeats unless it is asked not to."""
    if random_state is None:
        return 0
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
