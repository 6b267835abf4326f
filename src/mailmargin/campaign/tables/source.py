"""What the readers of every format have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

# Cells. Enough to hide the cost of a call per column, and few enough for several at once in a few hundred MB.
BATCH_CELLS = 2_000_000
LEAST_BATCH_ROWS = 20_000  # However wide the table.
MOST_COLUMNS = 16_384  # As in Excel.
EXCEL_DIGITS = 15  # Significant digits that Excel keeps of a number. The rest become zeros.


@dataclass(frozen=True)
class ReadOptions:
    """What settles a file that is ambiguous. `expected` names columns that tell the header row and the sheet."""

    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None
    expected: tuple[str, ...] = ()
    every_row: bool = False  # For a do-not-mail list: take no row for units, totals or a footer.
    hidden_rows: str | None = None  # Of a sheet: "use" or "skip". Left open, they are used, but never mailed.


@dataclass
class Part(ABC):
    """One file of a table. It pickles, so another machine that sees the same path can read it."""

    path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    notes: list[str] = field(default_factory=list, kw_only=True)
    # Once it is read: the header, and the lines above it and below the table, each by column name.
    set_aside: list[dict[str, str | None]] = field(default_factory=list, kw_only=True)
    hidden_rows: int = field(default=0, kw_only=True)  # Once it is read: how many a filter or a person has hidden.

    @abstractmethod
    def batches(self) -> Iterator[pl.DataFrame]:
        """The data rows, in order, a bounded number at a time."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def batch_rows(columns: int) -> int:
    return max(BATCH_CELLS // max(columns, 1), LEAST_BATCH_ROWS)
