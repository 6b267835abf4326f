"""`mailmargin spam users`."""

from typing import TYPE_CHECKING

import click

from mailmargin.cli.output import print_table
from mailmargin.cli.spam.options import Place, place_options
from mailmargin.spam.user_names import user_name
from mailmargin.spam.verdicts.senders import Senders
from mailmargin.support.errors import InputError
from mailmargin.support.text import printable

if TYPE_CHECKING:
    from mailmargin.spam import Filters

_ACTIONS = ["list", "delete", "exempt", "unexempt"]


@click.command()
@click.argument("action", type=click.Choice(_ACTIONS), metavar="|".join(_ACTIONS))
@click.argument("names", nargs=-1, metavar="[NAME]...")
@place_options
def users(place: Place, action: str, names: tuple[str, ...]) -> None:
    """List the users who have a model of their own, delete one, or exempt some from filtering.

    A user's first lesson creates their model. Deleting it erases their lessons, settings, senders, counts, journals
    and saved IMAP account for good, and the main model answers for them again.

    All of an exempt user's mail is ham. Write abuse@ for that name in every domain.
    """
    from mailmargin.spam import Filters

    if names and place.user and names != (place.user,):
        raise click.UsageError("Name the user once, either after the action or with --user.")
    if place.user:
        names = (place.user,)
    if action != "list" and not any(name.strip() for name in names):
        raise click.UsageError(f"Name the user to {action}.")
    if action in ("list", "delete") and len(names) > 1:
        raise click.UsageError(f"{action} takes one name.")
    with Filters(place.home, store=place.store) as filters:
        if action == "list":
            _list(filters, names[0] if names else None)
        elif action == "delete":
            _delete(filters, names[0])
        else:
            _change_exemptions(filters, action, names)


def _list(filters: "Filters", name: str | None) -> None:
    found = [user for user in filters.users() if name is None or user.name == user_name(name)]
    rows = [
        (user.name, user.spam, user.ham, f"{user.last_lesson.astimezone():%Y-%m-%d %H:%M}" if user.last_lesson else "-")
        for user in found
    ]
    if rows:
        print_table(["User", "Spam", "Ham", "Last lesson"], rows)
    else:
        click.echo(f"{'That user has no model' if name else 'No user has a model'} yet. A first lesson creates one.")
    if name is None and (exempt := Senders(filters.get()).exempt_recipients()):
        click.echo(f"Exempt: {', '.join(exempt)}.")


def _change_exemptions(filters: "Filters", action: str, names: tuple[str, ...]) -> None:
    rules = Senders(filters.get())
    if action == "exempt":
        rules.exempt(names)
    elif not rules.unexempt(names):
        raise InputError(f"{names[0]!r} is not exempt. See 'mailmargin spam users list'.")
    click.echo(f"Exempt: {', '.join(rules.exempt_recipients()) or 'nobody'}.")


def _delete(filters: "Filters", name: str) -> None:
    from mailmargin.spam.imap.account import delete_account
    from mailmargin.spam.store.sqlite_file import side_folders
    from mailmargin.spam.sync.maildir import delete_journals

    home = filters.home
    deleted = [filters.delete(name), delete_journals(home, user_name(name)), delete_account(home, name)]
    if not any(deleted):
        raise InputError(f"There is no user {name!r}. See 'mailmargin spam users list'.")
    click.echo(f"Deleted {name!r}.")
    for folder in side_folders(home):
        click.echo(printable(f"{folder} is an old store, and may still hold their mail."), err=True)
