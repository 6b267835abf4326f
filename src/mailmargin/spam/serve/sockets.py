"""Listening sockets, from the addresses that people type: HOST:PORT, a port alone, or the path of a Unix socket."""

import ipaddress
import os
import re
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mailmargin.support.errors import InputError, MailmarginError

LOOPBACK = "127.0.0.1"
OWNER_AND_GROUP = 0o660
BACKLOG = 1024  # Connections that the kernel queues while the workers are busy or starting.
_HIGHEST_PORT = 65535

Address = tuple[str, int] | str


def parse_address(text: str) -> Address:
    """(host, port), or a socket's path. Without a host the address is local."""
    text = text.strip()
    if "://" in text:
        raise InputError(f"{text!r} is a URL. Write only HOST:PORT, as in 127.0.0.1:8025.")
    host, _, port = text.rpartition(":")
    if "/" in text or text.endswith((".sock", ".socket")):
        return os.path.abspath(os.path.expanduser(text.removeprefix("unix:")))
    if re.fullmatch(r"[0-9]{1,5}", port) and int(port) <= _HIGHEST_PORT:
        return host.strip("[]") or LOOPBACK, int(port)
    raise InputError(f"{text!r} is not an address. Write HOST:PORT (127.0.0.1:7830) or a path (./spamd.sock).")


@contextmanager
def listening(text: str, mode: int = OWNER_AND_GROUP) -> Iterator[socket.socket]:
    """A listening socket. Port 0 picks a free port. A Unix socket gets `mode`, and is removed afterwards."""
    address = parse_address(text)
    try:
        listener = _listen_at_path(address, mode) if isinstance(address, str) else _listen_at_port(*address)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else str(error)
        raise MailmarginError(f"Cannot listen at {text}: {cause}. Choose another address.") from error
    created = os.stat(address) if isinstance(address, str) else None
    try:
        with listener:
            yield listener
    finally:
        with suppress(OSError):  # A successor may have taken the path while this process finished its work.
            if created and isinstance(address, str) and os.path.samestat(created, os.stat(address)):
                os.unlink(address)


def describe(listener: socket.socket) -> str:
    """The address that clients connect to."""
    if listener.family == socket.AF_UNIX:
        return listener.getsockname()
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_local(listener: socket.socket) -> bool:
    return listener.family == socket.AF_UNIX or ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def is_protected(listener: socket.socket) -> bool:
    """Whether file permissions decide who connects: a Unix socket that only its owner and group may write to."""
    return listener.family == socket.AF_UNIX and not os.stat(listener.getsockname()).st_mode & stat.S_IWOTH


def _listen_at_port(host: str, port: int) -> socket.socket:
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    family, _, _, _, address = min(found, key=lambda choice: choice[0])  # IPv4 first: spamc and Exim default to it.
    listener = socket.create_server(address, family=family, backlog=BACKLOG)
    # Connections inherit it. Otherwise a reply that is written in two parts waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _listen_at_path(path: str, mode: int) -> socket.socket:
    if _is_abandoned(path):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(path)
        os.chmod(path, mode)  # Nobody can connect before listen(), so the umask's mode is never in force.
        listener.listen(BACKLOG)
    except OSError:
        listener.close()
        raise
    return listener


def _is_abandoned(path: str) -> bool:
    """Whether `path` is a socket that a killed process left behind."""
    if not os.path.exists(path) or not stat.S_ISSOCK(os.lstat(path).st_mode):
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            return True
    return False
