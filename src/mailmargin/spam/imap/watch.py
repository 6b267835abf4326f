"""Passes without end, each started by a change in the Inbox, through dropped connections and refusals."""

import logging
import time
from collections.abc import Callable

from mailmargin.spam.imap.connection import ImapConnection
from mailmargin.spam.imap.refusals import ServerError
from mailmargin.spam.sync.mailbox import FolderError
from mailmargin.support.errors import InputError
from mailmargin.support.text import printable

# IDLE watches one folder, so the others are looked at this often. It also renews IDLE, long before servers end it.
POLL_SECONDS = 60.0

_FIRST_RETRY_SECONDS = 1.0  # It doubles with each failure in a row.
_LONGEST_RETRY_SECONDS = 900.0  # Four failed logins an hour lock no account.

_log = logging.getLogger("mailmargin")


def watch_account(
    first: ImapConnection, reconnect: Callable[[], ImapConnection], one_pass: Callable[[ImapConnection], None]
) -> None:
    """Returns only by an exception: an interruption, or something that trying again cannot mend."""
    connection: ImapConnection | None = first
    retry_seconds = _FIRST_RETRY_SECONDS
    while True:
        try:
            with connection or _sign_in_again(reconnect) as current:
                while True:
                    _pass_and_wait(current, one_pass)
                    retry_seconds = _FIRST_RETRY_SECONDS
                    current.list_folders()
        except ServerError as error:
            cause, wait = error.cause, max(retry_seconds, error.retry_after)
        except FolderError as error:
            cause, wait = str(error), retry_seconds
        _log.warning("%s Trying again in %.0f s.", printable(cause), wait)
        time.sleep(wait)
        connection = None
        retry_seconds = min(2 * retry_seconds, _LONGEST_RETRY_SECONDS)


def _sign_in_again(reconnect: Callable[[], ImapConnection]) -> ImapConnection:
    """These settings have worked, so a refusal, or a hotel network's certificate, is likely to pass."""
    try:
        return reconnect()
    except InputError as error:
        raise ServerError(str(error)) from error


def _pass_and_wait(connection: ImapConnection, one_pass: Callable[[ImapConnection], None]) -> None:
    inbox = connection.folders.inbox
    before = connection.select(inbox)
    one_pass(connection)
    if connection.select(inbox).next_uid != before.next_uid:
        return  # IDLE would not mention mail that came during the pass.
    if not connection.wait(POLL_SECONDS):
        time.sleep(POLL_SECONDS)
