"""Reading the user's mind from a message's arrival in a folder. Our own verdicts and moves are never evidence."""

import hashlib
from typing import Literal, NamedTuple

from mailmargin.spam.imap import keywords
from mailmargin.spam.imap.connection import Fetched
from mailmargin.spam.imap.journal import Copy, History
from mailmargin.spam.reading.headers import header_end, raw_fields
from mailmargin.spam.verdicts.marking import is_marked_as_spam


class Reading(NamedTuple):
    lesson: Literal["spam", "ham"] | None = None
    rescued: bool = False
    needs_verdict: bool = False


def delivery_key(raw: bytes) -> bytes:
    """The same for a message wherever it is moved, and another for a second delivery of the same text."""
    body = header_end(raw)
    key = hashlib.blake2b(memoryview(raw)[body:], digest_size=16)
    for name in ("Received", "Message-ID", "Date", "From", "Subject"):
        key.update(repr(raw_fields(raw[:body], name)[:1]).encode())
    return key.digest()


def read_junk_arrival(message: Fetched, history: History | None) -> Reading:
    if history is not None:
        return Reading("spam" if history.role == "inbox" else None)
    is_ours = keywords.MOVED.lower() in message.flags or is_marked_as_spam(message.raw)
    flag = keywords.flagged_as(message.flags)
    return Reading("spam" if flag == "spam" or (flag is None and not is_ours) else None)


def read_inbox_arrival(message: Fetched, history: History | None, copies: list[Copy], first_run: bool) -> Reading:
    if history is not None and history.role == "junk" and not first_run:
        in_junk = [copy.arrived for copy in copies if copy.role == "junk"]
        # With another time of arrival, and its twin still in Junk, it is only the same spam sent again.
        if not in_junk or message.arrived in in_junk:
            return Reading("ham", rescued=True)
    if "\\seen" in message.flags:
        # On unread mail, a junk flag that is there from the start is another filter's guess.
        flag = keywords.flagged_as(message.flags)
        if flag or first_run:
            return Reading(flag or "ham", rescued=flag == "ham")
    was_moved_back = keywords.MOVED.lower() in message.flags
    return Reading(rescued=was_moved_back, needs_verdict=not was_moved_back and not (history and history.rescued))
