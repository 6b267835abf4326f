"""One transaction's changes to an owner's filter: teaching a message, forgetting one, and letting old ones expire."""

import heapq
import itertools
import time
from collections.abc import Sequence

import numpy as np

from mailmargin.spam.learning import leaning, weights
from mailmargin.spam.learning import model as models
from mailmargin.spam.learning.examples import Views, fetch, keys_of, views_of
from mailmargin.spam.learning.model import UNDO_LESSONS, Model
from mailmargin.spam.learning.thresholds import HIGHEST_SPAM, LEAST_OF_EACH, calibrate, read_record
from mailmargin.spam.learning.weights import ZERO
from mailmargin.spam.learning.working_set import (
    INSISTENCE,
    MAX_SUPPORT,
    TOLERANCE,
    as_examples,
    coefficients_of,
    correction_targets,
)
from mailmargin.spam.results import Settings
from mailmargin.spam.store.queries import Entry, Manifest, Queries
from mailmargin.svm.linear.online import solve, sweep

# An example that already has this share of its target margin is stored, and changes no weight.
_SURE_ENOUGH = 0.8
# The support examples that a lesson revisits. A fixed number, so that its cost does not grow.
_RECENT, _SAMPLED = 70, 130

# The gap that an older lesson leaves is closed by the latest lessons and the latest support examples.
_REPAIR_LESSONS, _REPAIR_EXAMPLES, _REPAIR_SWEEPS = 1200, 2000, 10
_RECALIBRATE_EVERY = 200
_EXPIRE_AT_ONCE, _KEPT_SHARE = 2000, 0.25


