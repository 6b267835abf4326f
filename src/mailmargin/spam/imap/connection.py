"""The few things that we do on a server. None marks mail as read, and only a copied message is ever expunged."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

from imapclient import IMAPClient

from mailmargin.spam.folders.rules import MOVED
from mailmargin.spam.imap.account import Account, Secret
from mailmargin.spam.imap.folders import Folders, find_folders
from mailmargin.spam.imap.refusals import FAILURES, ends_session, is_temporary, quoted
from mailmargin.spam.imap.session import Selected, Session, lowered
from mailmargin.spam.sources.formats import MAX_MESSAGE_BYTES
from mailmargin.spam.sync.mailbox import FolderError
from mailmargin.support.errors import InputError
from mailmargin.support.text import printable

BATCH_MESSAGES = 500  # Their UIDs make a command of under 8,000 characters, which every server takes.
BATCH_BYTES = 16 << 20  # Bounds the memory of one reply.

_SEARCH_MESSAGES = 50_000  # A search answers on one line, and imaplib refuses lines over a megabyte.
_SEARCH_OVERLAP = 1_000  # Messages. Positions shift when another client expunges.
_UNREADABLE_SECONDS = 3600  # How long a message that the server could not read is left alone.

_log = logging.getLogger("mailmargin")

_Replies = dict[int, dict[bytes, Any]]


class Fetched(NamedTuple):
    uid: int
    flags: frozenset[str]  # In lower case.
    arrived: int  # Seconds since 1970, by the server's clock. A copy keeps it.
    raw: bytes


class Described(NamedTuple):
    uid: int
    arrived: int
    size: int  # Bytes.


class ImapConnection:
    """For one thread at a time. A failure of one folder is a `FolderError`, and any other a `ServerError`.

    Reading sits out up to `patience` seconds of throttling.
    """

    def __init__(self, account: Account, credentials: Callable[[], Secret], *, patience: float = 0) -> None:
        self.account = account
        self._session = Session(account, credentials, patience)
        self._unreadable_until: dict[tuple[str, int, int], float] = {}
        try:
            self._foreign_prefixes = self._find_foreign_prefixes()
            self.list_folders()
        except BaseException:
            self.close(politely=False)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        self.close(politely=failure is None)

    def close(self, *, politely: bool = True) -> None:
        self._session.close(politely=politely)

    # Reading

    def list_folders(self) -> Folders:
        """Bring `folders` up to date."""
        with self._session.talking():
            listing = self._session.patiently(IMAPClient.list_folders)
        self.folders = find_folders(listing, self.account.choices, self._foreign_prefixes)
        return self.folders

    @property
    def selected(self) -> Selected:
        assert self._session.selected is not None, "select a folder first"
        return self._session.selected

    def is_selected(self, folder: str) -> bool:
        return self._session.selected is not None and self.selected.name == folder

    def select(self, folder: str, *, writable: bool = False) -> Selected:
        try:
            return self._session.select(folder, writable)
        except FAILURES as error:
            if ends_session(error) or is_temporary(error):
                raise self._session.failure(error) from error
            raise FolderError(f"{self.account.host} cannot open {folder}: {quoted(error)}.") from error

    def uids(self, *criteria: str) -> list[int]:
        """The selected folder's messages that meet IMAP's search `criteria` and are not marked deleted, in order."""
        found: set[int] = set()
        total = self.selected.messages
        for start in range(1, total + 1, _SEARCH_MESSAGES):
            end = start + _SEARCH_MESSAGES - 1
            positions = f"{max(1, start - _SEARCH_OVERLAP)}:{end if end < total else '*'}"
            search = partial(IMAPClient.search, criteria=[positions, "UNDELETED", *criteria])
            with self._session.talking():
                found.update(self._session.patiently(search))
        return sorted(found)

    def describe(self, uids: Sequence[int]) -> list[Described]:
        return [
            Described(uid, _arrival(reply), reply.get(b"RFC822.SIZE", 0))
            for group in _groups(self._readable(uids))
            for uid, reply in self._fetch(group, ["INTERNALDATE", "RFC822.SIZE"]).items()
        ]

    def fetch(self, uids: Sequence[int]) -> Iterator[list[Fetched]]:
        """Whole messages, in batches of bounded size. Any that is gone or cannot be read is left out."""
        for group in _groups(uids):
            batch: list[int] = []
            total = 0
            for uid, _, size in self.describe(group):
                if size > MAX_MESSAGE_BYTES:
                    yield from self.fetch_part([uid], f"[]<0.{MAX_MESSAGE_BYTES}>")
                    continue
                if total + size > BATCH_BYTES:
                    yield from self.fetch_part(batch, "[]")
                    batch, total = [], 0
                batch.append(uid)
                total += size
            yield from self.fetch_part(batch, "[]")

    def fetch_part(self, uids: Sequence[int], part: str) -> Iterator[list[Fetched]]:
        """As `fetch`, for a part such as `[HEADER]` or `[]<0.1000>`. The caller must bound their total size."""
        for group in _groups(self._readable(uids)):
            replies = self._fetch(group, ["FLAGS", "INTERNALDATE", f"BODY.PEEK{part}"])
            self._session.note_progress()
            yield [message for uid in group if (message := _fetched(uid, replies.get(uid, {})))]

    def wait(self, seconds: float) -> bool:
        """Wait for a change in the selected folder, for at most `seconds`. False if the server cannot do that."""

        def idle(client: IMAPClient) -> bool:
            if not client.has_capability("IDLE"):
                return False
            client.idle()
            client.idle_check(seconds)
            client.idle_done()
            return True

        with self._session.talking():
            return self._session.once(idle)

    # Changing

    def change_keywords(self, uids: Sequence[int], *, add: Sequence[str] = (), remove: Sequence[str] = ()) -> None:
        if not self.selected.keeps_keywords:
            return
        with self._session.talking():
            for group in _groups(uids):
                for command, flags in ((IMAPClient.remove_flags, remove), (IMAPClient.add_flags, add)):
                    if flags:  # Unlike a copy, this is safe to repeat.
                        self._session.patiently(partial(command, messages=group, flags=flags, silent=True))

    def move(self, uids: Sequence[int], target: str) -> None:
        def move_all(client: IMAPClient) -> None:
            for group in _groups(uids):
                if client.has_capability("MOVE"):
                    client.move(group, target)
                else:
                    client.copy(group, target)
                    _remove(client, group)

        with self._session.talking():
            self._session.once(move_all)

    def remove_copied(self, uids: Sequence[int]) -> None:
        """The second half of a move."""
        with self._session.talking():
            for group in _groups(uids):
                self._session.once(partial(_remove, uids=group))

    def move_for_user(self, folder: str, validity: int, uid: int, target: str) -> int | None:
        """Move one message as the user's own decision, which hooks and later runs learn from. Returns its new UID."""
        first_new = self.select(target).next_uid or 1
        current = self.select(folder, writable=True).validity == validity
        originals = [message for batch in self.fetch([uid] if current else []) for message in batch]
        if not originals:
            raise InputError(f"That message is no longer in {folder}. Load the mail again.")
        self.change_keywords([uid], remove=[MOVED])
        self.move([uid], target)
        self.select(target)
        arrivals = self.fetch([new for new in self.uids() if new >= first_new][::-1])
        return next((copy.uid for batch in arrivals for copy in batch if copy.raw == originals[0].raw), None)

    def _find_foreign_prefixes(self) -> list[str]:
        def ask(client: IMAPClient) -> list[str]:
            if not client.has_capability("NAMESPACE"):
                return []
            _, other_users, shared = client.namespace()
            return [prefix for prefix, _ in (*(other_users or ()), *(shared or ())) if prefix]

        with self._session.talking():
            return self._session.patiently(ask)

    def _readable(self, uids: Sequence[int]) -> list[int]:
        folder, now = self.selected, time.monotonic()
        return [uid for uid in uids if self._unreadable_until.get((folder.name, folder.validity, uid), now) <= now]

    def _fetch(self, uids: Sequence[int], items: list[str], *, is_retry: bool = False) -> _Replies:
        """One bad message fails its whole batch, and makes Dovecot hang up, so a failed batch is halved to find it."""
        try:
            return self._session.patiently(partial(IMAPClient.fetch, messages=uids, data=items))
        except FAILURES as error:
            self._require_other_mail(uids, error)
            if len(uids) == 1 and is_retry:
                folder = self.selected
                _log.warning("%s", printable(f"Skipped message {uids[0]} of {folder.name}: {quoted(error)}."))
                self._unreadable_until[folder.name, folder.validity, uids[0]] = time.monotonic() + _UNREADABLE_SECONDS
                return {}
        if len(uids) == 1:
            return self._fetch(uids, items, is_retry=True)
        half = len(uids) // 2
        return self._fetch(uids[:half], items) | self._fetch(uids[half:], items)

    def _require_other_mail(self, failed: Sequence[int], error: Exception) -> None:
        """Raise unless some message of the folder can be read. If none can, the fault is not one message's."""
        others = [uid for uid in self._readable(self.uids()) if [uid] != list(failed)]
        if not others:
            return
        for uid in dict.fromkeys([others[0], others[-1], others[len(others) // 2]]):
            try:
                self._session.patiently(partial(IMAPClient.fetch, messages=[uid], data=["BODY.PEEK[]<0.1>"]))
            except FAILURES:
                continue
            self._session.note_progress()
            return
        if is_temporary(error):
            raise self._session.failure(error) from error
        raise FolderError(f"{self.account.host} gives no mail from {self.selected.name}: {quoted(error)}.") from error


def _remove(client: IMAPClient, uids: Sequence[int]) -> None:
    """Without UIDPLUS the messages stay, marked deleted, for the user to expunge."""
    client.delete_messages(uids, silent=True)
    if client.has_capability("UIDPLUS"):
        client.uid_expunge(uids)


def _groups(uids: Sequence[int]) -> Iterator[Sequence[int]]:
    return (uids[start : start + BATCH_MESSAGES] for start in range(0, len(uids), BATCH_MESSAGES))


def _arrival(reply: dict[bytes, Any]) -> int:
    date = reply.get(b"INTERNALDATE")
    return int(date.timestamp()) if date else 0


def _fetched(uid: int, reply: dict[bytes, Any]) -> Fetched | None:
    raw = next((value for item, value in reply.items() if item.startswith(b"BODY[")), None)
    if not isinstance(raw, bytes):
        return None
    return Fetched(uid, lowered(reply.get(b"FLAGS", ())), _arrival(reply), raw)
