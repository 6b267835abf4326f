"""`mailmargin spam serve`."""

import click

from mailmargin.cli.spam.filter import own_headers_option
from mailmargin.cli.spam.options import Place, place_options
from mailmargin.spam.serve.options import DEFAULT_SPAMD, MEGABYTE, ServeOptions
from mailmargin.support.cores import usable_cores


def _worker_count(text: str) -> int:
    if text.lower() == "all":
        return usable_cores()
    if not (text.isdecimal() and 1 <= int(text) <= 1024):
        raise ValueError("Give a number from 1 to 1024, or 'all' for one a core.")
    return int(text)


@click.command()
@click.option(
    "--spamd",
    multiple=True,
    metavar="HOST:PORT|SOCKET",
    help=f"Answer spamc, Exim and milters here. May repeat. Default, unless --http is given: {DEFAULT_SPAMD}.",
)
@click.option("--http", metavar="HOST:PORT", help="Serve the JSON API here.")
@click.option(
    "--token-file",
    metavar="FILE",
    help="The HTTP token. Default: MAILMARGIN_TOKEN, else http-token in the home, which the first start creates.",
)
@click.option("--allow-tell", is_flag=True, help="Let anyone who can reach spamd teach any user's model.")
@own_headers_option
@click.option(
    "--pilot",
    "pilots",
    multiple=True,
    metavar="USER",
    envvar="MAILMARGIN_PILOT",
    help="With --own-headers: this user gets our verdict as X-Spam-*, so their mail is filed by it. May repeat.",
)
@click.option(
    "--socket-mode",
    type=click.Choice(["600", "660", "666"]),
    default=f"{ServeOptions.socket_mode:o}",
    show_default=True,
    help="Who may use a Unix socket: its owner, its group too, or everyone (who then cannot teach).",
)
@click.option(
    "--workers", type=_worker_count, default="1", show_default=True, metavar="N|all", help="Processes to run."
)
@click.option(
    "--max-size",
    type=click.IntRange(1, 1024),
    default=ServeOptions.max_bytes // MEGABYTE,
    show_default=True,
    metavar="MB",
    help="The largest message.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0.1, 3600),
    default=ServeOptions.request_seconds,
    show_default=True,
    metavar="SECONDS",
    help="How long a request may take to arrive.",
)
@click.option(
    "--cache",
    type=click.IntRange(1),
    default=ServeOptions.cache_bytes // MEGABYTE,
    show_default=True,
    metavar="MB",
    help="Memory for users' models, over all workers.",
)
@click.option("--verbose", is_flag=True, help="Log each verdict and lesson, with its user and Message-ID.")
@place_options
def serve(
    place: Place,
    spamd: tuple[str, ...],
    http: str | None,
    token_file: str | None,
    allow_tell: bool,
    own_headers: bool,
    pilots: tuple[str, ...],
    socket_mode: str,
    workers: int,
    max_size: int,
    timeout: float,
    cache: int,
    verbose: bool,
) -> None:
    """Run the filter as a daemon for a mail server.

    A request that names a user gets that user's model. One that names nobody gets the main model, or that of --user.
    """
    if pilots and not own_headers:
        raise click.UsageError("--pilot needs --own-headers, or every user's mail would be filed by this filter.")
    from mailmargin.spam.serve import daemon, logs
    from mailmargin.support import progress

    options = ServeOptions(
        **place._asdict(),
        spamd=spamd,
        http=http,
        token_file=token_file,
        allow_tell=allow_tell,
        own_headers=own_headers,
        pilots=tuple(name for names in pilots for name in names.split(",") if name),
        socket_mode=int(socket_mode, 8),
        workers=workers,
        max_bytes=max_size * MEGABYTE,
        request_seconds=timeout,
        cache_bytes=cache * MEGABYTE,
    )
    with logs.logged_to_stderr(verbose), progress.shown(False):
        daemon.serve(options)
