"""`mailmargin spam users`."""

from typing import TYPE_CHECKING

import click

from mailmargin.cli.output import print_table
from mailmargin.cli.spam.options import Place, place_options
from mailmargin.support.errors import InputError

if TYPE_CHECKING:
    from mailmargin.spam import Filters


@click.command()
@click.argument("action", type=click.Choice(["list", "delete"]), metavar="list|delete")
@click.argument("name", required=False)
@place_options
def users(place: Place, action: str, name: str | None) -> None:
    """List the users who have a model of their own, or delete one.

    A user's first lesson creates their model. Deleting it erases their lessons, settings and accepted senders for
    good, and the main model answers for them again.
    """
    from mailmargin.spam import Filters

    if name and place.user and name != place.user:
        raise click.UsageError("Name the user once, either after the action or with --user.")
    with Filters(place.home, store=place.store) as filters:
        (_list if action == "list" else _delete)(filters, name or place.user)


def _list(filters: "Filters", name: str | None) -> None:
    from mailmargin.spam.user_names import user_name

    found = [user for user in filters.users() if name is None or user.name == user_name(name)]
    if not found:
        click.echo(f"{'That user has no model' if name else 'No user has a model'} yet. A first lesson creates one.")
        return
    rows = [
        (user.name, user.spam, user.ham, f"{user.last_lesson.astimezone():%Y-%m-%d %H:%M}" if user.last_lesson else "-")
        for user in found
    ]
    print_table(["User", "Spam", "Ham", "Last lesson"], rows)


def _delete(filters: "Filters", name: str | None) -> None:
    if not name or not name.strip():
        raise click.UsageError("Name the user to delete.")
    if not filters.delete(name):
        raise InputError(f"There is no user {name!r}. See 'mailmargin spam users list'.")
    click.echo(f"Deleted {name!r}.")
