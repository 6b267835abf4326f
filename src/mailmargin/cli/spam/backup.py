"""`spam backup`, `restore` and `repair`, which act on the whole store."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.support.text import count, printable

if TYPE_CHECKING:
    from mailmargin.spam.lessons.backup import Contents, Restored
    from mailmargin.spam.store import Store


@click.command()
@click.argument("file")
@place_options
def backup(place: Place, file: str) -> None:
    """Copy the whole store, with every user, to FILE. It is safe while the daemon runs."""
    from mailmargin.spam.lessons.backup import back_up

    with _whole_store(place) as (store, _):
        contents = back_up(store, file)
    click.echo(f"Backed up {_describe(contents)}.", err=file.startswith("/dev/"))


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@place_options
def restore(place: Place, file: str) -> None:
    """Put a backup in place of the whole store. It is safe while the daemon runs."""
    from mailmargin.spam.lessons.backup import restore

    with _whole_store(place) as (store, home):
        _report("Restored", restore(store, home, file))


@click.command()
@place_options
def repair(place: Place) -> None:
    """Replace a damaged store by all that can still be read of it."""
    from mailmargin.spam.lessons.backup import repair

    with _whole_store(place) as (store, home):
        _report("Saved", repair(store, home))
    with place.open() as spam_filter:  # Sentence vectors are not salvaged, since the lessons give them again.
        spam_filter.meaning.catch_up(everyone=True)


@contextmanager
def _whole_store(place: Place) -> Iterator[tuple["Store", Path]]:
    from mailmargin.spam.store import find_home, open_store

    if place.user is not None:
        raise click.UsageError("This acts on every user at once. For one user, there are `export` and `import`.")
    home = find_home(place.home)
    with closing(open_store(home, place.store)) as store:
        yield store, home


def _report(verb: str, restored: "Restored") -> None:
    lost = f" {count(restored.lost, 'lesson')} could not be read." if restored.lost else ""
    click.echo(f"{verb} {_describe(restored.contents)}.{lost}")
    if restored.kept:
        click.echo(printable(f"The old store is in {restored.kept}. It holds mail, so delete it when all is well."))


def _describe(contents: "Contents") -> str:
    users = f", of the main model and {count(contents.users, 'user')}" if contents.users else ""
    return count(contents.lessons, "lesson") + users
