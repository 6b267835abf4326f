"""`mailmargin campaign`."""

from collections import Counter

import click

from mailmargin.cli.groups import LazyGroup


class _NoRepeats(LazyGroup):
    """Click keeps only the last of a repeated option, and so would drop the first without a word."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            trial = click.Context(command, ctx, name, resilient_parsing=True)
            _, _, given = command.make_parser(trial).parse_args(list(words))
            for option, times in Counter(given).items():
                if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                    raise click.UsageError(f"{option.opts[-1]} was given {times} times, and takes one value.", trial)
        return name, command, words


@click.group(
    cls=_NoRepeats,
    locations={name: f"campaign.{name}:{name}" for name in ("prepare", "fit", "score", "report", "results", "compare")},
)
def campaign() -> None:
    """Rank customers by how likely they are to answer a mailing."""
