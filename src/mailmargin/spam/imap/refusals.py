"""Telling a server's "not now" from its "no". Few providers use the standard codes, so their wording counts too."""

import re

from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from mailmargin.spam.sync.mailbox import MailboxError

# The parser of replies raises ValueError at some malformed ones.
FAILURES = (IMAPClientError, OSError, ValueError)

_QUOTED_CHARACTERS = 300
_OVER_QUOTA_SECONDS = 3600.0  # Gmail lifts its block after up to a day.
_LONGEST_WAIT_SECONDS = 3600.0  # Whatever a server suggests.

# Microsoft: "Request is throttled", "authenticated but not connected". Gmail: OVERQUOTA, "Too many ... connections".
_THROTTLING = re.compile(r"throttl|\[OVERQUOTA\]|\[LIMIT\]|too many|rate limit|but not connected", re.IGNORECASE)
_PASSING_TROUBLE = re.compile(r"\[UNAVAILABLE\]|\[INUSE\]|try (?:again )?later|socket error", re.IGNORECASE)
_BACKOFF = re.compile(r"Backoff Time: (\d{1,12}) milliseconds", re.IGNORECASE)
_BYTES_LITERAL = re.compile(r"""^b(['"])(.*)\1$""")


class ServerError(MailboxError):
    """The server could not be reached, went away or refused a command. Trying again later may work."""

    def __init__(self, cause: str, remedy: str = "No mail is lost: run the command again.", retry_after: float = 0):
        super().__init__(f"{cause} {remedy}")
        self.cause = cause
        self.retry_after = retry_after  # Seconds, if the server said how long to wait.


def is_throttling(error: Exception) -> bool:
    return _THROTTLING.search(str(error)) is not None


def is_temporary(error: Exception) -> bool:
    return is_throttling(error) or _PASSING_TROUBLE.search(str(error)) is not None


def ends_session(error: Exception) -> bool:
    """After a plain NO or BAD, the session can go on."""
    return isinstance(error, IMAPClientAbortError) or not isinstance(error, IMAPClientError)


def suggested_wait(error: Exception) -> float:
    """The seconds that the server wants to be left alone for; 0 if it does not say."""
    if backoff := _BACKOFF.search(str(error)):
        return min(int(backoff[1]) / 1000, _LONGEST_WAIT_SECONDS)
    return _OVER_QUOTA_SECONDS if "[OVERQUOTA]" in str(error) else 0


def quoted(error: Exception, hiding: str = "") -> str:
    """The server's own words, without the secret if it repeats that."""
    words = _BYTES_LITERAL.sub(r"\2", str(error))  # imaplib puts the reply's bytes in its message as they print.
    if hiding:
        words = re.sub(rf"(?<!\w){re.escape(hiding)}(?!\w)", "...", words)
    return f'"{words[:_QUOTED_CHARACTERS]}"'
