"""Reaching a server and signing in. No secret is sent before the server's certificate has been checked."""

import ipaddress
import ssl
from contextlib import ExitStack, suppress

from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from mailmargin.spam.imap.account import Account, Secret
from mailmargin.spam.imap.refusals import FAILURES, ServerError, is_temporary, quoted, suggested_wait
from mailmargin.support.errors import InputError

TIMEOUT_SECONDS = 60  # Of silence, after which a server is taken to have gone.


def sign_in(account: Account, secret: Secret) -> IMAPClient:
    context = _tls_context(account)
    implicit_tls = account.protection == "tls"
    port = account.port or (993 if implicit_tls else 143)
    try:
        with ExitStack() as on_failure:
            client = IMAPClient(account.host, port, ssl=implicit_tls, ssl_context=context, timeout=TIMEOUT_SECONDS)
            on_failure.callback(hang_up, client)
            if account.protection == "starttls":
                client.starttls(context)
            elif not implicit_tls and not ipaddress.ip_address(client.socket().getpeername()[0]).is_loopback:
                raise InputError("--security none is only for a server on this machine. Use tls or starttls.")
            _authenticate(client, account, secret)
            on_failure.pop_all()
    except InputError:
        raise
    except ssl.SSLCertVerificationError as error:
        raise InputError(
            f"The certificate of {account.host} is not trusted: {error.verify_message.rstrip('.')}. "
            "Check the host name, or name the server's own authority with --ca-file."
        ) from error
    except FAILURES as error:
        raise ServerError(
            f"Cannot connect to {account.host} on port {port} ({error}).", "Check --host, --port and --security."
        ) from error
    client.normalise_times = False
    return client


def hang_up(client: IMAPClient) -> None:
    """Close the socket. IMAP's own CLOSE would expunge what the user has marked deleted."""
    with suppress(*FAILURES):
        client.shutdown()


def _tls_context(account: Account) -> ssl.SSLContext | None:
    try:
        return None if account.protection == "none" else ssl.create_default_context(cafile=account.ca_file)
    except OSError as error:
        raise InputError(f"Cannot read certificates from {account.ca_file}. Give --ca-file a PEM file.") from error


def _authenticate(client: IMAPClient, account: Account, secret: Secret) -> None:
    try:
        if secret.is_token:
            client.oauth2_login(account.login, secret.value)
        elif client.has_capability("AUTH=PLAIN"):  # Unlike LOGIN, it can carry any character.
            client.plain_login(account.login, secret.value)
        elif (account.login + secret.value).isascii() and secret.value.isprintable():
            client.login(account.login, secret.value)
        else:
            raise InputError(f"{account.host} takes only plain ASCII in a login or password. Use an app password.")
    except LoginError as error:
        refusal = f"{account.host} refused to sign in {account.login}: {quoted(error, hiding=secret.value)}."
        if is_temporary(error):
            raise ServerError(refusal, "Try again later.", suggested_wait(error)) from error
        remedy = (
            "The token may have expired: let --token-command fetch a new one."
            if secret.is_token
            else "Gmail and iCloud want an app password, and Microsoft an OAuth token (--token-command)."
        )
        raise InputError(f"{refusal} {remedy}") from error
