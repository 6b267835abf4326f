"""The `mailmargin spam` commands."""

import click

from mailmargin.cli.groups import LazyGroup


class _SpamGroup(LazyGroup):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Options put before `filter` by mistake go to it: a usage error from here would make a mail server bounce mail.
        if "filter" in args and args[0].startswith("-") and args[0] != "--help":
            position = args.index("filter")
            args = ["filter", *args[:position], *args[position + 1 :]]
        return super().parse_args(ctx, args)


@click.group(
    cls=_SpamGroup,
    locations={
        "train": "spam.teach:train",
        "sync": "spam.sync:sync",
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
        "stats": "spam.stats:stats",
        "pool": "spam.pool:pool",
        "compare": "spam.compare:compare",
        "digest": "spam.digest:digest",
        "settings": "spam.upkeep:settings",
        "meaning": "spam.meaning:meaning",
        "rebuild": "spam.upkeep:rebuild",
        "export": "spam.upkeep:export",
        "import": "spam.upkeep:import_lessons",
        "backup": "spam.backup:backup",
        "restore": "spam.backup:restore",
        "repair": "spam.backup:repair",
    },
)
def spam() -> None:
    """Learn from your mail, and rank it from surest ham to surest spam."""
