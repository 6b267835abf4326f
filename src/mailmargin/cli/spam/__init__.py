"""The `mailmargin spam` commands."""

import click

from mailmargin.cli.groups import LazyGroup


@click.group(
    cls=LazyGroup,
    locations={
        "train": "spam.teach:train",
        "rank": "spam.rank:rank",
        "filter": "spam.filter:filter_message",
        "learn": "spam.teach:learn",
        "explain": "spam.explain:explain",
        "status": "spam.status:status",
        "evaluate": "spam.evaluate:evaluate",
        "inbox": "spam.inbox:inbox",
        "imap": "spam.imap:imap",
        "serve": "spam.serve:serve",
        "senders": "spam.senders:senders",
        "users": "spam.users:users",
        "settings": "spam.upkeep:settings",
        "rebuild": "spam.upkeep:rebuild",
        "export": "spam.upkeep:export",
        "import": "spam.upkeep:import_lessons",
    },
)
def spam() -> None:
    """Learn from your mail, and rank it from surest ham to surest spam."""
