"""Where a ranked list goes: one file, or a new folder of Parquet files that a cluster's workers write."""

import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from mailmargin.campaign.columns.survey import Habits
from mailmargin.campaign.columns.typed import with_types
from mailmargin.campaign.mailing.merging import Assembler, Stretch
from mailmargin.campaign.tables.writing import is_stream, output_format, whole_sheet, write_table
from mailmargin.campaign.workers import Run
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, atomic_output, check_output


class Destination(NamedTuple):
    path: Path
    is_folder: bool
    spelling: Habits  # Of the input's numbers and dates, if the user gave it.
    separator: str | None = None

    @classmethod
    def named(cls, out: StrPath, source: Path, spelling: Habits, separator: str | None) -> "Destination":
        is_folder = str(out).endswith(("/", os.sep)) or (
            source.is_dir() and not Path(out).suffix and not is_stream(out)
        )
        if separator is not None and (is_folder or output_format(out) not in ("csv", "tsv")):
            raise InputError(f"--out-separator is for a text file, and {out} is none. End the name in .csv or .txt.")
        return cls(Path(out), is_folder, spelling, separator)

    @property
    def is_stream(self) -> bool:
        return is_stream(self.path)

    def beside(self, role: str) -> "Destination":
        """A file of its own, so that nobody mails those in it by mistake."""
        name = self.path.name
        endings = self.path.suffixes[-2:] if name.lower().endswith(".gz") else self.path.suffixes[-1:]
        ending = "" if self.is_folder else "".join(endings)
        return self._replace(path=self.path.with_name(f"{name.removesuffix(ending)}-{role}{ending}"), separator=None)

    def put_aside(self, inputs: Sequence[StrPath]) -> str | None:
        """Rename what an earlier run left under this name, and say so. It may be the only record of a mailing."""
        if not self.path.exists() or any(self.path.samefile(source) for source in inputs):
            return None
        endings = (".stale" if number == 1 else f".stale{number}" for number in itertools.count(1))
        names = (self.path.with_name(self.path.name + ending) for ending in endings)
        free = self.path.rename(next(name for name in names if not name.exists()))
        return f"{self.path} was from an earlier list, and does not belong to this one. It is now {free.name}."

    def check(self, inputs: Sequence[StrPath]) -> None:
        for folder in (Path(source) for source in inputs if os.path.isdir(source)):
            if self.path.resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{self.path} is inside the input {folder}. Write somewhere else.")
        if not self.is_folder:
            output_format(self.path)
            check_output(self.path, inputs)
        elif not self.path.exists():
            check_output(self.path)
        elif not self.path.is_dir() or any(self.path.iterdir()):
            raise InputError(f"{self.path} already exists. Name a new folder, or remove it first.")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A private folder beside the output: the one place that should have room, and that workers share."""
        beside = None if self.is_stream else self.path.resolve().parent
        with tempfile.TemporaryDirectory(prefix=".mailmargin-", dir=beside) as folder:
            yield Path(folder)

    @contextmanager
    def written(self, assembler: Assembler, stretches: Iterable[Stretch], run: Run) -> Iterator[int]:
        """Write the rows, yield the number of cells escaped, and put the output in place if the block succeeds."""
        if self.is_folder:
            folder = assembler.scoring.scratch / f"output-{self.path.name}"
            folder.mkdir()
            run(_write_part, list(enumerate(stretches)), (assembler, folder), f"Writing {self.path.name}")
            yield 0
            folder.replace(self.path.resolve())
            return
        batches: Iterable[pl.DataFrame]
        batches = map(assembler.rows, progress.track(list(stretches), f"Writing {self.path.name}"))
        id_column = assembler.scoring.id_column or assembler.scoring.model.options.id or ""
        ids = [id_column, *(header for header, name in (assembler.headers or {}).items() if name == id_column)]
        if output_format(self.path) == "excel":
            batches = [with_types(whole_sheet(batches), self.spelling, ids)]
        with atomic_output(self.path) as file:
            yield write_table(batches, file, self.path, ids, self.separator)


def _write_part(shared: tuple[Assembler, Path], numbered: tuple[int, Stretch]) -> None:
    assembler, folder = shared
    number, stretch = numbered
    # A worker that dies leaves its half-written file outside the folder.
    draft = assembler.scoring.scratch / f"{os.urandom(8).hex()}.parquet"
    write_table([assembler.rows(stretch)], draft, draft)
    draft.replace(folder / f"part-{number:05d}.parquet")
