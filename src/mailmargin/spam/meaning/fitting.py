"""Solving the second SVM again, in a bounded time however many lessons there are.

The engine's exact solver starts from the last solution. It is given that solution's support vectors, the new lessons
and the latest ones, since a lesson that lay beyond the margin seldom comes back inside it.
"""

import math
from collections.abc import Collection, Mapping

import numpy as np

from mailmargin.spam.learning.record import RECORD_WINDOW, Evidence, read_evidence
from mailmargin.spam.learning.thresholds import LEAST_OF_EACH
from mailmargin.spam.meaning.view import NO_VIEW, SecondView, joint_margins, read_vectors
from mailmargin.spam.store.queries import Queries

_COST = 2.0  # The SVM's C.
_SHARPNESS = 1.5  # Gamma times the mean squared distance between two lessons, which differs much between models.
_LEAST_DISTANCE = 0.01  # A floor for that distance, for lessons that are all the same text.
_TOLERANCE = 0.001  # Of a margin.
# These are for each label, and bound the time of a correction.
_LATEST_LESSONS = 150
_MOST_SUPPORT = 600  # The latest are kept.
_MOST_PROVISIONAL_SUPPORT = 200


def refitted(queries: Queries, view: SecondView, new: Collection[int]) -> SecondView:
    """Whatever is no longer a lesson drops out. With too few of either label, it has no support vectors."""
    from mailmargin.svm.exact.solver import solve_kernel
    from mailmargin.svm.kernels import Kernel

    latest = [id for spam in (False, True) for id in queries.vectors.latest_learned(spam, _LATEST_LESSONS)]
    labels = queries.vectors.labels(sorted({*_kept_support(view), *new, *latest}))
    ids, vectors = _vectors(queries, view, labels.keys())
    signs = signs_of(labels, ids)
    if min(np.count_nonzero(signs > 0), np.count_nonzero(signs < 0)) < LEAST_OF_EACH:
        return view._replace(ids=NO_VIEW.ids, coefficients=NO_VIEW.coefficients, vectors=NO_VIEW.vectors)
    earlier = dict(zip(view.ids.tolist(), view.coefficients.tolist(), strict=True))
    start = np.array([earlier.get(id, 0.0) for id in ids.tolist()])
    gamma = _gamma(vectors)
    costs = np.full(len(ids), _COST)
    solution = solve_kernel(vectors, signs, costs, Kernel("rbf", gamma), tol=_TOLERANCE, start=start, n_jobs=1)
    used = solution.coefficients != 0
    return view._replace(
        ids=ids[used],
        coefficients=solution.coefficients[used],
        vectors=vectors[used],
        intercept=float(solution.intercept),
        gamma=gamma,
    )


def signs_of(labels: Mapping[int, bool], ids: np.ndarray) -> np.ndarray:
    return np.array([1.0 if labels[id] else -1.0 for id in ids.tolist()])


def joint_evidence(queries: Queries, limit: int = RECORD_WINDOW) -> Evidence:
    """The record as it would have been with meaning on. Each view's margin was made before it knew the label."""
    evidence = read_evidence(queries, limit)
    if not len(evidence.ids):
        return evidence
    known = queries.vectors.margins(int(evidence.ids[0]))
    second = np.array([known.get(id, math.nan) for id in evidence.ids.tolist()])
    return evidence._replace(margins=joint_margins(evidence.margins, second))


def _vectors(queries: Queries, view: SecondView, wanted: Collection[int]) -> tuple[np.ndarray, np.ndarray]:
    """As `read_vectors`. Those that `view` holds are not read again, which would take a third of the time."""
    held = np.isin(view.ids, list(wanted))
    ids, vectors = read_vectors(queries, list(set(wanted).difference(view.ids.tolist())))
    if not held.any():
        return ids, vectors
    if vectors.shape[1] != view.vectors.shape[1]:
        return view.ids[held], view.vectors[held]
    ids = np.concatenate([view.ids[held], ids])
    order = np.argsort(ids)
    return ids[order], np.concatenate([view.vectors[held], vectors])[order]


def _kept_support(view: SecondView) -> list[int]:
    kept = []
    for members in (view.coefficients > 0, view.coefficients < 0):
        ids = view.ids[members]
        kept += ids[ids > 0][-_MOST_SUPPORT:].tolist()
        kept += ids[ids < 0][:_MOST_PROVISIONAL_SUPPORT].tolist()
    return kept


def _gamma(vectors: np.ndarray) -> float:
    """It is rounded to a power of the root of 2, so that one lesson more or less seldom changes it."""
    squared_distance = 2 * (1 - float(np.square(vectors.mean(axis=0)).sum()))
    return 2 ** (round(2 * math.log2(_SHARPNESS / max(squared_distance, _LEAST_DISTANCE))) / 2)
