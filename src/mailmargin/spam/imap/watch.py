"""Passes without end, each started by a change in the Inbox, through dropped connections."""

import logging
import time
from collections.abc import Callable

from mailmargin.spam.imap.account import CommandError
from mailmargin.spam.imap.connection import ImapConnection
from mailmargin.spam.imap.login import ServerError
from mailmargin.support.text import printable

# IDLE watches one folder, so Junk and Sent are looked at this often. It also renews IDLE, long before servers end it.
POLL_SECONDS = 60.0
_LONGEST_RETRY_SECONDS = 300.0

_log = logging.getLogger("mailmargin")


def watch_account(
    first: ImapConnection, reconnect: Callable[[], ImapConnection], one_pass: Callable[[ImapConnection], None]
) -> None:
    """Returns only by an exception: an interruption, or something that trying again cannot mend."""
    connection: ImapConnection | None = first
    retry_seconds = 1.0
    while True:
        try:
            with connection or reconnect() as current:
                while True:
                    _pass_and_wait(current, one_pass)
                    retry_seconds = 1.0
        except (ServerError, CommandError) as error:
            cause = error.cause if isinstance(error, ServerError) else str(error)
            _log.warning("%s Trying again in %.0f s.", printable(cause), retry_seconds)
            time.sleep(retry_seconds)
            connection, retry_seconds = None, min(2 * retry_seconds, _LONGEST_RETRY_SECONDS)


def _pass_and_wait(connection: ImapConnection, one_pass: Callable[[ImapConnection], None]) -> None:
    before = connection.select(connection.folders.inbox)
    one_pass(connection)
    # IDLE would not mention mail that came during the pass.
    if connection.select(connection.folders.inbox).next_uid == before.next_uid and not connection.wait(POLL_SECONDS):
        time.sleep(POLL_SECONDS)
