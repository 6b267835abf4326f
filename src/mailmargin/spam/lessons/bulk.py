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
from mailmargin.spam.learning.features import RECIPE
from mailmargin.spam.learning.model import Model
from mailmargin.spam.learning.weights import ZERO
from mailmargin.spam.learning.working_set import MAX_SUPPORT, TOLERANCE
from mailmargin.spam.lessons import teaching
from mailmargin.spam.lessons.replica import NOTHING, Replica
from mailmargin.spam.lessons.session import Session, confirmed
from mailmargin.spam.results import Training
from mailmargin.spam.store.queries import Entry, Manifest, Origin, Queries

_LESSONS_AT_ONCE = 4000  # In one transaction.
_WARM_UP = 20  # Margins from a model of fewer lessons than this are not recorded.
_MERGE_SWEEPS = 10  # Over examples that join a finished solve.

# A user's own model is compared with the leaning one on their latest lessons.
_REVIEW_LEAST = 100  # Lessons of each label. Fewer could not tell the two apart.
_REVIEW_LESSONS = 4000  # Bounds the time that it takes.


class NewLesson(NamedTuple):
    identity: bytes
    excerpt: bytes  # May be empty when the same message came earlier.
    spam: bool
    origin: Origin = Origin.SORTED
    taught: float | None = None  # An imported lesson brings its time,
    margin: float | None = None  # and its margin in the record.


def store_lessons(replica: Replica, lessons: Iterable[NewLesson]) -> Training:
    total, remaining = Training(), iter(lessons)
    while batch := list(itertools.islice(remaining, _LESSONS_AT_ONCE)):
        with replica.session(with_model=False) as session:
            training, labels = _store_batch(session, batch)
        teaching.give_way(replica, labels)
        total = total.plus(training)
    return total


def solve_pending(replica: Replica, *, record: bool = True) -> None:
    """Add the pending lessons to the model, including any that an interrupted run left.

    Without `record`, they keep the margins that they were stored with.
    """
    state = replica.current()
    with replica.reading() as queries:
        pending = _labelled(queries, pending_only=True)
    if not len(pending):
        return
    known = max(0, state.manifest.lessons - len(pending))
    if record and known and _doubles_a_label(pending, state.manifest):
        # As when all the spam is taught before any ham. Margins from either side of such a change say nothing of now.
        with replica.session(with_model=False) as session:
            session.queries.solve_again([Origin.SORTED, Origin.INFERRED])
            pending = _labelled(session.queries, pending_only=True)
        known = 0
    if should_stand_alone(replica):
        rebuild(replica, leans=False, record=record)
        return
    with replica.reading() as queries:
        earlier = fetch(queries, state.model.support)
    earlier = earlier.chosen(~np.isin(lessons_of(earlier.keys), pending[:, 0]))  # A pending lesson starts again.
    solver = _solver(replica, state.manifest.leans)
    if known:
        solver.take(earlier, state.model.support)
    solved = solver.learn(pending, known)
    if not known and earlier.keys:
        solver.take(earlier, state.model.support)
        solver.improve(TOLERANCE, _MERGE_SWEEPS)
    with replica.session() as session:
        _publish(session, solver, solved, _WARM_UP - known if record else len(pending), state.manifest)


def rebuild(replica: Replica, leans: bool | None = None, *, record: bool = True) -> None:
    """Solve from the lessons alone, real and provisional, to convergence."""
    with replica.reading() as queries:
        manifest, labelled = queries.manifest(), _labelled(queries, pending_only=False)
        is_outdated = manifest.recipe != RECIPE  # Provisional lessons have no text to make other features from.
        provisional = [] if is_outdated else [-lesson.id for lesson in queries.deliveries.provisional()]
        provisional_views = fetch(queries, keys_of(provisional))
    if not manifest.revision:
        return
    if leans is None:
        leans = not _own_model_is_better(replica, labelled)
    solver = _solver(replica, leans)
    solved = solver.learn(labelled, 0)
    solver.take(provisional_views, {})
    solver.converge(labelled)
    with replica.session(with_model=False) as session:
        if is_outdated:
            session.queries.deliveries.delete_all()
        session.manifest = session.manifest._replace(leans=leans)
        _publish(session, solver, solved, _WARM_UP if record else len(labelled), manifest)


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


