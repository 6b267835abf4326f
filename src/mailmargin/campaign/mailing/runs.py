"""The first half of an external sort: each batch of prospects is scored, and put on disk best first as a run."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from mailmargin.campaign.columns.identity import id_keys, refuse_rounded
from mailmargin.campaign.columns.schema import Spelling
from mailmargin.campaign.columns.scored_list import best_first, prediction_columns
from mailmargin.campaign.mailing.control import draw_lots
from mailmargin.campaign.mailing.match_keys import joined_key, kind_of
from mailmargin.campaign.mailing.suppression import Probe
from mailmargin.campaign.profit import Prices, merit_of, response_chance
from mailmargin.campaign.tables import Part
from mailmargin.campaign.tables.names import listed
from mailmargin.support import progress
from mailmargin.support.errors import InputError

if TYPE_CHECKING:
    from mailmargin.campaign.response_model import ResponseModel

OURS = "\x1fmailmargin "  # Marks our columns in a run's file, apart from any of the input's.
MERIT = OURS + "merit"
CHANCE = OURS + "chance"
NOBODY = 0  # The fingerprint of a row without an ID or a household, which matches no other.


class Scoring(NamedTuple):
    """What scoring one part needs."""

    model: "ResponseModel"
    spelling: Spelling
    prices: Prices | None  # Set when the ranking is by profit.
    probes: Sequence[Probe]
    id_column: str | None
    households: Sequence[tuple[str, ...]]  # The columns of each key of --one-per.
    control_seed: int | None  # Set when there is a control group.
    scratch: Path


class Run(NamedTuple):
    """One batch. Its arrays are in the order of its file, best first."""

    path: Path
    merit: np.ndarray
    people: np.ndarray | None  # A fingerprint of each ID.
    households: list[np.ndarray]  # The same for each key of --one-per.
    lots: np.ndarray | None
    candidates: list[pl.DataFrame]  # For each probe.


class ScoredPart(NamedTuple):
    rows: int
    runs: list[Run]
    unreadable: Counter[str]
    notes: list[str]


def score_part(scoring: Scoring, numbered: tuple[int, Part]) -> ScoredPart:
    number, part = numbered
    scored = ScoredPart(0, [], Counter(), part.notes)
    with progress.task(f"Scoring {part.path.name}") as bar:
        for batch in part.batches():
            if scoring.id_column and scoring.id_column in batch:
                refuse_rounded(batch[scoring.id_column], part.path)
            scored.runs.append(_score_batch(scoring, batch, scored, number))
            scored = scored._replace(rows=scored.rows + batch.height)
            bar.update(detail=f"{scored.rows:,} rows")
    return scored


def read_run(path: Path, start: int = 0, length: int | None = None) -> pl.DataFrame:
    """A run's rows, mapped rather than read, so that only what is used takes memory, and only while it is held."""
    with pa.memory_map(str(path)) as mapped:
        return pl.DataFrame(pa.ipc.open_file(mapped).read_all().slice(start, length))


def _score_batch(scoring: Scoring, batch: pl.DataFrame, so_far: ScoredPart, part_number: int) -> Run:
    prediction = scoring.model.predict(batch, scoring.spelling)
    so_far.unreadable.update(prediction.unreadable)
    merit = merit_of(prediction, scoring.prices)
    added = prediction_columns(prediction, so_far.rows + 1) | ({"expected_profit": merit} if scoring.prices else {})
    order = best_first(merit)
    rows = batch.with_columns(pl.Series(OURS + name, values) for name, values in added.items())
    rows = rows.with_columns(pl.Series(MERIT, merit), pl.Series(CHANCE, response_chance(prediction)))[order]
    # The name is new each time, since a cluster may run a part again while its first try is still writing.
    path = scoring.scratch / f"{part_number}-{np.random.default_rng().bytes(8).hex()}.arrow"
    table = rows.to_arrow(compat_level=pl.CompatLevel.newest())
    with pa.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table)

    ids = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    if scoring.id_column and scoring.id_column in rows:
        ids = id_keys(rows[scoring.id_column])
    lots = None
    if scoring.control_seed is not None:
        places = f"\x1f{part_number}:" + rows[OURS + "row"].cast(pl.String)
        lots = draw_lots(ids.fill_null(places), scoring.control_seed)
    return Run(
        path=path,
        merit=merit[order],
        people=_fingerprints(ids) if scoring.id_column else None,
        households=[_fingerprints(_household_keys(rows, columns)) for columns in scoring.households],
        lots=lots,
        candidates=[probe.candidates(rows) for probe in scoring.probes],
    )


def _household_keys(rows: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """A second line of the address may be empty, but a postcode alone is no household."""
    if missing := [name for name in columns if name not in rows]:
        raise InputError(f"Part of the table lacks {listed(missing)}, which --one-per names.")
    return joined_key(rows, columns, [kind_of(name) for name in columns], fewest_parts=min(len(columns), 2))


def _fingerprints(keys: pl.Series) -> np.ndarray:
    fingerprints = keys.hash().to_numpy()
    return np.where(keys.is_null().to_numpy(), np.uint64(NOBODY), fingerprints) if keys.has_nulls() else fingerprints
