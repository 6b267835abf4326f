"""Excel and OpenDocument workbooks. Text cells stay text, and numbers and dates keep their types."""

import functools
import logging
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree import ElementTree

import fastexcel
import polars as pl

from mailmargin.campaign.tables import layout, sheet_xml
from mailmargin.campaign.tables.source import EXCEL_DIGITS, Part, batch_rows
from mailmargin.support.errors import InputError
from mailmargin.support.text import count

MOST_UNPACKED_BYTES = 4 << 30  # Several times a full sheet of ordinary width.
_DAMAGE = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, StopIteration)

# With no handler, Python prints the reader's remark on each empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class _OpenSheet(NamedTuple):
    name: str
    workbook: bytes
    head: list[layout.Cells]
    first_column: int  # Where the head's cells begin.
    notes: list[str]
    hidden_rows: int


@dataclass
class Workbook(Part):
    def batches(self) -> Iterator[pl.DataFrame]:
        cells = self._cells
        return layout.data_rows(self, cells.iter_slices(batch_rows(cells.width)) if cells.height else [cells])

    def filled_sheets(self) -> list[str]:
        with self._readable():
            return [name for name in self._sheet_names() if self._open(name).head]

    def chosen_sheets(self) -> list[str]:
        """The sheet that the options name, or else every one."""
        names = self._sheet_names()
        wanted = self.options.sheet
        if wanted is None:
            return names
        named = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        numbered = [name for position, name in enumerate(names, 1) if str(position) == wanted]
        if not (named or numbered):
            raise InputError(f"{self.path} has no sheet {wanted!r}. Choose from: {', '.join(names)}.")
        return (named or numbered)[:1]

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise InputError(
                f"{self.path} is not a workbook that can be read: it may be damaged, or have a password. "
                "Save it again as .xlsx or CSV."
            ) from error

    def _sheet_names(self) -> list[str]:
        with self._readable():
            if zipfile.is_zipfile(self.path):
                with zipfile.ZipFile(self.path) as archive:
                    if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
                        raise InputError(f"{self.path} unpacks to over 4 GB. Save it as CSV.")
                    if sheet_xml.WORKBOOK in archive.namelist():
                        return sheet_xml.sheet_names(archive)
            return fastexcel.read_excel(self.path.read_bytes()).sheet_names

    @functools.cached_property
    def _cells(self) -> pl.DataFrame:
        with self._readable():
            sheet = self._likeliest_sheet()
            at, header = layout.find_header(sheet.head, self.options.expected)
            book = fastexcel.read_excel(sheet.workbook)
            loaded = book.load_sheet(sheet.name, header_row=None, skip_rows=at + 1, schema_sample_rows=None)
            frame = loaded.to_polars()
        # Rows further down may begin further left.
        margin = [None] * (sheet.first_column - loaded.selected_columns[0].absolute_index)
        header = [*margin, *header]
        for note in sheet.notes:
            self.note(note)
        self.hidden_rows = sheet.hidden_rows
        frame.columns = layout.column_names(self, header, frame.width)
        layout.set_aside(self, frame.columns, ([*margin, *cells] for cells in sheet.head[: at + 1]))
        named = [name for name, cell in zip(frame.columns, header, strict=False) if layout.filled([cell])]
        if len(named) < frame.width and not self.options.every_row:
            frame = self._without_stray_rows(frame, named)
        return pl.DataFrame(_as_shown(column) for column in frame if column.name in named or column.count())

    def _without_stray_rows(self, frame: pl.DataFrame, named: list[str]) -> pl.DataFrame:
        outside = pl.all_horizontal(pl.col(name).is_null() for name in named)
        if stray := frame.filter(outside & pl.any_horizontal(pl.all().is_not_null())).height:
            self.note(f"Left out {count(stray, 'row')} of {self.path} with values only outside the named columns.")
        return frame.filter(~outside)

    def _likeliest_sheet(self) -> _OpenSheet:
        """The sheet that was named, or the only one with the expected columns."""
        names = self.chosen_sheets()
        best: list[_OpenSheet] = []
        most = 0
        for sheet in map(self._open, names):
            found = max((layout.names_found(row, self.options.expected) for row in sheet.head), default=-1)
            if found > most:
                best, most = [], found
            if found == most:
                best.append(sheet)
        if not best:
            raise InputError(f"{self.path} has no data in {', '.join(names)}. Name another file or --sheet.")
        if len(best) > 1:
            rivals = ", ".join(sheet.name for sheet in best)
            raise InputError(f"{self.path} has several sheets that could be meant: {rivals}. Pass --sheet.")
        return best[0]

    def _open(self, name: str) -> _OpenSheet:
        where = f"sheet {name!r} of {self.path}"
        mended = self._mended(name, where)
        notes = []
        if mended.errors:
            errors = count(len(mended.errors), "cell")
            notes.append(f"Read as gaps: {errors} with an error such as #N/A, from {mended.errors[0]} in {where}.")
        if mended.hidden_rows and not self.options.every_row:
            hidden = f"{count(mended.hidden_rows, 'hidden row')} of {where}"
            notes.append(
                f"Left out {hidden}." if self._skips_hidden else f"Used {hidden}. --hidden-rows skip leaves them out."
            )
        return _OpenSheet(name, mended.workbook, *_head(mended, name), notes, mended.hidden_rows)

    @property
    def _skips_hidden(self) -> bool:
        return self.options.hidden_rows == "skip"

    def _mended(self, name: str, where: str) -> sheet_xml.Sheet:
        if zipfile.is_zipfile(self.path):
            with zipfile.ZipFile(self.path) as archive:
                if sheet_xml.WORKBOOK in archive.namelist():
                    return sheet_xml.mended_sheet(archive, name, where, self._skips_hidden)
        if self._skips_hidden:
            raise InputError(f"Hidden rows can be told only in .xlsx. Save {self.path} as that.")
        whole = self.path.read_bytes()
        return sheet_xml.Sheet(whole, whole, 0, [], {})


def _head(sheet: sheet_xml.Sheet, name: str) -> tuple[list[layout.Cells], int]:
    """The first rows as text, if any, and their first column. A merged cell's text stands in the last of its rows."""
    book = fastexcel.read_excel(sheet.head)
    loaded = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=layout.HEAD_ROWS, dtypes="string")
    rows = [list(row) for row in loaded.to_polars().rows()] if loaded.width else []
    if not any(map(layout.filled, rows)):
        return [], 0
    first_column = loaded.selected_columns[0].absolute_index
    for (top, column), last in sheet.merged_down.items():
        position = column - first_column
        if last < len(rows) and 0 <= position < loaded.width:
            rows[last][position] = rows[top][position]
            rows[top][position] = None
    return list(rows), first_column


def _as_shown(column: pl.Series) -> pl.Series:
    """A workbook stores 1001 as 1001.0 and a date as its midnight. Neither should come back so."""
    if column.dtype == pl.Float64 and ((column == column.round()) & (column.abs() < 2**63)).all():
        whole = column.cast(pl.Int64)
        too_long = (whole.abs() >= 10**EXCEL_DIGITS).fill_null(False)
        if not too_long.any() or ((whole.filter(too_long) % 10 != 0).any() and (whole.abs() < 2**53).all()):
            return whole
        # Excel has replaced their last digits with zeros. Its own spelling keeps that in sight.
        rounded = pl.Series([None if value is None else f"{value:.{EXCEL_DIGITS - 1}E}" for value in column])
        return rounded.zip_with(too_long, whole.cast(pl.String)).alias(column.name)
    if column.dtype == pl.Datetime and (column == column.dt.truncate("1d")).all():
        return column.dt.date()
    return column
