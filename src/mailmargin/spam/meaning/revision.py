"""One transaction's changes to an owner's second view. They follow from what it did to the lessons."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mailmargin.spam.learning.thresholds import calibrate
from mailmargin.spam.meaning import view as views
from mailmargin.spam.meaning.choice import MEANING, stored_choice
from mailmargin.spam.meaning.encoder import Encoder, ModelTrouble, encoder_in
from mailmargin.spam.meaning.fitting import joint_evidence, refitted, signs_of
from mailmargin.spam.meaning.view import NO_VIEW, SecondView, joint_margins, read_vectors
from mailmargin.spam.store.delivery_queries import Delivery
from mailmargin.spam.store.queries import Entry, Manifest, Queries, new_token
from mailmargin.spam.store.vector_queries import VectorRow

_MOST_NEW = 100  # Lessons that one transaction may give vectors. More come only in bulk, which has its own way.


class Earlier(NamedTuple):
    """What it takes to undo a change to one message."""

    sentence_model: str
    view: bytes
    rows: list[VectorRow]


class Revision:
    """`view` is that of the `known` manifest. Without a `home` it has no model, and only follows deletions."""

    def __init__(
        self, queries: Queries, manifest: Manifest, known: Manifest, view: SecondView, home: Path | None
    ) -> None:
        self._queries = queries
        self._before = manifest
        self._home = home
        self._choice = stored_choice(queries.of_main().facts(MEANING))
        self._fingerprint = "" if self._choice is None else self._choice.fingerprint
        self.erased = manifest.sentence_model not in ("", self._fingerprint)
        if self.erased:  # Vectors of another model go before one of this model's can join them.
            queries.vectors.delete_all()
        self._stored = NO_VIEW if self.erased else views.load(queries, manifest, known, view)
        self.view = self._stored
        self._unlearned: set[int] = set()
        self._put_back: set[int] = set()  # Lessons that have their vectors and margins again, and may not be support.
        self._must_calibrate = False

    def finish(self, manifest: Manifest) -> Manifest:
        """Bring the view up to date with the lessons, and store it if it has changed."""
        if self._choice is None:
            return manifest._replace(sentence_model="", second_view="")
        if not manifest.revision and not manifest.lessons:  # An owner who has nothing stored must stay so.
            return manifest
        self._read_new_lessons()
        self._queries.vectors.delete_retired()
        provisional = self._queries.vectors.unlearned_provisional() if self.view.is_ready else []
        self._learn([*self._unlearned, *provisional])
        has_seen_every_lesson = not self._before.lessons and manifest.lessons == len(self._unlearned)
        if has_seen_every_lesson and not self.view.is_ready:
            self.view = self.view._replace(is_ready=True)
        if self._must_calibrate or list(self.view.plain_calibration) != list(manifest.calibration):
            calibration = calibrate(joint_evidence(self._queries))
            self.view = self.view._replace(calibration=calibration, plain_calibration=manifest.calibration)
        if self.view is self._stored and manifest.sentence_model == self._fingerprint:
            return manifest
        self._queries.vectors.save_second_view(self.view.to_bytes())
        return manifest._replace(sentence_model=self._fingerprint, second_view=new_token())

    # In bulk

    def add(self, fingerprint: str, vectors: Mapping[int, bytes]) -> None:
        """Store vectors by their ids, unless they are of another model than the filter's."""
        if self._choice is not None and fingerprint == self._fingerprint:
            self._queries.vectors.add(VectorRow(id, None, None, vector) for id, vector in vectors.items())

    def learn(self, ids: Iterable[int]) -> None:
        self._unlearned.update(ids)

    def start_afresh(self) -> None:
        self._queries.vectors.mark_all_unlearned()
        self.view = NO_VIEW

    def mark_ready(self, fingerprint: str) -> None:
        if fingerprint == self._fingerprint:
            self.view = self.view._replace(is_ready=True)
            self._must_calibrate = True

    # Deliveries

    def keep_deliveries(self, excerpts: Mapping[int, bytes]) -> None:
        """Store the vectors that their verdicts needed, by delivery id. None is made now: it could delay mail."""
        if (encoder := self._encoder()) is not None:
            known = {-id: encoder.remembered(excerpt) for id, excerpt in excerpts.items()}
            self.add(self._fingerprint, {id: each.tobytes() for id, each in known.items() if each is not None})

    def joint_margins(self, delivery_ids: Sequence[int], plain: np.ndarray) -> np.ndarray:
        """So that a delivery becomes a provisional lesson only if the two views together bear its label out."""
        if not self.view.is_ready or not len(self.view.ids):
            return plain
        second = self._second_margins(*read_vectors(self._queries, [-id for id in delivery_ids]))
        return joint_margins(plain, np.array([second.get(-id, math.nan) for id in delivery_ids]))

    # Undoing

    def earlier(self, entry: Entry | None, delivery: Delivery | None) -> Earlier | None:
        if self._choice is None:
            return None
        ids = [*([entry.id] if entry else []), *([-delivery.id] if delivery else [])]
        return Earlier(self._fingerprint, self.view.to_bytes(), self._queries.vectors.rows(ids))

    def put_back(self, earlier: Earlier | None, *, exactly: bool) -> None:
        """Call it once the lesson, or the delivery, is as it was."""
        if earlier is None or earlier.sentence_model != self._fingerprint:
            return
        stored = {entry.id for entry in self._queries.entries([row.id for row in earlier.rows])}
        self._queries.vectors.add(row for row in earlier.rows if row.id < 0 or row.id in stored)
        view = views.from_bytes(self._queries, earlier.view) if exactly else None
        if view is not None and view.is_ready:
            self.view = view
        else:
            self._put_back.update(row.id for row in earlier.rows)

    def _encoder(self) -> Encoder | None:
        return None if self._choice is None or self._home is None else encoder_in(self._choice.folder(self._home))

    def _read_new_lessons(self) -> None:
        """A lesson is stored even if the model is in trouble. It gets its vector when the filter next catches up."""
        new = [entry.id for entry in self._queries.entries_from(self._before.next_id, _MOST_NEW) if not entry.pending]
        if not new or (encoder := self._encoder()) is None:
            return
        with suppress(ModelTrouble):
            for id, _, excerpt in self._queries.labelled_excerpts(new):
                self._queries.vectors.add([VectorRow(id, None, None, encoder.vector(excerpt).tobytes())])
                self._unlearned.add(id)

    def _learn(self, new: Sequence[int]) -> None:
        """Record their margins, and solve again unless the solution would stay as it is."""
        labels = self._queries.vectors.labels(new)
        ids, vectors = read_vectors(self._queries, list(labels))
        margins = self._second_margins(ids, vectors)
        self._queries.vectors.mark_learned(labels, margins)
        signed = signs_of(labels, ids) * [margins.get(id, 0.0) for id in ids.tolist()]
        support = dict(zip(self.view.ids.tolist(), (self.view.coefficients > 0).tolist(), strict=True))
        if (signed < 1).any() or self._put_back or self._queries.vectors.labels(list(support)) != support:
            self.view = refitted(self._queries, self.view, [*ids[signed < 1].tolist(), *self._put_back])

    def _second_margins(self, ids: np.ndarray, vectors: np.ndarray) -> dict[int, float]:
        if not len(ids) or vectors.shape[1] != self.view.vectors.shape[1]:
            return {}
        return dict(zip(ids.tolist(), self.view.margins(vectors).tolist(), strict=True))
