"""What a user did to a message, as Dovecot's hooks report it, and whether that is a lesson.

spamc can send nothing but a message and its label, so a hook puts one line above the message:

    X-Mailmargin-Event: moved Papierkorb

Folders are judged here, and not in Sieve, so that the rules are those of `spam sync`.
"""

import re
from typing import NamedTuple

from mailmargin.spam.folders.roles import role_of_levels
from mailmargin.spam.folders.rules import meaning_of_move
from mailmargin.spam.results import Label
from mailmargin.spam.verdicts.marking import is_marked_as_spam

_EVENT_LINE = re.compile(rb"X-Mailmargin-Event: (\w++) ?+([^\r\n]*+)\r?\n")
_SEPARATOR = re.compile(r"[./]")  # Dovecot uses one or the other, and a hook is not told which.


class Event(NamedTuple):
    """`kind` is one of:

    told      The label stands as it is. So does that of a lesson with no event.
    moved     The message went from Junk to `folder`.
    uploaded  It was appended to `folder`, and may or may not have been in Junk.
    flagged   It is in Junk with a junk flag or header, which a program may have set. It only takes back a rescue.
    """

    kind: str
    folder: str
    message: bytes

    def teaches(self, label: Label, taught: Label | None) -> bool:
        """`taught` is the label by which the user's filter knows the message, if it does."""
        if self.kind == "moved":
            return self._is_kept()
        if self.kind == "uploaded":
            return self._is_kept() and (taught == "spam" or is_marked_as_spam(self.message))
        if self.kind == "flagged":
            return taught is not None and taught != label
        return True

    def _is_kept(self) -> bool:
        return meaning_of_move("junk", role_of_levels(_SEPARATOR.split(self.folder))) == "ham"


def read_event(payload: bytes) -> Event:
    line = _EVENT_LINE.match(payload)
    if line is None:
        return Event("told", "", payload)
    return Event(line[1].decode(), line[2].decode(errors="replace"), payload[line.end() :])
