"""Taking back one lesson, relabelling or forgetting, exactly: the weights, the thresholds and the record."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from mailmargin.spam.learning import model as models
from mailmargin.spam.learning import steps
from mailmargin.spam.learning.model import Model
from mailmargin.spam.learning.weights import Weights
from mailmargin.spam.lessons.session import Session
from mailmargin.spam.meaning.revision import Earlier
from mailmargin.spam.results import Label
from mailmargin.spam.store.delivery_queries import Delivery, Stage
from mailmargin.spam.store.queries import Entry, Manifest
from mailmargin.spam.store.site_queries import Occasion, take_back_count


class Change(NamedTuple):
    """What one transaction did about one message, to one owner's filter. Until `entry_after`, all is from before it."""

    identity: bytes
    entry: Entry | None
    excerpt: bytes
    delivery: Delivery | None
    features: Mapping[int, bytes]  # The delivery's, if it had any.
    manifest: Manifest
    coefficients: Mapping[int, float]  # Those that it changed.
    leaning_weights: bytes  # For a user who leans, since coefficients do not give those.
    meaning: Earlier | None
    entry_after: Entry | None
    fingerprint_after: int
    counted: Occasion | None = None  # As a drag or a rescue.


class Receipt(NamedTuple):
    """What `Filter.undo` needs. It lives only in memory, and may hold the text of a forgotten lesson."""

    own: Change
    shared: Change | None  # What a user's lesson withdrew from the main model.

    @property
    def label_before(self) -> Label | None:
        if self.own.entry is None:
            return None
        return "spam" if self.own.entry.spam else "ham"


class Superseded(Exception):
    """Someone else has since changed the lesson. Raising it rolls the transaction back."""


@contextmanager
def noting(session: Session, identity: bytes, changes: list[Change]) -> Iterator[None]:
    """Add to `changes` what the block does about one message."""
    queries, manifest, model = session.queries, session.manifest, session.model
    entry = queries.entry(identity)
    excerpt = queries.labelled_excerpts([entry.id])[0][2] if entry else b""
    delivery = queries.deliveries.find([identity]).get(identity)
    features = queries.deliveries.features([delivery.id] if delivery else [])
    meaning = session.meaning.earlier(entry, delivery)
    yield
    coefficients = {
        key: model.support.get(key, 0.0) for key, _ in model.support.items() ^ session.model.support.items()
    }
    leaning_weights = model.weights.to_bytes() if session.leans and session.model is not model else b""
    before = identity, entry, excerpt, delivery, features, manifest, coefficients, leaning_weights, meaning
    changes.append(Change(*before, queries.entry(identity), _fingerprint(session)))


def take_back(session: Session, changes: Sequence[Change], *, shared: bool = False) -> None:
    """Undo `changes`, which come in the order that they were made.

    That is exact if nothing else has been learned since. Otherwise the lessons are put back, and solved for again.
    """
    stored_model = session.model
    inexact: list[Change] = []
    for change in reversed(changes):
        if session.queries.entry(change.identity) != change.entry_after:
            if shared:  # The main model has since been given a real lesson, which outranks a provisional one.
                continue
            raise Superseded
        if change.counted:
            take_back_count(session.queries.connection, change.counted)
        if not inexact and _fingerprint(session) == change.fingerprint_after:
            _restore_exactly(session, change)
            session.meaning.put_back(change.meaning, exactly=True)
        else:
            _restore_rows(session, change, exactly=False)
            session.meaning.put_back(change.meaning, exactly=False)
            inexact.append(change)
    if not inexact or shared:
        if session.model is not stored_model or not shared:
            session.restore_model(session.model)
        return
    session.replace_model(session.model if session.leans else steps.repaired(session.queries, session.model))
    for change in inexact:
        if change.entry and change.entry == session.queries.entry(change.identity):
            session.insist(change.entry.id)
    session.recalibrate()


def _restore_exactly(session: Session, change: Change) -> None:
    _restore_rows(session, change, exactly=True)
    if change.leaning_weights:
        support = models.merged(session.model.support, change.coefficients)
        session.model = Model(Weights.from_bytes(change.leaning_weights), support)
    else:
        session.model = models.with_coefficients(session.queries, session.model, change.coefficients)
    before = change.manifest
    session.manifest = session.manifest._replace(
        calibration=before.calibration, calibrated_at=before.calibrated_at, last_lesson=before.last_lesson
    )


def _restore_rows(session: Session, change: Change, *, exactly: bool) -> None:
    entry, after = change.entry, change.entry_after
    if entry and after and entry.id == after.id:
        session.queries.update_lessons([entry])
    else:
        if after:
            if not session.leans:
                session.model = steps.without(session.queries, session.model, [after.id])
            session.delete([after])
        if entry:
            session.add(entry, change.excerpt)

    deliveries = session.queries.deliveries
    logged = deliveries.find([change.identity]).get(change.identity)
    if logged is None:  # The log has moved on.
        return
    if change.delivery is None or change.delivery.id != logged.id:
        if not logged.verdict:
            deliveries.delete([logged.id])
    elif logged.has_features:
        deliveries.save([logged._replace(taught_spam=change.delivery.taught_spam)])
    else:
        waits_again = change.delivery.is_provisional and not exactly
        deliveries.save([change.delivery._replace(stage=Stage.WAITING) if waits_again else change.delivery])
        deliveries.save_features(change.features)


def _fingerprint(session: Session) -> int:
    """It is the same again once every later change has been taken back exactly."""
    manifest = session.manifest
    return hash((frozenset(session.model.support.items()), manifest.spam, manifest.ham, manifest.leans))
