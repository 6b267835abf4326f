"""Ranked mail as lines of a table, CSV or JSON. Lines are made one by one: Rich takes seconds over a big table."""

import json
import os
import shutil
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from mailmargin.support.text import printable, spreadsheet_text

if TYPE_CHECKING:
    from mailmargin.spam.results import Scored

LABELS = ("ham", "unsure", "spam")
COLOURS = {"ham": "green", "unsure": "yellow", "spam": "red"}

_quoted_json = json.encoder.encode_basestring_ascii


class Layout:
    def header(self) -> bytes:
        return b""

    def divider(self, label: str) -> bytes:
        """What goes above the first row of each verdict, when rows are in order of confidence."""
        return b""

    def row(self, source: str, scored: "Scored") -> bytes:
        raise NotImplementedError

    def footer(self, counts: Mapping[str, int]) -> bytes:
        return b""


class JsonLines(Layout):
    def row(self, source: str, scored: "Scored") -> bytes:
        verdict = scored.verdict
        return (
            f'{{"source": {_quoted_json(source)}, "margin": {verdict.margin}, "probability": {verdict.probability}, '
            f'"verdict": "{verdict.label}", "reason": {_quoted_json(verdict.reason)}, '
            f'"from": {_quoted_json(scored.sender)}, "subject": {_quoted_json(scored.subject)}, '
            f'"date": {_quoted_json(scored.date)}}}\n'
        ).encode()


class Csv(Layout):
    def header(self) -> bytes:
        return b"source,margin,probability,verdict,reason,from,subject,date\n"

    def row(self, source: str, scored: "Scored") -> bytes:
        verdict = scored.verdict
        texts = ",".join(map(_csv_cell, (verdict.reason, scored.sender, scored.subject, scored.date)))
        return f"{_csv_cell(source)},{verdict.margin},{verdict.probability},{verdict.label},{texts}\n".encode()


class Table(Layout):
    """Fitted to the terminal. In a pipe it is wide, and a source is never shortened."""

    _FIGURES = "Verdict  Margin  P(spam)  Date        "

    def __init__(self) -> None:
        on_terminal = sys.stdout.isatty()
        self._coloured = wants_colour()
        self._encoding = sys.stdout.encoding
        self._width = max(shutil.get_terminal_size().columns, 60) if on_terminal else 130
        room = self._width - len(self._FIGURES)
        self._source = (min(room // 5, 40) if room >= 70 else 0) if on_terminal else None
        self._sender = min(room // 3 - 3, 28)
        self._subject = room - self._sender - 2 - (self._source + 2 if self._source else 0)

    def header(self) -> bytes:
        return self._line(self._paint(self._FIGURES + self._texts("From", "Subject", "Source"), bold=True))

    def divider(self, label: str) -> bytes:
        title = {"ham": "ham, surest first", "unsure": "unsure: worth a look", "spam": "spam, surest last"}[label]
        return self._line(self._paint(f"-- {title} ".ljust(self._width, "-"), fg=COLOURS[label], dim=True))

    def row(self, source: str, scored: "Scored") -> bytes:
        margin, probability, label = scored.verdict[:3]
        subject = f"[{scored.rule}] {scored.subject}" if scored.rule else scored.subject
        verdict = f"{label:7}"
        figures = f" {margin:+7.2f}  {probability:7.1%}  {_day(scored.date):10}  "
        rest = figures + self._texts(scored.sender, subject, source)
        if label == "ham":
            return self._line(self._paint(verdict, fg=COLOURS[label]) + rest)
        return self._line(self._paint(verdict + rest, fg=COLOURS[label]))

    def footer(self, counts: Mapping[str, int]) -> bytes:
        tally = (self._paint(f"{counts.get(label, 0):,} {label}", fg=COLOURS[label]) for label in LABELS)
        return self._line(f"\n{', '.join(tally)}")

    def _texts(self, sender: str, subject: str, source: str) -> str:
        texts = f"{_fit(sender, self._sender)}  {_fit(subject, self._subject)}"
        if self._source is None:
            return f"{texts}  {printable(source)}"
        if len(source) > self._source > 0:
            source = "…" + source[1 - self._source :]
        return (f"{texts}  {_fit(source, self._source)}" if self._source else texts).rstrip()

    def _paint(self, text: str, *, fg: str | None = None, bold: bool | None = None, dim: bool | None = None) -> str:
        return click.style(text, fg=fg, bold=bold, dim=dim) if self._coloured else text

    def _line(self, text: str) -> bytes:
        return f"{text}\n".encode(self._encoding, "replace")


LAYOUTS: dict[str, type[Layout]] = {"table": Table, "csv": Csv, "jsonl": JsonLines}


def wants_colour() -> bool:
    return not os.environ.get("NO_COLOR") and (sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR")))


def _csv_cell(text: str) -> str:
    return '"' + spreadsheet_text(printable(text)).replace('"', '""') + '"'


def _fit(text: str, width: int) -> str:
    text = printable(text[: 4 * width])
    if text.isascii():
        return text.ljust(width) if len(text) <= width else text[: width - 1] + "…"
    from rich.cells import cell_len, set_cell_size

    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def _day(date: str) -> str:
    from mailmargin.spam.reading.headers import parse_date

    moment = parse_date(date)
    return moment.date().isoformat() if moment else ""
