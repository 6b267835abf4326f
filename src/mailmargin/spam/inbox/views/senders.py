"""The accepted and blocked senders, whether the rule is on, and what would turn it on."""

from typing import Any

import numpy as np

from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.scoreboard import Band
from mailmargin.spam.verdicts.authentication import sole_author, trusted_report, usual_server
from mailmargin.spam.verdicts.rules import normalised_entry
from mailmargin.spam.verdicts.senders import PROPOSAL_SAMPLE, Senders


def address_of(head: bytes) -> str | None:
    """The one From address, as the lists spell it."""
    address = normalised_entry(sole_author(head) or "")
    return address if address and "@" in address else None


def describe_senders(review: Review, row: int | None) -> dict[str, Any]:
    """`row` is a message whose sender the user has tried to accept."""
    senders = Senders(review.filter)
    rules = senders.in_force()
    proposed = _usual_server(review)
    return {
        "accepted": senders.accepted(),
        "blocked": senders.blocked(),
        "servers": senders.trusted_servers(),
        "is_on": bool(rules.servers),
        "proposed": None if proposed in rules.servers else proposed,
        "message": None if row is None else _describe_sender(review, row, [*rules.servers, *filter(None, [proposed])]),
    }


def _describe_sender(review: Review, row: int, servers: list[str]) -> dict[str, Any]:
    (head,) = review.catalog.heads.read([row])
    address = address_of(head) or ""
    report = trusted_report(head, servers)
    review.scores.freshen(np.array([row]))
    return {
        "id": row,
        "address": address,
        "is_covered": review.scores.ruling(row) == "ham",
        "can_be_covered": report is not None and report.proves(address.rpartition("@")[2]),
        "mark": review.scores.mark(row),
    }


def _usual_server(review: Review) -> str | None:
    """Going by the latest ham or, while the filter calls nothing ham, by whatever is not spam."""
    bands = review.scores.bands()
    rows = np.flatnonzero(bands == Band.ham)
    if not len(rows):
        rows = np.flatnonzero(bands == Band.unsure)
    latest = rows[np.argsort(review.catalog.times[rows])[-PROPOSAL_SAMPLE:]]
    return usual_server(review.catalog.heads.read(latest.tolist()))
