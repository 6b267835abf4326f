"""A real PostgreSQL server in a scratch folder, on loopback, for benchmarks and tests."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.daemon import free_port
from benchmarks.harness import program

PASSWORD = "synthetic-quince"


class Postgresql:
    def __init__(self, folder: Path, fsync: bool) -> None:
        self.port = free_port()
        self._data = folder / "data"
        self._databases = 0
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))  # Debian keeps it off the PATH.
        self._programs = (installed[-1] if installed else Path(program("initdb"))).parent
        self._account = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        if self._account:
            shutil.chown(folder, "nobody")
        (folder / "password").write_text(PASSWORD)
        self._run("initdb", "-U", "mailmargin", "-A", "scram-sha-256", "--pwfile", folder / "password", "--no-sync")
        with (self._data / "postgresql.conf").open("a") as config:
            config.write(f"listen_addresses = '127.0.0.1'\nport = {self.port}\nunix_socket_directories = ''\n")
            config.write(f"fsync = {fsync}\n")
            config.write("synchronous_commit = off\n")  # Lessons must be safe even on a server that is set up so.

    def url(self, database: str) -> str:
        return f"postgresql://mailmargin:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        import psycopg

        self._databases += 1
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE mail{self._databases} ENCODING 'UTF8' TEMPLATE template0")
        return self.url(f"mail{self._databases}")

    def start(self) -> None:
        self._run("pg_ctl", "start", "--log", self._data / "log")

    def stop(self, mode: str = "immediate") -> None:
        """An immediate stop is a crash: the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "--mode", mode)

    @property
    def process_id(self) -> int:
        return int((self._data / "postmaster.pid").read_text().split()[0])

    def _run(self, name: str, *arguments: object) -> None:
        command = [self._programs / name, "-D", self._data, *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd="/", **self._account)


@contextmanager
def postgresql(fsync: bool = True) -> Iterator[Postgresql]:
    """Without `fsync`, a commit still survives a crash of the server, but not one of the machine."""
    with tempfile.TemporaryDirectory() as folder:
        server = Postgresql(Path(folder), fsync)
        server.start()
        try:
            yield server
        finally:
            server.stop()
