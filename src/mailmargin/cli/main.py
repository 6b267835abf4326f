"""The `mailmargin` command: its groups, and the one place where an error becomes a line of text."""

import atexit
import errno
import gc
import signal
import sys
from typing import Any

import click

from mailmargin import __version__
from mailmargin.cli.groups import LazyGroup
from mailmargin.support import progress
from mailmargin.support.errors import MailmarginError
from mailmargin.support.text import printable


class _Root(LazyGroup):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress.shown():
                return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            command = (error.ctx or ctx).command_path
            message = " ".join(printable(error.format_message()).split())
            raise click.UsageError(f"{message} See '{command} --help'.") from error
        except MailmarginError as error:
            raise click.ClickException(printable(str(error))) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Try a smaller input or a larger machine.") from error
        except OSError as error:
            if error.errno == errno.EPIPE:  # Click ends quietly when a reader such as `head` has had enough.
                raise
            about = f"{error.filename}: {error.strerror}. Check the path." if error.filename else str(error)
            raise click.ClickException(printable(about)) from error


@click.group(
    "mailmargin",
    cls=_Root,
    locations={
        "demo": "demo:demo",
        "spam": "spam:spam",
        "campaign": "campaign:campaign",
        "svm": "svm.commands:svm",
        "study": "study:study",
    },
    context_settings={"max_content_width": 110},
)
@click.version_option(__version__, prog_name="mailmargin")
def main() -> None:
    """Rank mail by SVM margin: spam in a mailbox, and responders to a mailing."""


def start() -> None:
    """The entry point of a whole process."""
    # Imports make half a million objects and no garbage. Searching them, then and at exit, is a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for name in ("SIGTERM", "SIGHUP"):
        stop = getattr(signal, name, None)  # Windows has no SIGHUP.
        if stop is not None and signal.getsignal(stop) is signal.SIG_DFL:  # `nohup` has it ignored.
            signal.signal(stop, _unwind)
    main()


def _unwind(number: int, frame: object) -> None:
    """End as Ctrl-C does, so that scratch files, which hold users' data, are removed on the way out."""
    sys.exit(128 + number)


# CPython maps and unmaps a chunk of its frame stack each time a call crosses the end of one, which a loop in Numba's
# import can do thousands of times. One large frame reserves a chunk that all later frames fit in. The start-up
# benchmark measures what this saves.
start.__code__ = start.__code__.replace(co_stacksize=70_000)
