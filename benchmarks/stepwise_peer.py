"""Stepwise regression the plain way, with a new statsmodels fit after each removal."""

from typing import Any, NamedTuple

import numpy as np
import statsmodels.api as sm


class Stage(NamedTuple):
    columns: list[int]
    fit: Any  # Its first parameter is the intercept.


def statsmodels_stepwise(X: np.ndarray, truth: np.ndarray, linear_p: float = 0.001) -> tuple[Stage, Stage]:
    """The linear stage and the logistic stage. The columns must not be collinear."""
    linear = _eliminate(lambda design: sm.OLS(truth * 1.0, design).fit(), X, list(range(X.shape[1])), linear_p)
    return linear, _eliminate(lambda design: sm.Logit(truth * 1.0, design).fit(disp=False), X, linear.columns, 0.05)


def _eliminate(regress, X: np.ndarray, columns: list[int], limit: float) -> Stage:
    columns = list(columns)
    while True:
        fit = regress(np.column_stack([np.ones(len(X)), X[:, columns]]))
        if not columns or fit.pvalues[1:].max() <= limit:
            return Stage(columns, fit)
        del columns[fit.pvalues[1:].argmax()]
