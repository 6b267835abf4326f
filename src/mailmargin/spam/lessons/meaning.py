"""Turning meaning on and off, and giving the second view the lessons that came in bulk or before it."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from mailmargin.spam.learning.bulk_solver import blocks_of
from mailmargin.spam.lessons.facts import Facts
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.meaning.choice import DEFAULT_MODEL, DEFAULT_REVISION, MEANING, MODEL_FACT, Choice, stored_choice
from mailmargin.spam.meaning.encoder import Encoder, ModelTrouble, encoder_in
from mailmargin.spam.meaning.view import read_vectors
from mailmargin.spam.message import read_message
from mailmargin.spam.results import MeaningStatus, Resemblance
from mailmargin.spam.store.queries import Queries, manifests
from mailmargin.support import progress
from mailmargin.support.files import StrPath
from mailmargin.support.threads import Threads

MAX_READ = 10_000  # Lessons of each label. Older ones would cost minutes, and the SVM would not keep them.
NOT_READY = "the lessons are still to be read"
_READ_AT_ONCE = 200  # Lessons, which are stored together. An interrupted run loses no more.
_LEARNED_AT_ONCE = 1000  # Lessons. Keeps each transaction short.


class Meaning:
    """A filter's second view. Turning it on or off acts on the main model and every user."""

    def __init__(self, own: Replica, home: Path) -> None:
        self._own = own
        self._main = own.main or own
        self._home = home

    @property
    def choice(self) -> Choice | None:
        """The sentence model in use; None if meaning is off."""
        return stored_choice(self._main.current().facts.get(MEANING, {}))

    def turn_on(self, model: StrPath | None = None, *, n_jobs: int | None = None) -> None:
        """Install a model, by its name on the Hugging Face hub or from a folder, and read the stored lessons with it.

        With no `model` it keeps the one in use, at the same revision, or else takes the default. So calling it again
        mends a damaged model, or goes on from where it was interrupted.
        """
        from mailmargin.spam.meaning import install

        choice = self.choice
        if model is not None and (choice is None or not choice.revision or str(model) != choice.name):
            choice = install.install(self._home, str(model))
        elif choice is None:
            choice = install.install(self._home, DEFAULT_MODEL, DEFAULT_REVISION)
        elif not install.is_sound(choice.folder(self._home)):
            choice = install.install(self._home, choice.name, choice.revision)
        install.check_extra()
        encoder = self._encoder(choice)
        encoder.recheck()
        encoder.load()
        self.use(choice)
        for replica in progress.track(self._owners(), "Reading each owner's lessons"):
            _catch_up(replica, choice, encoder, n_jobs)
        install.remove_models(self._home, but=choice)

    def use(self, choice: Choice) -> None:
        """Only record the choice of a model that is installed already, as for a new filter in the same home."""
        if choice != self.choice:
            Facts(self._main).write(MEANING, choice.as_facts())

    def turn_off(self) -> None:
        """Erase every vector, and the installed model. The plain filter is then all there is."""
        from mailmargin.spam.meaning.install import remove_models

        if Facts(self._main).read(MEANING):
            Facts(self._main).delete(MEANING, [MODEL_FACT])
        for replica in self._owners():
            with replica.session(with_model=False):
                pass  # Any transaction erases vectors that are not of the model in use.
        remove_models(self._home)

    def catch_up(self, *, everyone: bool = False, afresh: bool = False, n_jobs: int | None = None) -> None:
        """Learn the lessons that the second view lacks. Without a model that works, they are left for `turn_on`."""
        if (choice := self.choice) is None:
            return
        with suppress(ModelTrouble):
            for replica in self._owners() if everyone else [self._own]:
                _catch_up(replica, choice, self._encoder(choice), n_jobs, afresh)

    def read_ahead(self, excerpt: bytes) -> None:
        """Make a coming lesson's vector now, so that the store is not locked while the model loads and runs."""
        if (choice := self.choice) is not None:
            with suppress(ModelTrouble):
                self._encoder(choice).vector(excerpt)

    def erase_delivered(self) -> None:
        """Delete the main model's vectors of delivered mail. Nothing says whose each was, so a user's go only so."""
        with self._main.reading() as queries:
            if not queries.vectors.of_deliveries():
                return
        with self._main.session() as session:
            session.queries.vectors.delete(session.queries.vectors.of_deliveries())

    def status(self) -> MeaningStatus | None:
        """None if meaning is off."""
        if (choice := self.choice) is None:
            return None
        state, trouble = self._own.current(), ""
        is_current = state.manifest.sentence_model == choice.fingerprint
        with self._own.reading() as queries:
            unread = len(_lacking(queries)) if is_current else state.manifest.lessons
        if state.manifest.lessons and not (is_current and state.second_view.is_ready):
            trouble = NOT_READY
        try:
            self._encoder(choice).load()
        except ModelTrouble as error:
            trouble = str(error)
        return MeaningStatus(choice.name, choice.revision or choice.fingerprint, unread, trouble)

    def resembles(self, raw: bytes, count: int = 3) -> list[Resemblance]:
        """This owner's own lessons that are nearest in meaning. There are none if meaning is off or in trouble."""
        from mailmargin.spam.meaning.resemblance import nearest

        if (choice := self.choice) is None:
            return []
        try:
            vector = self._encoder(choice).vector(read_message(raw).excerpt)
        except ModelTrouble:
            return []
        with self._own.reading() as queries:
            return nearest(queries, vector, count) if queries.manifest().sentence_model == choice.fingerprint else []

    def _encoder(self, choice: Choice) -> Encoder:
        return encoder_in(choice.folder(self._home))

    def _owners(self) -> list[Replica]:
        """The main model comes first."""
        with self._main.store.reading() as connection:
            return [self._main.of_owner(owner) for owner in manifests(connection)]


