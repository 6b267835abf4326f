"""A real Dask scheduler and worker processes on this machine's loopback address."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from distributed import Client

ROOT = Path(__file__).parents[2]


class Cluster(NamedTuple):
    address: str
    workers: list[subprocess.Popen]
    client: Client

    def kill_a_busy_worker(self, is_finished):
        """Kill the first worker seen at work, unless `is_finished()` comes first. Returns whether one was killed."""
        names = {address: facts["name"] for address, facts in self.client.scheduler_info()["workers"].items()}
        while not is_finished():
            for address, tasks in self.client.processing().items():
                if tasks:
                    self.workers[int(names[address])].kill()
                    return True
            time.sleep(0.002)
        return False


@contextmanager
def cluster(workers=2):
    processes = []

    def start(role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", *arguments]
        processes.append(subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

    with tempfile.TemporaryDirectory() as scratch:
        contact = Path(scratch, "scheduler.json")
        try:
            start("scheduler", "--port", "0", "--scheduler-file", contact)
            for number in range(workers):
                own = ["--name", str(number), "--local-directory", scratch]
                start("worker", "--scheduler-file", contact, "--no-nanny", "--nthreads", "1", *own)
            with Client(scheduler_file=str(contact), timeout=120, set_as_default=False) as client:
                if workers:
                    client.wait_for_workers(workers, timeout=120)
                yield Cluster(json.loads(contact.read_text())["address"], processes[1:], client)
        finally:
            for process in processes:
                process.kill()
                process.wait()
