"""Learning from silence: delivered mail that nobody has corrected becomes provisional lessons.

A delivery is logged, waits for its owner to see it, and is then taught with the label that the model gives it. It
keeps only hashed features. It is withdrawn when a real lesson comes for the same message, or when it grows old.
"""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.spam.learning import silence, steps, weights
from mailmargin.spam.learning.examples import fetch, keys_of, lessons_of
from mailmargin.spam.learning.features import PARTS
from mailmargin.spam.learning.hashed import Hashed, likeness, rows_of, sketch_table
from mailmargin.spam.lessons.session import Session
from mailmargin.spam.lessons.settings import DAY_SECONDS
from mailmargin.spam.results import Settings, Verdict
from mailmargin.spam.store.delivery_queries import Delivery, Stage
from mailmargin.svm.linear.rows import margins as row_margins

MAX_LESSONS = 3000  # About 20 MB of features. Ten times fewer cost little accuracy, so more would gain none.
MAX_DAYS = 365
_MAX_LOGGED = 5000  # Deliveries that teach nothing, and as many again of near copies.
MAX_ROWS = 2 * (MAX_LESSONS + _MAX_LOGGED)  # All that a log can hold, with room for what is waiting.

_WAIT_DAYS = 2  # In a quiet mailbox, a delivery waits this long instead of for `silence.WAIT` others.
_BATCH = 25  # Deliveries are taught at least so many at a time, since each time stores the whole model.
_TEACHES_BELOW = 1.1  # Mail with a larger margin than this, either way, would change no weight.

# A flood must count as one message, both as a lesson and as evidence of the owner's habit.
_NEAR_COPY = 0.3  # The share of 4-grams that two texts have in common. Unrelated ones have about 0.1.
_SAME_MARGIN = 0.3  # A near copy of recent mail is still news if its margin differs by more than this.
_RECENT_SKETCHES = 500

_REVISITED = 400  # Support examples, drawn at random, that are solved for along with new provisional lessons.
_SWEEPS = 10  # Fewer leave all margins leaning towards whichever lessons were stepped on last.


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
    # Not the verdict's own margin, which may include what one user has taught.
    margins = weights.margins([message.excerpt for message in distinct.values()], session.model.weights)
    deliveries, features = [], {}
    first_id = queries.deliveries.last_id() + 1
    for id, (message, margin) in enumerate(zip(distinct.values(), margins.tolist(), strict=True), first_id):
        delivery = Delivery(id, message.identity, message.seconds, margin, message.verdict.label)
        if message.identity in lessons:
            delivery = delivery._replace(taught_spam=lessons[message.identity].spam)
        elif abs(margin) < _TEACHES_BELOW:
            features[id] = Hashed.of(message.excerpt)
            delivery = delivery._replace(stage=Stage.WAITING, sketch=features[id].sketch())
        deliveries.append(delivery)
    if features:
        deliveries = _with_copies_marked(deliveries, queries.deliveries.latest_sketched(_RECENT_SKETCHES))
    queries.deliveries.save(deliveries)
    queries.deliveries.save_features({new.id: features[new.id].to_bytes() for new in deliveries if new.has_features})
    logged = zip(deliveries, distinct.values(), strict=True)
    session.meaning.keep_deliveries({new.id: message.excerpt for new, message in logged if new.has_features})


def import_deliveries(session: Session, imported: Sequence[tuple[Delivery, bytes]]) -> None:
    """Add another store's deliveries, each with its features if it has any. The model must then be solved again."""
    queries = session.queries
    distinct = {delivery.identity: (delivery, features) for delivery, features in imported}
    for identity in queries.deliveries.find(list(distinct)):
        del distinct[identity]
    lessons = queries.find(list(distinct))
    for id, (delivery, features) in enumerate(distinct.values(), queries.deliveries.last_id() + 1):
        if delivery.identity in lessons or not features or not delivery.has_features:
            queries.deliveries.save([delivery.retired()._replace(id=id)])
        else:
            queries.deliveries.save([delivery._replace(id=id, sketch=Hashed.from_bytes(features).sketch())])
            queries.deliveries.save_features({id: features})
    _adapt(session)


def learn_from_silence(session: Session, settings: Settings) -> None:
    """Teach the deliveries that have waited long enough, once there are enough of them, and drop what is too old."""
    deliveries, now = session.queries.deliveries, time.time()
    too_old = now - min(MAX_DAYS, settings.keep_days or MAX_DAYS) * DAY_SECONDS
    last_seen = deliveries.id_before_latest(silence.WAIT)
    ripe = [
        each for each in deliveries.waiting() if each.id <= last_seen or each.delivered < now - _WAIT_DAYS * DAY_SECONDS
    ]
    is_overdue = bool(ripe) and ripe[0].delivered < now - 2 * _WAIT_DAYS * DAY_SECONDS
    if is_overdue or deliveries.keeps_features_from_before(too_old):
        _teach(session, ripe, too_old)
    elif len(ripe) >= _BATCH:
        # Whole batches, so that what has been learned depends little on when the writes happened to fall.
        _teach(session, ripe[: len(ripe) - len(ripe) % _BATCH], too_old)
    deliveries.cut_log(_MAX_LOGGED, too_old)


def to_withdraw(found: Mapping[bytes, Delivery], labels: Mapping[bytes, bool], *, shared: bool) -> list[Delivery]:
    """Those of the deliveries that real lessons with these labels change, as they will then be.

    In a `shared` model the real lesson is one user's, and goes elsewhere. It withdraws only what it contradicts.
    """
    changed = []
    for identity, delivery in found.items():
        spam = labels[identity]
        after = delivery if shared and _agrees(delivery, spam) else delivery.retired()
        if (after := after._replace(taught_spam=spam)) != delivery:
            changed.append(after)
    return changed


