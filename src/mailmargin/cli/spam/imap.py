"""`spam imap`."""

import os
import signal
import sys
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.cli.spam.printing import describe_readiness
from mailmargin.cli.spam.ranked_lines import COLOURS, LABELS
from mailmargin.spam.imap import keywords
from mailmargin.spam.imap.account import (
    SECURITIES,
    Account,
    Credentials,
    journal_path,
    resolve_account,
    save_account,
    saved_account,
)
from mailmargin.support.text import count, printable

if TYPE_CHECKING:
    from mailmargin.spam.imap.connection import ImapConnection
    from mailmargin.spam.imap.sync import Outcome, Sync


@click.command()
@click.option("--host", help="The server, such as imap.example.org.")
@click.option("--login", metavar="NAME", help="The name that you sign in with.")
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="Default: 993, or 143 without tls.")
@click.option("--security", type=click.Choice(SECURITIES), help="Default: tls. none is only for this machine.")
@click.option("--ca-file", metavar="FILE", help="Check the server's certificate against this authority.")
@click.option("--password-command", metavar="COMMAND", help="A shell command that prints the password.")
@click.option("--token-command", metavar="COMMAND", help="A shell command that prints an OAuth access token.")
@click.option("--inbox", metavar="FOLDER", help="The folder to filter. Default: INBOX.")
@click.option("--junk", metavar="FOLDER", help="Default: found on the server.")
@click.option("--sent", metavar="FOLDER", help="Default: found on the server.")
@click.option("--move", is_flag=True, help="Move unread spam to Junk, as well as marking it.")
@click.option("--watch", "--idle", is_flag=True, help="Keep running, and mark mail as it arrives.")
@click.option("--dry-run", is_flag=True, help="Show what would happen. Change nothing, here or on the server.")
@place_options
def imap(place: Place, move: bool, watch: bool, dry_run: bool, **options: Any) -> None:
    """Learn from an IMAP account's folders, and mark its new mail.

    The account's settings are saved, so later runs need none. The password is not: it comes from a prompt, from
    MAILMARGIN_IMAP_PASSWORD (MAILMARGIN_IMAP_TOKEN for OAuth), or from a command.
    """
    from mailmargin.spam.imap.connection import ImapConnection
    from mailmargin.spam.imap.journal import open_journal
    from mailmargin.spam.imap.sync import Sync
    from mailmargin.spam.imap.watch import watch_account

    if options["password_command"] and options["token_command"]:
        raise click.UsageError("Give --password-command or --token-command, not both.")
    options["ca_file"] = options["ca_file"] and os.path.abspath(options["ca_file"])
    with ExitStack() as stack:
        spam_filter = stack.enter_context(place.open())
        home = spam_filter.home
        account = resolve_account(saved_account(home, place.user), **options)
        secret = credentials(account)
        first = stack.enter_context(ImapConnection(account, secret))
        journal = stack.enter_context(open_journal(journal_path(account, home, place.user), rehearsal=dry_run))
        if dry_run:
            spam_filter = stack.enter_context(spam_filter.copy_in_memory())
        else:
            save_account(account, home, place.user)

        def one_pass(connection: ImapConnection) -> None:
            sync = Sync(connection, spam_filter, journal, move=move, dry_run=dry_run)
            _report(sync, sync.run(), quiet_if_idle=watch)

        if watch:
            click.echo(f"Watching {printable(str(account))}. Stop with Ctrl-C.")
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
            with suppress(KeyboardInterrupt):
                watch_account(first, lambda: ImapConnection(account, secret), one_pass)
        else:
            one_pass(first)


def credentials(account: Account) -> Credentials:
    """The account's secret from a command or the environment, or else from a prompt if a person is there."""

    def ask() -> str:
        return click.prompt(f"Password for {account}", hide_input=True, err=True)

    return Credentials(account, ask if sys.stdin is not None and sys.stdin.isatty() else None)


def _list_suspects(outcome: "Outcome") -> None:
    for verdict, sender, subject, *_ in outcome.suspects:
        about = printable(f"{subject[:60]} ({sender[:60]})")
        click.secho(f"{verdict.label:7}{verdict.margin:+6.2f}  {about}", fg=COLOURS[verdict.label])


def _report(sync: "Sync", outcome: "Outcome", quiet_if_idle: bool) -> None:
    learn, note, mark, move = (
        ("Would learn", "Would note", "Would mark", "Would move")
        if sync.dry_run
        else ("Learnt", "Noted", "Marked" if outcome.keeps_keywords else "Judged", "Moved")
    )
    if sync.dry_run:
        _list_suspects(outcome)
    lines = [_describe_folders(sync.connection)] if outcome.first_run else []
    if outcome.learned:
        lines.append(f"{learn} from {outcome.learned['spam']:,} spam and {outcome.learned['ham']:,} ham.")
    if outcome.sent:
        lines.append(f"{note} {count(outcome.sent, 'sent message')}, so that replies are ham.")
    if outcome.marked:
        lines.append(f"{mark} {', '.join(f'{outcome.marked[label]:,} {label}' for label in LABELS)}.")
    if outcome.moved:
        lines.append(f"{move} {count(outcome.moved, 'message')} to {sync.connection.folders.junk}.")
    lines += _advice(sync, outcome)
    for line in lines or ([] if quiet_if_idle else ["Nothing new."]):
        click.echo(printable(line))


def _describe_folders(connection: "ImapConnection") -> str:
    inbox, junk, sent = connection.folders
    return f"Inbox: {inbox}. Junk: {junk or 'not found (see --junk)'}. Sent: {sent or 'not found (see --sent)'}."


def _advice(sync: "Sync", outcome: "Outcome") -> list[str]:
    from mailmargin.spam.verdicts.senders import trust_advice

    advice = [describe_readiness(sync.spam_filter)] if outcome.first_run else []
    if outcome.proposed_server:
        advice.append(trust_advice(outcome.proposed_server))
    if not sync.move and not outcome.keeps_keywords and (outcome.first_run or outcome.marked):
        advice.append("This server keeps no keywords, so no verdict shows. Add --move to move spam to Junk.")
    elif not sync.move and outcome.first_run:
        advice.append(
            f"Mail is only given a keyword ({', '.join(keywords.VERDICTS.values())}), and many mail programs hide "
            "those. Add --move to move spam to Junk."
        )
    if sync.dry_run and outcome.first_run:
        advice.append("This was a dry run: nothing was changed or saved.")
    return advice
