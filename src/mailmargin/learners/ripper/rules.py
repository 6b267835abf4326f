"""Rules, and which rows they cover."""

import functools
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from mailmargin.learners.conditions import Condition

Rule = tuple[Condition, ...]

CACHE_BYTES = 1 << 27  # For remembered masks: the same few conditions are asked about again and again.


class Coverage:
    """Masks of the rows that meet a condition, a rule or any of several rules. Do not change a mask."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.rows = matrix.shape[0]
        remember = functools.lru_cache(CACHE_BYTES // self.rows)
        self.condition = remember(functools.partial(_meeting, matrix.tocsc()))

    def rule(self, rule: Rule) -> np.ndarray:
        return functools.reduce(np.logical_and, map(self.condition, rule), np.ones(self.rows, dtype=bool))

    def any_rule(self, rules: Iterable[Rule]) -> np.ndarray:
        return functools.reduce(np.logical_or, map(self.rule, rules), np.zeros(self.rows, dtype=bool))


def tidied(rule: Rule) -> Rule:
    """The rule without a cut that a later one on the same attribute tightens."""
    return tuple({condition[:2]: condition for condition in rule}.values())


def _meeting(columns: sparse.csc_array, condition: Condition) -> np.ndarray:
    entries = slice(*columns.indptr[condition.attribute : condition.attribute + 2])
    mask = np.full(columns.shape[0], condition.holds(np.zeros(())))
    mask[columns.indices[entries]] = condition.holds(columns.data[entries])
    return mask
