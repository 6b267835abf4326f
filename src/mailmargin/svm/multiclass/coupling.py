"""Class probabilities from pairwise ones, by the second method of Wu, Lin and Weng (2004).

It finds the p that minimises the sum over pairs of (r_ji * p_i - r_ij * p_j)^2, where r_ij is the probability of i
against j. The iteration and its stopping rule are LIBSVM's, so that the two read one model alike.
"""

from collections.abc import Sequence

import numpy as np

from mailmargin.ranking.calibration import Sigmoid, logistic
from mailmargin.svm.pairwise import class_pairs

# LIBSVM's floor on a pair's probability, which keeps the system from being singular.
_LEAST_PROBABILITY = 1e-7
# LIBSVM's tolerance on the gradient, times the number of classes.
_TOL = 0.005
# LIBSVM's limit on the sweeps, unless there are more classes than this.
_MOST_SWEEPS = 100
# Entries of the matrices of a block of rows (8 MB).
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
    """[rows, classes], from `firsts` [rows, pairs]: the probability of each pair's first class."""
    against = np.zeros((len(firsts), count, count))
    first, second = class_pairs(count).T
    against[:, first, second] = firsts
    against[:, second, first] = 1 - firsts
    quadratic = -against * against.transpose(0, 2, 1)  # The sum to minimise is p' quadratic p.
    quadratic[:, range(count), range(count)] = (against**2).sum(axis=1)

    probabilities = np.full((len(firsts), count), 1 / count)
    moving = np.arange(len(firsts))
    for _ in range(max(_MOST_SWEEPS, count)):
        gradients = np.einsum("rij,rj->ri", quadratic, probabilities[moving])
        levels = np.einsum("ri,ri->r", gradients, probabilities[moving])
        unsettled = np.abs(gradients - levels[:, None]).max(axis=1) >= _TOL / count
        if not unsettled.any():
            break
        moving = moving[unsettled]
        quadratic = quadratic[unsettled]
        gradients = gradients[unsettled]
        shares = probabilities[moving]
        for i in range(count):
            change = (np.einsum("ri,ri->r", gradients, shares) - gradients[:, i]) / quadratic[:, i, i]
            shares[:, i] += change
            shares /= 1 + change[:, None]
            gradients = (gradients + change[:, None] * quadratic[:, i]) / (1 + change[:, None])
        probabilities[moving] = shares
    return probabilities
