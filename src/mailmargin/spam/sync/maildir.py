"""A Maildir as a survey sees it. It is only ever read."""

import math
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mailmargin.spam.folders import rules
from mailmargin.spam.folders.maildirs import KEYWORDS_FILE, flag_letters, flags_of, maildir_folders, split_file_name
from mailmargin.spam.folders.roles import role_of_file
from mailmargin.spam.sources import maildir
from mailmargin.spam.sources.refs import MessageRef, log_skipped
from mailmargin.spam.sync.choices import Choices, with_choices
from mailmargin.spam.sync.journal_file import state_file
from mailmargin.spam.sync.mailbox import Allowance, Bookmark, Folder, FolderError, Item, Listing, Mail, Name
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath

_CLOCK_TICK_NANOSECONDS = 2 * 10**9  # Two changes this close may leave a folder with the same time.


class MaildirMailbox:
    """On a site, `follow_links` must be off: a user's link could lead into another's mail."""

    def __init__(self, root: str, choices: Choices, *, follow_links: bool = True) -> None:
        self.allowances = dict.fromkeys(["spam", "ham", None], Allowance(math.inf, math.inf))
        self._follow_links = follow_links
        self._paths: dict[str, str] = {}
        self._listed: dict[str, tuple[dict[Name, os.DirEntry[str]], dict[Name, frozenset[str]]]] = {}
        folders = []
        for name, role, path in maildir_folders(root, follow_links=follow_links):
            while name in self._paths:  # `.A.B` beside `A/B`.
                name += "/"
            self._paths[name] = path
            folders.append(Folder(name, role))
        self.folders = with_choices(folders, choices)

    def listing(self, folder: Folder, bookmark: Bookmark | None) -> Listing | None:
        path = self._paths[folder.name]
        try:
            signature = _signature(path)
            if bookmark is not None and signature is not None and signature == bookmark.signature:
                return None
            self._listed[folder.name] = _, flags = self._list(path)
        except OSError as error:
            raise FolderError(f"{error.filename}: {error.strerror}.") from error
        return Listing(Bookmark(signature=signature), flags)

    def items(self, folder: Folder, names: Sequence[Name]) -> list[Item]:
        items = []
        for name in names:
            entry = self._listed[folder.name][0][name]
            with suppress(OSError):  # It has just been moved or renamed, so the next run finds it.
                items.append(Item(maildir.arrival_time(entry), entry.stat().st_size, name))
        return items

    def read(self, folder: Folder, names: Sequence[Name], *, whole: bool = False) -> Iterator[Mail]:
        return self._read(folder, names, MessageRef.read)

    def read_heads(self, folder: Folder, names: Sequence[Name]) -> Iterator[Mail]:
        return self._read(folder, names, MessageRef.read_head)

    def _read(self, folder: Folder, names: Sequence[Name], read: Callable[[MessageRef], bytes]) -> Iterator[Mail]:
        entries, flags = self._listed[folder.name]
        for name in names:
            ref = MessageRef(entries[name].path)
            try:
                yield Mail(name, flags[name], int(maildir.arrival_time(entries[name])), read(ref))
            except FileNotFoundError:
                continue
            except OSError as error:
                log_skipped(ref, error)

    def _list(self, path: str) -> tuple[dict[Name, os.DirEntry[str]], dict[Name, frozenset[str]]]:
        flag_of_letter = flag_letters(path)
        flags_of_letters: dict[str, frozenset[str]] = {}
        entries: dict[Name, os.DirEntry[str]] = {}
        flags: dict[Name, frozenset[str]] = {}
        for entry in self._files(path):
            stable_name, letters = split_file_name(entry.name)
            if letters not in flags_of_letters:
                flags_of_letters[letters] = flags_of(letters, flag_of_letter)
            if rules.DELETED not in flags_of_letters[letters]:
                name = os.fsencode(stable_name)
                entries[name] = entry
                flags[name] = flags_of_letters[letters]
        return entries, flags

    def _files(self, path: str) -> Iterator[os.DirEntry[str]]:
        for directory in maildir.holders(path):
            if self._follow_links or not os.path.islink(directory):
                with os.scandir(directory) as entries:
                    for entry in entries:
                        if not entry.name.startswith(".") and entry.is_file(follow_symlinks=self._follow_links):
                            yield entry


def journal_path(root: str, home: StrPath, user: str | None) -> Path:
    return state_file(_journals_of(user, home), user, ".sqlite", os.path.realpath(root))


def delete_journals(home: StrPath, user: str) -> bool:
    """Returns whether the user had any."""
    folder = _journals_of(user, home)
    if not folder.is_dir():
        return False
    shutil.rmtree(folder)
    return True


def _journals_of(user: str | None, home: StrPath) -> Path:
    return state_file(Path(home, "sync"), user, "")


def is_own_mailbox(root: str) -> bool:
    """Whether it belongs to the account that is running. A link in anyone else's could lead into a third's mail."""
    return sys.platform == "win32" or os.stat(root).st_uid == os.geteuid()


def check_is_one_mailbox(root: str) -> None:
    """Refuse a path whose folders would get the wrong roles: one folder of a mailbox, or the top of a whole site."""
    if not os.path.isdir(root):
        problem = "is not a folder" if os.path.exists(root) else "does not exist"
        raise InputError(f"{root} {problem}. Name a Maildir. For an mbox, use: mailmargin spam train")
    parent, name = os.path.split(os.path.abspath(root))
    check_holds_an_inbox(root)
    if not maildir.is_maildir(root):
        return
    if os.path.isdir(os.path.join(parent, "cur")) or (name.lower() != "maildir" and _has_inbox(parent)):
        raise InputError(f"{root} is only one folder of a mailbox. Name the whole of it: {parent}")
    if role_of_file(name) in ("junk", "bin", "sent", "drafts"):
        raise InputError(f"{root} does not look like an Inbox. Name the Maildir that holds it, or use `spam train`.")


def check_holds_an_inbox(root: str) -> None:
    if maildir.is_maildir(root):
        return
    # mbsync and OfflineIMAP keep the Inbox beside the other folders.
    children = os.listdir(root)
    if any(role_of_file(child) in ("inbox", "junk") and _is_folder(root, child) for child in children):
        return
    if _is_folder(root, "Maildir"):
        raise InputError(f"{root} is not a Maildir. Name {os.path.join(root, 'Maildir')}.")
    raise InputError(
        f"{root} is not one owner's Maildir: it has no cur, new or INBOX. "
        "For every mailbox of a site, give a pattern such as '/var/vmail/{domain}/{user}/Maildir'."
    )


def _has_inbox(directory: str) -> bool:
    return any(_is_folder(directory, name) for name in ("INBOX", "Inbox"))


def _is_folder(directory: str, name: str) -> bool:
    return maildir.is_maildir(os.path.join(directory, name))


def _signature(path: str) -> str | None:
    """Adding, removing or renaming a file changes its directory's time, which no program can set back."""
    times = []
    for part in (*maildir.HOLDERS, KEYWORDS_FILE):
        with suppress(FileNotFoundError):
            status = os.stat(os.path.join(path, part))
            times += [status.st_ctime_ns, status.st_mtime_ns]
    is_settled = time.time_ns() - max(times, default=0) > _CLOCK_TICK_NANOSECONDS
    return " ".join(map(str, times)) if is_settled else None
