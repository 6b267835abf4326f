"""`spam settings`, `rebuild`, `export` and `import`."""

import math
from typing import Any

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.cli.spam.printing import describe_readiness, describe_thresholds, describe_training, print_facts
from mailmargin.support.text import count

_UNSET = ("auto", "automatic", "none", "unlimited")


@click.command()
@click.option("--spam-threshold", metavar="MARGIN|auto", help="Call a message spam from this margin up.")
@click.option("--ham-threshold", metavar="MARGIN|auto", help="Call a message ham below this margin.")
@click.option("--keep-days", metavar="N|unlimited", help="Erase lessons that were taught longer ago.")
@click.option("--keep-lessons", metavar="N|unlimited", help="Erase the oldest lessons beyond this many.")
@click.option(
    "--learn-from-silence",
    type=click.Choice(["on", "off"], case_sensitive=False),
    help="Learn from delivered mail that nobody corrects. Turning it off erases what was so learnt.",
)
@place_options
def settings(place: Place, **options: str | None) -> None:
    """Show or set the thresholds and how long lessons are kept."""
    changes = {name: _parse_setting(name, text) for name, text in options.items() if text is not None}
    with place.open() as spam_filter:
        if changes:
            spam_filter.configure(**changes)
        current, thresholds = spam_filter.settings, spam_filter.thresholds
    print_facts(
        [
            ("Ham threshold", _shown(current.ham_threshold, "auto")),
            ("Spam threshold", _shown(current.spam_threshold, "auto")),
            ("In force", describe_thresholds(thresholds)),
            ("Keep days", _shown(current.keep_days, "unlimited")),
            ("Keep lessons", _shown(current.keep_lessons, "unlimited")),
            ("From silence", "learns" if current.learn_from_silence else "does not learn"),
        ]
    )


@click.command()
@place_options
def rebuild(place: Place) -> None:
    """Solve again from the stored lessons, to convergence."""
    with place.open() as spam_filter:
        spam_filter.rebuild()
        click.echo(f"Rebuilt. {describe_readiness(spam_filter)}")


@click.command()
@click.argument("file")
@click.option("--all-users", is_flag=True, help="The main model and every user's, to move a whole site.")
@place_options
def export(place: Place, file: str, all_users: bool) -> None:
    """Write the lessons, senders and settings to FILE. It holds excerpts of your mail."""
    with place.open() as spam_filter:
        exported = spam_filter.export_lessons(file, all_users=all_users)
    click.echo(f"Exported {count(exported, 'lesson')}.", err=file == "/dev/stdout")


@click.command("import")
@click.argument("file")
@place_options
def import_lessons(place: Place, file: str) -> None:
    """Add what `export` wrote to this filter."""
    with place.open() as spam_filter:
        click.echo(f"{describe_training(spam_filter.import_lessons(file))} {describe_readiness(spam_filter)}")


def _parse_setting(name: str, text: str) -> Any:
    if name == "learn_from_silence":
        return text == "on"
    if text.lower() in _UNSET:
        return None
    is_margin = name.endswith("threshold")
    try:
        if math.isfinite(value := float(text) if is_margin else int(text)):
            return value
    except (ValueError, OverflowError):
        pass
    expected = "a margin such as 0.5, or auto" if is_margin else "a whole number, or unlimited"
    raise click.UsageError(f"--{name.replace('_', '-')} takes {expected}, not {text!r}.")


def _shown(value: float | None, unset: str) -> str:
    return unset if value is None else f"{value:.10g}"
