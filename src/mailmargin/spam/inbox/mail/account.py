"""The Inbox and Junk of an IMAP account. Watching has a connection of its own, so it never holds up a key."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from mailmargin.spam.imap.connection import ImapConnection
from mailmargin.spam.imap.refusals import ServerError
from mailmargin.spam.inbox.mail.base import Delivery, Gone, News
from mailmargin.support.errors import InputError, MailmarginError

T = TypeVar("T")

PAUSE_SECONDS = 3.0  # Between looks. Providers throttle a client that asks much more often.
_LONGEST_PAUSE_SECONDS = 300  # It doubles with each failure, up to this or to what the server asks for.
_FETCHED_AT_A_TIME = 100  # Messages of one folder, so that the newest of both folders come early.
# Marking a message as deleted changes no count, so where a server does not number its changes, it is listed this often.
_LISTING_SECONDS = 10


class AccountKey(NamedTuple):
    folder: str
    validity: int
    uid: int


class AccountMail:
    keeps_order = False

    def __init__(self, connect: Callable[[], ImapConnection]) -> None:
        self._connect = connect
        self._connection = connect()
        self._connection_lock = threading.Lock()
        self._watching: ImapConnection | None = None
        self._folders = self._connection.folders
        self._known: dict[str, set[AccountKey]] = {
            folder: set() for folder in (self._folders.inbox, self._folders.junk) if folder is not None
        }
        self._known_lock = threading.Lock()  # Or a listing would take the page's own move for news.
        self._stamps: dict[str, object] = {}
        self.can_move = self._folders.junk is not None
        self.found = 0
        self.pause_seconds = PAUSE_SECONDS

    def news(self) -> News:
        self.pause_seconds = min(2 * self.pause_seconds, _LONGEST_PAUSE_SECONDS)
        try:
            self._watching = self._watching or self._connect()
            yield from self._news(self._watching)
        except MailmarginError as error:
            if self._watching is not None:
                self._watching.close(politely=False)
            self._watching = None
            self._stamps.clear()
            if isinstance(error, ServerError):
                self.pause_seconds = max(self.pause_seconds, error.retry_after)
                raise ServerError(error.cause, "The page will try again.") from error
            raise
        self.pause_seconds = PAUSE_SECONDS

    def read(self, key: AccountKey) -> bytes:
        with self._connection_lock:
            (delivery,) = self._with_session(lambda connection: list(_fetch(connection, [key])))
        if delivery.raw is None:
            raise InputError(f"This message cannot be read, or is no longer in {key.folder}.")
        return delivery.raw

    def source(self, key: AccountKey) -> str:
        return f"{key.folder}, message {key.uid}"

    def in_junk(self, key: AccountKey) -> bool:
        return key.folder == self._folders.junk

    def move(self, key: AccountKey) -> AccountKey:
        if self._folders.junk is None:
            raise InputError("The account has no Junk folder. Name one with: mailmargin spam imap --junk FOLDER")
        target = self._folders.inbox if self.in_junk(key) else self._folders.junk
        with self._connection_lock, self._known_lock:
            # Only the check of the session may be tried twice: half a move, repeated, would leave two copies.
            self._with_session(lambda connection: connection.select(target))
            uid = self._connection.move_for_user(*key, target)
            if uid is None:
                raise InputError(f"The message was moved, but {target} does not show it yet. It was not marked.")
            moved = AccountKey(target, self._connection.selected.validity, uid)
            self._known[key.folder].discard(key)
            self._known[target].add(moved)
        return moved

    def spare_junk_folder(self) -> None:
        return None

    def add_junk_folder(self) -> None:
        pass

    def close(self) -> None:
        for connection in filter(None, [self._watching, self._connection]):
            connection.close()

    def _news(self, connection: ImapConnection) -> News:
        unread = []
        for folder in self._known:
            gone, come = self._list_again(connection, folder)
            yield from map(Gone, gone)
            unread.append(sorted(come, reverse=True))
        self.found += sum(map(len, unread))
        for start in range(0, max(map(len, unread)), _FETCHED_AT_A_TIME):
            for keys in unread:
                for delivery in _fetch(connection, keys[start : start + _FETCHED_AT_A_TIME]):
                    self._known[delivery.key.folder].add(delivery.key)
                    yield delivery

    def _list_again(self, connection: ImapConnection, folder: str) -> tuple[set[AccountKey], set[AccountKey]]:
        """The keys that have gone, and those that have not been delivered yet."""
        with self._known_lock:
            selected = connection.select(folder)
            last_change = selected.last_change or time.monotonic() // _LISTING_SECONDS
            stamp = selected.validity, selected.next_uid, selected.messages, last_change
            if stamp == self._stamps.get(folder):
                return set(), set()
            present = {AccountKey(folder, selected.validity, uid) for uid in connection.uids()}
            gone = self._known[folder] - present
            self._known[folder] -= gone
            self._stamps[folder] = stamp
            return gone, present - self._known[folder]

    def _with_session(self, reading: Callable[[ImapConnection], T]) -> T:
        """Servers drop idle sessions, so a failure gets one more try on a new one."""
        with suppress(MailmarginError):
            return reading(self._connection)
        self._connection.close(politely=False)
        self._connection = self._connect()
        return reading(self._connection)


def _fetch(connection: ImapConnection, keys: Sequence[AccountKey]) -> Iterator[Delivery]:
    """Messages of one folder. After the server renumbers it, the old keys name nothing."""
    missing = {key.uid: key for key in keys}
    if keys and connection.select(keys[0].folder).validity == keys[0].validity:
        for message in itertools.chain.from_iterable(connection.fetch(list(missing))):
            yield Delivery(missing.pop(message.uid), message.uid, message.raw, message.arrived)
    yield from (Delivery(key, uid, None) for uid, key in missing.items())
