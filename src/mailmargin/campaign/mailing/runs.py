"""The first half of an external sort: each batch of prospects is scored, and put on disk best first as a run."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from mailmargin.campaign.columns.schema import Spelling
from mailmargin.campaign.columns.scored_list import best_first, prediction_columns
from mailmargin.campaign.mailing.suppression import Suppression, match_keys
from mailmargin.campaign.profit import Prices
from mailmargin.campaign.tables import Part
from mailmargin.support import progress

if TYPE_CHECKING:
    from mailmargin.campaign.response_model import ResponseModel

OURS = "\x1fmailmargin "  # Marks our columns in a run's file, apart from any of the input's.


class Scoring(NamedTuple):
    """What scoring one part needs."""

    model: "ResponseModel"
    spelling: Spelling
    prices: Prices | None  # Set when the ranking is by profit.
    suppressions: Sequence[Suppression]
    person_column: str | None  # Set when a control group must keep each person's rows together.
    scratch: Path


class Run(NamedTuple):
    path: Path
    merit: np.ndarray  # Of each row, descending.
    people: np.ndarray | None


class ScoredPart(NamedTuple):
    rows: int
    runs: list[Run]
    suppressed: Counter[Path]
    unreadable: Counter[str]
    notes: list[str]


def score_part(scoring: Scoring, numbered: tuple[int, Part]) -> ScoredPart:
    number, part = numbered
    scored = ScoredPart(0, [], Counter(), Counter(), part.notes)
    with progress.task(f"Scoring {part.path.name}") as bar:
        for batch in part.batches():
            # The name is new each time, since a cluster may run a part again while its first try is still writing.
            path = scoring.scratch / f"{number}-{np.random.default_rng().bytes(8).hex()}.arrow"
            scored.runs.append(_score_batch(scoring, batch, scored, path))
            scored = scored._replace(rows=scored.rows + batch.height)
            bar.update(detail=f"{scored.rows:,} rows")
    return scored


def read_run(path: Path, start: int = 0, length: int | None = None) -> pl.DataFrame:
    """A run's rows, mapped rather than read, so that only what is used takes memory, and only while it is held."""
    with pa.memory_map(str(path)) as mapped:
        return pl.DataFrame(pa.ipc.open_file(mapped).read_all().slice(start, length))


def _score_batch(scoring: Scoring, batch: pl.DataFrame, so_far: ScoredPart, path: Path) -> Run:
    prediction = scoring.model.predict(batch, scoring.spelling)
    so_far.unreadable.update(prediction.unreadable)
    added, merit = prediction_columns(prediction, so_far.rows + 1), prediction.score
    if scoring.prices:
        merit = added["expected_profit"] = scoring.prices.profit(prediction.probability, prediction.amount)
    eligible = np.ones(batch.height, dtype=bool)
    for suppression in scoring.suppressions:
        listed = suppression.matches(batch).to_numpy()
        so_far.suppressed[suppression.path] += int(listed.sum())
        eligible &= ~listed
    order = best_first(merit)
    order = order[eligible[order]]
    rows = batch.with_columns(pl.Series(OURS + name, values) for name, values in (added | {"merit": merit}).items())
    rows = rows[order].to_arrow(compat_level=pl.CompatLevel.newest())
    with pa.ipc.new_file(str(path), rows.schema) as writer:
        writer.write_table(rows)
    return Run(path, merit[order], _people(batch[scoring.person_column])[order] if scoring.person_column else None)


def _people(ids: pl.Series) -> np.ndarray:
    """A number for each ID. Rows without one are each a person of their own."""
    keys = match_keys(ids)
    strangers = np.random.default_rng().integers(2**64, size=len(ids), dtype=np.uint64)
    return np.where(keys.is_null().to_numpy(), strangers, keys.hash().to_numpy())
