"""The spam filter: one owner's lessons and the verdicts that follow from them."""

import itertools
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self, overload

from mailmargin.spam.learning.record import RECORD_WINDOW
from mailmargin.spam.lessons import bulk, provisional, retention, teaching
from mailmargin.spam.lessons.delivery_queue import DeliveryQueue
from mailmargin.spam.lessons.facts import Facts
from mailmargin.spam.lessons.meaning import Meaning
from mailmargin.spam.lessons.pooling import Pool
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.lessons.settings import SETTINGS, checked_settings
from mailmargin.spam.lessons.undo import Change, Receipt
from mailmargin.spam.message import Message, identity_of, read_message
from mailmargin.spam.results import (
    Explanation,
    Label,
    Prediction,
    Record,
    Ruling,
    Scored,
    Settings,
    Status,
    StoreError,
    Thresholds,
    Training,
    Verdict,
)
from mailmargin.spam.store import MemoryStore, Store, find_home, open_store
from mailmargin.spam.store.queries import MAIN, Origin
from mailmargin.spam.streams import Screen, Source, is_spam, read_lessons, score_messages
from mailmargin.spam.user_names import user_name
from mailmargin.spam.verdicts.judge import Judge
from mailmargin.spam.verdicts.two_views import make_judge
from mailmargin.support.files import StrPath

if TYPE_CHECKING:
    import numpy as np

_REVIEWS = {256, 512, 1024, 2048, 4096}  # The numbers of lessons at which a user may stop leaning on the main model.
_THRESHOLDS = {"ham_threshold", "spam_threshold"}
_ONE_AT_A_TIME = 100  # Up to this many corrections are each pushed until their verdicts change. More are a bulk train.
_ENOUGH_EVIDENCE = 100  # Margins of each label. A filter with fewer learns its thresholds even from mail that it filed.
_ORIGINS = {None: Origin.TAUGHT, True: Origin.SORTED, False: Origin.PICKED}  # By the argument `typical`.