def _doubles_a_label(pending: np.ndarray, manifest: Manifest) -> bool:
    new_spam = int(pending[:, 1].sum())
    return 2 * new_spam > manifest.spam or 2 * (len(pending) - new_spam) > manifest.ham


def _store_batch(session: Session, batch: Sequence[NewLesson]) -> tuple[Training, dict[bytes, bool]]:
    """Also returns whether each new or relabelled lesson is spam, by its identity."""
    now, next_id = time.time(), session.manifest.next_id
    stored = session.queries.find([lesson.identity for lesson in batch])
    latest = {lesson.identity: lesson for lesson in batch}
    latest |= {lesson.identity: lesson for lesson in batch if lesson.origin.is_inferred and lesson.spam}
    first_excerpts = {lesson.identity: lesson.excerpt for lesson in reversed(batch)}
    added: list[Entry] = []
    excerpts, relabelled, upheld = [], [], []
    for identity, _, spam, origin, taught, margin in latest.values():
        known = stored.get(identity)
        entry = Entry(known.id if known else next_id + len(added), identity, spam, taught or now, margin, True, origin)
        if known is None:
            if first_excerpts[identity]:
                added.append(entry)
                excerpts.append(first_excerpts[identity])
        elif origin.is_inferred and (known.spam or not known.origin.is_inferred):
            continue  # A person's word stands. And a text that lies in Junk is spam, even if a copy was kept.
        elif known.spam != spam:
            relabelled.append(entry)
            session.count(known.spam, -1)
        elif known.origin.is_inferred and not origin.is_inferred:
            upheld.append(known._replace(origin=origin) if origin == Origin.SORTED else confirmed(known))
    session.queries.update_lessons(relabelled + upheld)
    if changed := added + relabelled:
        session.queries.add_lessons(added, excerpts)
        spam_count = sum(entry.spam for entry in changed)
        session.count(True, spam_count)
        session.count(False, len(changed) - spam_count)
        last = max(session.manifest.last_lesson or 0, *(entry.taught for entry in changed))
        session.manifest = session.manifest._replace(next_id=next_id + len(added), last_lesson=last)
    training = Training(len(added), len(relabelled), len(batch) - len(changed))
    return training, {entry.identity: entry.spam for entry in changed}


def _publish(session: Session, solver: BulkSolver, solved: HeldOut, unrecorded: int, started: Manifest) -> None:
    """Store the solver's model, and the margins of all but the first `unrecorded` lessons."""
    queries = session.queries
    if session.manifest.revision != started.revision:
        _merge(session, solver, started.next_id)
    margins = [None if place < unrecorded else margin for place, margin in enumerate(solved.margins.tolist())]
    queries.mark_solved(zip(solved.ids.tolist(), solved.spam.tolist(), margins, strict=True))
    session.replace_model(Model(models.at_rest(solver.dense, queries.owner), solver.support()))
    session.recalibrate()


def _merge(session: Session, solver: BulkSolver, first_unseen: int) -> None:
    """Bring the solver up to date with what other processes have taught and forgotten while it ran."""
    queries, held = session.queries, set(lessons_of(solver.keys).tolist())
    provisional = [-lesson.id for lesson in queries.deliveries.provisional()]
    solver.drop(held.difference((entry.id for entry in queries.entries(list(held))), provisional))
    since = [entry.id for entry in queries.entries_from(first_unseen, MAX_SUPPORT) if not entry.pending]
    unseen = {*keys_of(since + provisional), *session.model.support}.difference(solver.keys.tolist())
    solver.take(fetch(queries, unseen), session.model.support)
    solver.improve(TOLERANCE, _MERGE_SWEEPS)


def _labelled(queries: Queries, *, pending_only: bool) -> np.ndarray:
    """An (id, spam) row for each lesson."""
    rows = queries.labelled_ids(pending_only=pending_only)
    return np.fromiter(itertools.chain.from_iterable(rows), np.int64).reshape(-1, 2)
