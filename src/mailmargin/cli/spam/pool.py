"""`spam pool`."""

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.spam.user_names import user_name
from mailmargin.support.errors import InputError
from mailmargin.support.text import count


@click.command()
@click.option("--agree", type=int, metavar="N", help="Pool what this many users correct the same way. 0 stops that.")
@click.option("--teacher", "added", multiple=True, metavar="USER", help="Pool every correction of theirs. May repeat.")
@click.option("--drop-teacher", "dropped", multiple=True, metavar="USER", help="Stop that, and withdraw their lessons.")
@click.option("--off", is_flag=True, help="Pool nothing, and withdraw every pooled lesson.")
@place_options
def pool(place: Place, agree: int | None, added: tuple[str, ...], dropped: tuple[str, ...], off: bool) -> None:
    """Let users' corrections improve the main model. It is off until you choose.

    With no option, it shows what is chosen.
    """
    is_change = agree is not None or bool(added or dropped)
    if place.user is not None:
        raise click.UsageError("Pooling is for the whole site. Name a user with --teacher, not --user.")
    if off and is_change:
        raise click.UsageError("--off takes no other choice.")
    with place.open() as main:
        quorum, teachers = main.pool.policy()
        leaving = set(map(user_name, dropped))
        if strangers := sorted(leaving - teachers):
            raise InputError(f"{strangers[0]!r} is not a teacher. See: mailmargin spam pool")
        if off:
            main.pool.set_policy(None, [])
        elif is_change:
            if agree is not None:
                quorum = agree or None
            main.pool.set_policy(quorum, [*(teachers - leaving), *added])
        policy = main.pool.policy()
        if not policy.is_on:
            click.echo("Pooling is off: a user's lessons change only that user's verdicts.")
            return
        if policy.quorum is not None:
            click.echo(f"Pooling what {policy.quorum} users agree on.")
        if policy.teachers:
            click.echo(f"Pooling every correction by {', '.join(sorted(policy.teachers))}.")
        click.echo(f"The main model holds {count(main.pool.size(), 'pooled lesson')}.")
