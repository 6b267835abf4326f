"""Mailboxes on this machine, listed again whenever their files change.

They are polled, at a few `stat` calls a second, since notifications do not come from NFS or other shared disks.
"""

import itertools
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from mailmargin.spam.folders.maildirs import maildir_folders, split_file_name
from mailmargin.spam.folders.roles import role_of_file
from mailmargin.spam.inbox.mail.base import Delivery, Gone, News
from mailmargin.spam.sources.maildir import holders, is_holder, is_maildir
from mailmargin.spam.sources.paths import MAX_MBOXES, scan
from mailmargin.spam.sources.refs import MessageRef
from mailmargin.spam.sources.sorting import MAILBOX_NAME
from mailmargin.support.errors import InputError

# Listing a large mbox takes a second. Reading a few messages for each stretch that is listed fills the first screen.
_LISTED_AT_A_TIME = 2000
_READ_BETWEEN_LISTINGS = 20
# The coarsest tick of a file system's clock. A second change within one tick leaves a folder's time as it was.
_CLOCK_TICK_SECONDS = 2


class LocalKey(NamedTuple):
    mailbox: str
    # A Maildir file's name without its flags. Elsewhere it is a hash of the message, since deleting one message of an
    # mbox moves all the later ones.
    name: str | int
    copy: int  # Tells apart messages of the same name.


class LocalMail:
    can_move = False
    pause_seconds = 1.0

    def __init__(self, paths: Sequence[str]) -> None:
        self._mailboxes = {path: _Mailbox(path) for path in paths}
        self._spare_junk = _junk_beside(paths)
        self.found = 0

    @property
    def keeps_order(self) -> bool:
        first, *others = self._mailboxes
        return not others and (os.path.isfile(first) or is_maildir(first))

    def news(self) -> News:
        mailboxes = list(self._mailboxes.values())
        arrivals = []
        for mailbox in mailboxes:
            gone, come = mailbox.list_again()
            yield from map(Gone, gone)
            arrivals += [(mailbox, key) for key in come]
        positions = range(self.found, self.found + len(arrivals))
        self.found += len(arrivals)
        for (mailbox, key), position in zip(arrivals, positions, strict=True):
            yield from mailbox.deliver_again(key, position)
        yield from self._first_reading(mailboxes)

    def read(self, key: LocalKey) -> bytes:
        ref = self._mailboxes[key.mailbox].refs.get(key)
        if ref is None:
            raise InputError(f"This message is no longer in {key.mailbox}.")
        try:
            return ref.read()
        except OSError as error:
            raise InputError(f"This message cannot be read: {error.strerror}. It is {ref.source}.") from error

    def source(self, key: LocalKey) -> str:
        ref = self._mailboxes[key.mailbox].refs.get(key)
        return ref.source if ref else key.mailbox

    def in_junk(self, key: LocalKey) -> bool:
        return self._mailboxes[key.mailbox].is_junk

    def move(self, key: LocalKey) -> LocalKey:
        raise InputError("Mailmargin never alters a local mailbox. Move the message in your mail program.")

    def spare_junk_folder(self) -> str | None:
        return self._spare_junk

    def add_junk_folder(self) -> None:
        if self._spare_junk is not None:
            self._mailboxes = self._mailboxes | {self._spare_junk: _Mailbox(self._spare_junk)}
            self._spare_junk = None

    def close(self) -> None:
        pass

    def _first_reading(self, mailboxes: Sequence["_Mailbox"]) -> Iterator[Delivery]:
        listing = ((mailbox, ref) for mailbox in mailboxes for ref in mailbox.unlisted)
        unread: list[tuple[int, tuple[_Mailbox, MessageRef]]] = []
        while (listed := list(itertools.islice(listing, _LISTED_AT_A_TIME))) or unread:
            unread += enumerate(listed, self.found)
            self.found += len(listed)
            for _ in range(min(_READ_BETWEEN_LISTINGS, len(unread))):
                position, (mailbox, ref) = unread.pop()
                yield mailbox.deliver(ref, position)


