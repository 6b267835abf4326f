"""`mailmargin study`: each paper's experiments, on any data."""

import click

from mailmargin.cli.groups import LazyGroup


@click.group(cls=LazyGroup, locations={"spam": "study.spam:spam", "campaign": "study.campaign:campaign"})
def study() -> None:
    """Rerun a paper's experiments on your own data."""
