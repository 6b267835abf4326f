"""A study's folder: one Markdown report, a CSV file for each table and an SVG file for each plot."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from mailmargin.ranking.intervals import Estimate
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, atomic_output, check_output
from mailmargin.support.text import printable, spreadsheet_text

REPORT = "report.md"
OUT_OF_REACH = "x"

Cell = str | int | float | Estimate | None


class Table(NamedTuple):
    """`None` is a figure out of a learner's reach. An `Estimate` takes three columns in the CSV file."""

    name: str
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    digits: int = 4

    def shown_rows(self) -> list[list[str]]:
        return [[_shown(cell, self.digits) for cell in row] for row in self.rows]


class Plot(NamedTuple):
    name: str
    title: str
    svg: str  # From `support.charts.svg`.


def prepare_folder(out: StrPath, inputs: Iterable[StrPath] = ()) -> Path:
    """Make the folder, before the long work. Inputs must lie elsewhere if the study's own files could replace them."""
    folder = Path(out)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{out} is a file. Name a folder for the study.")
    folder.mkdir(parents=True, exist_ok=True)
    for source in inputs:
        found = Path(source).resolve()
        if found.parent == folder.resolve() and found.suffix.lower() in (".csv", ".md", ".svg"):
            raise InputError(f"{out} holds the input {found.name}, which the study could replace. Name another folder.")
    check_output(folder / REPORT)
    return folder


def write_study(out: StrPath, title: str, introduction: str, parts: Iterable[Table | Plot]) -> Path:
    """Write every part and return the report's path. All text is plain: none of it takes effect as Markdown."""
    folder = prepare_folder(out)
    blocks = [f"# {_escaped(title)}", *map(_escaped, introduction.split("\n\n"))]
    for part in parts:
        blocks.append(f"## {_escaped(part.title)}")
        if isinstance(part, Table):
            _write_csv(folder / f"{part.name}.csv", part)
            blocks += [_markdown(part), _escaped(part.note), f"[{part.name}.csv]({part.name}.csv)"]
        else:
            _write_text(folder / f"{part.name}.svg", part.svg)
            blocks.append(f"![{_escaped(part.title)}]({part.name}.svg)")
    _write_text(folder / REPORT, "\n\n".join(filter(None, blocks)) + "\n")
    return folder / REPORT


def _shown(cell: Cell, digits: int) -> str:
    if cell is None:
        return OUT_OF_REACH
    if isinstance(cell, Estimate):
        return f"{cell:.{digits}f}"
    if isinstance(cell, float):
        # Seconds and mean counts share a table with rates, and need fewer decimals.
        whole_digits = int(math.log10(abs(cell))) if 10 <= abs(cell) < math.inf else 0
        return f"{cell:,.{max(digits - 2 * whole_digits, 1)}f}"
    return cell if isinstance(cell, str) else f"{cell:,}"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*|\[\]<&~]|\b_|_\b", r"\\\g<0>", printable(text))


def _markdown(table: Table) -> str:
    lines = [f"| {' | '.join(map(_escaped, row))} |" for row in [table.headers, *table.shown_rows()]]
    return "\n".join([lines[0], "|" + "---|" * len(table.headers), *lines[1:]])


def _write_csv(path: Path, table: Table) -> None:
    columns: list[list[object]] = []
    for position, header in enumerate(table.headers):
        cells = [row[position] for row in table.rows]
        columns.append([header, *(cell.value if isinstance(cell, Estimate) else cell for cell in cells)])
        if any(isinstance(cell, Estimate) for cell in cells):
            for end in ("low", "high"):
                columns.append([f"{header}, {end}", *(getattr(cell, end, "") for cell in cells)])
    with atomic_output(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([_csv_cell(cell) for cell in row] for row in zip(*columns, strict=True))


def _csv_cell(cell: object) -> object:
    if isinstance(cell, str):
        return spreadsheet_text(printable(cell))
    if isinstance(cell, float):
        return f"{cell:.6g}"
    return OUT_OF_REACH if cell is None else cell


def _write_text(path: Path, text: str) -> None:
    with atomic_output(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
