"""Who is mailed, and what to expect. `score` writes this plan, and `report` shows it, so that they cannot differ."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign import advice
from mailmargin.campaign.cause.uplift import uplift_doubts
from mailmargin.campaign.columns.drift import DRIFT_ROWS
from mailmargin.campaign.mailing import control
from mailmargin.campaign.mailing.forecast import Forecast, Forecaster
from mailmargin.campaign.mailing.list_options import ListOptions
from mailmargin.campaign.mailing.match_keys import key_parts
from mailmargin.campaign.mailing.merging import KEPT, Ranking
from mailmargin.campaign.mailing.removals import Removals
from mailmargin.campaign.mailing.runs import ScoredPart, Scoring, score_part
from mailmargin.campaign.mailing.suppression import read_lists
from mailmargin.campaign.performance import beats_chance
from mailmargin.campaign.profit import CURVE_DEPTHS, Past, past_rows, try_cut
from mailmargin.campaign.results import Drift
from mailmargin.campaign.tables import Table
from mailmargin.campaign.tables.names import find_column, optional_column
from mailmargin.campaign.workers import Run, in_turn
from mailmargin.ranking.intervals import Estimate
from mailmargin.support.errors import InputError
from mailmargin.support.text import count

if TYPE_CHECKING:
    from mailmargin.campaign.response_model import ResponseModel


class ListSummary(NamedTuple):
    """Where every row of the input went: rows == suppressed + repeated + cut + held_back + written."""

    rows: int
    suppressed: int
    cut: int
    held_back: int
    written: int
    repeated: int
    forecast: Forecast
    drift: list[Drift]
    notes: list[str]  # How the list was made.
    warnings: list[str]  # What to check before mailing.

    @property
    def eligible(self) -> int:
        return self.cut + self.held_back + self.written

    def left_out(self) -> dict[str, int]:
        """The rows that are not mailed, by reason."""
        counts = {
            "suppressed": self.suppressed,
            "repeated": self.repeated,
            "below the cut": self.cut,
            "held back as a control group": self.held_back,
        }
        return {why: rows for why, rows in counts.items() if rows}


class ListPlan(NamedTuple):
    """Arrays are by rank, among all rows."""

    summary: ListSummary
    scoring: Scoring
    ranking: Ranking
    removals: Removals
    mailed: np.ndarray
    held_back: np.ndarray
    beats_chance: bool
    is_capped: bool  # It is --top or --budget that ends the list.
    forecaster: Forecaster

    def profit_by_depth(self) -> tuple[np.ndarray, list[Estimate]]:
        """Evenly spaced lengths of the list, and the profit that is expected of each. It needs prices."""
        eligible = self.removals.why == KEPT
        is_piece = ~self.held_back[eligible]
        lengths = np.round(CURVE_DEPTHS * len(is_piece)).astype(np.intp)
        totals = np.concatenate([[0], np.cumsum(self.ranking.merit[eligible] * is_piece)])[lengths]
        pieces = np.concatenate([[0], np.cumsum(is_piece)])[lengths]
        return lengths, list(map(self.forecaster.profit, totals, pieces))


def plan_list(
    model: "ResponseModel", table: Table, options: ListOptions, scratch: Path, run: Run = in_turn
) -> ListPlan:
    """Score every row into `scratch`, remove those who must not be mailed, and cut the rest."""
    held_out = model.held_out
    prices = options.profit_prices(model.options.amount is not None)
    past = past_rows(held_out, prices, model.options.true_rate)
    warnings = [finding.message for finding in model.findings if finding.kind == "suspicious"]
    is_skilled = beats_chance(held_out, past)
    pays_for_nobody = not is_skilled and past.is_caused and prices is not None
    if not is_skilled:
        no_cut = ["So the list is not cut by profit, and no profit is forecast."] if prices else []
        if pays_for_nobody:
            no_cut = ["So the list takes nobody. Without --cost, it is ranked all the same."]
        warnings.insert(0, " ".join([advice.NO_BETTER_THAN_CHANCE, *advice.chance_sentences(past), *no_cut]))
        prices = None
        past = past_rows(held_out, None, model.options.true_rate)
    elif past.is_caused:
        warnings += uplift_doubts(past.responses, past.merit, past.weights)

    # The first rows settle whatever can be wrong, before the long work.
    head = table.head()
    _check_hidden_rows(table)
    spelling = model.spelling(head, options.decimal, options.date_order, options.as_of, whole=table.batches())
    id_column = _id_column(model, head, options, warnings)
    lists = read_lists(options, table, head, id_column)
    households = [key_parts(text, head.columns) for text in options.one_per]
    seed = control.control_seed(options, head.columns) if options.control else None
    uses_ids = bool(options.suppress or options.control) or not options.keep_repeats
    scoring = Scoring(model, spelling, prices, lists.probes, id_column if uses_ids else None, households, seed, scratch)
    del head

    parts = run(score_part, list(enumerate(table.parts)), scoring, "Scoring")
    ranking = Ranking(parts)
    removals = Removals(ranking, scoring, lists, options.keep_repeats)
    eligible = removals.why == KEPT
    wanted = eligible & (ranking.merit > _least_merit(past, warnings)) if prices else eligible
    if pays_for_nobody:
        wanted = np.zeros_like(eligible)
    most_rows = options.most_rows(int(eligible.sum()))
    is_capped = bool(most_rows < wanted.sum())
    listed = wanted & (np.cumsum(wanted) <= most_rows) if is_capped else wanted
    held_back = np.zeros(ranking.rows, dtype=bool)
    if options.control:
        held_back[listed] = control.held_back(ranking.lots()[listed], options.control)
    mailed = listed & ~held_back

    pieces = int(mailed.sum())
    least_merit = float(ranking.merit.min(where=listed, initial=math.inf))
    forecaster = Forecaster(past, prices, least_merit)
    forecast = Forecast(
        forecaster.responses(float(ranking.chances().sum(where=mailed))),
        forecaster.profit(float(ranking.merit.sum(where=mailed)), pieces) if prices else None,
        past.kind,
    )
    notes = [*removals.accounts, *model.assumptions(spelling)]
    if seed is not None:
        notes.append(control.seed_note(seed))
    if pieces and (options.control or is_capped or prices):
        responses = forecast.responses.value
        if past.is_caused:  # The noise in a control group comes from every response, not only from the extra ones.
            alike = past.merit >= min(least_merit, past.merit.max())
            responses = pieces * float(np.average(held_out.probability[alike], weights=past.weights[alike]))
        notes.append(control.control_advice(pieces, int(held_back.sum()), responses))
    summary = ListSummary(
        rows=ranking.rows,
        suppressed=removals.suppressed,
        cut=int(eligible.sum() - listed.sum()),
        held_back=int(held_back.sum()),
        written=pieces,
        repeated=removals.repeated,
        forecast=forecast,
        drift=model.drift(ranking.sample(DRIFT_ROWS), spelling),
        notes=notes,
        warnings=[*warnings, *lists.warnings, *removals.warnings, *_reading_warnings(parts)],
    )
    return ListPlan(summary, scoring, ranking, removals, mailed, held_back, is_skilled, is_capped, forecaster)


def _check_hidden_rows(table: Table) -> None:
    """A filter may hide those who must not be mailed, or may only have been left on."""
    for part in table.parts:
        if part.hidden_rows and part.options.hidden_rows is None:
            raise InputError(
                f"In {part.path}, a filter or a person has hidden {count(part.hidden_rows, 'row')}. "
                "Pass --hidden-rows skip to leave them out, or --hidden-rows use to rank them with the rest."
            )


def _id_column(model: "ResponseModel", head: pl.DataFrame, options: ListOptions, warnings: list[str]) -> str | None:
    if options.id is not None:
        return find_column(head.columns, options.id)
    column = optional_column(head.columns, model.options.id)
    if column is None and model.options.id is not None and not options.keep_repeats:
        warnings.append(f"The table has no {model.options.id!r}, so repeated customers were not looked for. Pass --id.")
    return column


def _least_merit(past: Past, warnings: list[str]) -> float:
    """The expected profit above which a prospect is mailed: 0, unless the past mailing shows that to be wrong."""
    cut = try_cut(past)
    if cut.instead is None:
        return 0.0
    whom = "takes nobody" if cut.instead == "nobody" else "takes everyone who ranks as high as any of them"
    warnings.append(" ".join([f"Going by the training rows, the list {whom}.", *advice.trial_sentences(cut)]))
    return math.inf if cut.instead == "nobody" else math.nextafter(float(past.merit.min()), -math.inf)


def _reading_warnings(parts: Sequence[ScoredPart]) -> Iterator[str]:
    for part in parts:
        yield from part.notes
    for column, cells in sum((part.unreadable for part in parts), Counter()).most_common():
        yield f"{cells:,} cells of {column!r} could not be read, and were scored as gaps."
