"""Runs benchmarks by name. A benchmark is a module `bench_NAME.py` with a function `run(full)`."""

import importlib
import pkgutil
import subprocess
import sys

import click

import benchmarks
from benchmarks.data import Unavailable
from benchmarks.harness import forget_user_settings

PREFIX = "bench_"
MODULES = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
NAMES = [name.removeprefix(PREFIX) for name in MODULES if name.startswith(PREFIX)]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--full", is_flag=True, help="Add the largest inputs and the slowest peers.")
def main(names: tuple[str, ...], full: bool) -> None:
    """Measure Mailmargin beside its peers, and print Markdown tables. Without NAMES, run every benchmark."""
    forget_user_settings()
    if len(names) != 1:
        # A process each, so that one benchmark's threads and memory do not colour the next.
        flags = ["--full"] if full else []
        sys.exit(max([subprocess.call([sys.executable, "-m", "benchmarks", name, *flags]) for name in names or NAMES]))
    print(f"\n## {names[0]}", flush=True)
    try:
        importlib.import_module(f"benchmarks.{PREFIX}{names[0]}").run(full)
    except Unavailable as reason:
        print(f"Not run: {reason}.")


if __name__ == "__main__":
    main()
