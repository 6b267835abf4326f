"""A user's own tests and rules, from (column, test, value) to the attributes that the learner sees."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from mailmargin.learners.attributes import Attribute
from mailmargin.learners.conditions import Condition, Test
from mailmargin.support.errors import InputError

TESTS = {"<=": Test.AT_MOST, ">": Test.ABOVE, "=": Test.EQUAL, "has": Test.ABOVE, "lacks": Test.AT_MOST}
PRESENT = 0.5  # A word's attribute is above this when the word is there.


class Priors:
    def __init__(self, attributes: Sequence[Attribute], column_number: Callable[[Any], int]) -> None:
        self._attributes, self._column_number = attributes, column_number

    def allowed(self, forbidden: Iterable[Any]) -> np.ndarray:
        """Each entry is a column, (column, test), or (column, "has" or "lacks", word)."""
        allowed = np.ones((len(self._attributes), len(Test)), dtype=bool)
        for entry in forbidden:
            column, *rest = entry if isinstance(entry, tuple | list) else (entry,)
            matching = self._of_column(column)
            if len(rest) > 1:
                if rest[0] not in ("has", "lacks") or any(self._attributes[at].word is None for at in matching):
                    raise InputError(f"Cannot forbid {entry!r}: only a word can be named. Give (column, test).")
                matching = [at for at in matching if self._attributes[at].word == rest[1]]
            allowed[matching, _test(rest[0]) if rest else slice(None)] = False
        return allowed

    def condition(self, stated: Sequence[Any]) -> Condition:
        """From (column, test, value), or from (column, "has" or "lacks") for a column of 0 and 1."""
        if isinstance(stated, str) or len(stated) not in (2, 3):
            raise InputError(f"{stated!r} is not a condition. A rule is a list of (column, test, value).")
        column, symbol, value = stated if len(stated) == 3 else (*stated, None)
        test = _test(symbol)
        for at in self._of_column(column):
            _, levels, word = self._attributes[at]
            if levels and test == Test.EQUAL and value in levels:
                return Condition(at, test, levels.index(value))
            if not levels and symbol in ("has", "lacks") and word == value:
                return Condition(at, test, PRESENT)
            if not levels and word is None and symbol in ("<=", ">") and isinstance(value, int | float | np.number):
                return Condition(at, test, float(value))
        raise InputError(
            f"The condition {stated!r} does not fit the training rows. Use <= or > with a number, "
            "= with a level that occurs, or has or lacks with a word that occurs."
        )

    def _of_column(self, column: Any) -> list[int]:
        number = self._column_number(column)
        return [at for at, attribute in enumerate(self._attributes) if attribute.column == number]


def _test(symbol: Any) -> Test:
    if symbol not in TESTS:
        raise InputError(f"{symbol!r} is not a test. Choose from {', '.join(TESTS)}.")
    return TESTS[symbol]
