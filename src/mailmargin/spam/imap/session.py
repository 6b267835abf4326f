"""A signed-in session that waits out throttling and mends a dropped line, for commands that are safe to repeat."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from imapclient import IMAPClient

from mailmargin.spam.imap import keywords
from mailmargin.spam.imap.account import Account, Secret
from mailmargin.spam.imap.login import hang_up, sign_in
from mailmargin.spam.imap.refusals import FAILURES, ServerError, ends_session, is_throttling, quoted, suggested_wait
from mailmargin.support.errors import InputError
from mailmargin.support.text import count, printable

T = TypeVar("T")

_FIRST_WAIT_SECONDS = 1.0  # It doubles while the throttling lasts.
_MOST_FRUITLESS_LOGINS = 4  # In a row, with no mail read in between. A storm of logins gets an account blocked.

_log = logging.getLogger("mailmargin")


class Selected(NamedTuple):
    """The open folder. Its UIDs keep their meaning only while `validity` stays the same."""

    name: str
    validity: int
    next_uid: int | None
    messages: int
    last_change: int | None  # HIGHESTMODSEQ, which grows when a flag changes too. Not every server has it.
    flags_in_use: frozenset[str]
    keeps_keywords: bool
    writable: bool


class Session:
    """`patience` is the seconds of throttling in a row that it sits out before it raises a `ServerError`."""

    def __init__(self, account: Account, credentials: Callable[[], Secret], patience: float) -> None:
        self.account = account
        self.selected: Selected | None = None
        self._credentials = credentials
        self._patience = patience
        self._fruitless_logins = 0
        self._is_dropped = False
        self._client = self._sign_in()

    def close(self, *, politely: bool) -> None:
        if politely and not self._is_dropped:
            with suppress(*FAILURES):
                self._client.logout()
        hang_up(self._client)

    def select(self, folder: str, writable: bool) -> Selected:
        self.selected = None  # A SELECT that fails leaves no folder open.
        self.selected = self.patiently(lambda client: _select(client, folder, writable))
        return self.selected

    def patiently(self, command: Callable[[IMAPClient], T]) -> T:
        """Run a command that changes nothing. Any failure but throttling is left to the caller."""
        waited = 0.0
        least_wait = _FIRST_WAIT_SECONDS
        while True:
            try:
                return self.once(command)
            except FAILURES as error:
                if not is_throttling(error):
                    raise
                wait = max(least_wait, suggested_wait(error))
                if waited + wait > self._patience:
                    raise self.failure(error) from error
                _log.warning("%s Waiting %.0f s.", printable(self.failure(error).cause), wait)
            time.sleep(wait)
            waited += wait
            least_wait *= 2

    def once(self, command: Callable[[IMAPClient], T]) -> T:
        try:
            if self._is_dropped:
                self._reconnect()
            return command(self._client)
        except FAILURES as error:
            self._is_dropped = self._is_dropped or ends_session(error)
            raise

    def note_progress(self) -> None:
        self._fruitless_logins = 0

    def failure(self, error: Exception) -> ServerError:
        if not is_throttling(error):
            return ServerError(f"The connection to {self.account.host} failed: {quoted(error)}.")
        wait = suggested_wait(error)
        when = f"in {count(math.ceil(wait / 60), 'minute')}" if wait else "later"
        remedy = f"Nothing is lost: run the command again {when}, and it goes on from here."
        return ServerError(f"{self.account.host} is throttling this account: {quoted(error)}.", remedy, wait)

    @contextmanager
    def talking(self) -> Iterator[None]:
        """Turns every failure into a `ServerError`."""
        try:
            yield
        except InputError:
            raise
        except FAILURES as error:
            raise self.failure(error) from error

    def _sign_in(self) -> IMAPClient:
        client = sign_in(self.account, self._credentials())
        with suppress(*FAILURES):  # It only spares work: the server then says whether a folder's flags have changed.
            if client.has_capability("CONDSTORE") and client.has_capability("ENABLE"):
                client.enable("CONDSTORE")
        return client

    def _reconnect(self) -> None:
        hang_up(self._client)
        self._fruitless_logins += 1
        if self._fruitless_logins > _MOST_FRUITLESS_LOGINS:
            raise ServerError(f"{self.account.host} keeps dropping the connection.")
        try:
            self._client = self._sign_in()
        except InputError as error:  # The same login worked a moment ago.
            raise ServerError(str(error)) from error
        before = self.selected
        if before is not None and _select(self._client, before.name, before.writable).validity != before.validity:
            raise ServerError(f"{self.account.host} renumbered {before.name} during the run.")
        self._is_dropped = False


def lowered(flags: Iterable[bytes | int]) -> frozenset[str]:
    return frozenset((flag.decode("latin-1") if isinstance(flag, bytes) else str(flag)).lower() for flag in flags)


def _select(client: IMAPClient, folder: str, writable: bool) -> Selected:
    reply: dict[bytes, Any] = client.select_folder(folder, readonly=not writable)
    permanent = lowered(reply.get(b"PERMANENTFLAGS", [b"\\*"]))
    return Selected(
        name=folder,
        validity=reply.get(b"UIDVALIDITY", 0),
        next_uid=reply.get(b"UIDNEXT"),
        messages=reply.get(b"EXISTS", 0),
        last_change=reply.get(b"HIGHESTMODSEQ"),
        flags_in_use=lowered(reply.get(b"FLAGS", ())),
        keeps_keywords=writable and not permanent.isdisjoint({"\\*", keywords.VERDICTS["spam"].lower()}),
        writable=writable,
    )
