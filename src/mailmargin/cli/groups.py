"""Command groups that import a command's module only when it is named."""

import importlib
from collections.abc import Mapping
from typing import Any

import click


class LazyGroup(click.Group):
    """`locations` maps a command's name to "module:attribute", below `mailmargin.cli`, in the order of the help."""

    def __init__(self, *args: Any, locations: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.locations = locations

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.locations)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.locations:
            return None
        module, attribute = self.locations[cmd_name].split(":")
        return getattr(importlib.import_module(f"mailmargin.cli.{module}"), attribute)
