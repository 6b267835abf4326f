"""`spam sync`."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.cli.spam.printing import describe_readiness
from mailmargin.cli.spam.surveys import DRY_RUN_NOTE, describe_findings, describe_folders, refuse_if_incomplete
from mailmargin.spam.folders.maildirs import is_site_pattern, refuse_users_links, site_maildirs
from mailmargin.spam.sync.choices import Choices, require_folders
from mailmargin.support.errors import MailmarginError
from mailmargin.support.text import count, printable

if TYPE_CHECKING:
    from mailmargin.spam import Filter
    from mailmargin.spam.sync.mailbox import Folder
    from mailmargin.spam.sync.survey import Findings


@click.command()
@click.argument("maildirs", nargs=-1, required=True, metavar="MAILDIR...")
@click.option("--junk", metavar="FOLDER", help="A Junk folder with an unusual name.")
@click.option("--sent", metavar="FOLDER", help="A Sent folder with an unusual name.")
@click.option("--skip", multiple=True, metavar="FOLDER", help="Learn nothing from it or its subfolders. May repeat.")
@click.option("--dry-run", is_flag=True, help="Show each folder's role and what would be learnt. Save nothing.")
@place_options
def sync(
    place: Place, maildirs: tuple[str, ...], junk: str | None, sent: str | None, skip: tuple[str, ...], dry_run: bool
) -> None:
    """Learn from where mail lies: Junk is spam, and what was kept is ham.

    It needs no training first, never alters the mail, and reads only what has changed since the last run. On a site,
    a pattern such as '/var/vmail/{domain}/{user}/Maildir' teaches each user's own model.

    --junk, --sent and --skip are saved for each Maildir that is named without a pattern. '' clears one.
    """
    choices = Choices(junk=junk, sent=sent, skip=skip)
    patterns = [path for path in maildirs if is_site_pattern(path)]
    if patterns and (place.user is not None or len(patterns) < len(maildirs)):
        raise click.UsageError("A pattern names the users itself. Give it no --user, and no plain MAILDIR beside it.")
    if patterns:
        _sync_site(place, patterns, choices, dry_run)
    else:
        _sync_owner(place, list(dict.fromkeys(maildirs)), choices, dry_run)


def _sync_owner(place: Place, roots: Sequence[str], choices: Choices, dry_run: bool) -> None:
    from mailmargin.spam.sync.maildir import MaildirMailbox, check_is_one_mailbox

    for root in roots:
        check_is_one_mailbox(root)
    require_folders([folder for root in roots for folder in MaildirMailbox(root, choices).folders], choices.names)
    surveys = []
    with ExitStack() as stack:
        spam_filter = stack.enter_context(place.open())
        if dry_run:
            spam_filter = stack.enter_context(spam_filter.copy_in_memory())
        for root in roots:
            folders, findings = _survey(root, choices, spam_filter, dry_run, on_site=False)
            surveys.append(findings)
            lines = describe_folders(folders, findings, every=dry_run)
            for line in lines + (describe_findings(findings, dry_run) or ["Nothing new."]):
                click.echo(printable(f"{root}: {line}" if len(roots) > 1 else line))
        if any(findings.first_run for findings in surveys):
            click.echo(describe_readiness(spam_filter))
    if dry_run:
        click.echo(DRY_RUN_NOTE)
    refuse_if_incomplete([folder for findings in surveys for folder in findings.failed_folders])


def _sync_site(place: Place, patterns: Sequence[str], choices: Choices, dry_run: bool) -> None:
    """One user's trouble is reported, and does not stop the others."""
    from mailmargin.spam.results import StoreError

    mailboxes = [(user, root, pattern) for pattern in patterns for user, root in site_maildirs(pattern)]
    failed = []
    with place.open() as main:
        for user, root, pattern in mailboxes:
            try:
                findings = _sync_user(main.for_user(user), root, pattern, choices, dry_run)
            except StoreError:
                raise
            except (MailmarginError, OSError) as error:
                logging.getLogger("mailmargin").warning("%s", printable(f"Skipped {user}: {error}"))
                failed.append(user)
                continue
            if lines := describe_findings(findings, dry_run, with_advice=False):
                click.echo(printable(f"{user}: {' '.join(lines)}"))
            if findings.failed_folders:
                failed.append(user)
    click.echo(f"Looked at {count(len(mailboxes), 'Maildir')}.")
    if dry_run:
        click.echo(DRY_RUN_NOTE)
    if failed:
        raise MailmarginError(f"{len(failed):,} of them could not be read in full. The next run tries again.")


def _sync_user(spam_filter: "Filter", root: str, pattern: str, choices: Choices, dry_run: bool) -> "Findings":
    from mailmargin.spam.sync.maildir import check_holds_an_inbox

    refuse_users_links(root, pattern)
    check_holds_an_inbox(root)
    if not dry_run:
        return _survey(root, choices, spam_filter, dry_run, on_site=True)[1]
    with spam_filter.copy_in_memory() as rehearsal:
        folders, findings = _survey(root, choices, rehearsal, dry_run, on_site=True)
    click.echo(printable(f"{spam_filter.user}: {' '.join(describe_folders(folders, findings, every=True))}"))
    return findings


def _survey(
    root: str, given: Choices, spam_filter: "Filter", dry_run: bool, *, on_site: bool
) -> tuple[Sequence["Folder"], "Findings"]:
    from mailmargin.spam.sync.journal_file import open_journal
    from mailmargin.spam.sync.maildir import MaildirMailbox, is_own_mailbox, journal_path
    from mailmargin.spam.sync.survey import Survey

    with open_journal(journal_path(root, spam_filter.home, spam_filter.user), rehearsal=dry_run) as journal:
        saved = journal.choices
        choices = given.laid_over(saved)
        if on_site:  # A pattern's options are for everyone, and must not displace what was saved for this user.
            choices = choices._replace(skip=[*given.skip, *saved.skip])
        else:
            journal.keep_choices(choices)
        mailbox = MaildirMailbox(root, choices, follow_links=not on_site and is_own_mailbox(root))
        return mailbox.folders, Survey(mailbox, spam_filter, journal).run()
