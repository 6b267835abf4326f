"""`spam compare`."""

import json
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from mailmargin.cli.output import print_table
from mailmargin.cli.spam.options import SECONDS_A_DAY, days_option, report_format
from mailmargin.spam.verdicts.as_json import json_safe
from mailmargin.support.errors import InputError
from mailmargin.support.text import count, printable

if TYPE_CHECKING:
    from mailmargin.spam.site.comparison import Comparison, Disagreement
    from mailmargin.spam.site.delivered import Delivered

_SIDES = {"mailmargin": "Mailmargin", "other": "The other", "unknown": "Unknown"}
_TEXT_WIDTH = 40  # Characters of a sender or a subject in the table.


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="MAILDIR...")
@days_option(30)
@click.option("--top", type=click.IntRange(min=0), default=20, show_default=True, help="How many to list in the table.")
@report_format
def compare(paths: tuple[str, ...], days: int, top: int, form: str) -> None:
    """Report where this filter and another disagreed, and which the folders show to be right.

    It reads mail that was delivered with --own-headers, in every folder of each MAILDIR. For a whole site, give a
    pattern: '/var/vmail/{domain}/{user}/Maildir'. Nothing is changed.
    """
    from mailmargin.spam.site import comparison

    found = comparison.compare(_mail(paths, time.time() - days * SECONDS_A_DAY))
    if not found.compared:
        raise InputError(
            f"None of the {count(found.not_compared, 'message')} of the last {days} days has an X-Mailmargin verdict. "
            "Deliver mail with --own-headers first, or look further back with --days."
        )
    if form == "json":
        right: Counter[str] = Counter(disagreement.right for disagreement in found.disagreements)
        click.echo(json.dumps({"right": {side: right[side] for side in _SIDES}} | json_safe(found)))
        return
    _print_summary(found)
    if listed := found.disagreements[:top]:
        click.echo()
        _print_messages(listed)


def _mail(paths: tuple[str, ...], since: float) -> Iterator[tuple[str | None, "Delivered"]]:
    from mailmargin.spam.folders.maildirs import is_site_pattern, refuse_users_links, site_maildirs
    from mailmargin.spam.site.delivered import delivered_since, folders_at

    for path in paths:
        mailboxes: Sequence[tuple[str | None, str]] = site_maildirs(path) if is_site_pattern(path) else [(None, path)]
        for user, root in mailboxes:
            try:
                if user is not None:
                    refuse_users_links(root, path)
            except InputError as error:
                logging.getLogger("mailmargin").warning("%s", printable(f"Skipped {user}: {error}"))
                continue
            for delivered in delivered_since(folders_at(root), since, ("inbox", "filed", "junk", "bin", "aside")):
                yield user, delivered


def _print_summary(found: "Comparison") -> None:
    click.echo(
        f"Of {count(found.compared, 'message')}, both filters called {found.both_spam:,} spam and passed "
        f"{found.neither_spam:,}. The folders show both to be wrong on {found.both_wrong:,}."
    )
    if found.not_compared:
        click.echo(f"{found.not_compared:,} more have no X-Mailmargin verdict.")
    if not found.disagreements:
        click.echo("They never disagreed.")
        return
    rows = []
    for title, other in [("Only Mailmargin said spam", "ham"), ("Only the other said spam", "spam")]:
        group = [disagreement for disagreement in found.disagreements if disagreement.other == other]
        rows.append([title, f"{len(group):,}", *(_tally(group, side) for side in _SIDES)])
    click.echo()
    print_table(["", "Messages", "Mailmargin is right", "The other is right", "Unknown"], rows)
    click.echo("\nUnread mail may only lie where a filter put it, which favours the filter that does the filing.")


def _tally(group: list["Disagreement"], side: str) -> str:
    won = [disagreement for disagreement in group if disagreement.right == side]
    unread = sum(disagreement.unread for disagreement in won)
    return f"{len(won):,} ({unread:,} unread)" if unread else f"{len(won):,}"


def _print_messages(listed: list["Disagreement"]) -> None:
    rows = [
        [
            f"{found.arrived:%Y-%m-%d}",
            f"{found.user}: {found.folder}" if found.user else found.folder,
            found.mailmargin,
            found.other,
            _SIDES[found.right],
            found.sender[:_TEXT_WIDTH],
            found.subject[:_TEXT_WIDTH],
        ]
        for found in listed
    ]
    print_table(["Date", "Folder", "Mailmargin", "The other", "Right", "From", "Subject"], rows, left=7)
