"""The few things that we do on a server. None marks mail as read, and only a copied message is ever expunged."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Self

from mailmargin.spam.imap import keywords
from mailmargin.spam.imap.account import Account, Secret
from mailmargin.spam.imap.folders import find_folders
from mailmargin.spam.imap.login import FAILURES, ServerError, hang_up, sign_in
from mailmargin.spam.sources.formats import MAX_MESSAGE_BYTES
from mailmargin.support.errors import InputError
from mailmargin.support.text import printable

BATCH_MESSAGES = 500
BATCH_BYTES = 16 << 20
# A search answers on one line, and imaplib refuses lines over a megabyte.
_SEARCH_MESSAGES, _SEARCH_OVERLAP = 50_000, 1_000

_log = logging.getLogger("mailmargin")


class Selected(NamedTuple):
    """The open folder. Its UIDs keep their meaning only while `validity` stays the same."""

    name: str
    validity: int
    next_uid: int | None
    messages: int
    flags_in_use: frozenset[str]
    keeps_keywords: bool
    writable: bool


class Fetched(NamedTuple):
    uid: int
    flags: frozenset[str]  # In lower case.
    arrived: int  # Seconds since 1970, by the server's clock. A copy keeps it.
    raw: bytes


class ImapConnection:
    """A signed-in session, for one thread at a time. Every failure of the server is a `ServerError`."""

    def __init__(self, account: Account, credentials: Callable[[], Secret]) -> None:
        self.account, self._credentials = account, credentials
        self._client = sign_in(account, credentials())
        self._selected: Selected | None = None
        self._unreadable: set[tuple[str, int, int]] = set()
        try:
            with self._talking():
                self.folders = find_folders(self._client.list_folders(), account)
        except BaseException:
            hang_up(self._client)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        self.close(politely=failure is None)

    def close(self, *, politely: bool = True) -> None:
        if politely:
            with suppress(*FAILURES):
                self._client.logout()
        hang_up(self._client)

    @property
    def selected(self) -> Selected:
        assert self._selected is not None, "select a folder first"
        return self._selected

    def select(self, folder: str, *, writable: bool = False) -> Selected:
        with self._talking():
            reply = self._client.select_folder(folder, readonly=not writable)
        permanent = _lowered(reply.get(b"PERMANENTFLAGS", [b"\\*"]))
        self._selected = Selected(
            name=folder,
            validity=reply.get(b"UIDVALIDITY", 0),
            next_uid=reply.get(b"UIDNEXT"),
            messages=reply.get(b"EXISTS", 0),
            flags_in_use=_lowered(reply.get(b"FLAGS", ())),
            keeps_keywords=writable and not permanent.isdisjoint({"\\*", keywords.VERDICTS["spam"].lower()}),
            writable=writable,
        )
        return self._selected

    def uids(self, *criteria: str) -> list[int]:
        """The selected folder's messages that meet IMAP's search `criteria` and are not marked deleted, in order."""
        starts = range(1, self.selected.messages + 1, _SEARCH_MESSAGES)
        # Ranges overlap because positions shift when another client expunges.
        ranges = [f"{max(1, start - _SEARCH_OVERLAP)}:{start + _SEARCH_MESSAGES - 1}" for start in starts[:-1]]
        ranges += [f"{max(1, start - _SEARCH_OVERLAP)}:*" for start in starts[-1:]]
        with self._talking():
            return sorted({uid for part in ranges for uid in self._client.search([part, "UNDELETED", *criteria])})

    def junk_flags(self) -> dict[int, str]:
        """The label of each message that a mail client has flagged as junk or as not junk."""
        flags: dict[int, set[str]] = {}
        for keyword in self.selected.flags_in_use & (keywords.JUNK | keywords.NOT_JUNK):
            for uid in self.uids("KEYWORD", keyword):
                flags.setdefault(uid, set()).add(keyword)
        return {uid: label for uid, found in flags.items() if (label := keywords.flagged_as(found))}

    def fetch(self, uids: Sequence[int], section: str = "") -> Iterator[list[Fetched]]:
        """The messages, or one `section` of each, in batches. Any that is gone or cannot be read is left out."""
        wanted = [uid for uid in uids if (*self.selected[:2], uid) not in self._unreadable]
        for group in _groups(wanted):
            for batch, limit in [(group, "")] if section else self._by_size(group):
                replies = self._fetch(batch, ["FLAGS", "INTERNALDATE", f"BODY.PEEK[{section}]{limit}"])
                yield [message for uid in batch if (message := _fetched(uid, replies.get(uid, {})))]

    def change_keywords(self, uids: Sequence[int], *, add: Sequence[str] = (), remove: Sequence[str] = ()) -> None:
        if not self.selected.keeps_keywords:
            return
        with self._talking():
            for group in _groups(uids):
                if remove:
                    self._client.remove_flags(group, remove, silent=True)
                if add:
                    self._client.add_flags(group, add, silent=True)

    def move(self, uids: Sequence[int], target: str) -> None:
        with self._talking():
            for group in _groups(uids):
                if self._client.has_capability("MOVE"):
                    self._client.move(group, target)
                else:
                    self._client.copy(group, target)
                    self.remove_copied(group)

    def remove_copied(self, uids: Sequence[int]) -> None:
        """The second half of a move. Without UIDPLUS the originals stay, marked deleted, for the user to expunge."""
        with self._talking():
            for group in _groups(uids):
                self._client.delete_messages(group, silent=True)
                if self._client.has_capability("UIDPLUS"):
                    self._client.uid_expunge(group)

    def move_for_user(self, folder: str, validity: int, uid: int, target: str) -> int | None:
        """Move one message as the user's own decision, which hooks and later runs learn from. Returns its new UID."""
        first_new = self.select(target).next_uid or 1
        current = self.select(folder, writable=True).validity == validity
        originals = [message for batch in self.fetch([uid] if current else []) for message in batch]
        if not originals:
            raise InputError(f"That message is no longer in {folder}. Load the mail again.")
        self.change_keywords([uid], remove=[keywords.MOVED])
        self.move([uid], target)
        self.select(target)
        arrivals = self.fetch([new for new in self.uids() if new >= first_new][::-1])
        return next((copy.uid for batch in arrivals for copy in batch if copy.raw == originals[0].raw), None)

    def wait(self, seconds: float) -> bool:
        """Wait for a change in the selected folder, for at most `seconds`. False if the server cannot do that."""
        with self._talking():
            if not self._client.has_capability("IDLE"):
                return False
            self._client.idle()
            self._client.idle_check(seconds)
            self._client.idle_done()
            return True

    def _by_size(self, uids: Sequence[int]) -> Iterator[tuple[list[int], str]]:
        """Batches of bounded size, each with the range of bytes to ask for."""
        batch: list[int] = []
        total = 0
        for uid, reply in self._fetch(uids, ["RFC822.SIZE"]).items():
            size = reply.get(b"RFC822.SIZE", 0)
            if batch and total + size > BATCH_BYTES:
                yield batch, ""
                batch, total = [], 0
            if size > MAX_MESSAGE_BYTES:
                yield [uid], f"<0.{MAX_MESSAGE_BYTES}>"
            else:
                batch.append(uid)
                total += size
        if batch:
            yield batch, ""

    def _fetch(self, uids: Sequence[int], items: list[str]) -> dict[int, dict[bytes, Any]]:
        """One bad message fails its whole batch, and makes Dovecot hang up, so a failed batch is halved to find it."""
        try:
            return self._client.fetch(uids, items)
        except FAILURES as error:
            self._reconnect()
            if len(uids) == 1:
                _log.warning("%s", printable(f"Skipped message {uids[0]} of {self.selected.name}: {error}"))
                self._unreadable.add((*self.selected[:2], uids[0]))
                return {}
        half = len(uids) // 2
        return self._fetch(uids[:half], items) | self._fetch(uids[half:], items)

    def _reconnect(self) -> None:
        before = self.selected
        hang_up(self._client)
        self._client = sign_in(self.account, self._credentials())
        if self.select(before.name, writable=before.writable).validity != before.validity:
            raise ServerError(f"{self.account.host} renumbered {before.name} during the run.")

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except FAILURES as error:
            raise ServerError(f"The connection to {self.account.host} failed ({error}).") from error


def _groups(uids: Sequence[int]) -> Iterator[Sequence[int]]:
    return (uids[start : start + BATCH_MESSAGES] for start in range(0, len(uids), BATCH_MESSAGES))


def _lowered(flags: Iterable[bytes | int]) -> frozenset[str]:
    return frozenset((flag.decode("latin-1") if isinstance(flag, bytes) else str(flag)).lower() for flag in flags)


def _fetched(uid: int, reply: dict[bytes, Any]) -> Fetched | None:
    raw = next((value for item, value in reply.items() if item.startswith(b"BODY[")), None)
    if not isinstance(raw, bytes):
        return None
    date = reply.get(b"INTERNALDATE")
    return Fetched(uid, _lowered(reply.get(b"FLAGS", ())), int(date.timestamp()) if date else 0, raw)
