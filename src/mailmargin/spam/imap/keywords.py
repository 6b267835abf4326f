"""The keywords that we set, and those in which mail clients record a junk decision."""

from collections.abc import Collection
from typing import Literal

# Never $Junk: clients and the next run would take that for the user's decision.
VERDICTS = {"ham": "MailmarginHam", "unsure": "MailmarginUnsure", "spam": "MailmarginSpam"}
# Set before we move a message, so that neither we nor a Sieve hook learn from the move.
MOVED = "MailmarginMoved"

JUNK = frozenset({"$junk", "junk"})
NOT_JUNK = frozenset({"$notjunk", "notjunk", "$nonjunk", "nonjunk"})


def flagged_as(flags: Collection[str]) -> Literal["spam", "ham"] | None:
    """What lower-cased `flags` say of a message. Junk and not junk together mean neither."""
    junk, not_junk = not JUNK.isdisjoint(flags), not NOT_JUNK.isdisjoint(flags)
    return None if junk == not_junk else "spam" if junk else "ham"
