"""One transaction's changes to an owner's filter: teaching a message, forgetting one, and letting old ones expire."""

import itertools
import time
from collections.abc import Sequence

from mailmargin.spam.learning import leaning, steps, weights
from mailmargin.spam.learning import model as models
from mailmargin.spam.learning.examples import Views, keys_of, views_of
from mailmargin.spam.learning.model import UNDO_LESSONS, Model
from mailmargin.spam.learning.record import read_evidence
from mailmargin.spam.learning.thresholds import LEAST_OF_EACH, calibrate
from mailmargin.spam.learning.weights import ZERO
from mailmargin.spam.lessons.settings import DAY_SECONDS
from mailmargin.spam.meaning.revision import Revision
from mailmargin.spam.results import Settings, Thresholds
from mailmargin.spam.store.queries import Entry, Manifest, Origin, Queries

_RECALIBRATE_AFTER_SHARE = 0.04  # Thresholds are set again when the lessons have grown by this share,
_RECALIBRATE_AFTER_LESSONS = 200  # or by this many.
_EXPIRE_AT_ONCE = 2000  # Lessons. Keeps each transaction short.
_KEPT_SHARE = 0.25  # Of a limit on the number of lessons, what each label may keep however old it is.


def confirmed(inferred: Entry) -> Entry:
    """An inferred lesson, once a person has given it the same label. The record stays as it was."""
    return inferred._replace(origin=Origin.CONFIRMED if inferred.origin == Origin.INFERRED else Origin.PICKED)


