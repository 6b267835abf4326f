"""`mailmargin campaign`."""

import click

from mailmargin.cli.groups import LazyGroup


@click.group(
    cls=LazyGroup,
    locations={name: f"campaign.{name}:{name}" for name in ("fit", "score", "report", "compare")},
)
def campaign() -> None:
    """Rank customers by how likely they are to answer a mailing."""
