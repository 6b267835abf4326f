"""Excel and OpenDocument workbooks. Text cells stay text, and numbers and dates keep their types."""

import functools
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass

import fastexcel
import polars as pl

from mailmargin.campaign.tables import layout
from mailmargin.campaign.tables.source import Part, ReadOptions, batch_rows
from mailmargin.support.errors import InputError

MOST_UNPACKED_BYTES = 4 << 30


@dataclass
class Workbook(Part):
    options: ReadOptions

    def batches(self) -> Iterator[pl.DataFrame]:
        return layout.data_rows(self, self._sheet.iter_slices(batch_rows(self._sheet.width)))

    @functools.cached_property
    def _sheet(self) -> pl.DataFrame:
        try:
            self._check_size()
            return self._read(fastexcel.read_excel(self.path.read_bytes()))
        except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{self.path} is not a workbook that can be read: it may be damaged, or have a password. "
                "Save it again as .xlsx or CSV."
            ) from error

    def _check_size(self) -> None:
        if zipfile.is_zipfile(self.path):
            with zipfile.ZipFile(self.path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
                    raise InputError(f"{self.path} unpacks to over 4 GB. Save it as CSV.")

    def _read(self, book: fastexcel.ExcelReader) -> pl.DataFrame:
        sheet, head = self._choose_sheet(book)
        at = layout.find_header(head, self.options.expected)
        frame = book.load_sheet(sheet, header_row=None, skip_rows=at + 1, schema_sample_rows=None).to_polars()
        frame.columns = layout.column_names(self, head[at], frame.width)
        return pl.DataFrame(
            _as_shown(column)
            for column, name in zip(frame.iter_columns(), head[at], strict=True)
            if layout.filled([name]) or column.count()
        )

    def _choose_sheet(self, book: fastexcel.ExcelReader) -> tuple[str, list[layout.Cells]]:
        """The sheet that was named, or the only one with the expected columns, and its first rows."""
        names, wanted = book.sheet_names, self.options.sheet
        if wanted is not None:
            named = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
            names = named or [name for position, name in enumerate(names, 1) if str(position) == wanted]
            if not names:
                raise InputError(f"{self.path} has no sheet {wanted!r}. Choose from: {', '.join(book.sheet_names)}.")
        heads = {name: head for name in names if any(map(layout.filled, head := _head(book, name)))}
        if not heads:
            raise InputError(f"{self.path} has no data in {', '.join(names)}. Name another file or --sheet.")
        found = {name: max(layout.names_found(row, self.options.expected) for row in heads[name]) for name in heads}
        best = [name for name in heads if found[name] == max(found.values())]
        if len(best) > 1:
            raise InputError(f"{self.path} has several sheets that could be meant: {', '.join(best)}. Pass --sheet.")
        return best[0], heads[best[0]]


def _head(book: fastexcel.ExcelReader, sheet: str) -> list[layout.Cells]:
    head = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=layout.HEAD_ROWS, dtypes="string")
    return list(head.to_polars().rows()) if head.width else []


def _as_shown(column: pl.Series) -> pl.Series:
    """A workbook stores 1001 as 1001.0 and a date as its midnight. Neither should come back so."""
    if column.dtype == pl.Float64 and ((column == column.round()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    if column.dtype == pl.Datetime and (column == column.dt.truncate("1d")).all():
        return column.dt.date()
    return column