class Session:
    """Works on its own `manifest` and `model`, which become the filter's only if the transaction commits."""

    def __init__(
        self, queries: Queries, manifest: Manifest, model: Model, main: Model, main_lessons: int, meaning: Revision
    ) -> None:
        self.queries = queries
        self.manifest = manifest
        self.model = model
        self.meaning = meaning
        self.erased = meaning.erased  # Whether something was deleted that the database's files must not keep.
        self._main = main
        self._main_lessons = main_lessons

    @property
    def leans(self) -> bool:
        return self.manifest.leans and bool(self._main.support)

    def teach(self, identity: bytes, excerpt: bytes, spam: bool, origin: Origin, thresholds: Thresholds) -> bool:
        """Returns False if it had this label already, and `thresholds` give it that verdict."""
        known = self.queries.entry(identity)
        if known is not None:
            if known.spam == spam and not known.pending:
                return self._confirm(known, thresholds)
            self.forget(known)
        now, id = time.time(), self.manifest.next_id
        is_evidence = origin != Origin.PICKED and self._has_both_labels()
        margin = self._margin(excerpt) if is_evidence else None
        self.add(Entry(id, identity, spam, now, margin, origin=origin), excerpt)
        self.manifest = self.manifest._replace(next_id=id + 1, last_lesson=now)
        views = views_of([(id, spam, excerpt)])
        if not self.leans:
            self._step(id, views)
        else:
            self._refit(views)
        due_after = min(_RECALIBRATE_AFTER_SHARE * self.manifest.lessons, _RECALIBRATE_AFTER_LESSONS)
        if self.manifest.next_id - self.manifest.calibrated_at >= due_after:
            self.recalibrate()
        return True

    def insist(self, id: int) -> bool:
        """Push a stored lesson to its side, as a new correction would be. Returns False if it is there already."""
        views = views_of(self.queries.labelled_excerpts([id]))
        if self.leans:
            return self._refit(views)
        model = steps.with_lesson(self.queries, self.model, views)
        if model is self.model:
            return False
        self.replace_model(model)
        return True

    def forget(self, entry: Entry) -> None:
        if not self.leans and entry.id >= max(self.manifest.undo_from, self.manifest.next_id - UNDO_LESSONS):
            self._wind_back(entry)
        else:
            self._remove([entry])
        self.recalibrate()

    def forget_all(self, entries: Sequence[Entry]) -> None:
        if len(entries) == 1:
            self.forget(entries[0])
        elif entries:
            self._remove(entries)
            self.recalibrate()

    def forget_inferred(self, identities: Sequence[bytes]) -> int:
        entries = [entry for entry in self.queries.find(identities).values() if entry.origin.is_inferred]
        if entries:
            self._remove(entries)
            self.recalibrate()
        return len(entries)

    def expire(self, settings: Settings) -> bool:
        """Forget the oldest of the lessons that are past the owner's limits. Returns whether there were any."""
        entries = []
        if settings.keep_days is not None:
            entries = self.queries.taught_before(time.time() - settings.keep_days * DAY_SECONDS, _EXPIRE_AT_ONCE)
        if not entries and settings.keep_lessons is not None:
            entries = self._beyond(settings.keep_lessons)
        if entries:
            self._remove(entries)
        return bool(entries)

    def add(self, entry: Entry, excerpt: bytes) -> None:
        """Store a lesson, and leave the model alone."""
        self.queries.add_lessons([entry], [excerpt])
        self.count(entry.spam, 1)

    def delete(self, entries: Sequence[Entry]) -> None:
        """Delete lessons that the model no longer holds."""
        self.queries.delete_lessons([entry.id for entry in entries])
        for entry in entries:
            self.count(entry.spam, -1)
        self.erased = True

    def count(self, spam: bool, lessons: int) -> None:
        if spam:
            self.manifest = self.manifest._replace(spam=self.manifest.spam + lessons)
        else:
            self.manifest = self.manifest._replace(ham=self.manifest.ham + lessons)

    def replace_model(self, model: Model) -> None:
        """Store a model that no steps lead to. For a user who leans, it only says which examples matter."""
        self.restore_model(leaning.fit(self.queries, self._main, model.support) if self.leans else model)

    def restore_model(self, model: Model) -> None:
        """Store a model just as it is."""
        manifest = self.manifest._replace(undo_from=self.manifest.next_id, main_lessons=self._main_lessons)
        self.manifest, self.model = models.save_snapshot(self.queries, manifest, model, manifest.next_id)

    def recalibrate(self) -> None:
        calibration = calibrate(read_evidence(self.queries))
        self.manifest = self.manifest._replace(calibration=calibration, calibrated_at=self.manifest.next_id)

    def _confirm(self, known: Entry, thresholds: Thresholds) -> bool:
        """A person has given a lesson the label that it has."""
        if known.origin.is_inferred:
            self.queries.update_lessons([confirmed(known)])
        ((_, _, excerpt),) = self.queries.labelled_excerpts([known.id])
        margin = self._margin(excerpt)
        is_misjudged = margin < thresholds.spam if known.spam else margin >= thresholds.ham
        return is_misjudged and self._has_both_labels() and self.insist(known.id)

    def _margin(self, excerpt: bytes) -> float:
        return weights.margin(excerpt, self.model.weights, self._main.weights if self.leans else ZERO)

    def _beyond(self, limit: int) -> list[Entry]:
        """The oldest lessons over `limit`. Each label keeps a share, since a bulk train stores one after the other."""
        excess = min(self.manifest.lessons - limit, _EXPIRE_AT_ONCE)
        floor = int(_KEPT_SHARE * limit)
        counts = {True: self.manifest.spam, False: self.manifest.ham}
        spare = (self.queries.oldest(spam, max(0, min(excess, count - floor))) for spam, count in counts.items())
        return sorted(itertools.chain(*spare))[: max(excess, 0)]

    def _has_both_labels(self) -> bool:
        """Until then a margin says only which label came first."""
        return min(self.manifest.spam, self.manifest.ham) >= LEAST_OF_EACH or self.leans

    def _step(self, id: int, views: Views) -> None:
        after = steps.with_lesson(self.queries, self.model, views)
        if after is not self.model:
            self.manifest, self.model = models.save_step(self.queries, self.manifest, id, self.model, after)

    def _refit(self, views: Views) -> bool:
        """For a user who leans. Returns False if the lesson needs no change."""
        if not leaning.falls_short(views, self.model, self._main):
            return False
        self.restore_model(leaning.fit(self.queries, self._main, self.model.support, views.keys))
        return True

    def _wind_back(self, entry: Entry) -> None:
        """Go back to the model as it was before the lesson, and take the later lessons again."""
        earlier = models.coefficients_before(self.queries, entry.id)
        if earlier.keys().isdisjoint(keys_of([entry.id])):
            self.delete([entry])
            return
        model = models.with_coefficients(self.queries, self.model, earlier)
        manifest = self.manifest._replace(last_step=entry.id - 1)
        self.manifest, self.model = models.save_snapshot(self.queries, manifest, model, before_id=entry.id)
        self.delete([entry])
        later = [later.id for later in self.queries.entries_from(entry.id, UNDO_LESSONS) if not later.pending]
        for lesson in self.queries.labelled_excerpts(later):
            self._step(lesson[0], views_of([lesson]))

    def _remove(self, entries: Sequence[Entry]) -> None:
        """Take lessons out of the weights, and let the others close the gap."""
        ids = [entry.id for entry in entries]
        keys = set(keys_of(ids))
        if keys.isdisjoint(self.model.support) and keys.isdisjoint(models.coefficients_before(self.queries, 0)):
            self.delete(entries)
        elif self.leans:
            self.delete(entries)
            self.replace_model(self.model)
        else:
            model = steps.without(self.queries, self.model, ids)
            self.delete(entries)
            self.replace_model(steps.repaired(self.queries, model))
