"""The options that say which filter a command is about."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import click

if TYPE_CHECKING:
    from mailmargin.spam import Filter

SECONDS_A_DAY = 86400
_MOST_DAYS = 36500  # Keeps the date that it leads to within the calendar.


class Place(NamedTuple):
    """Where a filter lives. None stands for the default."""

    home: str | None
    user: str | None
    store: str | None

    def open(self, warn: Callable[[str], None] | None = None) -> "Filter":
        """`warn` is told if the user has no model, which may be a typing slip. By default, standard error is."""
        from mailmargin.spam import Filter, StoreError

        spam_filter = Filter(self.home, user=self.user, store=self.store)
        with suppress(StoreError):  # The command itself will meet it, or has come to mend it.
            if self.user is not None and not spam_filter.is_stored:
                (warn or _warn)(
                    f"The user {spam_filter.user!r} has no model yet, so the main model answers until their first "
                    "lesson. To check the name: mailmargin spam users list"
                )
        return spam_filter


def _warn(text: str) -> None:
    click.echo(text, err=True)


def place_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --home, --user and --store, and hand them to the command as one argument, `place`."""

    @functools.wraps(command)
    def with_place(*args: Any, home: str | None, user: str | None, store: str | None, **kwargs: Any) -> Any:
        return command(*args, place=Place(home, user, store), **kwargs)

    for option in (
        click.option(
            "--store", metavar="URL", envvar="MAILMARGIN_STORE", help="Keep lessons in PostgreSQL, not in the home."
        ),
        click.option("--user", metavar="NAME", help="Use this user's model in place of the main one."),
        click.option(
            "--home", metavar="DIR", help="The filter's folder. Default: MAILMARGIN_HOME, else your data folder."
        ),
    ):
        option(with_place)
    return with_place


report_format = click.option(
    "--format", "form", type=click.Choice(["table", "json"], case_sensitive=False), default="table"
)


def days_option(default: int) -> Callable[..., Any]:
    span = click.IntRange(1, _MOST_DAYS)
    return click.option("--days", type=span, default=default, show_default=True, help="How far back to look.")
