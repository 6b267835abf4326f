"""`spam senders`."""

import os

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.spam.verdicts.senders import Senders, read_vcard
from mailmargin.support.errors import InputError
from mailmargin.support.text import count

_ACTIONS = ["allow", "block", "remove", "list", "trust", "distrust"]


@click.command()
@click.argument("action", type=click.Choice(_ACTIONS, case_sensitive=False))
@click.argument("entries", nargs=-1, metavar="[ADDRESS]...")
@place_options
def senders(place: Place, action: str, entries: tuple[str, ...]) -> None:
    """Choose senders whose mail is always ham, or always spam.

    allow, block and remove take an address, a domain (example.org), a domain with all below it ('*.example.org'), or a
    vCard file. Blocked mail is marked as spam, and never rejected. Without --user, an entry holds for every user who
    has none of their own for that sender.

    Allowed mail must be shown not to be forged. trust and distrust take the name of your own mail server, whose word on
    that is then believed, or a suffix such as '*.icloud.com'. The name is the first word of the Authentication-Results
    header that the server adds, and `spam train` proposes it.
    """
    if bool(entries) == (action == "list"):
        raise click.UsageError("list takes nothing more." if entries else f"Say what to {action}.")
    with place.open() as spam_filter:
        rules = Senders(spam_filter)
        for line in _carry_out(rules, action, entries):
            click.echo(line)
        only_blocks = action == "block" or (rules.blocked() and not rules.accepted())
        if not only_blocks and (why_off := rules.why_off()):
            click.echo(f"The rule is off. {why_off}", err=True)


def _carry_out(rules: Senders, action: str, entries: tuple[str, ...]) -> list[str]:
    """Returns the lines to print."""
    if action == "list":
        return rules.accepted() + [f"{entry} (blocked)" for entry in rules.blocked()]
    if action == "allow":
        added = rules.allow(_with_vcards_read(entries))
        return [f"Added {count(len(added), 'sender')}; {len(rules.accepted()):,} on the list."]
    if action == "block":
        added = rules.block(_with_vcards_read(entries))
        return [f"Blocked {count(len(added), 'sender')}; {len(rules.blocked()):,} blocked in all."]
    if action == "remove":
        if not (removed := rules.remove(_with_vcards_read(entries))):
            raise InputError(f"{entries[0]} is not on the list. See: mailmargin spam senders list")
        return [f"Removed {count(len(removed), 'sender')}."]
    if action == "trust":
        rules.trust(entries)
    else:
        rules.distrust(entries)
    return [f"Trusted: {', '.join(rules.trusted_servers()) or 'no server'}."]


def _with_vcards_read(entries: tuple[str, ...]) -> list[str]:
    return [address for entry in entries for address in (read_vcard(entry) if _is_vcard(entry) else [entry])]


def _is_vcard(entry: str) -> bool:
    return entry.lower().endswith((".vcf", ".vcard")) or os.path.isfile(entry)
