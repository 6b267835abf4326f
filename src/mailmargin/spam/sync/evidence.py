"""Reading the owner's mind from a message and what the journal knows of it. Our own verdicts are never evidence."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from mailmargin.spam.folders import rules
from mailmargin.spam.folders.roles import Role
from mailmargin.spam.reading.headers import header_end
from mailmargin.spam.results import Label
from mailmargin.spam.sync.journal import Copy, History, State
from mailmargin.spam.sync.mailbox import Mail
from mailmargin.spam.verdicts.marking import delivered_verdict, was_let_through

MOVED = rules.MOVED.lower()

_OUR_MESSAGE_ID = f"@{rules.OWN_MAIL_DOMAIN}>".encode()


class Finding(NamedTuple):
    state: State
    label: Label | None = None  # To be taught.
    is_correction: bool = False  # The owner acted on this very message. Otherwise the label is inferred.


_WAITING = Finding(State.WAITING)
_IGNORED = Finding(State.IGNORED)


def deserves_another_look(copy: Copy, flags: frozenset[str]) -> bool:
    """Whether a known message's flags now say more than they did."""
    if rules.flagged_as(flags) != copy.flag:
        return True
    return copy.state == State.WAITING and _meaning_of_staying(copy, flags) is not None


def find_on_arrival(
    role: Role, mail: Mail, history: History | None, twins: Sequence[Copy], is_first_survey: bool
) -> Finding:
    """What it means that a message has turned up in a folder. `twins` are its copies that lie elsewhere."""
    if role == "view" and (places := {twin.role for twin in twins} - {"view"}):
        return find_for_repeat(places)
    if history is not None and (label := rules.meaning_of_move(history.role, role)):
        left_behind = [twin.arrived for twin in twins if twin.role == history.role]
        # With another time of arrival, and the first still in its place, it is only the same text sent again.
        if not left_behind or mail.arrived in left_behind:
            return Finding(State.TAUGHT, label, is_correction=True)
    if role == "junk" and history is not None and history.role == "junk":
        return _IGNORED if history.identity is None else Finding(State.TAUGHT)  # Without a lesson, it is our own move.
    if role == "junk" and not is_first_survey and was_let_through(mail.raw):
        # We delivered it to the Inbox, and the owner dragged it before we looked.
        return Finding(State.TAUGHT, "spam", is_correction=True)
    return _find_by_place(role, mail, history)


def find_when_untrained(role: Role, mail: Mail, finding: Finding) -> Finding:
    """A filter that knows no spam has been started afresh. What an earlier one put in Junk is the best there is."""
    if role == "junk" and finding == _IGNORED and rules.meaning_of_place(role, mail.flags):
        return Finding(State.TAUGHT, "spam")
    return finding


def find_for_repeat(places: Set[Role]) -> Finding:
    """A view's repeat of mail that lies in real folders. Kept mail may leave those, and then it is archived."""
    return _WAITING if places <= rules.KEEPING else _IGNORED


def find_on_another_look(copy: Copy, mail: Mail, history: History | None) -> Finding:
    flag = rules.flagged_as(mail.flags)
    if flag is not None and flag != copy.flag:
        return Finding(State.TAUGHT, flag, is_correction=True)
    if copy.state == State.WAITING and _meaning_of_staying(copy, mail.flags) is not None:
        return _find_by_place(copy.role, mail, history)
    return Finding(State(copy.state))


def _meaning_of_staying(copy: Copy, flags: frozenset[str]) -> Label | None:
    # People open what we have marked as spam to check it, and then leave it there.
    if copy.verdict == "spam" and rules.ANSWERED not in flags:
        return None
    return rules.meaning_of_place(copy.role, flags)


def _find_by_place(role: Role, mail: Mail, history: History | None) -> Finding:
    flag = rules.flagged_as(mail.flags)
    if role == "junk" and flag != "spam" and (MOVED in mail.flags or delivered_verdict(mail.raw) == "spam"):
        return _IGNORED
    label = rules.meaning_of_place(role, mail.flags)
    if label is None:
        # Another filter's junk flag must not become the owner's word when the message is opened.
        is_closed = role == "junk" or flag == "spam" or rules.DRAFT in mail.flags
        return _IGNORED if is_closed else _WAITING
    if label == "ham" and _is_our_own_mail(mail.raw):
        return _IGNORED
    if history is None:
        return Finding(State.TAUGHT, label)
    if label == "ham" and history.role == "junk":  # It lies in Junk too, or did.
        return _IGNORED
    return Finding(State.TAUGHT, label if history.identity is None else None)


def _is_our_own_mail(raw: bytes) -> bool:
    """A digest is a list of spam's subjects, and must not teach that they are ham."""
    return raw.find(_OUR_MESSAGE_ID, 0, header_end(raw)) >= 0
