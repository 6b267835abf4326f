"""What a survey needs of a mailbox, wherever it is kept."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from mailmargin.spam.folders.roles import Role
from mailmargin.support.errors import MailmarginError

# A message's name within its folder: an IMAP UID, or the part of a Maildir file's name that never changes.
Name = int | bytes


class MailboxError(MailmarginError):
    """The mailbox is out of reach for now. What has been read so far is still good."""


class FolderError(MailmarginError):
    """One folder cannot be read. The others may be."""


class Folder(NamedTuple):
    name: str
    role: Role
    delimiter: str | None = "/"


class Bookmark(NamedTuple):
    """What the last survey knew of a folder."""

    validity: int = 0  # When it changes, the messages' names have lost their meaning.
    lowest_uid: int = 0  # Older mail is never looked at.
    signature: str | None = None  # The same for as long as nothing in the folder changes. None if that is unknown.


class Listing(NamedTuple):
    bookmark: Bookmark
    flags: Mapping[Name, frozenset[str]]  # Of every message that is not marked deleted. Only the rules' flags count.


class Item(NamedTuple):
    """A message before it is read."""

    arrived: float  # Seconds since 1970.
    size: int  # The bytes that reading it will take.
    name: Name


class Mail(NamedTuple):
    name: Name
    flags: frozenset[str]  # In lower case.
    arrived: int  # Seconds since 1970. A move keeps it.
    raw: bytes
    is_whole: bool = True


class Allowance(NamedTuple):
    messages: float
    size: float  # Bytes.


class Mailbox(Protocol):
    """A message that has gone or cannot be read is left out of a result, and so is asked for again next time."""

    @property
    def folders(self) -> Sequence[Folder]: ...

    @property
    def allowances(self) -> Mapping[str | None, Allowance]:
        """How much one survey may read of the mail whose place says "spam", "ham" or nothing."""

    def listing(self, folder: Folder, bookmark: Bookmark | None) -> Listing | None:
        """None if the folder has not changed since `bookmark`."""

    def items(self, folder: Folder, names: Sequence[Name]) -> list[Item]: ...

    def read(self, folder: Folder, names: Sequence[Name], *, whole: bool = False) -> Iterator[Mail]:
        """Unless `whole`, a long message may be cut after `keys.OPENING_BYTES`."""

    def read_heads(self, folder: Folder, names: Sequence[Name]) -> Iterator[Mail]:
        """At least the header fields in `keys.HEAD_FIELDS`."""
