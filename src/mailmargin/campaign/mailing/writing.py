"""Scoring a table and writing its ranked list, in bounded memory, on one machine or on a cluster."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mailmargin.campaign.columns.scored_list import free_name
from mailmargin.campaign.mailing.cuts import ListOptions
from mailmargin.campaign.mailing.destination import Destination
from mailmargin.campaign.mailing.merging import Assembler, Ranking
from mailmargin.campaign.mailing.runs import OURS, ScoredPart, Scoring, score_part
from mailmargin.campaign.mailing.suppression import read_suppression
from mailmargin.campaign.results import Drift
from mailmargin.campaign.tables import Table
from mailmargin.campaign.tables.names import optional_column
from mailmargin.campaign.workers import in_turn, workers
from mailmargin.support.files import StrPath

if TYPE_CHECKING:
    from mailmargin.campaign.response_model import ResponseModel

DRIFT_SAMPLE = 20_000


class ListSummary(NamedTuple):
    """Where every row of the input went: rows == suppressed + cut + held_back + written."""

    rows: int
    suppressed: int
    cut: int
    held_back: int
    written: int
    control_path: Path | None
    expected_responses: float
    expected_profit: float | None
    drift: list[Drift]
    notes: list[str]


def write_list(
    model: "ResponseModel", table: Table, out: StrPath, options: ListOptions, other_inputs: Sequence[StrPath] = ()
) -> ListSummary:
    """Rank `table` into the file `out`, or into a new folder of Parquet files if `out` ends in a slash."""
    destinations = [Destination.named(out, table.path)]
    if options.control:
        destinations.append(destinations[0].for_control_group())
    for destination in destinations:
        destination.check([table.path, *options.suppress, *other_inputs])
    # On one machine the parts go in turn, so that memory does not grow with the number of cores.
    spread = workers(options.scheduler) if options.scheduler else nullcontext(in_turn)
    # The stack puts the list and its control group in place together, or neither.
    with destinations[0].scratch() as scratch, spread as run, ExitStack() as outputs:
        scoring = _plan(model, table, options, scratch)
        parts = run(score_part, list(enumerate(table.parts)), scoring, "Scoring")
        ranking = Ranking(parts)
        eligible = len(ranking.merit)
        length = options.list_length(eligible, int((ranking.merit > 0).sum()) if scoring.prices else None)
        held_back = options.held_back(ranking.people()[:length])
        assembler = Assembler(scoring, ranking.template, eligible, options.reasons)
        escaped = sum(
            outputs.enter_context(destination.written(assembler, ranking.stretches(wanted), run))
            for destination, wanted in zip(destinations, (~held_back, held_back), strict=False)
        )
        return ListSummary(
            rows=ranking.input_rows,
            suppressed=ranking.input_rows - eligible,
            cut=eligible - length,
            held_back=int(held_back.sum()),
            written=int((~held_back).sum()),
            control_path=destinations[1].path if options.control else None,
            expected_responses=float(ranking.probabilities()[:length].sum(where=~held_back)),
            expected_profit=float(ranking.merit[:length].sum(where=~held_back)) if scoring.prices else None,
            drift=model.drift(ranking.sample(DRIFT_SAMPLE), scoring.spelling) if eligible else [],
            notes=list(_notes(parts, assembler, escaped)),
        )


def _plan(model: "ResponseModel", table: Table, options: ListOptions, scratch: Path) -> Scoring:
    """Settle from the first rows whatever can be wrong, before the long work."""
    head, id_name = table.head(), model.options.id
    spelling = model.spelling(head, decimal=options.decimal, date_order=options.date_order)
    suppressions = [read_suppression(path, head.columns, id_name, options.suppress_on) for path in options.suppress]
    prices = options.prices if options.ranks_by_profit(model.options.amount is not None) else None
    person_column = optional_column(head.columns, id_name) if options.control else None
    return Scoring(model, spelling, prices, suppressions, person_column, scratch)


def _notes(parts: Sequence[ScoredPart], assembler: Assembler, escaped: int) -> Iterator[str]:
    for part in parts:
        yield from part.notes
    for suppression in assembler.scoring.suppressions:
        matched = sum(part.suppressed[suppression.path] for part in parts)
        advice = "" if matched else " Check that this is the right column; --suppress-on names another."
        yield f"{suppression.path} matched {matched:,} rows on {suppression.column!r}.{advice}"
    for column, cells in sum((part.unreadable for part in parts), Counter()).most_common():
        yield f"{cells:,} cells of {column!r} could not be read, and were scored as gaps."
    columns = assembler.template.columns
    ours = [name.removeprefix(OURS) for name in columns if name.startswith(OURS) and name != OURS + "merit"]
    for name in (*ours, "rank", "decile"):
        if name in columns:
            yield f"The input has its own {name!r}, which is unchanged. Ours is {free_name(name, columns)!r}."
    if escaped:
        yield f"{escaped:,} cells that a spreadsheet would run as formulas were escaped with a leading apostrophe."
