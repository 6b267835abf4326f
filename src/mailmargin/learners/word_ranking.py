"""The five measures of a word's worth that Drucker, Wu and Vapnik take from Yang and Pedersen.

Each takes a matrix with a 1 where a message has a word, and the messages' classes, and gives a score for each word.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import xlogy
from sklearn.preprocessing import normalize

RELATED_PER_MESSAGE = 10  # For term strength: the mean number of messages that count as related to one.
MOST_MESSAGES_COMPARED = 3000  # The pairs grow with the square of the messages, so a larger corpus is sampled.


class _Counts(NamedTuple):
    """Messages that have each word (columns) in each class (rows): as seen, and as expected of an unrelated word."""

    seen: np.ndarray
    expected: np.ndarray
    class_sizes: np.ndarray

    def of_absence(self) -> "_Counts":
        return _Counts(self.class_sizes - self.seen, self.class_sizes - self.expected, self.class_sizes)

    def ratio(self) -> np.ndarray:
        return np.divide(self.seen, self.expected, out=np.ones_like(self.seen), where=self.expected > 1e-9)


def _count(present: sparse.csr_array, classes: np.ndarray) -> _Counts:
    members = (np.unique(classes)[:, None] == classes).astype(np.float64)
    seen, sizes = members @ present, members.sum(axis=1, keepdims=True)
    return _Counts(seen, sizes * seen.sum(axis=0) / len(classes), sizes)


def document_frequency(present: sparse.csr_array, classes: np.ndarray) -> np.ndarray:
    return np.bincount(present.indices, minlength=present.shape[1])


def information_gain(present: sparse.csr_array, classes: np.ndarray) -> np.ndarray:
    """What a word's presence or absence says of the class, in nats. Some authors call this mutual information."""
    counts = _count(present, classes)
    cells = [xlogy(side.seen, side.ratio()) for side in (counts, counts.of_absence())]
    return np.vstack(cells).sum(axis=0) / len(classes)


def mutual_information(present: sparse.csr_array, classes: np.ndarray) -> np.ndarray:
    """log P(word | class) / P(word), for the word's best class. It favours rare words."""
    return np.log(_count(present, classes).ratio().max(axis=0))


def chi_squared(present: sparse.csr_array, classes: np.ndarray) -> np.ndarray:
    """Pearson's statistic on the whole table. scikit-learn's `chi2` leaves out the messages that lack the word."""
    counts = _count(present, classes)
    cells = [side.expected * (side.ratio() - 1) ** 2 for side in (counts, counts.of_absence())]
    return np.vstack(cells).sum(axis=0)


def term_strength(present: sparse.csr_array, classes: np.ndarray) -> np.ndarray:
    """The chance that a message has the word, given that a closely related message has it.

    Two messages are related if their cosine is above the cut that gives each ten relatives on average.
    """
    step = math.ceil(present.shape[0] / MOST_MESSAGES_COMPARED)
    present = present[::step]
    unit = normalize(present.astype(np.float32))
    cosines = (unit @ unit.T).toarray()
    np.fill_diagonal(cosines, 0)
    pairs = min(RELATED_PER_MESSAGE * len(cosines), cosines.size)
    cut = np.partition(cosines.ravel(), -pairs)[-pairs]
    related = sparse.csr_array((cosines >= cut) & (cosines > 0), dtype=np.float64)
    in_both = (present * (related @ present)).sum(axis=0)
    in_first = related.sum(axis=1) @ present
    return np.divide(in_both, in_first, out=np.zeros(present.shape[1]), where=in_first > 0)


CRITERIA: dict[str, Callable[[sparse.csr_array, np.ndarray], np.ndarray]] = {
    measure.__name__: measure
    for measure in (information_gain, mutual_information, chi_squared, term_strength, document_frequency)
}
UNSUPERVISED = ("term_strength", "document_frequency")
