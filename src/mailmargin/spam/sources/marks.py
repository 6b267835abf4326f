"""What mail programs note beside a stored message: that it is gone, or where Gmail had filed it.

A message that is deleted or moved often stays in its old place, with a mark, until the mailbox is compacted.
"""

import functools
import os
import re
from typing import NamedTuple

from mailmargin.spam.folders.maildirs import split_file_name
from mailmargin.spam.folders.roles import Role, role_of


class Marks(NamedTuple):
    is_gone: bool = False
    gmail_role: Role | None = None  # What its labels in a Takeout file come to.


UNMARKED = Marks()
_GONE = Marks(is_gone=True)

# Letter case counts: getmail writes X-GMAIL-LABELS, which patches that are sent on from such a mailbox still carry.
_FIELD = re.compile(rb"\nX-(Mozilla-Status2?|Status|Gmail-Labels):[ \t]*+(.*+(?:\n[ \t].*+)*+)")
_MOZILLA_GONE = {
    b"Mozilla-Status": 0x0008,  # Expunged.
    b"Mozilla-Status2": 0x0020_0000,  # Deleted on the IMAP server.
}
_HEXADECIMAL = re.compile(rb"[0-9a-fA-F]{1,8}")
_STATUS_DELETED = re.compile(rb"[AFT]*D[AFT]*\s*")  # As mutt, Dovecot and Alpine write it.

_LABELS_BYTES = 4096  # Of the field: room for a hundred labels.
_LABEL = re.compile(r'"([^"]*)"|([^,"]+)')
_DECISIVE_ROLES: tuple[Role, ...] = ("junk", "bin", "drafts", "sent", "aside")  # The first that a label has decides.

_PLIST_BYTES = 1 << 14  # The end of an .emlx file that holds its property list.
_EMLX_FLAGS = re.compile(rb"<key>flags</key>\s*+<integer>(\d{1,20})</integer>")
_EMLX_DELETED = 1 << 1


def of_mbox_header(block: bytes, start: int, end: int) -> Marks:
    """The marks in the header at `block[start:end]`.

    Thunderbird and Gmail write theirs above the sender's fields, so any that come later are not believed.
    """
    found = _FIELD.findall(block, start, end)
    if not found:
        return UNMARKED
    fields: dict[bytes, bytes] = {}
    for name, value in found:
        fields.setdefault(name, value)
        if name == b"Gmail-Labels":
            break
    labels = fields.get(b"Gmail-Labels")
    return Marks(_says_gone(fields), None if labels is None else _role_of_labels(labels[:_LABELS_BYTES]))


def of_maildir_file(path: str) -> Marks:
    return _GONE if "T" in split_file_name(os.path.basename(path))[1] else UNMARKED


def of_emlx_file(path: str) -> Marks:
    with open(path, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _PLIST_BYTES))
        plist = file.read().rpartition(b"<?xml")[2]
    flags = _EMLX_FLAGS.search(plist)
    return _GONE if flags and int(flags[1]) & _EMLX_DELETED else UNMARKED


def _says_gone(fields: dict[bytes, bytes]) -> bool:
    if b"Mozilla-Status" not in fields:
        return _STATUS_DELETED.fullmatch(fields.get(b"Status", b"")) is not None
    for name, bit in _MOZILLA_GONE.items():
        flags = _HEXADECIMAL.match(fields.get(name, b""))
        if flags and int(flags[0], 16) & bit:
            return True
    return False


@functools.lru_cache(1024)
def _role_of_labels(field: bytes) -> Role:
    """The labels are in the account's language, and are encoded if they are not ASCII."""
    from mailmargin.spam.reading.charsets import header_to_utf8

    text = header_to_utf8(b" ".join(field.split())).decode()
    roles = {role_of((quoted or bare).strip()) for quoted, bare in _LABEL.findall(text)}
    return next((role for role in _DECISIVE_ROLES if role in roles), "filed")
