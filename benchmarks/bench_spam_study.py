"""`study spam` on public corpora: how long it takes, and the tables behind docs/papers.md."""

import csv
import tempfile
from pathlib import Path

from benchmarks.data import corpus
from benchmarks.harness import MAILMARGIN, measured_command, print_table

MOST_MESSAGES = {"spamassassin": None, "trec06p": 6000, "enron1": None}
SHOWN = ("table1", "table3", "table5", "times", "features", "claims")


def run(full):
    for name, most in list(MOST_MESSAGES.items())[: None if full else 1]:
        messages = corpus(name)[:most]
        with tempfile.TemporaryDirectory() as scratch:
            index, out = Path(scratch, "index"), Path(scratch, "study")
            index.write_text("".join(f"{label} {path}\n" for label, path in messages))
            cost = measured_command([*MAILMARGIN, "study", "spam", index, "--out", out])
            print(f"\n{name}, {len(messages):,} messages: {cost.seconds:.0f} s, {cost.megabytes:.0f} MB")
            for table in SHOWN:
                headers, *rows = csv.reader((out / f"{table}.csv").read_text().splitlines())
                print_table(f"{name}: {table}", headers, rows)
