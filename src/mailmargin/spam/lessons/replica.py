"""A process's copy of one owner's filter, kept in step with the store, and the transactions that change it."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from mailmargin.spam.learning import model as models
from mailmargin.spam.learning.model import Model, StaleWeights
from mailmargin.spam.lessons.fact_kinds import KINDS
from mailmargin.spam.lessons.session import Session
from mailmargin.spam.lessons.settings import SETTINGS, stored_settings
from mailmargin.spam.results import Settings
from mailmargin.spam.store import Store
from mailmargin.spam.store.queries import Manifest, Queries

_NEVER, _UNCHECKED = object(), object()


class State(NamedTuple):
    manifest: Manifest
    model: Model
    facts: Mapping[str, dict[str, str]]  # The kinds that a verdict depends on.

    @property
    def settings(self) -> Settings:
        return stored_settings(self.facts.get(SETTINGS, {}))

    @property
    def nbytes(self) -> int:
        return self.model.nbytes + 150 * sum(map(len, self.facts.values()))


NOTHING = State(Manifest(), models.EMPTY, {})


class Replica:
    """`rebuild` solves afresh when the stored weights are unusable. A user's `main` is the main model's replica."""

    def __init__(
        self, store: Store, owner: str, rebuild: Callable[["Replica"], None], main: "Replica | None" = None
    ) -> None:
        self._rebuild = rebuild
        self.store, self.owner, self.main = store, owner, main
        self.state = NOTHING
        self.seen: Hashable = _NEVER  # The store's token when `state` was last checked.
        # What others have made from `state`. It is kept here so that an idle user cannot hold an old model in memory.
        self.derived: WeakKeyDictionary[object, Any] = WeakKeyDictionary()
        self._loading, self._writing = threading.Lock(), threading.RLock()

    @property
    def is_loaded(self) -> bool:
        return self.seen is not _NEVER

    def current(self) -> State:
        """The state as of now. Weights that are damaged or out of date are solved again."""
        token = self.store.changes()
        if token == self.seen:
            return self.state
        try:
            self._catch_up(token)
        except StaleWeights:
            self._repair(token)
        return self.state

    def main_state(self) -> State:
        """What a user may lean on: NOTHING, unless there is a main model that has learned something."""
        main = NOTHING if self.main is None else self.main.current()
        return main if main.model.support else NOTHING

    @contextmanager
    def reading(self) -> Iterator[Queries]:
        with self.store.reading() as connection:
            yield Queries(connection, self.owner)

    @contextmanager
    def session(self, *, with_model: bool = True) -> Iterator[Session]:
        """A write transaction. A block that will replace the model, or has no use for it, need not load it."""
        main = self.main_state()
        if with_model:
            self.current()
        with self._writing, self.store.writing(self.owner) as connection:
            queries = Queries(connection, self.owner)
            before = _caught_up(queries, self.state) if with_model else NOTHING._replace(manifest=queries.manifest())
            session = Session(queries, before.manifest, before.model, main.model, main.manifest.lessons)
            yield session
            if session.manifest == before.manifest:
                return
            manifest = queries.save_manifest(session.manifest)
            facts = before.facts if with_model and manifest.facts == before.manifest.facts else _read_facts(queries)
        if with_model or manifest.snapshot != before.manifest.snapshot:
            with self._loading:
                self._adopt(State(manifest, session.model, facts), _UNCHECKED)
        if session.erased:
            self.store.erase_deleted()

    def expire(self) -> None:
        """Apply the retention limits."""
        settings = self.current().settings
        more = settings.keep_days is not None or settings.keep_lessons is not None
        while more:
            with self.session() as session:
                more = session.expire(settings)

    def _catch_up(self, token: Hashable) -> None:
        main_lessons = self.main_state().manifest.lessons
        with self._loading, self.reading() as queries:
            state = _caught_up(queries, self.state)
            if _is_outgrown(state, main_lessons):
                raise StaleWeights
            self._adopt(state, token)

    def _repair(self, token: Hashable) -> None:
        with self._writing:
            try:
                self._catch_up(token)  # Another thread may have repaired it meanwhile.
            except StaleWeights:
                logging.getLogger("mailmargin").info("The stored weights are out of date; solving from the lessons.")
                self._rebuild(self)
                self._catch_up(token)

    def _adopt(self, state: State, token: Hashable) -> None:
        if state is not self.state:
            self.state, self.derived = state, WeakKeyDictionary()
        self.seen = token


def _caught_up(queries: Queries, state: State) -> State:
    manifest = queries.manifest()
    if manifest.revision == state.manifest.revision:
        return state
    facts = state.facts if manifest.facts == state.manifest.facts else _read_facts(queries)
    return State(manifest, models.load(queries, manifest, state.manifest, state.model), facts)


def _is_outgrown(state: State, main_lessons: int) -> bool:
    """Whether a user's weights correct a main model that has since halved or doubled."""
    then, now = state.manifest.main_lessons, main_lessons
    return state.manifest.leans and bool(state.model.support) and (now > 2 * then or then > 2 * now)


def _read_facts(queries: Queries) -> dict[str, dict[str, str]]:
    return {kind: queries.facts(kind) for kind in (SETTINGS, *KINDS)}
