"""CSV, TSV and their gzip forms. The head of the file settles its layout, and Arrow then streams it as text."""

import codecs
import csv
import functools
import gzip
import io
import itertools
import re
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, NamedTuple, cast

import polars as pl
import pyarrow as pa
import pyarrow.csv

from mailmargin.campaign.tables import layout
from mailmargin.campaign.tables.source import Part, batch_rows
from mailmargin.support.errors import InputError
from mailmargin.support.files import text_encoding

SEPARATORS = ",;\t|"
HEAD_CHARACTERS = 1 << 20  # The text in which the header is looked for.
BLOCK_BYTES = 1 << 22  # What Arrow parses at a time, and so the longest row.
_LONGEST_REMARK = 2000  # Characters in a line of a footer.
_MOST_BLOCKS = 32  # Joined into one batch, which bounds its memory if rows are long.
_SAMPLE_BYTES = 1 << 18  # Enough names to tell code pages apart.


class _Layout(NamedTuple):
    encoding: str
    separator: str
    padded: bool  # A space follows each separator.
    header_line: int
    names: list[str]
    has_rows: bool
    unused: list[str]  # Columns with neither a name nor values, as a trailing separator makes.


class _Misfits:
    """Rows with too many or too few cells. Empty ones are skipped, and remarks are too if no customer follows."""

    def __init__(self, shape: _Layout) -> None:
        self.rows: list[pyarrow.csv.InvalidRow] = []
        self._shape = shape
        self._empty_before = 0  # Skipped rows above the first misfit.
        self._rows_read = 0

    def cells(self, row: pyarrow.csv.InvalidRow) -> list[str]:
        return next(csv.reader(io.StringIO(row.text, newline=""), delimiter=self._shape.separator))

    def judge(self, row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(self._shape.separator, "").strip().strip("\x1a"):
            if not self.rows:
                self._empty_before += 1
            return "skip"
        self.rows.append(row)
        is_short = len(self.rows) <= layout.HEAD_ROWS and len(row.text) < _LONGEST_REMARK
        return "skip" if is_short and layout.is_remark(self.cells(row), len(self._shape.names)) else "error"

    def could_end_the_file(self, batch: pl.DataFrame) -> bool:
        """Call it with each batch in turn. False if a customer in it comes after a misfit."""
        first_row = self._rows_read
        self._rows_read += batch.height
        if not self.rows:
            return True
        rows_above = self.rows[0].number - self._shape.header_line - self._empty_before - 1
        below = batch.slice(max(rows_above - first_row, 0)).iter_rows()
        return all(not layout.filled(cells) or layout.is_remark(cells, batch.width) for cells in below)


@dataclass
class DelimitedFile(Part):
    gzipped: bool = False

    def batches(self) -> Iterator[pl.DataFrame]:
        try:
            shape = self._layout
            yield from layout.data_rows(self, (self._checked(batch, shape) for batch in self._cells(shape)))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self.path} is a damaged or unfinished gzip file ({error}). Copy it again.") from error
        except UnicodeError as error:
            raise self._mixed_encodings() from error
        except csv.Error as error:
            raise InputError(f"{self.path} cannot be read as CSV ({error}). Look for an unclosed quote.") from error

    def _open(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path)) if self.gzipped else self.path.open("rb")

    def _encoding(self) -> str:
        """--encoding serves every file of a command, so a file that is plainly Unicode is read as that."""
        named = self.options.encoding
        try:
            "a".encode(named or "utf-8")
        except LookupError as error:
            raise InputError(f"No encoding is called {named!r}. Try utf-8 or cp1251.") from error
        with self._open() as file:
            blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(BLOCK_BYTES), b"")
            sample = next((block for block in blocks if not block.isascii()), None)
        if sample is None:
            return named or "utf-8"
        found = text_encoding(sample)
        if found.startswith("utf"):
            return found
        if not named and found != "cp1252":
            raise InputError(
                f"{self.path} is not in Unicode or Windows-1252. Name its encoding, perhaps --encoding {found}, "
                "or save it as UTF-8."
            )
        return named or found

    def _head(self, encoding: str) -> list[str]:
        with io.TextIOWrapper(self._open(), encoding, newline="") as file:
            text = file.read(HEAD_CHARACTERS).removeprefix("\ufeff")
        if not text.strip():
            raise InputError(f"{self.path} is empty. Export it again.")
        if text.count("\0") > len(text) // 4:
            raise InputError(f"{self.path} is not plain text. Save it as UTF-8, or try --encoding utf-16-le.")
        return list(itertools.islice(io.StringIO(text, newline=""), layout.HEAD_ROWS))

    @functools.cached_property
    def _layout(self) -> _Layout:
        encoding = self._encoding()
        if encoding == "cp1252" and not self.options.encoding:
            self.note(f"{self.path} was read as Windows-1252 (Western European). --encoding names another.")
        lines = self._head(encoding)
        stated = re.match(r'"?sep=(.)', lines[0], re.IGNORECASE)
        if stated:
            lines[0] = "\n"
        choices = self.options.separator or (stated[1] if stated else SEPARATORS)
        separator = max(choices, key=lambda choice: self._merit(list(_records(lines, choice).values())))
        records = _records(lines, separator)
        if not records:
            raise InputError(f"{self.path} has no header in its first {layout.HEAD_ROWS} lines. Add column names.")
        rows = list(records.values())
        at, header = layout.find_header(rows, self.options.expected)
        names = layout.column_names(self, header, _width(header, rows[at + 1 :]))
        header_line = list(records)[at]
        layout.set_aside(self, names, rows[: at + 1])
        table = [header, *rows[at + 1 :]]
        return _Layout(
            encoding=encoding,
            separator=separator,
            padded=_is_padded(lines[header_line:], separator),
            header_line=header_line,
            names=names,
            has_rows=len(lines) > header_line or len(lines) == layout.HEAD_ROWS,
            unused=[name for i, name in enumerate(names) if not any(layout.filled(r[i : i + 1]) for r in table)],
        )

    def _merit(self, rows: list[list[str]]) -> tuple[int, int, int]:
        """A separator is right if it brings out the expected names, and cuts most rows to one width."""
        if not rows:
            return 0, 0, 0
        width, agreeing = _commonest_width(rows)
        named = max(layout.names_found(row, self.options.expected) for row in rows)
        return named, agreeing if width > 1 else 0, width

    @contextmanager
    def _unpadded(self, shape: _Layout) -> Iterator[IO[bytes]]:
        """Arrow cannot skip a space before a quote, so a padded file goes through Python's reader first."""
        if not shape.padded:
            with self._open() as file:
                yield file
            return
        with io.TextIOWrapper(self._open(), shape.encoding, newline="") as text, tempfile.TemporaryFile() as copy:
            rows = csv.reader(text, delimiter=shape.separator, skipinitialspace=True)
            writer = codecs.getwriter(shape.encoding)(copy)
            writer.write("".join(itertools.islice(text, shape.header_line)))
            csv.writer(writer, delimiter=shape.separator).writerows(rows)
            copy.seek(0)
            yield copy

    def _cells(self, shape: _Layout) -> Iterator[pl.DataFrame]:
        if not shape.has_rows:
            yield pl.DataFrame(schema=dict.fromkeys(shape.names, pl.String))
            return
        misfits = _Misfits(shape)
        encoding = "utf8" if codecs.lookup(shape.encoding).name in ("ascii", "utf-8") else shape.encoding
        reading = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=BLOCK_BYTES,
            skip_rows=shape.header_line,
            column_names=shape.names,
            encoding=encoding,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=shape.separator, newlines_in_values=True, invalid_row_handler=misfits.judge
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(shape.names, pa.string()), strings_can_be_null=True, null_values=[""]
        )
        with self._unpadded(shape) as file:
            try:
                for batch in _regrouped(pyarrow.csv.open_csv(file, reading, parsing, converting)):
                    if not misfits.could_end_the_file(batch):
                        raise self._misfit(misfits.rows[0], shape)
                    yield batch
            except pa.ArrowInvalid as error:
                if misfits.rows:
                    raise self._misfit(misfits.rows[0], shape) from error
                if "UTF8" in str(error):
                    raise self._mixed_encodings() from error
                if "straddl" in str(error):
                    raise InputError(f"{self.path} has a row of over 4 MB. Look for an unclosed quote.") from error
                raise InputError(f"{self.path} cannot be read as CSV ({error}). Export it again.") from error
        if misfits.rows:
            footer = [misfits.cells(row) for row in misfits.rows]
            layout.note_footer(self, footer)
            layout.set_aside(self, shape.names, footer)

    def _checked(self, batch: pl.DataFrame, shape: _Layout) -> pl.DataFrame:
        """Refuse the two ways in which values could vanish unseen: an unclosed quote, and a column with no name."""
        broken = batch.select(pl.all().str.contains_any(["\n", "\r"]).any()).row(0)
        for name in itertools.compress(batch.columns, broken):
            if len(swallowed := _swallowed_rows(batch[name], shape)):
                raise InputError(
                    f"In {self.path}, a quote in column {name!r} runs over other rows, from {swallowed[0][:40]!r}. "
                    "Close or remove it."
                )
        for name in shape.unused:
            if (batch[name].str.strip_chars() != "").any():
                raise InputError(f"In {self.path}, {name} has values but no name. Name it in the header.")
        return batch.drop(shape.unused)

    def _misfit(self, row: pyarrow.csv.InvalidRow, shape: _Layout) -> InputError:
        return InputError(
            f"Near line {row.number} of {self.path}, a row has {row.actual_columns} cells where the header has "
            f"{row.expected_columns}: {row.text[:60]!r}. "
            f"Fix the row, or pass --separator if that is not {shape.separator!r}."
        )

    def _mixed_encodings(self) -> InputError:
        return InputError(f"{self.path} is not in one encoding throughout. Save it as UTF-8, or pass --encoding.")


