"""Finding the table in a sheet that a person laid out: titles above it, empty rows in it, totals and notes below it."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from mailmargin.campaign.tables.source import MOST_COLUMNS, Part
from mailmargin.support.errors import InputError
from mailmargin.support.text import count

HEAD_ROWS = 200  # The rows among which the header is looked for, and the most lines of a footer.
_UNIT = re.compile(r"(?!(n/?a|nan|null|none|[?.])$)\D{,20}", re.IGNORECASE)
_TOTALS = r"(?i)^\s*((grand )?totals?|sum|summe|gesamt|totaal|totale)\s*:?\s*$"

Cells = Sequence[str | None]


def filled(cells: Cells) -> list[str]:
    return [cell.strip() for cell in cells if cell and not cell.isspace()]


def names_found(cells: Cells, expected: Sequence[str]) -> int:
    return len({cell.casefold() for cell in filled(cells)} & {name.strip().casefold() for name in expected})


def find_header(head: Sequence[Cells], expected: Sequence[str]) -> tuple[int, Cells]:
    """The position and cells of the row with most of the expected names, or else of the first that is about full."""
    fullest = max(len(filled(cells)) for cells in head)
    headers = [head[0], *(_completed(above, cells, expected) for above, cells in itertools.pairwise(head))]

    def merit(position: int) -> tuple[int, bool]:
        names = len(filled(headers[position]))
        if 2 * names < fullest:
            return 0, False
        return names_found(headers[position], expected), 3 * names >= 2 * fullest

    at = max(range(len(head)), key=merit)
    return at, headers[at]


def _completed(above: Cells, cells: Cells, expected: Sequence[str]) -> Cells:
    """A header of two rows, as merged cells leave in CSV: the lower row, with its gaps filled from the upper."""
    if len(above) != len(cells) or len(filled(cells)) == len(cells) or not names_found(cells, expected):
        return cells
    both = [cell if filled([cell]) else upper for upper, cell in zip(above, cells, strict=True)]
    return both if names_found(both, expected) > names_found(cells, expected) else cells


def set_aside(part: Part, names: Sequence[str], rows: Iterable[Cells]) -> None:
    for row in rows:
        if (cells := dict(zip(names, row, strict=False))) not in part.set_aside:
            part.set_aside.append(cells)


def is_remark(cells: Cells, width: int) -> bool:
    """Whether a line is words that fill less than half of the table's width, such as `1,000 rows selected.`"""
    words = filled(cells)
    if not words or 2 * len(words) >= max(width, 3):
        return False
    return bool(re.search(r"[^\W\d]", " ".join(words)) and re.search(r"\s|:|^\D+$", words[0]))


def note_footer(part: Part, lines: Sequence[Cells]) -> None:
    first = " ".join(filled(lines[0]))[:60]
    part.note(f"Left out a footer of {count(len(lines), 'line')} at the end of {part.path}, from {first!r}.")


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
    """The batches without empty rows, a row of units, a row of totals or a footer. Only a sole batch can be empty."""
    guessing = not part.options.every_row
    batch = held = None
    is_first = True
    for batch in map(_without_empty_rows, batches):
        if batch.is_empty():
            continue
        if is_first and guessing and _starts_with_units(part, batch):
            batch = batch.slice(1)
        is_first = False
        if held is not None:
            yield held
        # Only the next batch shows whether an odd last row ends the table.
        held = batch if guessing and _ends_oddly(batch) else None
        if held is None:
            yield batch
    if held is not None:
        held = _without_footer(part, held)
        yield held.head(-1) if _ends_in_totals(part, held) else held
    elif is_first and batch is not None:
        yield batch


def _ends_oddly(batch: pl.DataFrame) -> bool:
    """Whether its last row could be a footer or totals."""
    words = filled(_texts(batch.tail(1))[0])
    return len(words) <= 2 or any(re.search(_TOTALS, word) for word in words)


def _without_footer(part: Part, batch: pl.DataFrame) -> pl.DataFrame:
    """A footer's lines each hold one remark, or a label and its value. No customer near them is as bare."""
    if batch.width < 3 or batch.height < 2 or len(filled(_texts(batch.tail(1))[0])) > 2:
        return batch
    rows = _texts(batch.tail(HEAD_ROWS))

    def is_footer(cells: Cells) -> bool:
        words = filled(cells)
        alone = len(words) == 1 and " " in words[0]
        return is_remark(cells, batch.width) and (alone or words[0].endswith(":"))

    footer = list(itertools.takewhile(is_footer, reversed(rows)))[::-1]
    customers = rows[: len(rows) - len(footer)]
    if not footer or not customers or any(len(filled(cells)) == 1 for cells in customers[:-1]):
        return batch
    note_footer(part, footer)
    return batch.head(-len(footer))


def _texts(batch: pl.DataFrame) -> list[Cells]:
    return [[None if cell is None else str(cell) for cell in row] for row in batch.iter_rows()]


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
