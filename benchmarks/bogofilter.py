"""bogofilter with its default settings, as a rival."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import program

HAM_CUTOFF = 0.45
SPAM_CUTOFF = 0.99


class Bogofilter:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._command = [program("bogofilter"), "-C", "-d", str(folder)]

    def train(self, lessons: Iterable[tuple[str, Path]]) -> None:
        lessons = list(lessons)
        for flag, wanted in (("-s", "spam"), ("-n", "ham")):
            if files := [file for label, file in lessons if label == wanted]:
                self._run(flag, files)

    def scores(self, files: list[Path]) -> list[float]:
        """One half for a file that it does not score, as before its first lesson."""
        scored = dict(line.rsplit(" ", 1) for line in self._run("-TT", files).splitlines() if " " in line)
        return [float(scored.get(str(file), "").strip() or 0.5) for file in files]

    def _run(self, flag: str, files: list[Path]) -> str:
        names = "".join(f"{file}\n" for file in files)
        return subprocess.run([*self._command, flag, "-b"], input=names, capture_output=True, text=True).stdout
