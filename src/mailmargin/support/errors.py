"""Errors that a user can act on. The command line prints them as one line, without a traceback."""

import importlib
from types import ModuleType


class MailmarginError(Exception):
    """Something went wrong, and the message says what to do about it."""


class InputError(MailmarginError, ValueError):
    """A file, table or argument cannot be used as it is."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MailmarginError(
            f"This needs {module}, which did not load ({error}). "
            f'In the Mailmargin folder, run: pip install ".[{extra}]"'
        ) from error
