"""The second half of the external sort. Only merits are ranked in memory; a stretch of ranks is a slice of each run."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns.scored_list import REMOVED_BECAUSE, best_first, rank_columns, with_added
from mailmargin.campaign.mailing.runs import CHANCE, MERIT, OURS, ScoredPart, Scoring, read_run
from mailmargin.campaign.tables.names import find_column, optional_column
from mailmargin.campaign.tables.source import batch_rows
from mailmargin.support.errors import InputError

INPUT_COLUMNS = pl.exclude(f"^{OURS}.*$")
KEPT = 0  # In place of the number of a reason for removal.


def added_columns(rows: pl.DataFrame) -> list[str]:
    """The names of the columns that scoring has added to a run for the user."""
    return [name.removeprefix(OURS) for name in rows.columns if name.startswith(OURS) and name not in (MERIT, CHANCE)]


class Slice(NamedTuple):
    path: Path
    start: int
    length: int
    rows_before: int  # In the table's earlier parts, which a part cannot know while it is being scored.

    def read(self) -> pl.DataFrame:
        return read_run(self.path, self.start, self.length).with_columns(pl.col(OURS + "row") + self.rows_before)


class Stretch(NamedTuple):
    """Consecutive rows of the whole ranking, and which of them are wanted."""

    slices: list[Slice]
    kept_before: int  # Ranks count only the rows that were not removed.
    wanted: np.ndarray
    why: np.ndarray  # For each row, `KEPT` or the number of the reason for its removal.


_NO_ROWS = Stretch([], 0, np.zeros(0, dtype=bool), np.zeros(0, dtype=np.uint16))


class Assembler(NamedTuple):
    """Turns a stretch into finished rows. It is small, so that it can be sent to a cluster's workers."""

    scoring: Scoring
    template: pl.DataFrame
    ranked_rows: int
    reasons: bool
    removed: list[str] | None = None  # For the file of removed rows: the reasons, by number.
    headers: dict[str, str] | None = None  # For the mail house: the column that goes under each header.

    def rows(self, stretch: Stretch) -> pl.DataFrame:
        merged = pl.concat([self.template, *(piece.read() for piece in stretch.slices)], how="diagonal_relaxed")
        merged = merged[best_first(merged[MERIT].to_numpy())[stretch.wanted]]
        inputs = merged.select(INPUT_COLUMNS)
        if self.removed is not None:
            because = pl.Series(self.removed).gather(stretch.why[stretch.wanted])
            return with_added(inputs, {"row": merged[OURS + "row"], REMOVED_BECAUSE: because})
        added = {name: merged[OURS + name] for name in added_columns(merged)}
        ranks = rank_columns(stretch.kept_before + np.cumsum(stretch.why == KEPT)[stretch.wanted], self.ranked_rows)
        reasons = self.scoring.model.reasons(inputs, self.scoring.spelling).to_dict() if self.reasons else {}
        rows = with_added(inputs, {**added, **ranks, **reasons})
        if self.headers is None:
            return rows
        return pl.DataFrame([rows[name].alias(header) for header, name in self.headers.items()])

    def choosing(self, typed: Sequence[str]) -> "Assembler":
        """With only the columns that were typed as `name,address,zip=Postcode`, if any were."""
        if not typed:
            return self
        available = self.rows(_NO_ROWS).columns
        headers: dict[str, str] = {}
        for text in typed:
            for choice in [text] if optional_column(available, text) else filter(str.strip, text.split(",")):
                name, _, header = (choice, "", "") if optional_column(available, choice) else choice.partition("=")
                column = find_column(available, name.strip())
                header = header.strip() or column
                if header in headers:
                    raise InputError(f"--columns would write two columns called {header!r}. Rename one, as in a=b.")
                headers[header] = column
        return self._replace(headers=headers or None)


class Ranking:
    """The order of all the runs' rows. Arrays here are by rank, counted from 0."""

    def __init__(self, parts: Sequence[ScoredPart]) -> None:
        rows_before = np.cumsum([0] + [part.rows for part in parts])
        self.rows = int(rows_before[-1])
        self._runs = [run for part in parts for run in part.runs]
        self._rows_before = np.repeat(rows_before[:-1], [len(part.runs) for part in parts])
        self._ends = np.cumsum([len(run.merit) for run in self._runs])
        merit = np.concatenate([run.merit for run in self._runs])
        self._order = best_first(merit)
        self.merit = merit[self._order]
        empty_runs = (read_run(run.path, length=0).clear() for run in self._runs)
        self.template = pl.concat(empty_runs, how="diagonal_relaxed")  # No rows, and every column of any run.

    def chances(self) -> np.ndarray:
        return self._by_rank(read_run(run.path)[CHANCE].to_numpy().copy() for run in self._runs)

    def people(self) -> np.ndarray:
        return self._by_rank(run.people for run in self._runs)

    def households(self, key: int) -> np.ndarray:
        return self._by_rank(run.households[key] for run in self._runs)

    def lots(self) -> np.ndarray:
        return self._by_rank(run.lots for run in self._runs)

    def candidates(self) -> Iterator[pl.DataFrame]:
        """For each probe of the do-not-mail lists, its candidates in all runs, with their ranks as `row`."""
        ranks = np.empty(self.rows, dtype=np.int64)
        ranks[self._order] = np.arange(self.rows)
        starts = [0, *self._ends[:-1]]
        for by_run in zip(*(run.candidates for run in self._runs), strict=True):
            yield pl.concat(
                found.with_columns(row=ranks[start:][found["position"].to_numpy()])
                for start, found in zip(starts, by_run, strict=True)
            )

    def stretches(self, wanted: np.ndarray, why: np.ndarray) -> Iterator[Stretch]:
        """The stretches that hold any wanted row, or else one that is empty."""
        if not wanted.any():
            yield _NO_ROWS
            return
        size = batch_rows(self.template.width)
        end = len(wanted) - int(np.argmax(wanted[::-1]))
        taken = np.zeros(len(self._runs), dtype=np.int64)
        kept_before = 0
        for first in range(0, end, size):
            ranks = slice(first, min(first + size, end))
            counts = np.bincount(np.searchsorted(self._ends, self._order[ranks], side="right"), minlength=len(taken))
            slices = [
                Slice(self._runs[i].path, int(taken[i]), int(counts[i]), int(self._rows_before[i]))
                for i in np.flatnonzero(counts)
            ]
            if wanted[ranks].any():
                yield Stretch(slices, kept_before, wanted[ranks], why[ranks])
            taken += counts
            kept_before += int(np.count_nonzero(why[ranks] == KEPT))

    def _by_rank(self, arrays: Iterable[np.ndarray | None]) -> np.ndarray:
        return np.concatenate([array for array in arrays if array is not None])[self._order]

    def sample(self, rows: int) -> pl.DataFrame:
        """About this many input rows, spread evenly over the runs."""
        step = max(len(self.merit) // rows, 1)
        picked = (read_run(run.path).gather_every(step, offset % step) for offset, run in enumerate(self._runs))
        copies = [pl.DataFrame(rows.to_arrow()) for rows in picked]  # These hold no part of a mapped file.
        return pl.concat([self.template, *copies], how="diagonal_relaxed").select(INPUT_COLUMNS)
