"""`spam digest`."""

import sys
import time
from pathlib import Path

import click

from mailmargin.cli.spam.options import SECONDS_A_DAY, Place, days_option, place_options
from mailmargin.support.errors import InputError


def _address(ctx: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not (text.strip() and text.isprintable()):
        raise click.BadParameter("Give an address, such as ann@example.org.")
    return text


@click.command()
@click.argument("path")
@click.option("--to", "recipient", metavar="ADDRESS", callback=_address, help="Who gets it. Default: the --user.")
@click.option("--from", "sender", metavar="ADDRESS", callback=_address, help="Default: the same address.")
@days_option(1)
@click.option("--top", type=click.IntRange(min=1), default=20, show_default=True, help="How many to list.")
@place_options
def digest(place: Place, path: str, recipient: str | None, sender: str | None, days: int, top: int) -> None:
    """Write a message that lists recent junked mail, likeliest ham first.

    PATH is a Maildir, or its Junk folder, or an mbox of junk. Pipe the message to `sendmail -t`. If nothing was junked,
    nothing is written.
    """
    from mailmargin.spam.folders.maildirs import refuse_links_to_others
    from mailmargin.spam.site.delivered import delivered_since, folders_at
    from mailmargin.spam.site.digest import keep_out_of_junk, rank_junk, write_digest

    refuse_links_to_others(Path(path).absolute())
    folders = folders_at(path)
    if len(folders) == 1 and folders[0].name != "INBOX":  # The user has named it as the junk, whatever it is called.
        folders = [folders[0]._replace(role="junk")]
    if not any(folder.role == "junk" for folder in folders):
        raise InputError(f"{path} has no Junk folder. Name the folder itself.")
    with place.open() as spam_filter:
        ranked = rank_junk(spam_filter, delivered_since(folders, time.time() - days * SECONDS_A_DAY, ["junk"]))
        if not ranked:
            if sys.stderr.isatty():  # Cron would mail this.
                click.echo("Nothing was junked in that time. Look further back with --days.", err=True)
            return
        message = write_digest(ranked, top, sender, recipient or spam_filter.user)
        keep_out_of_junk(spam_filter, message)
    click.echo(message.as_bytes(), nl=False)
