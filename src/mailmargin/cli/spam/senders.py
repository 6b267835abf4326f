"""`spam senders`."""

import os

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.cli.spam.reading import count
from mailmargin.spam.senders import Senders, read_vcard
from mailmargin.support.errors import InputError


@click.group()
def senders() -> None:
    """Keep the list of senders whose mail is always ham, unless it is forged."""


@senders.command()
@click.argument("entries", nargs=-1, required=True, metavar="ADDRESS...")
@place_options
def allow(place: Place, entries: tuple[str, ...]) -> None:
    """Accept an address, a domain (example.org), a domain with all below it (*.example.org), or a vCard file."""
    with place.open() as spam_filter:
        rules = Senders(spam_filter)
        added = rules.allow(_with_vcards_read(entries))
        click.echo(f"Added {count(len(added), 'sender')}; {len(rules.accepted()):,} on the list.")
        _warn_if_off(rules)


@senders.command()
@click.argument("entries", nargs=-1, required=True, metavar="ADDRESS...")
@place_options
def remove(place: Place, entries: tuple[str, ...]) -> None:
    """Take addresses, domains or a vCard file's contacts off the list."""
    with place.open() as spam_filter:
        removed = Senders(spam_filter).remove(_with_vcards_read(entries))
    if not removed:
        raise InputError(f"{entries[0]} is not on the list. See: mailmargin spam senders list")
    click.echo(f"Removed {count(len(removed), 'sender')}.")


@senders.command("list")
@place_options
def list_senders(place: Place) -> None:
    """Print the list."""
    with place.open() as spam_filter:
        rules = Senders(spam_filter)
        click.echo("".join(f"{entry}\n" for entry in rules.accepted()), nl=False)
        _warn_if_off(rules)


@senders.command()
@click.argument("servers", nargs=-1, required=True, metavar="SERVER...")
@click.option("--remove", "undo", is_flag=True, help="Stop trusting them.")
@place_options
def trust(place: Place, servers: tuple[str, ...], undo: bool) -> None:
    """Believe what your own mail server says about forgery.

    SERVER is the first word of the Authentication-Results header that it adds. `spam train` proposes one.
    """
    with place.open() as spam_filter:
        rules = Senders(spam_filter)
        (rules.distrust if undo else rules.trust)(servers)
        click.echo(f"Trusted: {', '.join(rules.trusted_servers()) or 'no server'}.")


def _with_vcards_read(entries: tuple[str, ...]) -> list[str]:
    return [address for entry in entries for address in (read_vcard(entry) if _is_vcard(entry) else [entry])]


def _is_vcard(entry: str) -> bool:
    return entry.lower().endswith((".vcf", ".vcard")) or os.path.isfile(entry)


def _warn_if_off(rules: Senders) -> None:
    if why_off := rules.why_off():
        click.echo(f"The rule is off. {why_off}", err=True)
