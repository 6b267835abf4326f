"""What each estimator parameter may be."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from mailmargin.support.errors import InputError
from mailmargin.svm.kernels import KERNEL_NAMES

# What an infinite C comes to. No separable problem of ordinary scale reaches it, and float64 can still resolve it.
_HARD_MARGIN_COST = 1e10
# The abstract class is slow to test, so the usual types come first.
_NUMBER = (float, int, Real)


class _Rule(NamedTuple):
    wanted: str
    holds: Callable[[Any], bool]

    def otherwise(self, other: "_Rule") -> "_Rule":
        return _Rule(f"{self.wanted}, or {other.wanted}", lambda value: self.holds(value) or other.holds(value))


def one_of(*choices: str | int | None, why: str = "") -> _Rule:
    wanted = " or ".join(map(repr, choices)) + (f" ({why})" if why else "")
    return _Rule(wanted, lambda value: isinstance(value, str | Integral | None) and value in choices)


def _whole(least: int) -> _Rule:
    return _Rule(f"a whole number from {least}", lambda value: isinstance(value, Integral) and int(value) >= least)


_FINITE = _Rule("a finite number", lambda value: isinstance(value, _NUMBER) and math.isfinite(value))
_POSITIVE = _Rule("a finite number above 0", lambda value: _FINITE.holds(value) and value > 0)
_NOT_NEGATIVE = _Rule("a finite number from 0", lambda value: _FINITE.holds(value) and value >= 0)
_FLAG = _Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
_CLASS_WEIGHTS = _Rule(
    "a dict of finite weights from 0",
    lambda value: isinstance(value, Mapping) and all(map(_NOT_NEGATIVE.holds, value.values())),
)

_RULES = {
    "C": _Rule("a number above 0", lambda value: isinstance(value, _NUMBER) and float(value) > 0),
    "break_ties": _FLAG,
    "cache_size": _POSITIVE,
    "calibrate": _FLAG,
    "class_weight": _CLASS_WEIGHTS.otherwise(one_of("balanced", None)),
    "coef0": _FINITE,
    "decision_function_shape": one_of("ovr", "ovo"),
    "degree": _whole(0),
    "device": one_of("cpu", "cuda"),
    "dual": _FLAG.otherwise(one_of("auto")),
    "epsilon": _NOT_NEGATIVE,
    "fit_intercept": _FLAG,
    "gamma": _NOT_NEGATIVE.otherwise(one_of("scale", "auto")),
    "intercept_scaling": _POSITIVE,
    "kernel": one_of(*KERNEL_NAMES).otherwise(_Rule("a function", callable)),
    "max_iter": _whole(-1),
    "multi_class": one_of("ovr", why="Crammer and Singer's method is not supported"),
    "n_jobs": _Rule("a whole number but 0", lambda n: isinstance(n, Integral) and n != 0).otherwise(one_of(None)),
    "nu": _Rule("above 0, and at most 1", lambda value: _POSITIVE.holds(value) and value <= 1),
    "penalty": one_of("l1", "l2"),
    "probability": _FLAG.otherwise(one_of("deprecated")),  # What a parameter dict from scikit-learn's SVC holds.
    "rank": _whole(1),
    "shrinking": _FLAG,
    "solver": one_of("exact", "lowrank"),
    "time_limit": _POSITIVE.otherwise(one_of(None)),
    "tol": _POSITIVE,
    "warm_start": _FLAG,
}


def check_parameters(parameters: Mapping[str, Any], **own_rules: _Rule) -> None:
    rules = _RULES | own_rules
    for name, value in parameters.items():
        if (rule := rules.get(name)) and not rule.holds(value):
            raise InputError(f"The parameter '{name}' must be {rule.wanted}, not {value!r}.")


def finite_cost(cost: float) -> float:
    return _HARD_MARGIN_COST if cost == math.inf else float(cost)


def seed_from(random_state: Any) -> int:
    """None is seed 0, so that a fit repeats unless it is asked not to."""
    if random_state is None:
        return 0
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