def withdraw(session: Session, labels: Mapping[bytes, bool], *, shared: bool = False) -> None:
    """Give way to real lessons. `labels` says, for the identity of each, whether it is spam."""
    deliveries = session.queries.deliveries
    changed = to_withdraw(deliveries.find(list(labels)), labels, shared=shared)
    if not changed:
        return
    model = steps.without(session.queries, session.model, [-each.id for each in changed if not each.has_features])
    deliveries.save(changed)
    if model is not session.model:
        session.replace_model(model)


def forestall(session: Session, identity: bytes, spam: bool) -> None:
    """Note a user's lesson in the shared model's log, in case its delivery is still in another process's memory."""
    deliveries = session.queries.deliveries
    if not deliveries.find([identity]):
        deliveries.save([Delivery(deliveries.last_id() + 1, identity, time.time(), 0.0, "", spam, Stage.IGNORED)])


def erase(session: Session) -> None:
    """Forget all delivered mail."""
    queries = session.queries
    model = steps.without(queries, session.model, [-lesson.id for lesson in queries.deliveries.provisional()])
    queries.deliveries.delete_all()
    session.manifest = session.manifest._replace(threshold_shift=0.0)
    session.erased = True
    if model is not session.model:
        session.replace_model(steps.repaired(queries, model))


def _with_copies_marked(new: Sequence[Delivery], recent: Sequence[Delivery]) -> list[Delivery]:
    sketched = [*recent, *(delivery for delivery in new if delivery.sketch)]
    sketches = sketch_table([delivery.sketch for delivery in sketched])
    margins = np.array([delivery.margin for delivery in sketched])
    is_original = np.arange(len(sketched)) < len(recent)
    copies = set()
    for place in range(len(recent), len(sketched)):
        close = is_original & (np.abs(margins - margins[place]) < _SAME_MARGIN)
        if (likeness(sketches[place], sketches[close]) >= _NEAR_COPY).any():
            copies.add(sketched[place].id)
        else:
            is_original[place] = True
    return [each._replace(stage=Stage.IGNORED, sketch=b"") if each.id in copies else each for each in new]


def _adapt(session: Session) -> silence.Policy:
    """Bring the spam threshold into line with the owner's habit."""
    policy = silence.choose_policy(session.queries.deliveries.history(silence.WINDOW), session.manifest.ham)
    session.manifest = session.manifest._replace(threshold_shift=policy.threshold_shift)
    return policy


def _teach(session: Session, ripe: Sequence[Delivery], too_old: float) -> None:
    queries, deliveries = session.queries, session.queries.deliveries
    earlier = deliveries.provisional()
    labelled = _labelled(session, ripe, earlier, _adapt(session))
    deliveries.save(labelled)
    new = [delivery for delivery in labelled if delivery.is_provisional]
    lessons = earlier + new
    kept = [lesson for lesson in lessons[-MAX_LESSONS:] if lesson.delivered >= too_old]
    expired = set(lessons).difference(kept)
    if not new and not expired:
        return
    model = steps.without(queries, session.model, [-lesson.id for lesson in expired])
    deliveries.save([lesson.retired() for lesson in expired])

    random, support = np.random.default_rng(len(model.support)), sorted(model.support)
    revisited = random.choice(support, min(_REVISITED, len(support)), replace=False).tolist()
    views = fetch(queries, keys_of(-lesson.id for lesson in new) + revisited)
    model = steps.solved_for(queries, model, views, _SWEEPS)
    needed = set(lessons_of(list(model.support)).tolist())
    deliveries.save([lesson.retired() for lesson in kept if -lesson.id not in needed])
    session.replace_model(model)


def _labelled(
    session: Session, ripe: Sequence[Delivery], earlier: Sequence[Delivery], policy: silence.Policy
) -> list[Delivery]:
    """Each of `ripe` at its next stage. It is scored again, since corrections may have changed the model meanwhile."""
    features = session.queries.deliveries.features([delivery.id for delivery in ripe])
    rows = rows_of([Hashed.from_bytes(features[delivery.id]) for delivery in ripe])
    margins = row_margins(rows, session.model.weights.dense_copy(), n_jobs=1).reshape(-1, PARTS).sum(axis=1)
    margins = session.meaning.joint_margins([delivery.id for delivery in ripe], margins)
    sketches = sketch_table([delivery.sketch for delivery in (*earlier, *ripe)])
    is_lesson = np.arange(len(sketches)) < len(earlier)
    labelled = []
    for place, (delivery, margin) in enumerate(zip(ripe, margins, strict=True), len(earlier)):
        stage = _stage(delivery, margin, policy)
        if stage != Stage.LOGGED and (likeness(sketches[place], sketches[is_lesson]) >= _NEAR_COPY).any():
            stage = Stage.LOGGED
        is_lesson[place] = stage != Stage.LOGGED
        labelled.append(delivery._replace(stage=stage))
    return labelled


def _stage(delivery: Delivery, margin: float, policy: silence.Policy) -> Stage:
    """Never the opposite of the verdict that its owner saw, or of what a user has since said."""
    if -1 < margin < policy.ham_below and delivery.verdict != "spam" and delivery.taught_spam is not True:
        return Stage.HAM
    if policy.spam_from <= margin < 1 and delivery.verdict != "ham" and delivery.taught_spam is not False:
        return Stage.SPAM
    return Stage.LOGGED


def _agrees(delivery: Delivery, spam: bool) -> bool:
    if delivery.is_provisional:
        return spam == (delivery.stage == Stage.SPAM)
    return delivery.verdict == ("spam" if spam else "ham")
