"""Each lesson is two examples for two SVMs, whose margins add up: what the message says, and the route it came by.

A route can tell labels apart for the wrong reason, as when ham is an old archive and spam is this month's Junk at
a new provider. In one SVM that would decide every verdict. In its own, with a smaller margin, it can only tip a close
one. The two use different columns, so they share one array of weights.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from mailmargin.spam.reading.excerpt import END, SECTIONS
from mailmargin.spam.store.queries import Queries

_TARGETS = np.array([1.0, 0.25])  # The margin that each SVM asks for.
_VIEWS = len(_TARGETS)
_NO_CONTENT = END * (SECTIONS - 1)


class Views(NamedTuple):
    """Examples. The excerpt of each has the sections of the other view left empty."""

    keys: list[int]
    spam: list[bool]
    excerpts: list[bytes]

    @property
    def signs(self) -> np.ndarray:
        return np.where(self.spam, 1.0, -1.0)

    @property
    def targets(self) -> np.ndarray:
        return targets_of(self.keys)

    def chosen(self, mask: np.ndarray) -> "Views":
        wanted = mask.tolist()
        return Views([*compress(self.keys, wanted)], [*compress(self.spam, wanted)], [*compress(self.excerpts, wanted)])

    def joined(self, other: "Views") -> "Views":
        return Views(self.keys + other.keys, self.spam + other.spam, self.excerpts + other.excerpts)


def keys_of(ids: Iterable[int]) -> list[int]:
    return [id * _VIEWS + view for id in ids for view in range(_VIEWS)]


def targets_of(keys: Sequence[int] | np.ndarray) -> np.ndarray:
    return _TARGETS[np.array(keys, np.int64) % _VIEWS]


def lessons_of(keys: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.array(keys, np.int64) // _VIEWS


def views_of(lessons: Iterable[tuple[int, bool, bytes]]) -> Views:
    """The examples of each (id, spam, excerpt). Mail with no route has only one."""
    views = Views([], [], [])
    for id, spam, excerpt in lessons:
        route = excerpt.rfind(END, 0, -1) + 1
        views.keys.append(id * _VIEWS)
        views.spam.append(spam)
        views.excerpts.append(excerpt[:route] + END)
        if route < len(excerpt) - 1:
            views.keys.append(id * _VIEWS + 1)
            views.spam.append(spam)
            views.excerpts.append(_NO_CONTENT + excerpt[route:])
    return views


def fetch(queries: Queries, keys: Collection[int]) -> Views:
    """Those of `keys` whose lessons are still stored, oldest first."""
    wanted = set(keys)
    views = views_of(queries.labelled_excerpts(sorted({key // _VIEWS for key in wanted})))
    return views.chosen(np.array([key in wanted for key in views.keys], bool))