class _Mailbox:
    """One path that the user named."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._has_stable_names = is_maildir(path) or is_holder(path)
        self.is_junk = _is_junk(path)
        self.refs: dict[LocalKey, MessageRef] = {}
        self._copies: Counter[str | int] = Counter()
        self._stamp = self._take_stamp()
        # An empty mailbox may yet fill, but a plain folder with no mail is more likely the wrong one.
        self.unlisted = scan([path], allow_empty=self._has_stable_names or os.path.isfile(path))
        self._was_read = False

    def deliver(self, ref: MessageRef, position: int) -> Delivery:
        raw = _read(ref)
        key = self._key(self._name(ref, raw), self._copies)
        self.refs[key] = ref
        return Delivery(key, position, raw)

    def list_again(self) -> tuple[list[LocalKey], list[LocalKey]]:
        """The keys that have gone and those that have come, if the mailbox has changed since it was last listed."""
        was_read, self._was_read = self._was_read, True
        stamp = self._take_stamp()
        if not was_read or stamp == self._stamp:
            return [], []
        refs, copies = {}, Counter[str | int]()
        for ref in self._listing():
            raw = None if self._has_stable_names else _read(ref)
            refs[self._key(self._name(ref, raw), copies)] = ref
        if not self._has_stable_names and self._take_stamp() != stamp:
            refs = self.refs | refs  # A mail program is rewriting it, so what seems gone may be back next time.
        gone = [key for key in self.refs if key not in refs]
        come = [key for key in refs if key not in self.refs]
        self.refs, self._stamp = refs, stamp
        return gone, come

    def deliver_again(self, key: LocalKey, position: int) -> Iterator[Delivery]:
        """A message that `list_again` found, unless another has taken its place since."""
        raw = _read(self.refs[key])
        if self._name(self.refs[key], raw) == key.name:
            yield Delivery(key, position, raw)
        else:
            del self.refs[key]

    def _listing(self) -> Iterator[MessageRef]:
        is_one_of_an_mbox = os.path.isfile(self._path.rpartition(":")[0])
        return scan([self._path], allow_empty=True) if os.path.exists(self._path) or is_one_of_an_mbox else iter(())

    def _name(self, ref: MessageRef, raw: bytes | None) -> str | int:
        if self._has_stable_names:
            return split_file_name(os.path.basename(ref.path))[0]
        return ref.source if raw is None else hash(raw)

    def _key(self, name: str | int, copies: Counter[str | int]) -> LocalKey:
        copies[name] += 1
        return LocalKey(self._path, name, copies[name])

    def _take_stamp(self) -> list[object]:
        """Something that differs whenever the mailbox does."""
        watched = holders(self._path) or [self._path]
        if not self._has_stable_names and os.path.isdir(self._path):
            with os.scandir(self._path) as entries:  # Any of its files may be an mbox that grows.
                watched += sorted(entry.path for entry in itertools.islice(entries, MAX_MBOXES))
        stamp: list[object] = []
        for path in watched:
            with suppress(OSError):
                facts = os.stat(path)
                may_change_unseen = os.path.isdir(path) and time.time() - facts.st_mtime < _CLOCK_TICK_SECONDS
                stamp.append((facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, may_change_unseen))
        return stamp


def _read(ref: MessageRef) -> bytes | None:
    try:
        return ref.read()
    except OSError:
        return None


def _is_junk(path: str) -> bool:
    name = os.path.basename(os.path.abspath(path))
    return role_of_file(name.removesuffix(".mbox").rstrip(".")) == "junk"


def _junk_beside(paths: Sequence[str]) -> str | None:
    """A Maildir's own Junk folder, or one of that name next to a mailbox."""
    if any(map(_is_junk, paths)):
        return None
    for path in paths:
        with suppress(OSError):
            if is_maildir(path):
                for folder in maildir_folders(path):
                    if folder.role == "junk":
                        return folder.path
            with os.scandir(os.path.dirname(os.path.abspath(path))) as neighbours:
                for neighbour in itertools.islice(neighbours, MAX_MBOXES):
                    # Thunderbird keeps an index, Junk.msf, beside the mailbox.
                    is_mbox = neighbour.is_file() and MAILBOX_NAME.fullmatch(neighbour.name)
                    if _is_junk(neighbour.path) and (is_mbox or is_maildir(neighbour.path)):
                        return neighbour.path
    return None
