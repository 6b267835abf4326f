"""Finding the table in a sheet that a person laid out: titles above it, empty rows in it, totals below it."""

import re
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from mailmargin.campaign.tables.source import MOST_COLUMNS, Part
from mailmargin.support.errors import InputError

HEAD_ROWS = 200
_UNIT = re.compile(r"(?!(n/?a|nan|null|none|[?.])$)\D{,20}", re.IGNORECASE)
_TOTALS = r"(?i)^\s*((grand )?totals?|sum|summe|gesamt|totaal|totale)\s*:?\s*$"

Cells = Sequence[str | None]


def filled(cells: Cells) -> list[str]:
    return [cell.strip() for cell in cells if cell and not cell.isspace()]


def names_found(cells: Cells, expected: Sequence[str]) -> int:
    return len({cell.casefold() for cell in filled(cells)} & {name.strip().casefold() for name in expected})


def find_header(head: Sequence[Cells], expected: Sequence[str]) -> int:
    """The position of the row with most of the expected names, or else of the first that is about full."""
    counts = [len(filled(cells)) for cells in head]
    fullest = max(counts)

    def merit(position: int) -> tuple[int, bool]:
        count = counts[position]
        if 2 * count < fullest:
            return 0, False
        return names_found(head[position], expected), 3 * count >= 2 * fullest

    return max(range(len(head)), key=merit)


def column_names(part: Part, header: Cells, width: int) -> list[str]:
    """The header's names, made distinct. A column without one is called by its position."""
    if width > MOST_COLUMNS:
        raise InputError(f"{part.path} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Remove some.")
    names: dict[str, None] = {}
    for position, cell in enumerate([*header, *[None] * (width - len(header))][:width], 1):
        name = (cell or "").strip() or f"column {position}"
        while name in names:
            part.note(f"{part.path} has more than one column called {cell!r}; each repeat has its position added.")
            name = f"{name} {position}"
        names[name] = None
    return list(names)


def data_rows(part: Part, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The batches without empty rows, a row of units or a row of totals. Only a sole batch can be empty."""
    held = None
    for batch in map(_without_empty_rows, batches):
        if held is None or held.is_empty():
            held = batch.slice(1) if _starts_with_units(part, batch) else batch
        elif batch.height:
            yield held
            held = batch
    if held is not None:
        yield held.head(-1) if _ends_in_totals(part, held) else held


def _without_empty_rows(batch: pl.DataFrame) -> pl.DataFrame:
    # Nearly every row is cleared by its first cell, so the later columns are looked at for a few rows only.
    empty = pl.int_range(batch.height, eager=True)
    for column in batch.iter_columns():
        cells = column.gather(empty)
        empty = empty.filter(
            cells.str.strip_chars().fill_null("") == "" if cells.dtype == pl.String else cells.is_null()
        )
        if empty.is_empty():
            return batch
    return batch.filter(~pl.int_range(pl.len()).is_in(empty.implode()))


def _starts_with_units(part: Part, batch: pl.DataFrame) -> bool:
    """True for a first row with no digit and no value found below it, and with a word above a column of figures."""
    first = {name: cell for row in batch.head(1).to_dicts() for name, cell in row.items() if cell is not None}
    if not all(isinstance(cell, str) and _UNIT.fullmatch(cell) for cell in first.values()):
        return False
    below = batch.slice(1, HEAD_ROWS)
    figures = [name for name in first if below[name].str.contains(r"^\W*[0-9]").sum() > max(below.height / 2, 2)]
    if not figures or any((below[name] == cell).any() for name, cell in first.items()):
        return False
    part.note(f"The row below the header of {part.path} holds units, so it was not read as a customer.")
    return True


def _ends_in_totals(part: Part, batch: pl.DataFrame) -> bool:
    """True for a last row whose only word is one like "Total", found in no row above."""
    texts = batch.select(pl.col(pl.String))
    if not texts.width or batch.height < 2:
        return False
    last = pl.Series(texts.row(-1), dtype=pl.String)
    worded = last.str.contains(r"\p{L}").arg_true()
    if len(worded) != 1 or texts.to_series(worded[0]).str.contains(_TOTALS).arg_true().to_list() != [batch.height - 1]:
        return False
    part.note(f"The last row of {part.path} holds totals, so it was not read as a customer.")
    return True
