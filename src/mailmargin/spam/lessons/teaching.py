"""Giving an owner one lesson, with all that follows from it in their own model and in the main one."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from datetime import date

from mailmargin.spam.lessons import provisional
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.lessons.undo import Change, Receipt, Superseded, noting, take_back
from mailmargin.spam.results import Thresholds
from mailmargin.spam.store import site_queries
from mailmargin.spam.store.queries import Origin


def teach(
    own: Replica,
    identity: bytes,
    excerpt: bytes,
    spam: bool,
    origin: Origin,
    thresholds: Thresholds,
    changes: list[Change] | None = None,
) -> bool:
    """Returns whether the lesson was new, or moved the model. `changes` is given what it would take to undo it."""
    shared: list[Change] = []
    # The main model comes first, since a user who leans is fitted to it as it then stands.
    if own.main is not None and _has_deliveries(own.main):
        with own.main.session() as session, nullcontext() if changes is None else noting(session, identity, shared):
            provisional.forestall(session, identity, spam)
            provisional.withdraw(session, {identity: spam}, shared=True)
    with own.session() as session, nullcontext() if changes is None else noting(session, identity, changes):
        provisional.withdraw(session, {identity: spam})
        changed = session.teach(identity, excerpt, spam, origin, thresholds)
        counted = None
        if changed and origin == Origin.TAUGHT:
            counted = site_queries.Occasion(own.owner, date.today().isoformat(), "drags" if spam else "rescues")
            site_queries.add_counts(session.queries.connection, {(counted.owner, counted.event): 1})
    if changes is not None:
        changes[-1] = changes[-1]._replace(counted=counted)
        changes += shared
    return changed


def forget(own: Replica, identity: bytes, changes: list[Change] | None = None) -> bool:
    with own.reading() as queries:
        if queries.entry(identity) is None:  # Found without a write, which would create the store.
            return False
    shared: list[Change] = []
    # If the message was delivered while this user leaned, the main model may have a vector of it too.
    if own.main is not None and (vector_ids := _delivery_vectors(own.main, identity)):
        with own.main.session() as session, nullcontext() if changes is None else noting(session, identity, shared):
            session.queries.vectors.delete(vector_ids)
    with own.session() as session, nullcontext() if changes is None else noting(session, identity, changes):
        if entry := session.queries.entry(identity):
            session.forget(entry)
    if changes is not None:
        changes += shared
    return entry is not None


def undo(own: Replica, receipts: Sequence[Receipt]) -> bool:
    try:
        with own.session() as session:
            take_back(session, [receipt.own for receipt in receipts])
    except Superseded:
        return False
    if own.main is not None and (shared := [receipt.shared for receipt in receipts if receipt.shared]):
        with own.main.session() as session:
            take_back(session, shared, shared=True)
    return True


def give_way(own: Replica, labels: Mapping[bytes, bool]) -> None:
    """Withdraw the provisional lessons that these real ones replace. Usually there are none, and nothing is written."""
    for replica in filter(None, (own, own.main)):
        shared = replica is not own
        with replica.reading() as queries:
            found = queries.deliveries.find(list(labels)) if queries.deliveries.last_id() else {}
        if provisional.to_withdraw(found, labels, shared=shared):
            with replica.session() as session:
                provisional.withdraw(session, labels, shared=shared)


def has_delivered(own: Replica) -> bool:
    return any(_has_deliveries(replica) for replica in filter(None, (own, own.main)))


def _delivery_vectors(replica: Replica, identity: bytes) -> list[int]:
    with replica.reading() as queries:
        ids = [-delivery.id for delivery in queries.deliveries.find([identity]).values()]
        return [row.id for row in queries.vectors.rows(ids)]


def _has_deliveries(replica: Replica) -> bool:
    with replica.reading() as queries:
        return queries.deliveries.last_id() > 0
