"""One test of one attribute, as a rule or a tree asks it."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from mailmargin.learners.attributes import Attribute
from mailmargin.support.text import printable


class Test(IntEnum):
    AT_MOST = 0  # Of a word: it is absent.
    ABOVE = 1  # Of a word: it is present.
    EQUAL = 2


class Condition(NamedTuple):
    attribute: int
    test: Test
    value: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        """An unknown value meets no condition."""
        return (np.less_equal, np.greater, np.equal)[self.test](values, self.value)

    def text(self, attributes: Sequence[Attribute], column_names: Sequence[str], *, binary: bool = False) -> str:
        """`binary` says that the column holds only 0 and 1, as a word's does."""
        column, levels, word = attributes[self.attribute]
        name, verb = column_names[column], "has" if self.test == Test.ABOVE else "lacks"
        if levels:
            return printable(f"{name} = {levels[int(self.value)]}")
        if word is not None:
            return printable(f'{name} {verb} "{word}"')
        if binary:
            return printable(f'{verb} "{name}"')
        return printable(f"{name} {'>' if self.test == Test.ABOVE else '<='} {self.value:.10g}")
