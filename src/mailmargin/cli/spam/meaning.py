"""`spam meaning`."""

from typing import TYPE_CHECKING

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.support.text import count, printable

if TYPE_CHECKING:
    from mailmargin.spam import Filter
    from mailmargin.spam.results import MeaningStatus

_REVISION_SHOWN = 12  # Characters, as Git would show of a commit.


@click.group()
def meaning() -> None:
    """Read close calls for their meaning too, with a sentence model."""


@meaning.command()
@click.option("--model", metavar="NAME|FOLDER", help="A model on the Hugging Face hub, or a folder that holds one.")
@place_options
def on(place: Place, model: str | None) -> None:
    """Fetch the model, and read the stored lessons with it.

    It is for the main model and every user, and needs the extra "meaning". The model runs on this machine, and nothing
    is fetched later. Run this again to mend a missing model, or to go on after an interruption.
    """
    with _whole_site(place) as spam_filter:
        spam_filter.meaning.turn_on(model)
        click.echo(f"Meaning is {describe_meaning(spam_filter.meaning.status())}")


@meaning.command()
@place_options
def off(place: Place) -> None:
    """Go back to the plain filter, and delete the model and its vectors."""
    with _whole_site(place) as spam_filter:
        spam_filter.meaning.turn_off()
    click.echo("Meaning is off.")


def describe_meaning(status: "MeaningStatus | None") -> str:
    if status is None:
        return "off."
    model = printable(f"{status.model} at {status.revision[:_REVISION_SHOWN]}")
    if status.trouble:
        return f"on, with {model}, but {status.trouble}. Run: mailmargin spam meaning on"
    if status.unread:
        return f"on, with {model}. For the {count(status.unread, 'lesson')} it lacks, run: mailmargin spam meaning on"
    return f"on, with {model}."


def _whole_site(place: Place) -> "Filter":
    if place.user is not None:
        raise click.UsageError("Meaning is on or off for the main model and every user at once. Leave out --user.")
    return place.open()
