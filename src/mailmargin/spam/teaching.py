"""One transaction's changes to an owner's filter: teaching a message, forgetting one, and letting old ones expire."""

import heapq
import math
import time
from collections.abc import Sequence

import numpy as np

from mailmargin.spam import model as models
from mailmargin.spam.model import UNDO_LESSONS, Model
from mailmargin.spam.results import Settings
from mailmargin.spam.solving import MAX_SUPPORT, Subproblem, fetch
from mailmargin.spam.store.ledger import Account, Entry, Ledger
from mailmargin.spam.thresholds import Calibration, calibrate, read_record
from mailmargin.spam.weights import Weights

# A lesson whose margin is already this far on the right side is stored, and changes no weight.
SURE_ENOUGH = 0.8
# A correction is pushed past the margin by this share of its error, so that near copies cross over with it.
_OVERSHOOT = 0.5
# The support lessons that a lesson revisits. A fixed number, so that its cost does not grow.
_RECENT, _SAMPLED = 50, 100

_REPAIR_LESSONS, _REPAIR_SWEEPS = 2000, 10
_RECALIBRATE_EVERY = 200
_EXPIRE_AT_ONCE = 2000


class Session:
    """Works on its own `account` and `model`, which become the filter's only if the transaction commits."""

    def __init__(self, ledger: Ledger, account: Account, model: Model, main: Weights | None) -> None:
        self.ledger, self.account, self.model = ledger, account, model
        self.erased = False
        self._main = main

    @property
    def prior(self) -> Weights | None:
        return self._main if self.account.leans else None

    def teach(self, identity: bytes, excerpt: bytes, spam: bool, typical: bool) -> bool:
        known = self.ledger.find([identity]).get(identity)
        if known is not None:
            if known.spam == spam and not known.pending:
                return False
            self.forget(known)
        now, margin = time.time(), self._margin(excerpt)
        entry = Entry(self.account.next_id, identity, spam, now, margin if typical else None)
        self.ledger.add_lessons([entry], [excerpt])
        self.account = self.account._replace(next_id=entry.id + 1, last_lesson=now)
        self.count(spam, 1)
        self._learn(entry, margin)
        if self._calibration_is_stale(entry, margin):
            self.recalibrate()
        return True

    def forget(self, entry: Entry) -> None:
        if entry.id >= max(self.account.undo_from, self.account.next_id - UNDO_LESSONS):
            self._undo(entry)
        else:
            self._remove([entry])
        self.recalibrate()

    def expire(self, settings: Settings) -> bool:
        """Forget the oldest of the lessons that are past the owner's limits. Returns whether there were any."""
        excess = 0 if settings.keep_lessons is None else self.account.lessons - settings.keep_lessons
        entries = self.ledger.oldest(min(excess, _EXPIRE_AT_ONCE), math.inf) if excess > 0 else []
        if not entries and settings.keep_days is not None:
            entries = self.ledger.oldest(_EXPIRE_AT_ONCE, time.time() - settings.keep_days * 86400)
        if entries:
            self._remove(entries)
        return bool(entries)

    def count(self, spam: bool, lessons: int) -> None:
        account = self.account
        self.account = account._replace(spam=account.spam + lessons * spam, ham=account.ham + lessons * (not spam))

    def replace_model(self, model: Model) -> None:
        """Store a model that no steps lead to, so that none can be undone."""
        account = self.account._replace(undo_from=self.account.next_id)
        self.account, self.model = models.save_snapshot(self.ledger, account, model, account.next_id)

    def recalibrate(self) -> None:
        calibration = calibrate(read_record(self.ledger))
        self.account = self.account._replace(calibration=calibration, calibrated_at=self.account.next_id)

    def _margin(self, excerpt: bytes) -> float:
        return sum(float(w.margins([excerpt])[0]) for w in (self.model.weights, self.prior) if w is not None)

    def _learn(self, entry: Entry, margin: float) -> None:
        """Step on the lesson, then on some earlier ones that it may have upset, and on the lesson again."""
        sign, before = (1 if entry.spam else -1), self.model
        if sign * margin >= SURE_ENOUGH:
            return
        random, earlier = np.random.default_rng(len(before.support)), sorted(before.support)
        sampled = random.choice(earlier, min(_SAMPLED, len(earlier)), replace=False).tolist()
        lessons = fetch(self.ledger, [*sampled, *earlier[-_RECENT:], entry.id])
        dense = before.weights.dense_copy()
        problem = Subproblem(lessons, before.support, dense, self.prior)
        new = lessons.ids.index(entry.id)
        problem.examples.offsets[new] -= sign * _OVERSHOOT * max(0.0, -sign * margin)
        problem.sweep(np.concatenate([[new], random.permutation(len(lessons.ids)), [new]]))
        after = Model(models.at_rest(dense, self.ledger.owner), models.merged(before.support, problem.coefficients()))
        if (excess := len(after.support) - MAX_SUPPORT) > 0:
            weakest = heapq.nsmallest(excess, after.support, key=lambda id: abs(after.support[id]))
            after = models.with_coefficients(self.ledger, after, dict.fromkeys(weakest, 0.0))
        self.account, self.model = models.save_step(self.ledger, self.account, entry.id, before, after)

    def _undo(self, entry: Entry) -> None:
        """Go back to the model as it was before the lesson, and take the later lessons again."""
        earlier = models.coefficients_before(self.ledger, entry.id)
        if entry.id not in earlier:
            self._delete([entry])
            return
        model = models.with_coefficients(self.ledger, self.model, earlier)
        self.account, self.model = models.save_snapshot(self.ledger, self.account, model, before_id=entry.id)
        self.account = self.account._replace(last_step=entry.id - 1)
        self._delete([entry])
        later = [later for later in self.ledger.entries_from(entry.id, UNDO_LESSONS) if not later.pending]
        excerpts = self.ledger.excerpts([lesson.id for lesson in later])
        for lesson in later:
            self._learn(lesson, self._margin(excerpts[lesson.id]))

    def _remove(self, entries: Sequence[Entry]) -> None:
        """Take lessons out of the weights, and let the others close the gap."""
        ids = {entry.id for entry in entries}
        stepped = models.coefficients_before(self.ledger, 0)
        if ids.isdisjoint(self.model.support) and ids.isdisjoint(stepped):
            self._delete(entries)
            return
        model = models.with_coefficients(self.ledger, self.model, dict.fromkeys(ids, 0.0))
        self._delete(entries)
        recent = range(max(1, self.account.next_id - _SAMPLED), self.account.next_id)
        dense = model.weights.dense_copy()
        lessons = fetch(self.ledger, [*sorted(model.support)[-_REPAIR_LESSONS:], *recent])
        problem = Subproblem(lessons, model.support, dense, self.prior)
        problem.solve(_REPAIR_SWEEPS)
        support = models.merged(model.support, problem.coefficients())
        self.replace_model(Model(models.at_rest(dense, self.ledger.owner), support))

    def _delete(self, entries: Sequence[Entry]) -> None:
        self.ledger.delete_lessons([entry.id for entry in entries])
        for entry in entries:
            self.count(entry.spam, -1)
        self.erased = True

    def _calibration_is_stale(self, entry: Entry, margin: float) -> bool:
        if not entry.spam and margin >= Calibration(*self.account.calibration).spam:
            return True
        since = self.account.next_id - self.account.calibrated_at
        return since >= min(self.account.lessons / 25, _RECALIBRATE_EVERY)
