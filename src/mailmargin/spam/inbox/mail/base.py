"""What the page needs of any source of mail."""

from collections.abc import Generator
from typing import Any, NamedTuple, Protocol


class Delivery(NamedTuple):
    key: Any  # Names the message for as long as it stays in its folder.
    position: int  # Its place in the mailbox, oldest first.
    raw: bytes | None  # None if it cannot be read.
    arrived: float = 0  # Seconds since 1970, if the mailbox records it.


class Gone(NamedTuple):
    key: Any


News = Generator[Delivery | Gone, None, None]


class Mail(Protocol):
    """One thread asks for `news`, while others may read and move."""

    found: int  # Messages known of so far, read or not.
    can_move: bool
    pause_seconds: float  # Between one look for news and the next.

    @property
    def keeps_order(self) -> bool:
        """Whether positions are the order of arrival. Otherwise times are."""

    def news(self) -> News:
        """What has gone since the last call, and then what has come, the newest as early as may be.

        A message that has moved is in both.
        """

    def read(self, key: Any) -> bytes: ...

    def source(self, key: Any) -> str:
        """Where a message is, for a person."""

    def in_junk(self, key: Any) -> bool: ...

    def move(self, key: Any) -> Any:
        """Move a message to Junk, or out of it, and return its new key."""

    def spare_junk_folder(self) -> str | None:
        """A Junk folder beside the mail that is not being shown."""

    def add_junk_folder(self) -> None:
        """Show the `spare_junk_folder` too."""

    def close(self) -> None: ...