class Session:
    """Works on its own `account` and `model`, which become the filter's only if the transaction commits."""

    def __init__(self, queries: Queries, manifest: Manifest, model: Model, main: Model, main_lessons: int) -> None:
        self.queries, self.manifest, self.model = queries, manifest, model
        self.erased = False
        self._main, self._main_lessons = main, main_lessons

    @property
    def leans(self) -> bool:
        return self.manifest.leans and bool(self._main.support)

    def teach(self, identity: bytes, excerpt: bytes, spam: bool, typical: bool) -> bool:
        known = self.queries.find([identity]).get(identity)
        if known is not None:
            if known.spam == spam and not known.pending:
                return False
            self.forget(known)
        now, id = time.time(), self.manifest.next_id
        views = views_of([(id, spam, excerpt)])
        margins = weights.margins(views.excerpts, self.model.weights)
        margin = weights.margin(excerpt, self.model.weights, self._main.weights if self.leans else ZERO)
        entry = Entry(id, identity, spam, now, margin if typical and self._has_both_labels() else None)
        self.queries.add_lessons([entry], [excerpt])
        self.manifest = self.manifest._replace(next_id=id + 1, last_lesson=now)
        self.count(spam, 1)
        if not self.leans:
            self._learn(id, views, margins)
        elif (views.signs * margins < leaning.targets_over(views, self._main) - leaning.TOLERANCE).any():
            self.replace_model(self.model)
        if self.manifest.next_id - self.manifest.calibrated_at >= min(self.manifest.lessons / 25, _RECALIBRATE_EVERY):
            self.recalibrate()
        return True

    def forget(self, entry: Entry) -> None:
        if not self.leans and entry.id >= max(self.manifest.undo_from, self.manifest.next_id - UNDO_LESSONS):
            self._undo(entry)
        else:
            self._remove([entry])
        self.recalibrate()

    def expire(self, settings: Settings) -> bool:
        """Forget the oldest of the lessons that are past the owner's limits. Returns whether there were any."""
        entries = []
        if settings.keep_days is not None:
            entries = self.queries.taught_before(time.time() - settings.keep_days * 86400, _EXPIRE_AT_ONCE)
        if not entries and settings.keep_lessons is not None:
            entries = self._beyond(settings.keep_lessons)
        if entries:
            self._remove(entries)
        return bool(entries)

    def count(self, spam: bool, lessons: int) -> None:
        manifest = self.manifest
        self.manifest = manifest._replace(spam=manifest.spam + lessons * spam, ham=manifest.ham + lessons * (not spam))

    def replace_model(self, model: Model) -> None:
        """Store a model that no steps lead to. For a user who leans, it only says which examples matter."""
        if self.leans:
            model = leaning.fit(self.queries, self._main, model.support)
        manifest = self.manifest._replace(undo_from=self.manifest.next_id, main_lessons=self._main_lessons)
        self.manifest, self.model = models.save_snapshot(self.queries, manifest, model, manifest.next_id)

    def recalibrate(self) -> None:
        calibration = calibrate(read_record(self.queries))
        self.manifest = self.manifest._replace(calibration=calibration, calibrated_at=self.manifest.next_id)

    def _beyond(self, limit: int) -> list[Entry]:
        """The oldest lessons over `limit`. Each label keeps a share, since a bulk train stores one after the other."""
        excess, floor = min(self.manifest.lessons - limit, _EXPIRE_AT_ONCE), int(_KEPT_SHARE * limit)
        counts = {True: self.manifest.spam, False: self.manifest.ham}
        spare = (self.queries.oldest(spam, max(0, min(excess, count - floor))) for spam, count in counts.items())
        return sorted(itertools.chain(*spare))[: max(excess, 0)]

    def _has_both_labels(self) -> bool:
        """Until then a margin says only which label came first."""
        return min(self.manifest.spam, self.manifest.ham) >= LEAST_OF_EACH or self.leans

    def _learn(self, id: int, views: Views, margins: np.ndarray) -> None:
        """Step on a lesson's examples, then on some earlier ones that they may have upset, and on its own again."""
        signed, before = views.signs * margins, self.model
        short = signed < (_SURE_ENOUGH if signed.sum() >= HIGHEST_SPAM else 1) * views.targets
        if not short.any():
            return
        random, earlier = np.random.default_rng(len(before.support)), sorted(before.support)
        sampled = random.choice(earlier, min(_SAMPLED, len(earlier)), replace=False).tolist()
        views = fetch(self.queries, sampled + earlier[-_RECENT:]).joined(views.chosen(short))
        coefficients, dense = coefficients_of(views, before.support), before.weights.dense_copy()
        examples = as_examples(views, coefficients)
        new = np.arange(len(views.keys))[-short.sum() :]
        examples.targets[new] = correction_targets(examples.targets[new], signed[short])
        examples.costs[new] *= INSISTENCE
        sweep(examples, np.concatenate([new, random.permutation(new[0]), new]), TOLERANCE, coefficients, dense)
        after = self._within_budget(self._with(before, views, coefficients, dense))
        self.manifest, self.model = models.save_step(self.queries, self.manifest, id, before, after)

    def _with(self, model: Model, views: Views, coefficients: np.ndarray, dense: np.ndarray) -> Model:
        support = models.merged(model.support, dict(zip(views.keys, coefficients.tolist(), strict=True)))
        return Model(models.at_rest(dense, self.queries.owner), support)

    def _within_budget(self, model: Model) -> Model:
        excess = len(model.support) - MAX_SUPPORT
        weakest = heapq.nsmallest(excess, model.support, key=lambda key: abs(model.support[key]))
        return models.with_coefficients(self.queries, model, dict.fromkeys(weakest, 0.0))

    def _undo(self, entry: Entry) -> None:
        """Go back to the model as it was before the lesson, and take the later lessons again."""
        earlier = models.coefficients_before(self.queries, entry.id)
        if earlier.keys().isdisjoint(keys_of([entry.id])):
            self._delete([entry])
            return
        model = models.with_coefficients(self.queries, self.model, earlier)
        manifest = self.manifest._replace(last_step=entry.id - 1)
        self.manifest, self.model = models.save_snapshot(self.queries, manifest, model, before_id=entry.id)
        self._delete([entry])
        later = [later.id for later in self.queries.entries_from(entry.id, UNDO_LESSONS) if not later.pending]
        for lesson in self.queries.labelled_excerpts(later):
            views = views_of([lesson])
            self._learn(lesson[0], views, weights.margins(views.excerpts, self.model.weights))

    def _remove(self, entries: Sequence[Entry]) -> None:
        """Take lessons out of the weights, and let the others close the gap."""
        keys = set(keys_of(entry.id for entry in entries))
        if keys.isdisjoint(self.model.support) and keys.isdisjoint(models.coefficients_before(self.queries, 0)):
            self._delete(entries)
            return
        if self.leans:
            self._delete(entries)
            self.replace_model(self.model)
            return
        model = models.with_coefficients(self.queries, self.model, dict.fromkeys(keys, 0.0))
        self._delete(entries)
        recent = keys_of(self.queries.latest_ids(_REPAIR_LESSONS))
        views = fetch(self.queries, sorted(model.support)[-_REPAIR_EXAMPLES:] + recent)
        coefficients, dense = coefficients_of(views, model.support), model.weights.dense_copy()
        solve(as_examples(views, coefficients), TOLERANCE, _REPAIR_SWEEPS, coefficients, dense)
        self.replace_model(self._with(model, views, coefficients, dense))

    def _delete(self, entries: Sequence[Entry]) -> None:
        self.queries.delete_lessons([entry.id for entry in entries])
        for entry in entries:
            self.count(entry.spam, -1)
        self.erased = True
