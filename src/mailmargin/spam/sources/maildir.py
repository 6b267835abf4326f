"""Listing a Maildir, whose files move and change their names whenever a mail client touches them."""

import os
import re
from contextlib import suppress

from mailmargin.spam.folders.maildirs import split_file_name

HOLDERS = ("new", "cur")  # In this order, a message that a client moves during the listing is still seen.
_DELIVERY_TIME = re.compile(r"\d{9,10}(?=\.)")


def is_maildir(folder: str) -> bool:
    return any(os.path.isdir(os.path.join(folder, holder)) for holder in HOLDERS)


def is_holder(folder: str) -> bool:
    """Whether `folder` is a Maildir's `cur` or `new`."""
    return os.path.basename(os.path.abspath(folder)) in HOLDERS


def holders(maildir: str) -> list[str]:
    return [folder for holder in HOLDERS if os.path.isdir(folder := os.path.join(maildir, holder))]


def arrival_times(folders: list[str]) -> dict[str, float]:
    """When each message file in `folders` arrived."""
    found = {}
    for folder in folders:
        with os.scandir(folder) as entries:
            for entry in entries:
                if not entry.name.startswith(".") and entry.is_file():
                    found[_stable_name(entry.name)] = (entry.path, arrival_time(entry))
    return dict(found.values())


def find_renamed(path: str) -> str | None:
    """Where a Maildir's file is now, after a client moved it to `cur` or changed its flags."""
    folder, name = os.path.split(os.path.abspath(path))
    if not is_holder(folder):
        return None
    stable = _stable_name(name)
    for holder in holders(os.path.dirname(folder)):
        for candidate in os.listdir(holder):
            if candidate.startswith(stable) and _stable_name(candidate) == stable:
                return os.path.join(holder, candidate)
    return None


def _stable_name(name: str) -> str:
    return split_file_name(name)[0]


def arrival_time(entry: os.DirEntry[str]) -> float:
    """The earlier of the times in a file's name and on the file, in seconds since 1970.

    Copying a Maildir renews its files' times, and copying over IMAP renews their names. Neither makes one older.
    """
    named = _DELIVERY_TIME.match(entry.name)
    time = float(named[0]) if named else float("inf")
    with suppress(FileNotFoundError):
        time = min(time, entry.stat().st_mtime)
    return time
