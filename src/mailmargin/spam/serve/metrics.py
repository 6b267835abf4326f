"""The daemon's counters, in memory that its worker processes share, and their text for Prometheus."""

import itertools
import mmap
import time
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# The upper bounds of the histogram's buckets. A typical message is scored within the first.
_BUCKET_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 5.0)


class Counter(NamedTuple):
    name: str
    help: str
    label: str
    values: tuple[str, ...]


VERDICTS = Counter(
    "mailmargin_verdicts_total",
    "Messages scored. Unscored ones were let through because their model could not be read.",
    "verdict",
    ("ham", "unsure", "spam", "unscored"),
)
LESSONS = Counter(
    "mailmargin_lessons_total", "Lessons, by what they did.", "result", ("ham", "spam", "forget", "unchanged", "failed")
)
REFUSALS = Counter("mailmargin_refusals_total", "Requests answered with an error.", "protocol", ("spamd", "http"))
_COUNTERS = (VERDICTS, LESSONS, REFUSALS)

# A worker's row holds the histogram's buckets (the last is unbounded), then its sum, then the counters.
_SUM = len(_BUCKET_SECONDS) + 1
_SERIES = [(counter.name, value) for counter in _COUNTERS for value in counter.values]
_CELLS = {series: cell for cell, series in enumerate(_SERIES, _SUM + 1)}
_ROW = _SUM + 1 + len(_CELLS)
_CELL_BYTES = 8  # A cell is a double.


class Metrics:
    """Create it before forking. Each worker writes only its own row, from its event loop, so nothing needs a lock."""

    def __init__(self, workers: int = 1) -> None:
        self._table = memoryview(mmap.mmap(-1, _CELL_BYTES * _ROW * workers)).cast("d")
        self._row = self._table[:_ROW]
        self._started = time.time()

    def write_as(self, worker: int) -> None:
        self._row = self._table[worker * _ROW : (worker + 1) * _ROW]

    def count(self, counter: Counter, value: str) -> None:
        self._row[_CELLS[counter.name, value]] += 1

    def count_verdict(self, label: str, seconds: float) -> None:
        self.count(VERDICTS, label)
        self._row[bisect_left(_BUCKET_SECONDS, seconds)] += 1
        self._row[_SUM] += seconds

    def text(self) -> str:
        totals = [sum(self._table[cell::_ROW]) for cell in range(_ROW)]
        return "".join(f"{line}\n" for line in self._lines(totals))

    def _lines(self, totals: list[float]) -> Iterator[str]:
        for counter in _COUNTERS:
            yield from _preamble(counter.name, "counter", counter.help)
            for value in counter.values:
                yield f'{counter.name}{{{counter.label}="{value}"}} {totals[_CELLS[counter.name, value]]:.0f}'
        name = "mailmargin_scoring_seconds"
        yield from _preamble(name, "histogram", "Time from holding a whole message to having its verdict.")
        for bound, count in zip((*_BUCKET_SECONDS, "+Inf"), itertools.accumulate(totals[:_SUM]), strict=True):
            yield f'{name}_bucket{{le="{bound}"}} {count:.0f}'
        yield f"{name}_sum {totals[_SUM]}"
        yield f"{name}_count {sum(totals[:_SUM]):.0f}"
        yield from _preamble("mailmargin_start_time_seconds", "gauge", "When the daemon started, in Unix time.")
        yield f"mailmargin_start_time_seconds {self._started:.0f}"


def _preamble(name: str, kind: str, about: str) -> tuple[str, str]:
    return f"# HELP {name} {about}", f"# TYPE {name} {kind}"
