"""Class probabilities from pairwise ones, by the second method of Wu, Lin and Weng (2004).

It finds the p that minimises the sum over pairs of (r_ji * p_i - r_ij * p_j)^2, where r_ij is the probability of i
against j. The iteration and its stopping rule are LIBSVM's, so that the two read one model alike.
"""

from collections.abc import Sequence

import numpy as np

from mailmargin.ranking.calibration import Sigmoid, logistic

_LEAST_PROBABILITY = 1e-7
_BLOCK_ENTRIES = 1_000_000


def class_probabilities(margins: np.ndarray, sigmoids: Sequence[Sigmoid], class_count: int) -> np.ndarray:
    """[rows, classes], from the margins of the pairs."""
    slopes, offsets = np.array(sigmoids).reshape(-1, 2).T
    log_odds = margins * slopes + offsets
    if class_count == 2:
        return logistic(np.hstack([log_odds, -log_odds]))
    firsts = logistic(log_odds).clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    step = max(1, _BLOCK_ENTRIES // class_count**2)
    return np.vstack([_couple(firsts[at : at + step], class_count) for at in range(0, len(firsts), step)])


def _couple(firsts: np.ndarray, count: int) -> np.ndarray:
    against = np.zeros((len(firsts), count, count))
    first, second = np.triu_indices(count, 1)
    against[:, first, second], against[:, second, first] = firsts, 1 - firsts
    form = -against * against.transpose(0, 2, 1)
    form[:, range(count), range(count)] = (against**2).sum(axis=1)

    probabilities = np.full((len(firsts), count), 1 / count)
    moving = np.arange(len(firsts))
    for _ in range(max(100, count)):
        pulls = np.einsum("rij,rj->ri", form, probabilities[moving])
        levels = np.einsum("ri,ri->r", pulls, probabilities[moving])
        unsettled = np.abs(pulls - levels[:, None]).max(axis=1) >= 0.005 / count
        if not unsettled.any():
            break
        moving, form, pulls = moving[unsettled], form[unsettled], pulls[unsettled]
        shares = probabilities[moving]
        for i in range(count):
            change = (np.einsum("ri,ri->r", pulls, shares) - pulls[:, i]) / form[:, i, i]
            shares[:, i] += change
            shares /= 1 + change[:, None]
            pulls = (pulls + change[:, None] * form[:, i]) / (1 + change[:, None])
        probabilities[moving] = shares
    return probabilities
