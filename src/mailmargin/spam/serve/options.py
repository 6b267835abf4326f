"""How the daemon is set up. It imports nothing heavy, so the command line can show these defaults."""

from dataclasses import dataclass, field

DEFAULT_SPAMD = "127.0.0.1:783"
MEGABYTE = 2**20


@dataclass(frozen=True)
class ServeOptions:
    home: str | None = None
    store: str | None = field(default=None, repr=False)
    user: str | None = None
    spamd: tuple[str, ...] = ()
    http: str | None = None
    token_file: str | None = None
    allow_tell: bool = False
    own_headers: bool = False
    pilots: tuple[str, ...] = ()  # The users who get X-Spam-* in spite of `own_headers`.
    socket_mode: int = 0o660
    workers: int = 1
    max_bytes: int = 64 * MEGABYTE
    request_seconds: float = 10.0
    cache_bytes: int = 512 * MEGABYTE
