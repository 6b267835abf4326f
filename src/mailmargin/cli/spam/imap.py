"""`spam imap`."""

import dataclasses
import os
import signal
import sys
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.cli.spam.printing import describe_readiness
from mailmargin.cli.spam.ranked_lines import COLOURS, LABELS
from mailmargin.cli.spam.surveys import DRY_RUN_NOTE, describe_findings, describe_folders, refuse_if_incomplete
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
from mailmargin.spam.sync.choices import require_folders
from mailmargin.spam.sync.mailbox import MailboxError
from mailmargin.support.text import count, printable

if TYPE_CHECKING:
    from mailmargin.spam import Filter
    from mailmargin.spam.imap.filtering import Outcome
    from mailmargin.spam.imap.folders import Folders

_PATIENCE_SECONDS = 60  # Of throttling in a row. A longer wait is left to the next run, or to --watch.


@click.command()
@click.option("--host", help="The server, such as imap.example.org.")
@click.option("--login", metavar="NAME", help="The name that you sign in with.")
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="Default: 993, or 143 without tls.")
@click.option("--security", type=click.Choice(SECURITIES), help="Default: tls. none is only for this machine.")
@click.option("--ca-file", metavar="FILE", help="Check the server's certificate against this authority.")
@click.option("--password-command", metavar="COMMAND", help="A shell command that prints the password.")
@click.option("--token-command", metavar="COMMAND", help="A shell command that prints an OAuth access token.")
@click.option("--inbox", metavar="FOLDER", help="Another folder to filter, as well as INBOX.")
@click.option("--junk", metavar="FOLDER", help="Default: found on the server.")
@click.option("--sent", metavar="FOLDER", help="Default: found on the server.")
@click.option("--skip", multiple=True, metavar="FOLDER", help="Learn nothing from it or its subfolders. May repeat.")
@click.option("--move", is_flag=True, help="Move unread spam to Junk, once the filter is fit for it.")
@click.option("--watch", "--idle", is_flag=True, help="Keep running, and mark mail as it arrives.")
@click.option("--dry-run", is_flag=True, help="Show what would happen. Change nothing, here or on the server.")
@place_options
def imap(place: Place, move: bool, watch: bool, dry_run: bool, **options: Any) -> None:
    """Learn from an IMAP account's folders, and mark its new mail.

    The account's settings are saved, so later runs need none. The password is not: it comes from a prompt, from
    MAILMARGIN_IMAP_PASSWORD (MAILMARGIN_IMAP_TOKEN for OAuth), or from a command.
    """
    from mailmargin.spam.imap.connection import ImapConnection
    from mailmargin.spam.imap.filtering import Pass
    from mailmargin.spam.imap.watch import watch_account
    from mailmargin.spam.sync.journal_file import open_journal

    if options["password_command"] and options["token_command"]:
        raise click.UsageError("Give --password-command or --token-command, not both.")
    options["ca_file"] = options["ca_file"] and os.path.abspath(options["ca_file"])
    skip = [name for name in options["skip"] if name]
    options["skip"] = skip if options["skip"] else None
    with ExitStack() as stack:
        spam_filter = stack.enter_context(place.open())
        home = spam_filter.home
        account = resolve_account(saved_account(home, place.user), **options)
        connect = partial(ImapConnection, account, credentials(account), patience=_PATIENCE_SECONDS)
        first = stack.enter_context(connect())
        # A folder that was skipped once may have been deleted since.
        require_folders(first.folders.all, account.choices._replace(skip=skip).names)
        journal = stack.enter_context(open_journal(journal_path(account, home, place.user), rehearsal=dry_run))
        if dry_run:
            spam_filter = stack.enter_context(spam_filter.copy_in_memory())
        else:
            save_account(account, home, place.user)
        report = _Report(spam_filter, move=move, watch=watch, dry_run=dry_run)

        def one_pass(connection: ImapConnection) -> None:
            work = Pass(connection, spam_filter, journal, move=move, dry_run=dry_run)
            try:
                work.run()
            except MailboxError:
                report.print_work(connection.folders, work.outcome)
                raise
            report.print_all(connection.folders, work.outcome)
            if not watch:
                refuse_if_incomplete(work.outcome.findings.failed_folders)

        if watch:
            click.echo(f"Watching {printable(str(account))}. Stop with Ctrl-C.")
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
            with suppress(KeyboardInterrupt):
                watch_account(first, connect, one_pass)
        else:
            one_pass(first)


def credentials(account: Account) -> Credentials:
    """The account's secret from a command or the environment, or else from a prompt if a person is there."""

    def ask() -> str:
        return click.prompt(f"Password for {account}", hide_input=True, err=True)

    return Credentials(account, ask if sys.stdin is not None and sys.stdin.isatty() else None)


@dataclasses.dataclass
class _Report:
    spam_filter: "Filter"
    move: bool
    watch: bool
    dry_run: bool
    _held_back: str | None = None  # As last said, so that a watcher does not repeat it every minute.

    def print_work(self, folders: "Folders", outcome: "Outcome") -> None:
        for line in self._work(folders, outcome):
            click.echo(printable(line))

    def print_all(self, folders: "Folders", outcome: "Outcome") -> None:
        if self.dry_run:
            _list_suspects(outcome)
        is_overview = outcome.findings.first_run or (self.dry_run and not self.watch)
        lines = describe_folders(folders.all, outcome.findings, every=is_overview)
        lines += self._work(folders, outcome) + self._advice(outcome)
        if not lines and not self.watch:
            lines = ["Nothing new."]
        if self.dry_run and is_overview:
            lines.append(DRY_RUN_NOTE)
        for line in lines:
            click.echo(printable(line))

    def _work(self, folders: "Folders", outcome: "Outcome") -> list[str]:
        marked, moved = "Marked" if outcome.keeps_keywords else "Judged", "Moved"
        if self.dry_run:
            marked, moved = "Would mark", "Would move"
        lines = describe_findings(outcome.findings, self.dry_run)
        if outcome.marked:
            lines.append(f"{marked} {', '.join(f'{outcome.marked[label]:,} {label}' for label in LABELS)}.")
        if outcome.moved:
            lines.append(f"{moved} {count(outcome.moved, 'message')} to {folders.junk}.")
        return lines

    def _advice(self, outcome: "Outcome") -> list[str]:
        first_run = outcome.findings.first_run
        advice = [describe_readiness(self.spam_filter)] if first_run and not outcome.held_back else []
        if outcome.held_back not in (None, self._held_back):
            advice.append(f"Nothing is moved yet, since the filter is not fit for it. {outcome.held_back}")
        self._held_back = outcome.held_back
        if self.move:
            return advice
        if not outcome.keeps_keywords and (first_run or outcome.marked):
            advice.append("This server keeps no keywords, so no verdict shows. Add --move to move spam to Junk.")
        elif first_run:
            advice.append(
                f"Mail is only given a keyword ({', '.join(keywords.VERDICTS.values())}), and many mail programs hide "
                "those. Add --move to move spam to Junk."
            )
        return advice


def _list_suspects(outcome: "Outcome") -> None:
    for verdict, sender, subject, *_ in outcome.suspects:
        about = printable(f"{subject[:60]} ({sender[:60]})")
        click.secho(f"{verdict.label:7}{verdict.margin:+6.2f}  {about}", fg=COLOURS[verdict.label])
