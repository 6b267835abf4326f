"""Users' text: keeping it as text in a terminal or a spreadsheet, and putting names in order."""

import re

# C0 and C1 controls, line separators, lone surrogates, and the overrides that reorder what a terminal shows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# Both patterns are also valid in Polars. A signed number or a phone number can call nothing, so it is left alone.
FORMULA_START = r"^\s*[=+\-@]"
HARMLESS_SIGNED = r"^\s*[+\-][0-9 .,()/%$€£\-]*([eE][+\-]?[0-9]+)?$"
_formula_start, _harmless_signed = re.compile(FORMULA_START), re.compile(HARMLESS_SIGNED)
_NUMBERS = re.compile(r"\d+")


def printable(text: str) -> str:
    """`text` on one line, with nothing that a terminal would obey."""
    return _UNPRINTABLE.sub(" ", text)


def spreadsheet_text(cell: str) -> str:
    """`cell`, behind an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _formula_start.match(cell) and not _harmless_signed.match(cell) else cell


def natural_key(name: str) -> str:
    """A key that sorts 9 before 10."""
    return name.zfill(20) if name.isdigit() else _NUMBERS.sub(lambda number: number[0].zfill(20), name)


def count(number: int, noun: str) -> str:
    """As in 1 lesson, or 1,200 lessons."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
