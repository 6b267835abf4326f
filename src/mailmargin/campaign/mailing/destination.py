"""Where a ranked list goes: one file, or a new folder of Parquet files that a cluster's workers write."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from mailmargin.campaign.mailing.merging import Assembler, Stretch
from mailmargin.campaign.tables.names import optional_column
from mailmargin.campaign.tables.writing import output_format, write_table
from mailmargin.campaign.workers import Run
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, atomic_output, check_output


class Destination(NamedTuple):
    path: Path
    is_folder: bool

    @classmethod
    def named(cls, out: StrPath, source: Path) -> "Destination":
        ends_in_slash = str(out).endswith(("/", os.sep))
        return cls(Path(out), ends_in_slash or (source.is_dir() and not Path(out).suffix))

    def for_control_group(self) -> "Destination":
        """A file of its own, so that nobody mails the control group by mistake."""
        stem, dot, ending = self.path.name.partition(".")
        return self._replace(path=self.path.with_name(f"{stem}-control{dot}{ending}"))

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
        is_device = self.path.exists() and not (self.path.is_file() or self.path.is_dir())
        beside = None if is_device else self.path.resolve().parent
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
        batches = map(assembler.rows, progress.track(list(stretches), f"Writing {self.path.name}"))
        id_column = optional_column(assembler.template.columns, assembler.scoring.model.options.id)
        with atomic_output(self.path) as file:
            yield write_table(batches, file, self.path, [id_column] if id_column else [])


def _write_part(shared: tuple[Assembler, Path], numbered: tuple[int, Stretch]) -> None:
    (assembler, folder), (number, stretch) = shared, numbered
    # A worker that dies leaves its half-written file outside the folder.
    draft = assembler.scoring.scratch / f"{os.urandom(8).hex()}.parquet"
    write_table([assembler.rows(stretch)], draft, draft)
    draft.replace(folder / f"part-{number:05d}.parquet")
