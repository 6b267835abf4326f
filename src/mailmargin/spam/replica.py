"""A process's copy of one owner's filter, kept in step with the store, and the transactions that change it."""

import logging
import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from mailmargin.spam import senders
from mailmargin.spam.learning import model as models
from mailmargin.spam.learning.model import Model, StaleWeights
from mailmargin.spam.learning.teaching import Session
from mailmargin.spam.results import Settings
from mailmargin.spam.settings import SETTINGS, stored_settings
from mailmargin.spam.store import Store
from mailmargin.spam.store.ledger import Account, Ledger, new_token
from mailmargin.support.errors import InputError

MAX_FACT_NAME_BYTES, MAX_FACT_LENGTH = 1500, 50_000
_NEVER, _UNCHECKED = object(), object()


class State(NamedTuple):
    account: Account
    model: Model
    facts: Mapping[str, dict[str, str]]  # The kinds that a verdict depends on.

    @property
    def settings(self) -> Settings:
        return stored_settings(self.facts.get(SETTINGS, {}))

    @property
    def nbytes(self) -> int:
        return self.model.nbytes + 150 * sum(map(len, self.facts.values()))


NOTHING = State(Account(), models.EMPTY, {})


class Replica:
    """`main` is the replica of the main model, when the owner is a user."""

    def __init__(self, store: Store, owner: str, main: "Replica | None" = None) -> None:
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
    def reading(self) -> Iterator[Ledger]:
        with self.store.reading() as connection:
            yield Ledger(connection, self.owner)

    @contextmanager
    def session(self, *, with_model: bool = True) -> Iterator[Session]:
        """A write transaction. A block that will replace the model, or has no use for it, need not load it."""
        main = self.main_state()
        if with_model:
            self.current()
        with self._writing, self.store.writing(self.owner) as connection:
            ledger = Ledger(connection, self.owner)
            before = _caught_up(ledger, self.state) if with_model else NOTHING._replace(account=ledger.account())
            session = Session(ledger, before.account, before.model, main.model, main.account.lessons)
            yield session
            if session.account == before.account:
                return
            account = ledger.save_account(session.account)
            facts = before.facts if with_model and account.facts == before.account.facts else _read_facts(ledger)
        if with_model or account.snapshot != before.account.snapshot:
            with self._loading:
                self._adopt(State(account, session.model, facts), _UNCHECKED)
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
        main_lessons = self.main_state().account.lessons
        with self._loading, self.reading() as ledger:
            state = _caught_up(ledger, self.state)
            if _is_outgrown(state, main_lessons):
                raise StaleWeights
            self._adopt(state, token)

    def _repair(self, token: Hashable) -> None:
        from mailmargin.spam.bulk import rebuild

        with self._writing:
            try:
                self._catch_up(token)  # Another thread may have repaired it meanwhile.
            except StaleWeights:
                logging.getLogger("mailmargin").info("The stored weights are out of date; solving from the lessons.")
                rebuild(self)
                self._catch_up(token)

    def _adopt(self, state: State, token: Hashable) -> None:
        if state is not self.state:
            self.state, self.derived = state, WeakKeyDictionary()
        self.seen = token


def _caught_up(ledger: Ledger, state: State) -> State:
    account = ledger.account()
    if account.revision == state.account.revision:
        return state
    facts = state.facts if account.facts == state.account.facts else _read_facts(ledger)
    return State(account, models.load(ledger, account, state.account, state.model), facts)


def _is_outgrown(state: State, main_lessons: int) -> bool:
    """Whether a user's weights correct a main model that has since halved or doubled."""
    then, now = state.account.main_lessons, main_lessons
    return state.account.leans and bool(state.model.support) and (now > 2 * then or then > 2 * now)


def _read_facts(ledger: Ledger) -> dict[str, dict[str, str]]:
    return {kind: ledger.facts(kind) for kind in (SETTINGS, *senders.KINDS)}


def check_fact(kind: str, name: str, value: str) -> None:
    """Refuse what one of the databases could not hold, or an export could not carry."""
    if (
        len(f"{kind}{name}".encode()) > MAX_FACT_NAME_BYTES
        or len(value) > MAX_FACT_LENGTH
        or "\0" in kind + name + value
    ):
        raise InputError(f"Cannot store {name[:40]!r}: it is too long, or is not text.")


class Facts:
    """Named strings that are kept, exported and deleted with an owner's lessons: accepted senders, for one."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica

    def read(self, kind: str) -> dict[str, str]:
        with self._replica.reading() as ledger:
            return ledger.facts(kind)

    def write(self, kind: str, facts: Mapping[str, str]) -> None:
        for name, value in facts.items():
            check_fact(kind, name, value)
        with self._changing() as ledger:
            ledger.write_facts(kind, facts)

    def delete(self, kind: str, names: Iterable[str]) -> None:
        with self._changing() as ledger:
            ledger.delete_facts(kind, names)

    @contextmanager
    def _changing(self) -> Iterator[Ledger]:
        with self._replica.session(with_model=False) as session:
            yield session.ledger
            session.account = session.account._replace(facts=new_token())
