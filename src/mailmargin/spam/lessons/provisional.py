"""Learning from silence: delivered mail that nobody has corrected becomes provisional lessons.

A delivery is logged, waits for its owner to see it, and is then taught with the label that the model gives it. It
keeps only hashed features. It is withdrawn when a real lesson comes for the same message, or when it grows old.
"""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.spam.learning import steps, weights
from mailmargin.spam.learning.examples import fetch, keys_of, lessons_of
from mailmargin.spam.learning.features import PARTS
from mailmargin.spam.learning.hashed import Hashed, likeness, rows_of, sketch_table
from mailmargin.spam.learning.thresholds import Calibration
from mailmargin.spam.lessons.session import Session
from mailmargin.spam.results import Settings, Verdict
from mailmargin.spam.store.delivery_queries import Delivery, Stage
from mailmargin.svm.linear.rows import margins as row_margins

_DAY = 86400  # Seconds.
MAX_LESSONS = 3000
MAX_DAYS = 365
_LOGGED = 5000
MAX_ROWS = 2 * (MAX_LESSONS + _LOGGED)

_WAIT_DELIVERIES = 100
_WAIT_DAYS = 2
_BATCH = 25
_WORTH_KEEPING = 1.1
_NEAR_COPY = 0.5
_REVISITED = 400
_SWEEPS = 3


class Delivered(NamedTuple):
    identity: bytes
    excerpt: bytes
    verdict: Verdict
    seconds: float  # Since 1970.


def log_deliveries(session: Session, messages: Sequence[Delivered]) -> None:
    """A message that comes again, or that is a lesson already, teaches nothing."""
    queries = session.queries
    distinct = {message.identity: message for message in messages}
    for identity in queries.deliveries.find(list(distinct)):
        del distinct[identity]
    lessons = queries.find(list(distinct))
    margins = weights.margins([message.excerpt for message in distinct.values()], session.model.weights)
    deliveries, features = [], {}
    first_id = queries.deliveries.last_id() + 1
    for id, (message, margin) in enumerate(zip(distinct.values(), margins.tolist(), strict=True), first_id):
        delivery = Delivery(id, message.identity, message.seconds, margin, message.verdict.label)
        if message.identity in lessons:
            delivery = delivery._replace(taught_spam=lessons[message.identity].spam)
        elif abs(margin) < _WORTH_KEEPING:
            hashed = Hashed.of(message.excerpt)
            features[id] = hashed.to_bytes()
            delivery = delivery._replace(stage=Stage.WAITING, sketch=hashed.sketch())
        deliveries.append(delivery)
    queries.deliveries.save(deliveries)
    queries.deliveries.save_features(features)


def import_deliveries(session: Session, imported: Sequence[tuple[Delivery, bytes]]) -> None:
    """Add another store's deliveries, each with its features if it has any. The model must then be solved again."""
    queries = session.queries
    distinct = {delivery.identity: (delivery, features) for delivery, features in imported}
    for identity in queries.deliveries.find(list(distinct)):
        del distinct[identity]
    lessons = queries.find(list(distinct))
    for id, (delivery, features) in enumerate(distinct.values(), queries.deliveries.last_id() + 1):
        if delivery.identity in lessons or not features:
            queries.deliveries.save([delivery._replace(id=id, stage=Stage.LOGGED)])
        else:
            queries.deliveries.save([delivery._replace(id=id, sketch=Hashed.from_bytes(features).sketch())])
            queries.deliveries.save_features({id: features})


def learn_from_silence(session: Session, settings: Settings) -> None:
    """Teach the deliveries that have waited long enough, once there are enough of them, and drop what is too old."""
    deliveries, now = session.queries.deliveries, time.time()
    last_id, too_old = deliveries.last_id(), now - min(MAX_DAYS, settings.keep_days or MAX_DAYS) * _DAY
    ripe = [
        delivery
        for delivery in deliveries.waiting()
        if delivery.id <= last_id - _WAIT_DELIVERIES or delivery.delivered < now - _WAIT_DAYS * _DAY
    ]
    is_overdue = bool(ripe) and ripe[0].delivered < now - 2 * _WAIT_DAYS * _DAY
    if len(ripe) < _BATCH and not is_overdue and (deliveries.oldest_time() or now) >= too_old:
        return
    earlier = deliveries.provisional()
    labelled = _labelled(session, ripe, earlier)
    deliveries.save(labelled)
    lessons = earlier + [delivery for delivery in labelled if delivery.is_provisional]
    kept = [lesson for lesson in lessons[-MAX_LESSONS:] if lesson.delivered >= too_old]
    expired = sorted(set(lessons).difference(kept))
    model = steps.without(session.queries, session.model, [-lesson.id for lesson in expired])
    deliveries.save([lesson._replace(stage=Stage.LOGGED) for lesson in expired])

    random, support = np.random.default_rng(last_id), sorted(model.support)
    revisited = random.choice(support, min(_REVISITED, len(support)), replace=False).tolist()
    new = keys_of(-delivery.id for delivery in labelled)
    model = steps.solved_for(session.queries, model, fetch(session.queries, new + revisited), _SWEEPS)
    needed = set(lessons_of(list(model.support)).tolist())
    deliveries.save([lesson._replace(stage=Stage.LOGGED) for lesson in kept if -lesson.id not in needed])
    deliveries.delete_logged(last_id - _LOGGED, too_old)
    session.replace_model(model)


