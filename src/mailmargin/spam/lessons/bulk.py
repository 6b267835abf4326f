"""Teaching many lessons at once, and solving afresh.

Lessons are stored first, in short transactions, and marked as pending. The solve then runs outside any transaction,
so that other processes can go on teaching, and what they did meanwhile is merged when its result is stored.
"""

import itertools
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.roc import auc
from mailmargin.spam.learning import model as models
from mailmargin.spam.learning.bulk_solver import BulkSolver, HeldOut
from mailmargin.spam.learning.examples import fetch, keys_of, lessons_of
from mailmargin.spam.learning.model import Model
from mailmargin.spam.learning.weights import ZERO
from mailmargin.spam.learning.working_set import MAX_SUPPORT, TOLERANCE
from mailmargin.spam.lessons.replica import NOTHING, Replica
from mailmargin.spam.lessons.session import Session
from mailmargin.spam.results import Training
from mailmargin.spam.store.queries import Entry, Manifest, Queries

_LESSONS_AT_ONCE = 4000
_WARM_UP = 20  # Margins from a model of fewer lessons than this are not recorded.
_MERGE_SWEEPS = 10

# A user's own model is compared with the leaning one on their latest lessons, once there are enough of each label.
_REVIEW_LEAST, _REVIEW_LESSONS = 100, 4000


class NewLesson(NamedTuple):
    identity: bytes
    excerpt: bytes  # May be empty when the same message came earlier.
    spam: bool
    taught: float | None = None


def store_lessons(replica: Replica, lessons: Iterable[NewLesson]) -> Training:
    total, remaining = Training(), iter(lessons)
    while batch := list(itertools.islice(remaining, _LESSONS_AT_ONCE)):
        with replica.session(with_model=False) as session:
            total = total.plus(_store_batch(session, batch))
    return total


def solve_pending(replica: Replica) -> None:
    """Add the pending lessons to the model, including any that an interrupted run left."""
    state = replica.current()
    with replica.reading() as queries:
        pending = _labelled(queries, pending_only=True)
        if not len(pending):
            return
        earlier = fetch(queries, state.model.support)
    earlier = earlier.chosen(~np.isin(lessons_of(earlier.keys), pending[:, 0]))  # A relabelled lesson starts again.
    if should_stand_alone(replica):
        rebuild(replica, leans=False)
        return
    solver = _solver(replica, state.manifest.leans)
    solver.take(earlier, state.model.support)
    known = max(0, state.manifest.lessons - len(pending))
    solved = solver.learn(pending, known)
    with replica.session() as session:
        _publish(session, solver, solved, known, state.manifest)


def rebuild(replica: Replica, leans: bool | None = None) -> None:
    """Solve from the lessons alone, to convergence."""
    with replica.reading() as queries:
        manifest, labelled = queries.manifest(), _labelled(queries, pending_only=False)
    if not manifest.revision:
        return
    if leans is None:
        leans = not _own_model_is_better(replica, labelled)
    solver = _solver(replica, leans)
    solved = solver.learn(labelled, 0)
    solver.converge(labelled)
    with replica.session(with_model=False) as session:
        session.manifest = session.manifest._replace(leans=leans)
        _publish(session, solver, solved, 0, manifest)


def should_stand_alone(replica: Replica) -> bool:
    """Whether a user who leans on the main model has come to do better without it."""
    if not replica.current().manifest.leans or replica.main_state() is NOTHING:
        return False
    with replica.reading() as queries:
        labelled = _labelled(queries, pending_only=False)
    return _own_model_is_better(replica, labelled)


def _own_model_is_better(replica: Replica, labelled: np.ndarray) -> bool:
    spam, ham = (labelled[labelled[:, 1] == label][-_REVIEW_LESSONS // 2 :] for label in (1, 0))
    if replica.main_state() is NOTHING or min(len(spam), len(ham)) < _REVIEW_LEAST:
        return False
    areas = []
    for leans in (True, False):
        solved = _solver(replica, leans).learn(np.concatenate([spam, ham]), 0)
        later = slice(len(solved.ids) // 2, None)
        areas.append(auc(solved.spam[later], solved.margins[later]))
    return areas[1] > areas[0]


def _solver(replica: Replica, leans: bool) -> BulkSolver:
    return BulkSolver(replica.store, replica.owner, replica.main_state().model.weights if leans else ZERO)


def _store_batch(session: Session, batch: Sequence[NewLesson]) -> Training:
    now, next_id = time.time(), session.manifest.next_id
    stored = session.queries.find([lesson.identity for lesson in batch])
    latest = {lesson.identity: lesson for lesson in batch}
    first_excerpts = {lesson.identity: lesson.excerpt for lesson in reversed(batch)}
    added: list[Entry] = []
    excerpts, relabelled = [], []
    for identity, _, spam, taught in latest.values():
        known = stored.get(identity)
        if known is None and first_excerpts[identity]:
            added.append(Entry(next_id + len(added), identity, spam, taught or now, None, True))
            excerpts.append(first_excerpts[identity])
        elif known is not None and known.spam != spam:
            relabelled.append(Entry(known.id, identity, spam, taught or now, None, True))
            session.count(known.spam, -1)
    if changed := added + relabelled:
        session.queries.add_lessons(added, excerpts)
        session.queries.update_lessons(relabelled)
        spam_count = sum(entry.spam for entry in changed)
        session.count(True, spam_count)
        session.count(False, len(changed) - spam_count)
        last = max(session.manifest.last_lesson or 0, *(entry.taught for entry in changed))
        session.manifest = session.manifest._replace(next_id=next_id + len(added), last_lesson=last)
    return Training(len(added), len(relabelled), len(batch) - len(changed))


def _publish(session: Session, solver: BulkSolver, solved: HeldOut, known: int, started: Manifest) -> None:
    queries = session.queries
    if session.manifest.revision != started.revision:
        _merge(session, solver, started.next_id)
    margins: list[float | None] = solved.margins.tolist()
    unproven = min(len(margins), max(0, _WARM_UP - known))
    margins[:unproven] = [None] * unproven
    queries.mark_solved(zip(solved.ids.tolist(), solved.spam.tolist(), margins, strict=True))
    session.replace_model(Model(models.at_rest(solver.dense, queries.owner), solver.support()))
    session.recalibrate()


def _merge(session: Session, solver: BulkSolver, first_unseen: int) -> None:
    """Bring the solver up to date with what other processes have taught and forgotten while it ran."""
    queries, held = session.queries, set(lessons_of(solver.keys).tolist())
    solver.drop(held.difference(entry.id for entry in queries.entries(list(held))))
    since = [entry.id for entry in queries.entries_from(first_unseen, MAX_SUPPORT) if not entry.pending]
    unseen = {*keys_of(since), *session.model.support}.difference(solver.keys.tolist())
    solver.take(fetch(queries, unseen), session.model.support)
    solver.improve(TOLERANCE, _MERGE_SWEEPS)


def _labelled(queries: Queries, *, pending_only: bool) -> np.ndarray:
    """An (id, spam) row for each lesson."""
    rows = queries.labelled_ids(pending_only=pending_only)
    return np.fromiter(itertools.chain.from_iterable(rows), np.int64).reshape(-1, 2)
