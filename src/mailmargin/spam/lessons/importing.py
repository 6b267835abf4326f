"""Taking in an export. It only adds: no lesson, label, sender or setting that the importer has is changed or lost."""

import itertools
import logging
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence

from mailmargin.spam.lessons import bulk, provisional, retention
from mailmargin.spam.lessons.export_file import Fact, Item, Logged, read_items
from mailmargin.spam.lessons.fact_kinds import ACCEPTED, BLOCKED, QUORUM, TEACHERS
from mailmargin.spam.lessons.facts import Facts
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.lessons.session import Session
from mailmargin.spam.lessons.settings import DAY_SECONDS, SETTINGS
from mailmargin.spam.meaning.choice import MEANING
from mailmargin.spam.results import Training
from mailmargin.spam.store import site_queries
from mailmargin.spam.store.queries import MAIN, manifests
from mailmargin.spam.store.site_queries import PooledRow
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath
from mailmargin.support.text import count

_LESSONS_AT_ONCE = 1000  # Looked up together, to see which the importer has.
_OPPOSITE_LISTS = {ACCEPTED: BLOCKED, BLOCKED: ACCEPTED}

log = logging.getLogger("mailmargin")


class _Part:
    """One owner's part of a file. Going through `new_lessons` sorts out the rest."""

    def __init__(self, replica: Replica, items: Iterable[Item | None]) -> None:
        self.replica = replica
        self._items = items
        self.facts: dict[str, dict[str, str]] = {}
        self.deliveries: deque[Logged] = deque(maxlen=provisional.MAX_ROWS)
        self.backings: list[PooledRow] = []  # Of lessons that the importer lacks, since its own are not the pool's.
        self.has_record = False
        self.known = 0
        self.left_out: Counter[str] = Counter()  # By the reason.

    def new_lessons(self) -> Iterator[bulk.NewLesson]:
        days = retention.limits(self.replica).keep_days
        oldest = time.time() - days * DAY_SECONDS if days else 0
        lessons = self._lessons()
        while batch := list(itertools.islice(lessons, _LESSONS_AT_ONCE)):
            with self.replica.reading() as queries:
                stored = queries.find([lesson.identity for lesson in batch])
            for lesson in batch:
                if lesson.identity in stored:
                    self.known += 1
                elif lesson.taught is not None and lesson.taught < oldest:
                    self.left_out["older than this filter keeps lessons"] += 1
                else:
                    self.has_record |= lesson.margin is not None
                    yield lesson

    def _lessons(self) -> Iterator[bulk.NewLesson]:
        for item in self._items:
            if item is None:
                self.left_out["damaged"] += 1
            elif isinstance(item, Fact):
                self.facts.setdefault(item.kind, {})[item.name] = item.value
            elif isinstance(item, Logged):
                self.deliveries.append(item)
            elif isinstance(item, PooledRow):
                with self.replica.reading() as queries:
                    if queries.owner == MAIN and queries.entry(item.identity) is None:
                        self.backings.append(item)
            else:
                yield item


def import_lessons(own: Replica, path: StrPath) -> Training:
    """The whole file is checked before any of it is taken in. What is left out is logged."""
    for part in _parts(own, path):
        _check_room(part, path)
    with own.store.reading() as connection:
        in_use = set(manifests(connection))
    total = Training()
    left_out: Counter[str] = Counter()
    for part in _parts(own, path):
        # The main model's settings reach every user, so they are taken only into a store that has nothing.
        is_new = not in_use if part.replica.owner == MAIN else part.replica.owner not in in_use
        total = total.plus(_take(part, with_settings=is_new))
        left_out += part.left_out
    for reason, rows in left_out.items():
        log.warning("Left out %s of the file: %s.", count(rows, "row"), reason)
    return total


def _parts(own: Replica, path: StrPath) -> Iterator[_Part]:
    for owner, pairs in itertools.groupby(progress.track(read_items(path), "Reading"), key=lambda pair: pair[0]):
        if owner is not None and own.main is not None:
            raise InputError(f"{path} holds every user's lessons. Import it without naming a user.")
        yield _Part(own if owner is None else own.of_owner(owner), (item for _, item in pairs))


def _check_room(part: _Part, path: StrPath) -> None:
    needed = sum(1 for _ in part.new_lessons()) + part.replica.current().manifest.lessons
    limit = retention.limits(part.replica).keep_lessons
    if limit is not None and needed > limit:
        raise InputError(
            f"With {path} there would be {needed:,} lessons, and this filter keeps {limit:,}, so its own would go. "
            "Nothing was imported. Raise the limit with `mailmargin spam settings --keep-lessons`."
        )


def _take_vectors(session: Session, imported: Sequence[Logged]) -> None:
    stored = session.queries.deliveries.find([each.delivery.identity for each in imported])
    for each in imported:
        session.meaning.add(each.sentence_model, {-stored[each.delivery.identity].id: each.vector})


def _take_backings(replica: Replica, backings: Sequence[PooledRow]) -> None:
    with replica.session(with_model=False) as session:
        stored = session.queries.find([backing.identity for backing in backings])
        site_queries.add_pooled_rows(session.queries.connection, (row for row in backings if row.identity in stored))


def _leave_out_settings(part: _Part) -> None:
    facts = Facts(part.replica)
    if settings := part.facts.pop(SETTINGS, None):
        own_settings = facts.read(SETTINGS)
        if unused := sum(value != own_settings.get(name, "null") for name, value in settings.items()):
            part.left_out["settings, since this filter keeps its own"] += unused
    if part.facts.pop(MEANING, {}) not in ({}, facts.read(MEANING)):
        part.left_out["its sentence model, since this filter keeps its own choice"] += 1
    for kind in (QUORUM, TEACHERS):
        if part.facts.pop(kind, {}).items() - facts.read(kind).items():
            part.left_out["its pooling, since this filter keeps its own choice"] += 1


def _take_facts(part: _Part) -> None:
    facts = Facts(part.replica)
    for kind, named in part.facts.items():
        present = facts.read(kind)
        if kind in _OPPOSITE_LISTS:
            present |= facts.read(_OPPOSITE_LISTS[kind])
        facts.write(kind, {name: value for name, value in named.items() if name not in present})


def _take(part: _Part, *, with_settings: bool) -> Training:
    replica = part.replica
    training = bulk.store_lessons(replica, part.new_lessons())
    if part.backings:
        _take_backings(replica, part.backings)
    if not with_settings:
        _leave_out_settings(part)
    _take_facts(part)
    bulk.solve_pending(replica, record=not part.has_record)
    if part.deliveries and replica.current().settings.learn_from_silence:
        with replica.session(with_model=False) as session:
            provisional.import_deliveries(session, [(each.delivery, each.features) for each in part.deliveries])
            _take_vectors(session, [each for each in part.deliveries if each.vector])
        bulk.rebuild(replica, record=False)
    return training.plus(Training(known=part.known))
