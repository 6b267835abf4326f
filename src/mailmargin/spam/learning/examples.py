"""Each lesson is two examples for two SVMs, whose margins add up: what the message says, and the route it came by.

A route can tell labels apart for the wrong reason, as when ham is an old archive and spam is this month's Junk at
a new provider. In one SVM that would decide every verdict. In its own, with a smaller margin, it can only tip a close
one. The two use different columns, so they share one array of weights.

An example's key is its lesson's id times the number of views, plus its view. The id of a provisional lesson is minus
that of its delivery, so its keys are negative.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from mailmargin.spam.learning.hashed import Hashed, rows_of
from mailmargin.spam.reading.excerpt import END, SECTIONS
from mailmargin.spam.store.queries import Queries
from mailmargin.svm.linear.rows import BinaryRows

_TARGETS = np.array([1.0, 0.25])  # The margin that the SVM of each view asks for: content, then route.
_VIEWS = len(_TARGETS)
_NO_CONTENT = END * (SECTIONS - 1)


class Views(NamedTuple):
    """Examples. Each one's message is an excerpt or a set of features, with the other view's part left out."""

    keys: list[int]
    spam: list[bool]
    messages: list[bytes | Hashed]

    @property
    def signs(self) -> np.ndarray:
        return np.where(self.spam, 1.0, -1.0)

    @property
    def targets(self) -> np.ndarray:
        return targets_of(self.keys)

    @property
    def provisional(self) -> np.ndarray:
        return np.array(self.keys, np.int64) < 0

    @property
    def excerpts(self) -> list[bytes]:
        """Those of the real lessons."""
        return [message for message in self.messages if not isinstance(message, Hashed)]

    def rows(self) -> BinaryRows:
        return rows_of(self.messages)

    def chosen(self, mask: np.ndarray) -> "Views":
        wanted = mask.tolist()
        return Views([*compress(self.keys, wanted)], [*compress(self.spam, wanted)], [*compress(self.messages, wanted)])

    def joined(self, other: "Views") -> "Views":
        return Views(self.keys + other.keys, self.spam + other.spam, self.messages + other.messages)


def keys_of(ids: Iterable[int]) -> list[int]:
    return [id * _VIEWS + view for id in ids for view in range(_VIEWS)]


def targets_of(keys: Sequence[int] | np.ndarray) -> np.ndarray:
    return _TARGETS[np.array(keys, np.int64) % _VIEWS]


def lessons_of(keys: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.array(keys, np.int64) // _VIEWS


def views_of(lessons: Iterable[tuple[int, bool, bytes | Hashed]]) -> Views:
    """The examples of each (id, spam, message). Mail with no route has only one."""
    views = Views([], [], [])
    for id, spam, message in lessons:
        for view, part in enumerate(_split(message)):
            views.keys.append(id * _VIEWS + view)
            views.spam.append(spam)
            views.messages.append(part)
    return views


def fetch(queries: Queries, keys: Collection[int]) -> Views:
    """Those of `keys` whose lessons are still stored, in ascending order."""
    wanted = set(keys)
    ids = sorted({key // _VIEWS for key in wanted})
    provisional = queries.deliveries.labelled_features([-id for id in ids if id < 0])
    views = views_of((-id, spam, Hashed.from_bytes(data)) for id, spam, data in sorted(provisional, reverse=True))
    views = views.joined(views_of(queries.labelled_excerpts([id for id in ids if id > 0])))
    return views.chosen(np.array([key in wanted for key in views.keys], bool))


def _split(message: bytes | Hashed) -> Sequence[bytes | Hashed]:
    """The content, and then the route if there is one."""
    if isinstance(message, Hashed):
        features, route_features = message.content_and_route()
        return (features, route_features) if len(route_features.columns) else (features,)
    route = message.rfind(END, 0, -1) + 1
    content = message[:route] + END
    return (content, _NO_CONTENT + message[route:]) if route < len(message) - 1 else (content,)