def _swallowed_rows(column: pl.Series, shape: _Layout) -> pl.Series:
    """Cells of several lines that are the rest of one row, then whole rows, then the start of another.

    The commas of an address have spaces after them, and seldom fall so evenly.
    """
    cells = column.filter(column.str.contains_any(["\n", "\r"])).str.strip_chars_end("\r\n")
    bare = cells if shape.padded else cells.str.replace_all(f"{shape.separator} ", " ", literal=True)
    breaks = cells.str.count_matches("\r\n?|\n")
    width = len(shape.names)
    rest_of_row = width - 1 - shape.names.index(column.name)
    in_first_line = bare.str.extract("^([^\r\n]*)").str.count_matches(shape.separator, literal=True)
    whole_rows = bare.str.count_matches(shape.separator, literal=True) >= breaks * (width - 1)
    # In a table of two or three columns, a two-line address can look just like a swallowed row.
    fewest_breaks = 2 if width < 4 else 1
    return cells.filter(whole_rows & (in_first_line >= rest_of_row) & (breaks >= fewest_breaks))


def _records(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The rows that hold anything, by the number of their last line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return {reader.line_num: row for row in reader if layout.filled(row)}  # noqa: B035


def _width(header: layout.Cells, below: list[list[str]]) -> int:
    """The header's width, unless it and the rows differ only by trailing separators."""
    named = max(position for position, cell in enumerate(header, 1) if layout.filled([cell]))
    usual = _commonest_width(below)[0] if below else len(header)
    return len(header) if usual < named or any(layout.filled(row[len(header) :]) for row in below) else usual


def _is_padded(lines: list[str], separator: str) -> bool:
    text = "".join(lines)
    return f'{separator} "' in text or text.count(f"{separator} ") > 0.9 * text.count(separator)


def _commonest_width(rows: list[list[str]]) -> tuple[int, int]:
    return Counter(map(len, rows)).most_common(1)[0]


def _regrouped(reader: pyarrow.csv.CSVStreamingReader) -> Iterator[pl.DataFrame]:
    """Arrow's blocks, which hold few rows of a wide table, joined into batches of a useful height."""
    blocks = []
    rows = 0
    for block in reader:
        blocks.append(block)
        rows += block.num_rows
        if rows >= batch_rows(block.num_columns) or len(blocks) == _MOST_BLOCKS:
            yield pl.DataFrame(pa.Table.from_batches(blocks))
            blocks, rows = [], 0
    yield pl.DataFrame(pa.Table.from_batches(blocks, reader.schema))
