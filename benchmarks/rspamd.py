"""rspamd with only its Bayes classifier, on Redis, both on loopback and with nothing to look up."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.daemon import accepts, exchange, free_port, running, spamd_request, wait_for
from benchmarks.data import data_path
from benchmarks.harness import program


class Rspamd(NamedTuple):
    port: int
    process_ids: tuple[int, ...]


@contextmanager
def trained_rspamd(lessons: Sequence[tuple[bytes, str]], workers: int = 1) -> Iterator[Rspamd]:
    """Its scanner answers spamc's protocol too, so both servers get the very same requests."""
    redis_port, scanner, controller = free_port(), free_port(), free_port()
    with tempfile.TemporaryDirectory() as name, socket.socket(type=socket.SOCK_DGRAM) as no_resolver:
        no_resolver.bind(("127.0.0.1", 0))
        config = data_path("data/mail/rspamd.conf").read_text()
        config = config.replace('21333"; count = 1;', f'21333"; count = {workers};')
        ports = {16379: redis_port, 21333: scanner, 21334: controller, 53: no_resolver.getsockname()[1]}
        for written, port in ports.items():
            config = config.replace(f'127.0.0.1:{written}"', f'127.0.0.1:{port}"')
        Path(name, "rspamd.conf").write_text(config)
        command = [program("rspamd"), "-f", "-c", f"{name}/rspamd.conf"]
        command += [f"--var={variable}={name}" for variable in ("DBDIR", "RUNDIR", "LOGDIR")]
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", "_rspamd", name], check=True)
            command += ["-u", "_rspamd", "-g", "_rspamd"]
        redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", redis_port, "--save", "", "--dir", name]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with running(redis, **quiet) as store, running(command, **quiet) as server:
            wait_for(lambda: all(accepts(("127.0.0.1", port)) for port in (redis_port, scanner, controller)), "rspamd")
            _teach(controller, lessons, Path(name))
            probes = (exchange(("127.0.0.1", scanner), spamd_request("SYMBOLS", raw)) for raw, _ in lessons[:50])
            if not any(b"BAYES_" in reply for reply in probes):
                raise RuntimeError("rspamd is not classifying, so its speed would mean nothing")
            yield Rspamd(scanner, (server.pid, store.pid))


def _teach(controller: int, lessons: Sequence[tuple[bytes, str]], scratch: Path) -> None:
    for label in ("spam", "ham"):
        (scratch / label).mkdir()
        for number, raw in enumerate(raw for raw, truth in lessons if truth == label):
            (scratch / label / str(number)).write_bytes(raw)
        command = [program("rspamc"), "-h", f"127.0.0.1:{controller}", f"learn_{label}", scratch / label]
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
