"""`spam filter`, which sits in the path of delivery: whatever goes wrong, the message goes on or is retried."""

import os
import sys
from contextlib import ExitStack, suppress
from typing import NoReturn, TextIO

import click

from mailmargin.cli.spam.options import Place, place_options
from mailmargin.spam.verdicts.marking import mark, mark_unscored
from mailmargin.support.errors import MailmarginError
from mailmargin.support.text import printable

TRY_AGAIN = 75  # EX_TEMPFAIL. A mail server would bounce the message on most other numbers.
_OWN_HEADERS_VARIABLE = "MAILMARGIN_OWN_HEADERS"

own_headers_option = click.option(
    "--own-headers",
    is_flag=True,
    envvar=_OWN_HEADERS_VARIABLE,
    help="Write X-Mailmargin-* only, and leave another filter's X-Spam-* as they came.",
)


class _DeliveringCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Even a mistyped command must not cost the other filter's verdict.
        own_headers = any(word.startswith("--own") for word in args) or bool(os.environ.get(_OWN_HEADERS_VARIABLE))
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            problem = f"{error.format_message()} See '{ctx.command_path} --help'."
            if sys.stdin is not None and sys.stdin.isatty():
                _give_up(problem)
            _deliver(MailmarginError(problem), own_headers)
            ctx.exit()


@click.command("filter", cls=_DeliveringCommand)
@own_headers_option
@place_options
def filter_message(place: Place, own_headers: bool) -> None:
    """Add verdict headers to one message, from stdin to stdout.

    X-Spam-Status is always added, and X-Spam-Flag: YES to spam. Every other byte is kept. The exit status is 0 whenever
    the whole message was written, even if it could not be scored, and otherwise 75, so that a mail server retries.
    """
    _deliver(place, own_headers)


def _deliver(place: Place | MailmarginError, own_headers: bool) -> None:
    """In place of a filter it takes the error that keeps it from having one."""
    closing_last = ExitStack()  # Closing the filter writes to the store, and the message need not wait for that.
    try:
        _write(_marked(sys.stdin.buffer.read(), place, own_headers, closing_last))
    except (Exception, KeyboardInterrupt) as error:
        _abandon(sys.stdout)
        _give_up(f"The message was not passed on, so deliver it again: {_describe(error)}")
    finally:
        with suppress(Exception):  # The exit status says only whether the message was written.
            closing_last.close()


def _marked(raw: bytes, place: Place | MailmarginError, own_headers: bool, closing_last: ExitStack) -> bytes:
    try:
        if isinstance(place, MailmarginError):
            raise place
        from mailmargin.spam.verdicts.judged import Judged

        spam_filter = closing_last.enter_context(place.open(_report))
        judged = Judged.of(spam_filter.judge(), raw, deliver=True, own_headers=own_headers)
        return mark(raw, judged.verdict, why=judged.why(), own_headers=own_headers)
    except Exception as error:
        _report(f"The message was passed on without a score: {_describe(error)}")
        return mark_unscored(raw, _describe(error), own_headers=own_headers)


def _write(message: bytes) -> None:
    unwritten = memoryview(message)
    while unwritten:  # With PYTHONUNBUFFERED set, a write may stop short.
        unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
    sys.stdout.buffer.flush()


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, MailmarginError | OSError) else repr(error)


def _report(problem: str) -> None:
    try:
        click.echo(f"mailmargin: {printable(problem)}", err=True)
    except OSError:
        _abandon(sys.stderr)


def _abandon(stream: TextIO | None) -> None:
    """Close a broken stream now. If Python failed to flush it on the way out, the exit status would become 120."""
    with suppress(OSError):
        if stream is not None:
            stream.close()


def _give_up(problem: str) -> NoReturn:
    _report(problem)
    sys.exit(TRY_AGAIN)
