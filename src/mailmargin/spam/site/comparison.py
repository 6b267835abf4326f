"""Where Mailmargin and another filter disagreed at delivery, and which of them the user's folders bear out.

It reads the verdicts that `--own-headers` left in the mail, so it needs no model, and later lessons cannot flatter it.
"""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

from mailmargin.spam.folders.rules import SEEN, meaning_of_place
from mailmargin.spam.message import read_message
from mailmargin.spam.reading.headers import header_end, raw_fields
from mailmargin.spam.results import Label
from mailmargin.spam.site.delivered import Delivered
from mailmargin.spam.verdicts.marking import delivered_verdict, other_filters_verdict

Side = Literal["mailmargin", "other", "unknown"]


class Disagreement(NamedTuple):
    user: str | None
    source: str
    folder: str
    arrived: datetime
    sender: str
    subject: str
    mailmargin: str  # Our verdict: ham, unsure or spam.
    other: Label
    right: Side  # By the folder. A bin says nothing.
    unread: bool  # Then the folder may show only where a filter put it.


class Comparison(NamedTuple):
    compared: int
    not_compared: int  # Messages without an X-Mailmargin verdict: older mail, pilots' mail, or unscored.
    both_spam: int
    neither_spam: int
    both_wrong: int  # Of the two counts above, those that the folder contradicts.
    disagreements: list[Disagreement]  # Newest first.


def compare(mail: Iterable[tuple[str | None, Delivered]]) -> Comparison:
    """`mail` pairs each message with its user. Unsure counts as not spam."""
    agreed: Counter[Label] = Counter()
    disagreements = []
    not_compared = 0
    both_wrong = 0
    for user, delivered in mail:
        head = delivered.raw[: header_end(delivered.raw)]
        verdict = delivered_verdict(head) if raw_fields(head, "X-Mailmargin-Status") else None
        if verdict is None or verdict == "unscored":
            not_compared += 1
            continue
        ours: Label = "spam" if verdict == "spam" else "ham"
        theirs = other_filters_verdict(head) or "ham"
        truth = meaning_of_place(delivered.role, delivered.flags | {SEEN})  # Unread mail is counted apart.
        if ours != theirs:
            disagreements.append(_disagreement(user, delivered, verdict, theirs, truth))
            continue
        agreed[ours] += 1
        if truth not in (None, ours):
            both_wrong += 1
    disagreements.sort(key=lambda found: found.arrived, reverse=True)
    compared = agreed.total() + len(disagreements)
    return Comparison(compared, not_compared, agreed["spam"], agreed["ham"], both_wrong, disagreements)


def _disagreement(user: str | None, mail: Delivered, ours: str, theirs: Label, truth: Label | None) -> Disagreement:
    right: Side = "unknown"
    if truth is not None:
        right = "other" if truth == theirs else "mailmargin"
    message = read_message(mail.raw)
    about = (user, mail.source, mail.folder, mail.arrived, message.sender, message.subject)
    return Disagreement(*about, ours, theirs, right, unread=SEEN not in mail.flags)
