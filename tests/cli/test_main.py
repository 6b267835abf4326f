import os
import pty
import subprocess
import sys

import click
import pytest

from benchmarks.harness import MAILMARGIN
from mailmargin.cli.main import main


def command_paths(group=main, path=()):
    yield path
    if isinstance(group, click.Group):
        context = click.Context(group)
        for name in group.list_commands(context):
            yield from command_paths(group.get_command(context, name), (*path, name))


def test_no_help_page_imports_a_heavy_library():
    script = f"""
import sys
from mailmargin.cli.main import main
for path in {list(command_paths())}:
    assert main([*path, "--help"], standalone_mode=False) == 0
print("Heavy:", sorted({{"numpy", "numba", "polars", "rich", "sklearn", "starlette"}} & set(sys.modules)))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines()[-1] == "Heavy: []"


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("campaign fit customers.csv --model m", "Missing option '--target'. See 'mailmargin campaign fit --help'."),
        ("campaign fit nowhere.csv --target y --model m", "Check the name"),
        ("campaign score prospects.csv --model nowhere.model --out list.csv", "nowhere.model"),
        ("spam rank nowhere.mbox", "nowhere.mbox"),
        ("ham", "No such command"),
    ],
)
def test_a_mistake_gets_one_line(cli, words, advice):
    output = cli(*words.split(), status=2 if "Missing" in advice or words == "ham" else 1).output
    assert advice in output
    assert output.count("\n") == 1


def test_the_demo_runs_both_jobs_and_leaves_nothing(home, tmp_path):
    run = subprocess.run([*MAILMARGIN, "demo"], capture_output=True, text=True, check=True, cwd=tmp_path)
    for expected in ("synthetic", "Lift in the top 10%", "Mail the best", "mailmargin spam train"):
        assert expected in run.stdout
    really = [line.split()[-3] for line in run.stdout.partition("Margin")[2].splitlines()[2:14]]
    assert really == ["ham"] * really.count("ham") + ["spam"] * really.count("spam")
    assert run.stderr == ""
    assert not home.exists()
    assert not list(tmp_path.iterdir())


def test_progress_is_drawn_on_a_terminal_only():
    script = """
from mailmargin.support import progress
with progress.shown():
    print(sum(progress.track(range(5), "Counting")))
"""
    screen, terminal = pty.openpty()
    words, environment = [sys.executable, "-c", script], os.environ | {"TERM": "xterm"}
    drawn = subprocess.run(words, stdout=subprocess.PIPE, stderr=terminal, env=environment, check=True)
    os.close(terminal)
    assert b"Counting" in os.read(screen, 10_000)
    os.close(screen)
    piped = subprocess.run(words, capture_output=True, env=environment, check=True)
    assert (drawn.stdout, piped.stdout, piped.stderr) == (b"10\n", b"10\n", b"")
