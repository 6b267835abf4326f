"""Writing a table as CSV, Excel or Parquet, batch by batch, so that no cell changes or becomes a formula."""

import datetime
import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

import polars as pl

from mailmargin.campaign.tables.source import EXCEL_DIGITS
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath
from mailmargin.support.text import FORMULA_START, HARMLESS_SIGNED, spreadsheet_text

FORMATS = {".csv": "csv", ".txt": "csv", "": "csv", ".tsv": "tsv", ".xlsx": "excel", ".parquet": "parquet"}
EXCEL_ROWS = 1_048_575  # Below the header.
EXCEL_CELL_LENGTH = 32_767  # Characters.
_FIRST_EXCEL_DAY = datetime.date(1900, 3, 1)  # Excel counts a 29 February 1900, so earlier days are one out.
# Excel shows such a number with the very digits that were typed: no leading or trailing zero, and no 1.2E+11.
_SHOWN_AS_TYPED = r"^(0|-?[1-9][0-9]{0,8}|-?(0|[1-9][0-9]{0,6})\.[0-9]{0,3}[1-9])$"


def is_stream(out: StrPath) -> bool:
    """Whether it is a pipe, a terminal, or a name such as /dev/stdout for a file that the shell has opened."""
    path = Path(out).absolute()
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or path.parent in (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def output_format(path: StrPath) -> str:
    name = Path(path).name.lower()
    kind = FORMATS.get(Path(name.removesuffix(".gz")).suffix)
    if kind is None or (name.endswith(".gz") and kind not in ("csv", "tsv")):
        raise InputError(f"Cannot tell what to write into {path}. End the name in .csv, .tsv, .xlsx or .parquet.")
    return kind


def write_table(
    batches: Iterable[pl.DataFrame],
    file: Path,
    name: StrPath,
    text_columns: Iterable[str] = (),
    separator: str | None = None,
) -> int:
    """Write at least one batch to `file`, in the format of `name`. Returns how many formula-like cells were escaped."""
    kind = output_format(name)
    try:
        if kind == "excel":
            _write_excel(whole_sheet(batches), file, set(text_columns))
        elif kind == "parquet":
            _write_parquet(iter(batches), file)
        else:
            opened = gzip.open(file, "wb", 3) if str(name).lower().endswith(".gz") else file.open("wb")  # noqa: SIM115
            with opened as stream:
                return _write_text(batches, cast(IO[bytes], stream), separator or ("\t" if kind == "tsv" else ","))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"A column cannot be written to {name} ({error}). Write .parquet instead.") from error
    return 0


def _write_text(batches: Iterable[pl.DataFrame], stream: IO[bytes], separator: str) -> int:
    escaped = 0
    for position, batch in enumerate(batches):
        columns = []
        for column in batch.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String)).iter_columns():
            if column.dtype == pl.String and (signed := column.str.contains(FORMULA_START)).any():
                risky = (signed & ~column.str.contains(HARMLESS_SIGNED)).fill_null(False)
                escaped += int(risky.sum())
                column = ("'" + column).zip_with(risky, column).alias(column.name)
            if position == 0 and spreadsheet_text(column.name) != column.name:
                escaped += 1
            columns.append(column.alias(spreadsheet_text(column.name)))
        pl.DataFrame(columns).write_csv(stream, include_header=position == 0, separator=separator)
    return escaped


def _write_parquet(batches: Iterator[pl.DataFrame], file: Path) -> None:
    import pyarrow.parquet

    first = next(batches).to_arrow()
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        del first
        for batch in batches:
            writer.write_table(batch.to_arrow())


def whole_sheet(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    held = []
    rows = 0
    for batch in batches:
        held.append(batch)
        rows += batch.height
        if rows > EXCEL_ROWS:
            raise InputError(f"A sheet holds {EXCEL_ROWS:,} rows. Write .csv or .parquet, or cut the list with --top.")
    return pl.concat(held)


def _write_excel(frame: pl.DataFrame, file: Path, text_columns: set[str]) -> None:
    import xlsxwriter

    columns = [_for_excel(column, column.name in text_columns) for column in frame.iter_columns()]
    with file.open("wb") as stream, xlsxwriter.Workbook(stream, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet("Ranked list")
        bold = book.add_format({"bold": True})
        money = book.add_format({"num_format": "0.00"})
        dates = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}
        writers = []
        for position, column in enumerate(columns):
            sheet.set_column(position, position, min(max(len(column.name) + 4, 12), 40))
            sheet.write_string(0, position, column.name, bold)
            if column.dtype.base_type() in dates:
                writers.append((sheet.write_datetime, book.add_format({"num_format": dates[column.dtype.base_type()]})))
            elif _has_two_decimals(column):
                writers.append((sheet.write_number, money))
            else:
                by_type = {pl.String: sheet.write_string, pl.Boolean: sheet.write_boolean}
                writers.append((by_type.get(column.dtype.base_type(), sheet.write_number), None))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, frame.height, frame.width - 1)
        for row, cells in enumerate(pl.DataFrame(columns).iter_rows(), 1):
            for position, (cell, (write, style)) in enumerate(zip(cells, writers, strict=True)):
                if cell is not None:
                    write(row, position, cell, style)


def _has_two_decimals(column: pl.Series) -> bool:
    return column.dtype.is_float() and (column == column.round(2)).all() and (column != column.round(1)).any()


def _for_excel(column: pl.Series, keep_text: bool) -> pl.Series:
    """Numbers and dates where Excel holds them exactly, and text everywhere else."""
    is_money = isinstance(column.dtype, pl.Decimal) and column.dtype.scale > 0
    if is_money and (column.cast(pl.String).str.strip_chars_end("0").str.len_bytes() <= EXCEL_DIGITS).all():
        return column.cast(pl.String).cast(pl.Float64)
    if column.dtype.is_float() and not column.is_infinite().any():
        return column.fill_nan(None)
    if column.dtype == pl.Boolean:
        return column
    dated = column.dtype == pl.Date or (isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone is None)
    if dated and (column.cast(pl.Date) >= _FIRST_EXCEL_DAY).all():
        return column
    text = column.cast(pl.String)
    if (text.str.len_chars() > EXCEL_CELL_LENGTH).any():
        raise InputError(f"Column {column.name!r} has a cell too long for Excel. Write .csv or .parquet.")
    as_numbers = text.str.contains(_SHOWN_AS_TYPED).all() and not (keep_text and column.dtype == pl.String)
    return text.cast(pl.Float64) if as_numbers else text
