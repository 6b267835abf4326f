"""`spam stats`."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

import click

from mailmargin.cli.output import print_table
from mailmargin.cli.spam.options import Place, days_option, place_options, report_format
from mailmargin.spam.user_names import user_name
from mailmargin.spam.verdicts.as_json import json_safe
from mailmargin.support.text import printable

if TYPE_CHECKING:
    from mailmargin.spam.site.activity import DayOfUser


@click.command()
@days_option(14)
@click.option("--warnings-only", is_flag=True, help="Print nothing unless rescues have risen. For cron.")
@report_format
@place_options
def stats(place: Place, days: int, warnings_only: bool, form: str) -> None:
    """Count verdicts, drags and rescues by day and user, and warn when rescues rise.

    A drag is a correction to spam, and a rescue is a correction to ham. With --user, only that user is counted.
    """
    from mailmargin.spam.site.activity import read_activity
    from mailmargin.spam.store import find_home, open_store

    user = None if place.user is None else user_name(place.user)
    with closing(open_store(find_home(place.home), place.store)) as store:
        activity = read_activity(store, days, user)
    if form == "json":
        click.echo(json.dumps(json_safe(activity._replace(rows=[]) if warnings_only else activity)))
        return
    if not warnings_only:
        _print_tables(activity.rows, days, user)
    for warning in activity.warnings:
        click.secho(f"Warning: {printable(warning)}", fg="yellow")


def _print_tables(rows: list["DayOfUser"], days: int, user: str | None) -> None:
    if not rows:
        click.echo(f"Nothing was delivered or corrected{f' for {user!r}' if user else ''} in the last {days} days.")
        return
    _print_totals(rows, "Day", lambda row: row.day)
    if user is None:
        _print_totals(rows, "User", lambda row: row.user or "(no user)")


def _print_totals(rows: list["DayOfUser"], title: str, key: Callable[["DayOfUser"], str]) -> None:
    from mailmargin.spam.site.activity import EVENTS, totals

    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    summed = [(name, totals(group)) for name, group in sorted(groups.items())] + [("All", totals(rows))]
    cells = [[name, *(f"{counts[event]:,}" for event in EVENTS)] for name, counts in summed]
    print_table([title, *(event.title() for event in EVENTS)], cells)
    click.echo()