def to_withdraw(found: Mapping[bytes, Delivery], labels: Mapping[bytes, bool], *, shared: bool) -> list[Delivery]:
    """Those of the deliveries that real lessons with these labels change, as they will then be.

    In a `shared` model the real lesson is one user's, and goes elsewhere. It withdraws only what it contradicts.
    """
    changed = []
    for identity, delivery in found.items():
        spam = labels[identity]
        stage = delivery.stage if shared and _agrees(delivery, spam) else Stage.LOGGED
        if (delivery.taught_spam, delivery.stage) != (spam, stage):
            changed.append(delivery._replace(taught_spam=spam, stage=stage))
    return changed


def withdraw(session: Session, labels: Mapping[bytes, bool], *, shared: bool = False) -> None:
    """Give way to real lessons. `labels` says, for the identity of each, whether it is spam."""
    deliveries = session.queries.deliveries
    changed = to_withdraw(deliveries.find(list(labels)), labels, shared=shared)
    ids = [-delivery.id for delivery in changed if delivery.stage == Stage.LOGGED]
    model = steps.without(session.queries, session.model, ids)
    deliveries.save(changed)
    if model is not session.model:
        session.replace_model(model)


def forestall(session: Session, identity: bytes, spam: bool) -> None:
    """Note a user's lesson in the shared model's log, in case its delivery is still in another process's memory."""
    deliveries = session.queries.deliveries
    if not deliveries.find([identity]):
        deliveries.save([Delivery(deliveries.last_id() + 1, identity, time.time(), 0.0, "", spam)])


def erase(session: Session) -> None:
    """Forget all delivered mail."""
    queries = session.queries
    model = steps.without(queries, session.model, [-lesson.id for lesson in queries.deliveries.provisional()])
    queries.deliveries.delete_all()
    session.erased = True
    if model is not session.model:
        session.replace_model(steps.repaired(queries, model))


def _agrees(delivery: Delivery, spam: bool) -> bool:
    if delivery.is_provisional:
        return spam == (delivery.stage == Stage.SPAM)
    return delivery.verdict == ("spam" if spam else "ham")


def _labelled(session: Session, ripe: Sequence[Delivery], earlier: Sequence[Delivery]) -> list[Delivery]:
    """Each of `ripe` at its next stage: ham, spam, or only logged."""
    features = session.queries.deliveries.features([delivery.id for delivery in ripe])
    rows = rows_of([Hashed.from_bytes(features[delivery.id]) for delivery in ripe])
    margins = row_margins(rows, session.model.weights.dense_copy(), n_jobs=1).reshape(-1, PARTS).sum(axis=1)
    threshold = max(Calibration(*session.manifest.calibration).spam, 0.6)
    sketches = sketch_table([delivery.sketch for delivery in (*earlier, *ripe)])
    is_lesson = np.arange(len(sketches)) < len(earlier)
    labelled = []
    for place, (delivery, margin) in enumerate(zip(ripe, margins, strict=True), len(earlier)):
        stage = Stage.LOGGED
        if -1 < margin < -0.1 and delivery.verdict != "spam" and delivery.taught_spam is not True:
            stage = Stage.HAM
        elif threshold <= margin < 1 and delivery.verdict != "ham" and delivery.taught_spam is not False:
            stage = Stage.SPAM
        if stage != Stage.LOGGED and (likeness(sketches[place], sketches[is_lesson]) >= _NEAR_COPY).any():
            stage = Stage.LOGGED
        is_lesson[place] = stage != Stage.LOGGED
        labelled.append(delivery._replace(stage=stage))
    return labelled
