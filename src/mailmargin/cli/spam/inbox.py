"""`mailmargin spam inbox`: the ranked inbox, in a browser."""

import os
import shlex
import threading
from typing import TYPE_CHECKING

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.support.errors import InputError

if TYPE_CHECKING:
    from mailmargin.spam import Filter
    from mailmargin.spam.inbox.mail.account import AccountMail


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="PORT", help="Default: any free port.")
@place_options
def inbox(place: Place, paths: tuple[str, ...], no_browser: bool, port: int) -> None:
    """Review and teach in a browser: mail ranked and coloured.

    A PATH is an mbox, a Maildir, a folder of messages or one message, and is only read. Without one, the page shows the
    Inbox and Junk of the account that `spam imap` is set up for.
    """
    from mailmargin.spam.inbox.app import build_page
    from mailmargin.spam.inbox.mail.local import LocalMail
    from mailmargin.spam.inbox.review import Review
    from mailmargin.spam.serve.sockets import LOOPBACK, listening
    from mailmargin.spam.serve.web import run_app

    with place.open() as spam_filter, listening(f"{LOOPBACK}:{port}") as listener:
        mail = LocalMail(paths) if paths else _account_mail(spam_filter, place)
        with Review(spam_filter, mail) as review:
            page = build_page(review, listener, _as_options(place))
            click.echo(page.address)
            click.echo("Keep this address to yourself: it opens your mail. Ctrl-C stops the page.", err=True)
            if not no_browser:
                _open_browser(page.one_time_address)
            run_app(page.app, listener)


def _account_mail(spam_filter: "Filter", place: Place) -> "AccountMail":
    from mailmargin.cli.spam.imap import credentials
    from mailmargin.spam.imap.account import saved_account
    from mailmargin.spam.imap.connection import ImapConnection
    from mailmargin.spam.inbox.mail.account import AccountMail

    account = saved_account(spam_filter.home, place.user)
    if account is None:
        raise InputError("Name an mbox, a Maildir or a folder, or first set up an account with: mailmargin spam imap")
    secret = credentials(account)
    return AccountMail(lambda: ImapConnection(account, secret))


def _as_options(place: Place) -> str:
    """What another command needs to reach the same filter. A store's address may hold a password, and is left out."""
    values = {"--home": place.home and os.path.abspath(place.home), "--user": place.user}
    if place.store and "MAILMARGIN_STORE" not in os.environ:
        values["--store"] = "URL"
    return "".join(f" {option} {shlex.quote(value)}" for option, value in values.items() if value)


def _open_browser(address: str) -> None:
    import webbrowser

    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
