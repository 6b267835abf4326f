"""An IMAP account as a survey sees it: only its newest mail, and only the opening of each message."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

from mailmargin.spam.folders import rules
from mailmargin.spam.imap.connection import Fetched, ImapConnection
from mailmargin.spam.imap.refusals import ServerError
from mailmargin.spam.imap.session import Selected
from mailmargin.spam.sync.keys import HEAD_FIELDS, OPENING_BYTES
from mailmargin.spam.sync.mailbox import Allowance, Bookmark, Folder, Item, Listing, Mail, Name

NEWEST_MESSAGES = 10_000  # Of a folder, when it is first seen. More would add little to a filter, and take long.
# Together a fifth of the 2,500 MB that Gmail allows in a day.
ALLOWANCES: Mapping[str | None, Allowance] = {
    "spam": Allowance(NEWEST_MESSAGES, 150_000_000),
    "ham": Allowance(NEWEST_MESSAGES, 250_000_000),
    None: Allowance(NEWEST_MESSAGES, 100_000_000),  # Unread mail, which is judged.
}

_SEARCH_KEYS = {rules.SEEN: "SEEN", rules.ANSWERED: "ANSWERED"}


class AccountMailbox:
    """`validities` are those of the folders that the journal knows, by name."""

    def __init__(self, connection: ImapConnection, validities: Mapping[str, int]) -> None:
        self.folders = connection.folders.all
        self.allowances = ALLOWANCES
        self._connection = connection
        self._validities = dict(validities)

    def listing(self, folder: Folder, bookmark: Bookmark | None) -> Listing | None:
        selected = self._connection.select(folder.name)
        self._validities[folder.name] = selected.validity
        signature = _signature(folder, selected)
        if bookmark is None or bookmark.validity != selected.validity:
            every_uid = self._connection.uids()
            uids = every_uid[-NEWEST_MESSAGES:]
            lowest_uid = uids[0] if len(uids) < len(every_uid) else 0
        elif signature is not None and signature == bookmark.signature:
            return None
        else:
            lowest_uid = bookmark.lowest_uid
            uids = self._search(lowest_uid)
        flags = self._flags(folder, lowest_uid) if uids else {}
        return Listing(
            Bookmark(selected.validity, lowest_uid, signature), {uid: frozenset(flags.get(uid, ())) for uid in uids}
        )

    def items(self, folder: Folder, names: Sequence[Name]) -> list[Item]:
        described = self._connection.describe(self._opened(folder, names)) if names else []
        return [Item(arrived, min(size, OPENING_BYTES), uid) for uid, arrived, size in described]

    def read(self, folder: Folder, names: Sequence[Name], *, whole: bool = False) -> Iterator[Mail]:
        if whole and names:
            yield from _as_mail(self._connection.fetch(self._opened(folder, names)))
        elif names:
            openings = self._connection.fetch_part(self._opened(folder, names), f"[]<0.{OPENING_BYTES}>")
            yield from (mail._replace(is_whole=len(mail.raw) < OPENING_BYTES) for mail in _as_mail(openings))

    def read_heads(self, folder: Folder, names: Sequence[Name]) -> Iterator[Mail]:
        if names:
            part = f"[HEADER.FIELDS ({' '.join(HEAD_FIELDS)})]"
            yield from _as_mail(self._connection.fetch_part(self._opened(folder, names), part))

    def open(self, folder: Folder, *, writable: bool = False) -> Selected:
        """Select a folder that has been listed. A UID must never come to name another message."""
        connection = self._connection
        if not connection.is_selected(folder.name) or (writable and not connection.selected.writable):
            connection.select(folder.name, writable=writable)
        if connection.selected.validity != self._validities[folder.name]:
            raise ServerError(f"{connection.account.host} renumbered {folder.name} during the run.")
        return connection.selected

    def _opened(self, folder: Folder, names: Sequence[Name]) -> list[int]:
        self.open(folder)
        return sorted(cast(Sequence[int], names))

    def _flags(self, folder: Folder, lowest_uid: int) -> dict[int, list[str]]:
        """Searches answer in a tenth of the bytes that fetching each message's flags would take."""
        if folder.role not in rules.TEACHING:
            return {}
        junk_flags = self._connection.selected.flags_in_use & (rules.JUNK_FLAGS | rules.NOT_JUNK_FLAGS)
        searches = {flag: ["KEYWORD", flag] for flag in junk_flags}
        if folder.role in ("inbox", "view"):
            searches |= {flag: [key] for flag, key in _SEARCH_KEYS.items()}
        flags = defaultdict(list)
        for flag, criteria in searches.items():
            for uid in self._search(lowest_uid, *criteria):
                flags[uid].append(flag)
        return flags

    def _search(self, lowest_uid: int, *criteria: str) -> list[int]:
        bound = ["UID", f"{lowest_uid}:*"] if lowest_uid else []
        # `n:*` always matches the last message, even one below n.
        return [uid for uid in self._connection.uids(*bound, *criteria) if uid >= lowest_uid]


def _signature(folder: Folder, selected: Selected) -> str | None:
    """Without HIGHESTMODSEQ, it misses changes of flags. Outside the Inbox and Junk, those can wait for new mail."""
    if selected.next_uid is None or (selected.last_change is None and folder.role in ("inbox", "junk")):
        return None
    return f"{selected.next_uid} {selected.messages} {selected.last_change}"


def _as_mail(batches: Iterable[list[Fetched]]) -> Iterator[Mail]:
    return (Mail(*message) for batch in batches for message in batch)
