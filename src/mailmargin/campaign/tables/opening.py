"""Opening a table, whatever its format. The first bytes decide, since names are often wrong."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from mailmargin.campaign.tables.source import Part, ReadOptions
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath


@dataclass
class Table:
    path: Path
    parts: list[Part]
    is_workbook: bool = False

    @property
    def notes(self) -> list[str]:
        """What reading has so far assumed or left out, for the user to see."""
        return [note for part in self.parts for note in part.notes]

    def batches(self) -> Generator[pl.DataFrame, None, None]:
        rows = 0
        with progress.task(f"Reading {self.path.name}") as bar:
            for part in self.parts:
                for batch in part.batches():
                    rows += batch.height
                    bar.update(detail=f"{rows:,} rows")
                    if batch.height:
                        yield batch
        if not rows:
            raise InputError(f"{self.path} has no data rows. Export it again.")

    def head(self) -> pl.DataFrame:
        """The first batch."""
        with closing(self.batches()) as batches:
            return next(batches)

    def read(self) -> pl.DataFrame:
        return pl.concat(self.batches(), how="diagonal_relaxed")


def open_table(path: StrPath, options: ReadOptions | None = None) -> Table:
    """Open a CSV, TSV, gzip, Excel or Parquet file, or a folder of Parquet. Each reader loads only when needed."""
    file = Path(path)
    options = options or ReadOptions()
    if not file.exists():
        raise InputError(f"There is no file {file}. Check the name and the folder.")
    if file.is_dir():
        from mailmargin.campaign.tables.parquet import partitions

        return Table(file, partitions(file, options))
    if not file.is_file():
        raise InputError(f"{file} is a pipe or a device, and a table is read more than once. Save it to a file.")
    with file.open("rb") as stream:
        magic = stream.read(5)
    if magic == b"PAR1\x15":
        from mailmargin.campaign.tables.parquet import ParquetFile

        return Table(file, [ParquetFile(file, options)])
    if magic[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from mailmargin.campaign.tables.excel import Workbook

        return Table(file, [Workbook(file, options)], is_workbook=True)
    from mailmargin.campaign.tables.delimited import DelimitedFile

    return Table(file, [DelimitedFile(file, options, gzipped=magic[:2] == b"\x1f\x8b")])


def read_table(path: StrPath, options: ReadOptions | None = None) -> pl.DataFrame:
    """The whole table. Every cell of a text file is a string, and an empty one is null."""
    return open_table(path, options).read()
