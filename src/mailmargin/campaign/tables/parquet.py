"""Parquet: one file, or a folder of them with `key=value` partitions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet

from mailmargin.campaign.tables.source import Part, ReadOptions, batch_rows
from mailmargin.support.errors import InputError
from mailmargin.support.text import natural_key

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These keep replaced and deleted rows in their Parquet files, and say in a log which still count.
_TABLE_FORMATS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}
_DECIMAL_DIGITS = 38  # The most that Polars holds.


@dataclass
class ParquetFile(Part):
    partition: dict[str, str | None] = field(default_factory=dict)

    def batches(self) -> Iterator[pl.DataFrame]:
        with self.path.open("rb") as stream:
            try:
                file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
                names = file.schema_arrow.names
                # pandas stores an unnamed index under such a name; it is no column of the user's.
                columns = [name for name in names if not name.startswith("__index_level_")]
                keys = {key: pl.lit(value, pl.String) for key, value in self.partition.items() if key not in names}
                for batch in file.iter_batches(batch_rows(len(columns)), columns=columns):
                    batch.validate(full=True)
                    yield pl.DataFrame(_for_polars(batch)).with_columns(**keys)
            except (pa.ArrowException, OSError, UnicodeError, pl.exceptions.PolarsError) as error:
                raise InputError(f"{self.path} is not a whole Parquet file ({error}). Export it again.") from error


def partitions(folder: Path, options: ReadOptions) -> list[Part]:
    """The folder's files, with part-2 before part-10. Names that start with . or _ are writers' bookkeeping."""
    _refuse_table_formats(folder)
    found = (file.relative_to(folder) for file in folder.rglob("*") if file.suffix.lower() in (".parquet", ".pq", ""))
    files = [file for file in found if (folder / file).is_file() and not any(n[0] in "._" for n in file.parts)]
    if not files:
        raise InputError(f"The folder {folder} holds no Parquet files. Name a table file, or a folder of Parquet.")
    files.sort(key=lambda file: natural_key(str(file)))
    return [ParquetFile(folder.absolute() / file, options, _partition_values(file)) for file in files]


def _refuse_table_formats(folder: Path) -> None:
    for name, log in _TABLE_FORMATS.items():
        around = (found for parent in folder.resolve().parents for found in parent.glob(log))
        if next(folder.rglob(log), None) or next(around, None):
            raise InputError(
                f"{folder} belongs to a {name} table, whose files still hold deleted and replaced rows. "
                "Export the table's current rows as plain Parquet."
            )


def _for_polars(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Polars has no 256-bit decimals, and no time zones that are plain offsets such as +05:30."""
    for position, kind in enumerate(batch.schema.types):
        column = batch[position]
        if pa.types.is_decimal256(kind):
            fits = kind.precision <= _DECIMAL_DIGITS
            column = column.cast(pa.decimal128(kind.precision, kind.scale) if fits else pa.string())
        elif pa.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-")):
            from pyarrow import compute  # It is slow to import.

            column = compute.local_timestamp(column)
        else:
            continue
        batch = batch.set_column(position, batch.schema.names[position], column)
    return batch


def _partition_values(file: Path) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in file.parts[:-1] if "=" in name)
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}