class Filter:
    """Ranks mail by SVM margin, and learns from the messages that it is taught.

    `home` is its folder, `user` chooses that user's model in place of the main one, and `store` is the address of a
    PostgreSQL database to keep lessons in. A filter may be shared by threads, and sees at once what other processes
    teach. Nothing is written to disk before the first lesson.
    """

    def __init__(
        self, home: StrPath | None = None, user: str | None = None, *, store: Store | str | None = None
    ) -> None:
        self.home: Path = find_home(home)
        self.user = None if user is None else user_name(user)
        self._owns_store = not isinstance(store, Store)
        self._owns_deliveries = True
        self._store = store if isinstance(store, Store) else open_store(self.home, store)
        self._bind(Replica(self._store, MAIN, bulk.rebuild, home=self.home), DeliveryQueue(self._store))

    @classmethod
    def in_memory(cls, home: StrPath | None = None) -> Self:
        """An empty filter that leaves no trace. `home` is only where it would keep a sentence model."""
        spam_filter = cls(home, store=MemoryStore())
        spam_filter._owns_store = True
        return spam_filter

    def for_user(self, user: str) -> "Filter":
        """That user's filter. It shares this one's store and main model, and needs no closing."""
        other = Filter(self.home, user, store=self._store)
        other._bind(self._main, self.deliveries)
        other._owns_deliveries = False
        return other

    def copy_in_memory(self) -> "Filter":
        """A filter that gives the same verdicts, and whose further lessons leave no trace."""
        copy = Filter(self.home, self.user, store=MemoryStore())
        copy._owns_store = True
        for replica in {self._main, self._own}:
            with replica.reading() as queries, copy._store.writing(replica.owner) as connection:
                queries.copy_to(connection)
        return copy

    def close(self) -> None:
        if self._owns_deliveries:
            self.deliveries.close()
            self._main.chores.finish()
        if self._owns_store:
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    # Verdicts

    def classify(self, raw: bytes) -> Verdict:
        """Score a message, and leave no trace of it."""
        return self.judge().classify(read_message(raw))

    def deliver(self, raw: bytes) -> Verdict:
        """Score a message, and count it as delivered: unless someone corrects it, it may become a provisional lesson.

        That is written in the background, so it neither waits for the store nor fails with it. Only a caller that
        replays mail faster than it can be learned, at about a thousand messages a second, is held to that pace.
        """
        self.deliveries.keep_pace()
        return self.judge().deliver(read_message(raw))

    @overload
    def classify_many(self, messages: Iterable[bytes], *, n_jobs: int | None = 1) -> Iterator[Scored]: ...
    @overload
    def classify_many(self, messages: Iterable[Source], *, n_jobs: int | None = 1) -> Iterator[Scored | OSError]: ...
    def classify_many(self, messages: Iterable[Source], *, n_jobs: int | None = 1) -> Iterator[Scored | OSError]:
        """Score a stream of messages, in order and in bounded memory, all by the model as it is now.

        A message is bytes, or has a `read()` that gives them; if that fails, its error takes the result's place.
        `n_jobs` is the number of processes to fork, None being one for each core.
        """
        return score_messages(self.judge(), messages, n_jobs)

    def margins(self, excerpts: Sequence[bytes]) -> "np.ndarray":
        """The margins of messages whose `excerpt` was kept, with no parsing."""
        return self.judge().ready_for().margins(excerpts)

    def ruling(self, message: Message) -> Ruling | None:
        """What a rule, such as an accepted or blocked sender, says of the message, if one does."""
        return self.judge().ruling(message)

    def verdict(self, margin: float, ruling: Ruling | None = None) -> Verdict:
        return self.judge().ready_for().verdict(float(margin), ruling)

    def explain(self, raw: bytes) -> Explanation:
        from mailmargin.spam.verdicts.explaining import explain

        return explain(self.judge(), read_message(raw))

    def judge(self) -> Judge:
        """The filter as it is now, as an object that later lessons do not change and that never reads the store.

        While the store is out of reach, a filter that has been loaded answers as it last stood.
        """
        try:
            if self._own is not self._main:
                self._main.current()
            self._own.current()
            retention.expire_when_due(self._main)
            self._cut_off = False
        except StoreError as error:
            if not self._main.is_loaded:
                raise
            if not self._cut_off:
                logging.getLogger("mailmargin").warning("Answering from the loaded model. %s", error)
            self._cut_off = True
        return self._judge_as_loaded()

    def judge_if_ready(self) -> Judge | None:
        """`judge`, or None if that would have to wait for the store."""
        try:
            if not self._own.seen == self._main.seen == self._store.changes():
                return None
        except StoreError:
            if not self._main.is_loaded:
                return None
        return self._judge_as_loaded()

    # Lessons

    def learn(self, raw: bytes, label: Label, *, typical: bool | None = None) -> bool:
        """Correct one message. Returns False if it was known by that label already, and is judged so.

        Corrections stay out of the record, unless the filter is evidently being taught all mail, right or wrong.
        `typical=True` says that the message was picked at random, and False that it was picked for being hard.
        """
        message = read_message(raw)
        return self._teach(message.identity, message.excerpt, label, typical)

    def learn_many(self, lessons: Iterable[tuple[bytes, Label]], *, n_jobs: int | None = 1) -> Training:
        """Correct a stream of (message, label): a few as by `learn`, and many in bulk."""
        remaining = iter(lessons)
        first = list(itertools.islice(remaining, _ONE_AT_A_TIME + 1))
        if len(first) > _ONE_AT_A_TIME:
            return self._train(itertools.chain(first, remaining), Origin.TAUGHT, n_jobs)
        total = Training()
        for raw, label in first:
            before = self.taught(raw)
            if not self.learn(raw, label):
                total = total.plus(Training(known=1))
            else:
                total = total.plus(Training(added=1) if before in (None, label) else Training(relabelled=1))
        return total

    def forget(self, raw: bytes) -> bool:
        """Take back a lesson and erase its text. Returns False if the message was never taught."""
        return self._forget(identity_of(raw))

    def relabel(
        self, identity: bytes, excerpt: bytes, label: Label | None, *, typical: bool | None = None
    ) -> Receipt | None:
        """`learn`, or with no label `forget`, in a way that can be undone. Returns None if nothing changed."""
        changes: list[Change] = []
        if label is None:
            changed = self._forget(identity, changes)
        else:
            changed = self._teach(identity, excerpt, label, typical, changes)
        return Receipt(changes[0], changes[1] if len(changes) > 1 else None) if changed else None

    def undo(self, *receipts: Receipt) -> bool:
        """Take back what `relabel` did, given its receipts in order.

        Returns False, and changes nothing, if anyone has since relabelled or forgotten one of those messages.
        """
        undone = teaching.undo(self._own, receipts)
        self.pool.withdraw_unbacked(self.user)
        return undone

    def train(
        self, lessons: Iterable[tuple[Source, Label]], *, n_jobs: int | None = 1, screen: Screen = iter
    ) -> Training:
        """Teach sorted mail: a stream of (message, label), each label's oldest first, as for `classify_many`.

        `screen` is given the lessons once they are read, and passes on those to keep.
        """
        return self._train(lessons, Origin.SORTED, n_jobs, screen)

    def infer(self, lessons: Iterable[tuple[Source, Label]], *, n_jobs: int | None = 1) -> Training:
        """`train`, for labels that come only from where mail lies. They never replace one that a person gave."""
        has_filed = self.judge().calibration.evidence >= _ENOUGH_EVIDENCE and teaching.has_delivered(self._own)
        return self._train(lessons, Origin.WATCHED if has_filed else Origin.INFERRED, n_jobs)

    def forget_inferred(self, identities: Iterable[bytes]) -> int:
        """Take back those of these messages' lessons that came from `infer`. Returns how many there were."""
        if not (wanted := list(identities)) or not self._own.current().manifest.lessons:
            return 0
        with self._own.session() as session:
            return session.forget_inferred(wanted)

    def rebuild(self) -> None:
        """Solve again from the lessons alone, to convergence."""
        bulk.rebuild(self._own)
        retention.apply_limits(self._own)
        self.meaning.catch_up(afresh=True)

    def taught(self, raw: bytes) -> Label | None:
        return self._label(identity_of(raw))

    def taught_labels(self) -> dict[bytes, Label]:
        """The label of every lesson, by its message's `identity`."""
        with self._own.reading() as queries:
            return {identity: "spam" if spam else "ham" for identity, spam in queries.labels().items()}

    def inferred_identities(self) -> set[bytes]:
        """Of the lessons that came from `infer`, and that no person has confirmed."""
        with self._own.reading() as queries:
            return queries.inferred_identities()

    def export_lessons(self, path: StrPath, *, all_users: bool = False) -> int:
        """Write the lessons, senders and settings to a file that only its owner can read. Returns the lesson count."""
        from mailmargin.spam.lessons.exporting import export_lessons

        self.expire()
        return export_lessons(self._store, None if all_users else self._own.owner, path)

    def import_lessons(self, path: StrPath) -> Training:
        """Add what `export_lessons` wrote. A file of all users gives each their own."""
        from mailmargin.spam.lessons.importing import import_lessons

        training = import_lessons(self._own, path)
        self.meaning.catch_up(everyone=self.user is None)
        return training

    # State

    @property
    def thresholds(self) -> Thresholds:
        return self.judge().ready_for().thresholds

    @property
    def revision(self) -> str:
        """Changes whenever a verdict might."""
        judge = self.judge()
        return judge.own.manifest.revision + (judge.main.manifest.revision if judge.main else "") + judge.trouble

    @property
    def is_stored(self) -> bool:
        """Whether it has lessons, senders or settings of its own. A user with none is answered by the main model."""
        with self._own.reading() as queries:
            return bool(queries.manifest().revision)

    @property
    def nbytes(self) -> int:
        """About how much memory its own model and senders take; 0 if it has none."""
        return self._own.state.nbytes

    @property
    def settings(self) -> Settings:
        return self._own.current().settings

    def configure(self, **changes: float | bool | None) -> Settings:
        """Change fields of `settings`. A lower retention limit forgets the oldest lessons at once."""
        settings = checked_settings(self.settings._asdict() | changes)
        written = {*changes, *_THRESHOLDS} if changes.keys() & _THRESHOLDS else changes  # Never half of a pair.
        self.facts.write(SETTINGS, {name: json.dumps(getattr(settings, name)) for name in written})
        if changes.keys() & {"learn_from_silence", "keep_days"}:
            with self._own.session() as session:
                if settings.learn_from_silence:
                    provisional.learn_from_silence(session, settings)
                else:
                    provisional.erase(session)
        retention.apply_limits(self._own)
        if self.user is None and changes.keys() & {"keep_days", "keep_lessons"}:
            retention.apply_to_users(self._main)
        return settings

    def expire(self) -> None:
        """Forget every owner's lessons that are older than they may be. A store in trouble is left for later."""
        with suppress(StoreError):
            retention.expire_by_age(self._main)

    def status(self) -> Status:
        from mailmargin.spam.verdicts.status import report

        self._own.check_store()  # A status must not hide that the store is out of reach.
        self.expire()
        return report(self.judge().ready_for(), self._own)

    def predict(self, thresholds: Thresholds) -> Prediction | None:
        """What `status` would predict at other thresholds."""
        from mailmargin.spam.verdicts.status import predict_at

        return predict_at(self.judge().ready_for(), self._own, thresholds)

    def why_unfit_to_move(self) -> str | None:
        """Why its verdicts should not yet be trusted to move mail to Junk; None if they can be."""
        from mailmargin.spam.verdicts.status import why_unfit_to_move

        return why_unfit_to_move(self.judge(), self.status())

    def record(self, limit: int = RECORD_WINDOW) -> Record:
        judge = self.judge().ready_for()
        with self._own.reading() as queries:
            return judge.evidence(queries, limit).record

    def _teach(
        self, identity: bytes, excerpt: bytes, label: Label, typical: bool | None, changes: list[Change] | None = None
    ) -> bool:
        spam = is_spam(label)
        self.meaning.read_ahead(excerpt)
        thresholds = self.judge().plain_thresholds(excerpt)
        changed = teaching.teach(self._own, identity, excerpt, spam, _ORIGINS[typical], thresholds, changes)
        if changed:
            retention.apply_limits(self._own)
            if self._own.state.manifest.lessons in _REVIEWS and bulk.should_stand_alone(self._own):
                bulk.rebuild(self._own, leans=False)
        if self.user is None:
            self.pool.disown(identity)
        elif not typical:
            self.pool.offer(self.user, identity, excerpt, spam, thresholds)
        return changed

    def _forget(self, identity: bytes, changes: list[Change] | None = None) -> bool:
        forgotten = teaching.forget(self._own, identity, changes)
        if self.user is None:
            self.pool.disown(identity)
        else:
            self.pool.withdraw_unbacked(self.user)
        return forgotten

    def _train(
        self, lessons: Iterable[tuple[Source, Label]], origin: Origin, n_jobs: int | None, screen: Screen = iter
    ) -> Training:
        training = bulk.store_lessons(self._own, screen(read_lessons(lessons, origin, n_jobs)))
        bulk.solve_pending(self._own)
        retention.apply_limits(self._own)
        self.meaning.catch_up(n_jobs=n_jobs)
        if self.user is None:
            self._main.refit_users()
        if training.relabelled:
            self.pool.withdraw_unbacked(self.user)
        return training

    def _bind(self, main: Replica, deliveries: DeliveryQueue) -> None:
        self._main = main
        self._own = main if self.user is None else main.of_owner(self.user)
        self._cut_off = False
        self.facts = Facts(self._own)
        self.meaning = Meaning(self._own, self.home)
        self.pool = Pool(main)
        self.deliveries = deliveries

    def _judge_as_loaded(self) -> Judge:
        judges = self._main.derived
        judge, own, main = judges.get(self), self._own.state, None if self._own is self._main else self._main.state
        if judge is None or judge.own is not own or judge.main is not main:
            note = partial(self.deliveries.note, self._own)
            count = partial(self.deliveries.count, self._own.owner)
            judge = judges[self] = make_judge(own, main, self.user, note, count, self.home)
        return judge.in_force()

    def _label(self, identity: bytes) -> Label | None:
        with self._own.reading() as queries:
            entry = queries.entry(identity)
        return None if entry is None else "spam" if entry.spam else "ham"
