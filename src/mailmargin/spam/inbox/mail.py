"""Where the page's messages come from: local mailboxes, which are only read, or an IMAP account."""

import itertools
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from mailmargin.spam.sources.maildir import is_maildir
from mailmargin.spam.sources.paths import scan
from mailmargin.spam.sources.refs import MessageRef
from mailmargin.support.errors import InputError, MailmarginError

if TYPE_CHECKING:
    from mailmargin.spam.imap.connection import ImapConnection

T = TypeVar("T")

_LISTED_AT_A_TIME, _READ_BETWEEN_LISTINGS = 2000, 20
_FETCHED_AT_A_TIME = 100


class Delivery(NamedTuple):
    ref: Any
    position: int  # Its place in the mailbox, oldest first.
    raw: bytes | None  # None if it cannot be read.
    arrived: float = 0  # Seconds since 1970, if the mailbox records it.


class Mail(Protocol):
    found: int  # Messages known of so far, read or not.
    keeps_order: bool  # Whether positions are the order of arrival. Otherwise times are.
    can_move: bool

    def deliveries(self) -> Generator[Delivery, None, None]:
        """Every message, the newest as early as may be."""

    def read(self, ref: Any) -> bytes: ...
    def in_junk(self, ref: Any) -> bool: ...
    def move(self, ref: Any) -> Any:
        """Move a message to Junk, or out of it, and return its new reference."""

    def close(self) -> None: ...


class LocalMail:
    can_move = False

    def __init__(self, paths: Sequence[str]) -> None:
        paths = list(dict.fromkeys(paths))
        self._refs = scan(paths)
        self.found = 0
        self.keeps_order = len(paths) == 1 and (os.path.isfile(paths[0]) or is_maildir(paths[0]))

    def deliveries(self) -> Generator[Delivery, None, None]:
        # The newest come last, and listing a large mbox takes a while. Reading a few on the way fills the first screen.
        unread: list[tuple[int, MessageRef]] = []
        while listed := list(itertools.islice(self._refs, _LISTED_AT_A_TIME)):
            unread += enumerate(listed, self.found)
            self.found += len(listed)
            for _ in range(min(_READ_BETWEEN_LISTINGS, len(unread))):
                yield _read_local(*unread.pop())
        while unread:
            yield _read_local(*unread.pop())

    def read(self, ref: MessageRef) -> bytes:
        try:
            return ref.read()
        except OSError as error:
            raise InputError(f"This message cannot be read: {error.strerror}. It is {ref.source}.") from error

    def in_junk(self, ref: MessageRef) -> bool:
        return False

    def move(self, ref: MessageRef) -> MessageRef:
        raise InputError("Mailmargin never alters a local mailbox. Move the message in your mail program.")

    def close(self) -> None:
        pass


def _read_local(position: int, ref: MessageRef) -> Delivery:
    try:
        return Delivery(ref, position, ref.read())
    except OSError:
        return Delivery(ref, position, None)


class AccountRef(NamedTuple):
    folder: str
    validity: int
    uid: int

    @property
    def source(self) -> str:
        return f"{self.folder}, message {self.uid}"


class AccountMail:
    """The Inbox and Junk of an account. The download has a connection of its own, so it never holds up a key."""

    keeps_order = False

    def __init__(self, connect: Callable[[], "ImapConnection"]) -> None:
        self._connect = connect
        self._connection = connect()
        self._folders = self._connection.folders
        self.can_move = self._folders.junk is not None
        self.found = 0

    def deliveries(self) -> Generator[Delivery, None, None]:
        with self._connect() as connection:
            unread = {}
            for folder in filter(None, [self._folders.inbox, self._folders.junk]):
                validity = connection.select(folder).validity
                unread[folder] = [AccountRef(folder, validity, uid) for uid in reversed(connection.uids())]
                self.found += len(unread[folder])
            for start in range(0, self.found, _FETCHED_AT_A_TIME):
                for refs in unread.values():
                    yield from _fetch(connection, refs[start : start + _FETCHED_AT_A_TIME])

    def read(self, ref: AccountRef) -> bytes:
        (delivery,) = self._with_session(lambda connection: list(_fetch(connection, [ref])))
        if delivery.raw is None:
            raise InputError(f"This message cannot be read, or is no longer in {ref.folder}.")
        return delivery.raw

    def in_junk(self, ref: AccountRef) -> bool:
        return ref.folder == self._folders.junk

    def move(self, ref: AccountRef) -> AccountRef:
        if self._folders.junk is None:
            raise InputError("The account has no Junk folder. Name one with: mailmargin spam imap --junk FOLDER")
        target = self._folders.inbox if self.in_junk(ref) else self._folders.junk
        # Only the check of the session may be tried twice: half a move, repeated, would leave two copies.
        self._with_session(lambda connection: connection.select(target))
        uid = self._connection.move_for_user(*ref, target)
        if uid is None:
            raise InputError(f"The message was moved, but {target} does not show it yet. Start again to see it.")
        return AccountRef(target, self._connection.selected.validity, uid)

    def close(self) -> None:
        self._connection.close()

    def _with_session(self, reading: Callable[["ImapConnection"], T]) -> T:
        """Servers drop idle sessions, so a failure gets one more try on a new one."""
        with suppress(MailmarginError):
            return reading(self._connection)
        self._connection.close(politely=False)
        self._connection = self._connect()
        return reading(self._connection)


def _fetch(connection: "ImapConnection", refs: Sequence[AccountRef]) -> Iterator[Delivery]:
    """Messages of one folder. After the server renumbers it, the old references name nothing."""
    missing = {ref.uid: ref for ref in refs}
    if refs and connection.select(refs[0].folder).validity == refs[0].validity:
        for message in itertools.chain.from_iterable(connection.fetch(list(missing))):
            yield Delivery(missing.pop(message.uid), message.uid, message.raw, message.arrived)
    yield from (Delivery(ref, uid, None) for uid, ref in missing.items())