def _catch_up(replica: Replica, choice: Choice, encoder: Encoder, n_jobs: int | None, afresh: bool = False) -> None:
    """The model runs outside any transaction, so that other processes can go on teaching."""
    if not replica.current().manifest.lessons:
        return
    with replica.session(with_model=False) as session:  # Which erases another model's vectors.
        if afresh or not session.meaning.view.is_ready:
            _delete_damaged(session.queries)
        lacking = _lacking(session.queries)
    with Threads(n_jobs) as threads, progress.task("Reading the lessons' meaning", len(lacking)) as bar:
        for first in range(0, len(lacking), _READ_AT_ONCE):
            _read(replica, choice, encoder, threads, lacking[first : first + _READ_AT_ONCE])
            bar.update(first + _READ_AT_ONCE)

    with replica.session(with_model=False) as session:
        unlearned = _unlearned(session.queries)
        was_ready = session.meaning.view.is_ready
        # As when all the spam is taught before any ham. Margins from either side of such a change say nothing of now.
        known_spam, known_ham = (session.queries.vectors.learned_count(spam) for spam in (True, False))
        new_spam = int(unlearned[:, 1].sum())
        if afresh or not was_ready or new_spam > known_spam or len(unlearned) - new_spam > known_ham:
            session.meaning.start_afresh()
            unlearned, known_spam, known_ham = _unlearned(session.queries), 0, 0
        elif not len(unlearned):
            return
    with progress.task("Solving for meaning", len(unlearned)) as bar:
        for ids in blocks_of(unlearned, known_spam + known_ham, _LEARNED_AT_ONCE):
            with replica.session() as session:
                session.meaning.learn(ids.tolist())
            bar.advance(len(ids))
    with replica.session() as session:
        session.meaning.mark_ready(choice.fingerprint)


def _read(replica: Replica, choice: Choice, encoder: Encoder, threads: Threads, ids: list[int]) -> None:
    with replica.reading() as queries:
        excerpts = {id: excerpt for id, _, excerpt in queries.labelled_excerpts(ids)}
    vectors = dict(zip(excerpts, threads.map(encoder.vector, list(excerpts.values())), strict=True))
    with replica.session(with_model=False) as session:
        kept = session.queries.entries(list(vectors))  # Some may have been forgotten meanwhile.
        session.meaning.add(choice.fingerprint, {entry.id: vectors[entry.id].tobytes() for entry in kept})


def _delete_damaged(queries: Queries) -> None:
    ids = queries.vectors.ids()
    for first in range(0, len(ids), _LEARNED_AT_ONCE):
        some = ids[first : first + _LEARNED_AT_ONCE]
        queries.vectors.delete(set(some).difference(read_vectors(queries, some)[0].tolist()))


def _lacking(queries: Queries) -> list[int]:
    return sorted(id for spam in (False, True) for id in queries.vectors.lacking(spam, MAX_READ))


def _unlearned(queries: Queries) -> np.ndarray:
    """An (id, spam) row for each."""
    return np.array(queries.vectors.unlearned(), np.int64).reshape(-1, 2)
