"""`spam senders`."""

import os

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.spam.verdicts.senders import Senders, read_vcard
from mailmargin.support.errors import InputError
from mailmargin.support.text import count


@click.command()
@click.argument("action", type=click.Choice(["allow", "remove", "list", "trust", "distrust"], case_sensitive=False))
@click.argument("entries", nargs=-1, metavar="[ADDRESS]...")
@place_options
def senders(place: Place, action: str, entries: tuple[str, ...]) -> None:
    """Choose senders whose mail is always ham, unless it is forged.

    allow and remove take an address, a domain (example.org), a domain with all below it (*.example.org), or a vCard
    file.

    trust and distrust take the name of your own mail server, whose word on forgery is then believed. It is the first
    word of the Authentication-Results header that the server adds, and `spam train` proposes it.
    """
    if bool(entries) == (action == "list"):
        raise click.UsageError("list takes nothing more." if entries else f"Say what to {action}.")
    with place.open() as spam_filter:
        rules = Senders(spam_filter)
        if action == "list":
            click.echo("".join(f"{entry}\n" for entry in rules.accepted()), nl=False)
        elif action == "allow":
            added = rules.allow(_with_vcards_read(entries))
            click.echo(f"Added {count(len(added), 'sender')}; {len(rules.accepted()):,} on the list.")
        elif action == "remove":
            if not (removed := rules.remove(_with_vcards_read(entries))):
                raise InputError(f"{entries[0]} is not on the list. See: mailmargin spam senders list")
            click.echo(f"Removed {count(len(removed), 'sender')}.")
        else:
            (rules.trust if action == "trust" else rules.distrust)(entries)
            click.echo(f"Trusted: {', '.join(rules.trusted_servers()) or 'no server'}.")
        if why_off := rules.why_off():
            click.echo(f"The rule is off. {why_off}", err=True)


def _with_vcards_read(entries: tuple[str, ...]) -> list[str]:
    return [address for entry in entries for address in (read_vcard(entry) if _is_vcard(entry) else [entry])]


def _is_vcard(entry: str) -> bool:
    return entry.lower().endswith((".vcf", ".vcard")) or os.path.isfile(entry)
