"""A real `spam serve` process and a bare spamd client, for benchmarks and tests."""

import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.harness import MAILMARGIN
from mailmargin.spam.serve.sockets import Address, parse_address


def wait_for(condition: Callable[[], Any], what: str, seconds: float = 60) -> Any:
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(0.02)
    return result


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def connect(address: Address) -> socket.socket:
    client = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
    client.settimeout(30)
    try:
        client.connect(address)
    except OSError:
        client.close()
        raise
    return client


def accepts(address: Address) -> bool:
    try:
        connect(address).close()
    except OSError:
        return False
    return True


def read_all(client: socket.socket) -> bytes:
    return b"".join(iter(lambda: client.recv(1 << 16), b""))


def exchange(address: Address, request: bytes) -> bytes:
    with connect(address) as client:
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        return read_all(client)


def spamd_request(verb: str, message: bytes, user: str | None = None, *headers: str, version: str = "1.5") -> bytes:
    lines = [f"{verb} SPAMC/{version}", *([f"User: {user}"] if user else []), *headers]
    return "\r\n".join([*lines, f"Content-length: {len(message)}", "", ""]).encode() + message


def tell_request(message: bytes, label: str, user: str | None = None) -> bytes:
    return spamd_request("TELL", message, user, f"Message-class: {label}", "Set: local")


@contextmanager
def running(command: list[Any], **popen: Any) -> Iterator[subprocess.Popen]:
    """A server that is stopped when the block ends."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, **popen) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


class Daemon:
    """`spamd` and `http` are the addresses that it announced."""

    def __init__(self, process: subprocess.Popen, log_path: str, listeners: int) -> None:
        self.process = process
        self._log_path = log_path
        wait_for(lambda: self.log.count(" listens at ") == listeners or process.poll() is not None, "the daemon", 300)
        if process.poll() is not None:
            raise RuntimeError(f"The daemon did not start: {self.log}")
        self.spamd = [parse_address(found) for found in re.findall(r"spamd listens at (\S+)", self.log)]
        self.http = next(iter(re.findall(r"HTTP listens at (\S+)", self.log)), None)

    @property
    def log(self) -> str:
        with open(self._log_path) as log:
            return log.read()

    def ask(self, request: bytes) -> bytes:
        return exchange(self.spamd[0], request)


@contextmanager
def daemon(*arguments: Any, **popen: Any) -> Iterator[Daemon]:
    """Give it port 0, and it picks a free one."""
    listeners = sum(word in ("--spamd", "--http") for word in arguments)
    with (
        tempfile.NamedTemporaryFile() as log,
        running([*MAILMARGIN, "spam", "serve", *arguments], stdout=log, stderr=log, **popen) as process,
    ):
        yield Daemon(process, log.name, listeners)
