"""A process's copy of one owner's filter, kept in step with the store, and the transactions that change it."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from mailmargin.spam.learning import model as models
from mailmargin.spam.learning.model import Model, StaleWeights
from mailmargin.spam.lessons.chores import Chores
from mailmargin.spam.lessons.fact_kinds import KINDS
from mailmargin.spam.lessons.session import Session
from mailmargin.spam.lessons.settings import SETTINGS, stored_settings
from mailmargin.spam.meaning import view as views
from mailmargin.spam.meaning.choice import MEANING
from mailmargin.spam.meaning.revision import Revision
from mailmargin.spam.meaning.view import NO_VIEW, SecondView
from mailmargin.spam.results import Settings, StoreError
from mailmargin.spam.store import MemoryStore, Store
from mailmargin.spam.store.base import DamagedStore
from mailmargin.spam.store.queries import MAIN, Manifest, Queries, manifests

# How far the main model's number of lessons may move before a user's weights are fitted to it again, or not even used.
_OUTGROWN = 2
_FAR_OUTGROWN = 4

# In place of a store's token.
_NEVER = object()  # Nothing has been loaded.
_UNCHECKED = object()  # The state is our own last write, and others may have written since.


class State(NamedTuple):
    manifest: Manifest
    model: Model
    facts: Mapping[str, dict[str, str]]  # The kinds that a verdict depends on.
    second_view: SecondView = NO_VIEW

    @property
    def settings(self) -> Settings:
        return stored_settings(self.facts.get(SETTINGS, {}))

    @property
    def nbytes(self) -> int:
        return self.model.nbytes + self.second_view.nbytes + 150 * sum(map(len, self.facts.values()))


NOTHING = State(Manifest(), models.EMPTY, {})


class Replica:
    """`rebuild` solves afresh when the stored weights are unusable. A user's `main` is the main model's replica.

    `home` is where the sentence model lies, if there is one.
    """

    def __init__(
        self,
        store: Store,
        owner: str,
        rebuild: Callable[["Replica"], None],
        main: "Replica | None" = None,
        home: Path | None = None,
    ) -> None:
        self._home = home
        self._rebuild = rebuild
        self.store, self.owner, self.main = store, owner, main
        self.state = NOTHING
        self.seen: Hashable = _NEVER  # The store's token when `state` was last checked.
        # What others have made from `state`. It is kept here so that an idle user cannot hold an old model in memory.
        self.derived: WeakKeyDictionary[object, Any] = WeakKeyDictionary()
        self.chores: Chores = Chores(store) if main is None else main.chores
        self.next_age_check = 0.0  # On the monotonic clock; see retention.py.
        self._is_stand_in = False  # Whether `state` only stands in for stored weights that cannot be used.
        self._loading = threading.Lock()
        self._writing = threading.RLock()

    def of_owner(self, owner: str) -> "Replica":
        """Of the main replica: itself, or a new one for a user."""
        return self if owner == self.owner else Replica(self.store, owner, self._rebuild, self, self._home)

    @property
    def is_loaded(self) -> bool:
        return self.seen is not _NEVER

    def current(self) -> State:
        """The state as of now. While stored weights are being solved again, it is the last that this process had."""
        token = self.store.changes()
        if token == self.seen:
            return self.state
        try:
            self._catch_up(token)
        except (StaleWeights, DamagedStore):
            if not self.state.model.support:
                self._repair_or_stand_in(token)
                return self.state
            self._is_stand_in = True
            self.seen = token
        if self._is_outgrown(self.state, _FAR_OUTGROWN):
            # Weights that were fitted to quite another main model could junk good mail. That model alone is safer.
            with self._loading:
                self._adopt(self.state._replace(model=models.EMPTY), token)
                self._is_stand_in = True
        if self._is_stand_in or self._is_outgrown(self.state):
            self.chores.start(self._repair)
        return self.state

    def check_store(self) -> None:
        """Raise if the store cannot be read, which `current` may gloss over."""
        self.current()
        if self._is_stand_in:
            with self.reading() as queries:
                queries.manifest()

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
            if self._is_stand_in:
                self._repair()
        with self._writing, self.store.writing(self.owner) as connection:
            queries = Queries(connection, self.owner)
            before = _caught_up(queries, self.state) if with_model else NOTHING._replace(manifest=queries.manifest())
            known = before if with_model else self.state
            meaning = Revision(queries, before.manifest, known.manifest, known.second_view, self._home)
            session = Session(queries, before.manifest, before.model, main.model, main.manifest.lessons, meaning)
            yield session
            session.manifest = meaning.finish(session.manifest)
            if session.manifest == before.manifest:
                return
            manifest = queries.save_manifest(session.manifest)
            facts = before.facts if with_model and manifest.facts == before.manifest.facts else _read_facts(queries)
        if with_model or manifest.snapshot != before.manifest.snapshot:
            with self._loading:
                self._adopt(State(manifest, session.model, facts, meaning.view), _UNCHECKED)
        if session.erased:
            self.store.erase_deleted()

    def refit_users(self) -> None:
        """Of the main replica, after a bulk change: solve again for the users whom it has left behind."""
        main_lessons = self.current().manifest.lessons
        with self.store.reading() as connection:
            stored = manifests(connection)
        for owner, manifest in stored.items():
            if owner != MAIN and manifest.lessons and _has_drifted(manifest, main_lessons, _OUTGROWN):
                self.of_owner(owner)._repair()

    def _catch_up(self, token: Hashable) -> None:
        with self._loading, self.reading() as queries:
            self._adopt(_caught_up(queries, NOTHING if self._is_stand_in else self.state), token)

    def _is_outgrown(self, state: State, factor: int = _OUTGROWN) -> bool:
        main_lessons = self.main_state().manifest.lessons
        return bool(state.model.support) and _has_drifted(state.manifest, main_lessons, factor)

    def _repair(self) -> None:
        """Solve again and store the weights, unless another thread or process has done so meanwhile."""
        try:
            with self.reading() as queries:  # Not adopted, or verdicts would come from weights that were set aside.
                stored = _caught_up(queries, NOTHING if self._is_stand_in else self.state)
            if not self._is_outgrown(stored):
                self._catch_up(self.store.changes())
                return
        except StaleWeights:
            logging.getLogger("mailmargin").info("The stored weights are out of date; solving from the lessons.")
        except DamagedStore:
            if not self.store.discard_damaged_weights():
                raise
        self._rebuild(self)
        self._catch_up(self.store.changes())

    def _repair_or_stand_in(self, token: Hashable) -> None:
        """With nothing to answer from, a reader must wait. One process solves, and the others load its result."""
        self.main_state()  # First, since its own repair could not have the turn that this one holds.
        try:
            with self.store.upkeep_turn(wait=True):
                self._repair()
        except StoreError as error:
            if isinstance(self.store, MemoryStore):
                raise
            state = self._solved_in_memory()
            logging.getLogger("mailmargin").warning("The weights were solved again, but not stored. %s", error)
            with self._loading:
                self._adopt(state, token)
                self._is_stand_in = True

    def _solved_in_memory(self) -> State:
        with closing(MemoryStore()) as memory:
            with self.store.reading() as source, memory.writing_all() as target:
                for owner in {MAIN, self.owner}:
                    Queries(source, owner).copy_to(target)
            return Replica(memory, MAIN, self._rebuild).of_owner(self.owner).current()

    def _adopt(self, state: State, token: Hashable) -> None:
        if state is not self.state:
            self.state = state
            self.derived = WeakKeyDictionary()
        self._is_stand_in = False
        self.seen = token


def _caught_up(queries: Queries, state: State) -> State:
    manifest = queries.manifest()
    if manifest.revision == state.manifest.revision:
        return state
    facts = state.facts if manifest.facts == state.manifest.facts else _read_facts(queries)
    model = models.load(queries, manifest, state.manifest, state.model)
    return State(manifest, model, facts, views.load(queries, manifest, state.manifest, state.second_view))


def _has_drifted(manifest: Manifest, main_lessons: int, factor: int) -> bool:
    """Whether a user's weights correct a main model that has since grown or shrunk by more than `factor`."""
    smaller, larger = sorted((manifest.main_lessons, main_lessons))
    return manifest.leans and larger > factor * smaller


def _read_facts(queries: Queries) -> dict[str, dict[str, str]]:
    return {kind: queries.facts(kind) for kind in (SETTINGS, MEANING, *KINDS)}
