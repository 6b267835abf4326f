"""Recently delivered mail, with the folder that each message lies in now."""

import os
import time
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from mailmargin.spam.folders.maildirs import MaildirFolder, flag_letters, flags_of, maildir_folders, split_file_name
from mailmargin.spam.folders.roles import Role, role_of_file
from mailmargin.spam.reading.headers import delivered_at
from mailmargin.spam.sources import MessageRef, maildir, read_each, scan


class Delivered(NamedTuple):
    source: str
    folder: str
    role: Role
    flags: frozenset[str]  # IMAP's, in lower case. Only a Maildir has them.
    arrived: datetime
    raw: bytes


def folders_at(path: str) -> list[MaildirFolder]:
    """The folders of a Maildir. Any other mailbox, or one folder of a Maildir, is a single folder known by its name."""
    parent, name = os.path.split(os.path.abspath(path))
    role = role_of_file(name)
    folders = maildir_folders(path, follow_links=False) if os.path.isdir(path) else []
    if not folders or maildir.is_maildir(parent) or (role == "junk" and len(folders) == 1):
        return [MaildirFolder(name.lstrip("."), role, path)]
    return folders


def delivered_since(folders: list[MaildirFolder], since: float, roles: Collection[Role]) -> Iterator[Delivered]:
    """The mail that arrived after `since`, in seconds since 1970, in those of `folders` that have one of `roles`."""
    for folder in folders:
        if folder.role in roles:
            yield from _from_maildir(folder, since) if maildir.is_maildir(folder.path) else _from_other(folder, since)


def _from_maildir(folder: MaildirFolder, since: float) -> Iterator[Delivered]:
    flag_of_letter = flag_letters(folder.path)
    # These reports run as root, and a user's link could lead into another's mail.
    arrivals = maildir.arrival_times([holder for holder in maildir.holders(folder.path) if not os.path.islink(holder)])
    recent = [path for path, arrived in arrivals.items() if arrived >= since and not os.path.islink(path)]
    for ref, raw in read_each(map(MessageRef, recent)):
        letters = split_file_name(os.path.basename(ref.path))[1]
        flags = flags_of(letters, flag_of_letter)
        arrived = datetime.fromtimestamp(min(arrivals[ref.path], time.time())).astimezone()
        yield Delivered(ref.source, folder.name, folder.role, flags, arrived, raw)


def _from_other(folder: MaildirFolder, since: float) -> Iterator[Delivered]:
    for ref, raw in read_each(scan([folder.path], allow_empty=True)):
        arrived = delivered_at(raw) or datetime.now(UTC)
        if arrived.timestamp() >= since:
            yield Delivered(ref.source, folder.name, folder.role, frozenset(), arrived, raw)
