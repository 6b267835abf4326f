"""The second half of the external sort. Only merits are ranked in memory; a stretch of ranks is a slice of each run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns.scored_list import best_first, rank_columns, with_added
from mailmargin.campaign.mailing.runs import OURS, ScoredPart, Scoring, read_run
from mailmargin.campaign.tables.source import batch_rows

INPUT_COLUMNS = pl.exclude(f"^{OURS}.*$")


class Slice(NamedTuple):
    path: Path
    start: int
    length: int
    rows_before: int  # In the table's earlier parts, which a part cannot know while it is being scored.

    def read(self) -> pl.DataFrame:
        return read_run(self.path, self.start, self.length).with_columns(pl.col(OURS + "row") + self.rows_before)


class Stretch(NamedTuple):
    """Consecutive ranks, and which of them are wanted."""

    slices: list[Slice]
    first_rank: int
    wanted: np.ndarray


class Assembler(NamedTuple):
    """Turns a stretch into finished rows. It is small, so that it can be sent to a cluster's workers."""

    scoring: Scoring
    template: pl.DataFrame
    ranked_rows: int
    reasons: bool

    def rows(self, stretch: Stretch) -> pl.DataFrame:
        merged = pl.concat([self.template, *(piece.read() for piece in stretch.slices)], how="diagonal_relaxed")
        merged = merged[best_first(merged[OURS + "merit"].to_numpy())[stretch.wanted]].drop(OURS + "merit")
        inputs = merged.select(INPUT_COLUMNS)
        added = {name.removeprefix(OURS): merged[name] for name in merged.columns if name.startswith(OURS)}
        ranks = rank_columns(stretch.first_rank + np.flatnonzero(stretch.wanted), self.ranked_rows)
        reasons = self.scoring.model.reasons(inputs, self.scoring.spelling).to_dict() if self.reasons else {}
        return with_added(inputs, {**added, **ranks, **reasons})


class Ranking:
    """The order of all the runs' rows. Arrays here are by rank."""

    def __init__(self, parts: Sequence[ScoredPart]) -> None:
        rows_before = np.cumsum([0] + [part.rows for part in parts])
        self.input_rows = int(rows_before[-1])
        self._runs = [run for part in parts for run in part.runs]
        self._rows_before = np.repeat(rows_before[:-1], [len(part.runs) for part in parts])
        merit = np.concatenate([run.merit for run in self._runs])
        self._order = best_first(merit)
        self.merit = merit[self._order]
        empty_runs = (read_run(run.path, length=0).clear() for run in self._runs)
        self.template = pl.concat(empty_runs, how="diagonal_relaxed")  # No rows, and every column of any run.

    def probabilities(self) -> np.ndarray:
        columns = [read_run(run.path)[OURS + "probability"].to_numpy().copy() for run in self._runs]
        return np.concatenate(columns)[self._order]

    def people(self) -> np.ndarray:
        """A number for each row's person. Without IDs, each row is one."""
        known = [run.people for run in self._runs if run.people is not None]
        return np.concatenate(known)[self._order] if known else self._order

    def stretches(self, wanted: np.ndarray) -> Iterator[Stretch]:
        """At least one stretch, covering as many of the first ranks as `wanted` is long."""
        size, ends = batch_rows(self.template.width), np.cumsum([len(run.merit) for run in self._runs])
        taken = np.zeros(len(ends), dtype=np.int64)
        for first in range(0, max(len(wanted), 1), size):
            positions = self._order[first : min(first + size, len(wanted))]
            counts = np.bincount(np.searchsorted(ends, positions, side="right"), minlength=len(ends))
            slices = [
                Slice(self._runs[i].path, int(taken[i]), int(counts[i]), int(self._rows_before[i]))
                for i in np.flatnonzero(counts)
            ]
            yield Stretch(slices, first + 1, wanted[first : first + size])
            taken += counts

    def sample(self, rows: int) -> pl.DataFrame:
        """About this many input rows, spread evenly over the runs."""
        step = max(len(self.merit) // rows, 1)
        picked = (read_run(run.path).gather_every(step, offset % step) for offset, run in enumerate(self._runs))
        copies = [pl.DataFrame(rows.to_arrow()) for rows in picked]  # These hold no part of a mapped file.
        return pl.concat([self.template, *copies], how="diagonal_relaxed").select(INPUT_COLUMNS)
