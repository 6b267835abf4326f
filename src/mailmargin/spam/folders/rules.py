"""What a message's place, a move or a flag says about it. Flags are IMAP's, in lower case."""

from collections.abc import Collection
from typing import Literal

from mailmargin.spam.folders.roles import Role

SEEN = "\\seen"
ANSWERED = "\\answered"
STARRED = "\\flagged"
DELETED = "\\deleted"
DRAFT = "\\draft"
JUNK_FLAGS = frozenset({"$junk", "junk"})
NOT_JUNK_FLAGS = frozenset({"$notjunk", "notjunk", "$nonjunk", "nonjunk"})
# Set before we move a message, so that neither we nor a Sieve hook learn from the move.
MOVED = "MailmarginMoved"
OWN_MAIL_DOMAIN = "mailmargin.invalid"  # It ends the Message-ID of mail that we write.

# Where wanted mail lies.
KEEPING: frozenset[Role] = frozenset({"inbox", "filed", "view"})
# Where mail is learnt from.
TEACHING: frozenset[Role] = KEEPING | {"junk"}

Meaning = Literal["spam", "ham"] | None


def flagged_as(flags: Collection[str]) -> Meaning:
    """What a mail program's junk flags say. Junk and not junk together mean neither."""
    junk = not JUNK_FLAGS.isdisjoint(flags)
    not_junk = not NOT_JUNK_FLAGS.isdisjoint(flags)
    if junk == not_junk:
        return None
    return "spam" if junk else "ham"


def meaning_of_move(source: Role, target: Role) -> Meaning:
    """The correction that the owner makes by moving a message. Throwing Junk away is none."""
    if target == "junk" and source not in ("junk", "sent", "drafts"):
        return "spam"
    if source == "junk" and target in KEEPING:
        return "ham"
    return None


def meaning_of_place(role: Role, flags: Collection[str]) -> Meaning:
    """The label that a message has by lying where it does. It is an inference, and weaker than a correction."""
    if DELETED in flags or DRAFT in flags:
        return None
    # On unread mail, a junk flag may be another filter's guess.
    flag = flagged_as(flags)
    is_read = SEEN in flags
    if role == "junk":
        return None if flag == "ham" and is_read else "spam"
    if role not in KEEPING:
        return None
    if ANSWERED in flags:
        return "ham"
    if flag == "spam":
        return "spam" if is_read else None
    # Unread mail that nobody filed may be spam that the owner has not seen yet.
    return "ham" if is_read or role == "filed" else None
