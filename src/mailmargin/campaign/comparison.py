"""Several methods on the same rows, with paired intervals that tell a lead from noise."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.fit.dataset import prepare
from mailmargin.campaign.fit.held_out import trained_on
from mailmargin.campaign.models.methods import cross_validate, train
from mailmargin.campaign.models.training_rows import Rows, fingerprints
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.workers import Run, in_turn, local, workers
from mailmargin.ranking import lift, roc
from mailmargin.ranking.intervals import Estimate
from mailmargin.support import progress
from mailmargin.support.errors import InputError


class Contest(NamedTuple):
    """What every method is given."""

    options: FitOptions
    rows: Rows
    test: Rows | None
    notes: list[str]  # On what was left out, and why.


class Entry(NamedTuple):
    scores: np.ndarray  # For rows that the model was not fitted on.
    seconds: float  # To fit, with its preparation and any search.
    details: dict[str, Any]


class Measure(NamedTuple):
    """A way to judge scores against one truth."""

    name: str
    figure: Callable[[np.ndarray], Estimate]
    lead: Callable[[np.ndarray, np.ndarray], Estimate]  # Of the first scores over the second.


class Standing(NamedTuple):
    method: str
    figure: Estimate
    behind: Estimate | None  # The leader's lead over this method; None for the leader.

    @property
    def within_noise(self) -> bool:
        return self.behind is not None and self.behind.covers(0)


def auc_measure(truth: np.ndarray) -> Measure:
    return Measure("AUC", partial(roc.auc_interval, truth), partial(roc.paired_auc_interval, truth))


def lift_measure(truth: np.ndarray, depth: float, true_rate: float | None = None) -> Measure:
    return Measure(
        f"Lift in the top {100 * depth:g}%",
        partial(lift.lift_interval, truth, depth=depth, true_rate=true_rate),
        partial(lift.paired_lift_interval, truth, depth=depth, true_rate=true_rate),
    )


def prepare_contest(
    options: FitOptions, table: pl.DataFrame, later: pl.DataFrame | None = None, as_of: str | None = None
) -> Contest:
    """`as_of` is the day of the `later` mailing."""
    data = prepare(table, options)
    notes = [finding.message for finding in data.findings]
    if later is None:
        return Contest(data.options, data.rows, None, notes)
    test, assumptions = data.labelled(later, as_of)
    notes += assumptions
    seen = trained_on(fingerprints(data.rows.values), fingerprints(test.values))
    if seen.any():
        test = test.take(~seen)
        if test.truth.all() or not test.truth.any():
            raise InputError("The test table repeats the training rows. Name a later mailing, or leave out --test.")
        notes.append(f"Left out {seen.sum():,} test rows that are also training rows.")
    return Contest(data.options, data.rows, test, notes)


def compare_methods(contest: Contest, methods: Sequence[str]) -> dict[str, Entry]:
    """Each method's scores for the test rows; or without any, for the training rows, held out in the same folds."""
    options, rows, test, _ = contest
    recipes = {method: replace(options, method=method) for method in methods}
    with workers(options.scheduler) as run:
        if test is not None:
            return dict(zip(recipes, fit_and_score(rows, test, list(recipes.values()), run), strict=True))
        return {
            method: _held_out(rows, recipes[method], run) for method in progress.track(recipes, "Comparing methods")
        }


def fit_and_score(rows: Rows, test: Rows, recipes: Sequence[FitOptions], run: Run = local) -> list[Entry]:
    """On one machine the recipes take turns, so that each has every core and its time means something."""
    return (in_turn if run is local else run)(_fit_and_score, recipes, (rows, test), "Fitting models")


def standings(entries: Mapping[str, Entry], measure: Measure) -> list[Standing]:
    """Best first."""
    figures = {method: measure.figure(entry.scores) for method, entry in entries.items()}
    leader, *others = sorted(figures, key=lambda method: -figures[method].value)
    behind = {method: measure.lead(entries[leader].scores, entries[method].scores) for method in others}
    return [Standing(method, figures[method], behind.get(method)) for method in (leader, *others)]


def verdict(table: Sequence[Standing]) -> str:
    """A sentence on whether the leader's lead is real."""
    leader, *others = table
    close = [standing.method for standing in others if standing.within_noise]
    if close:
        return f"{leader.method} comes first, but its lead over {', '.join(close)} is within noise."
    return f"{leader.method} is reliably ahead of the rest." if others else f"Only {leader.method} was tried."


def _held_out(rows: Rows, options: FitOptions, run: Run) -> Entry:
    start = time.perf_counter()
    _, scores, details = cross_validate(rows, options, run)
    return Entry(scores, time.perf_counter() - start, details)


def _fit_and_score(tables: tuple[Rows, Rows], options: FitOptions) -> Entry:
    rows, test = tables
    start = time.perf_counter()
    scorer, details = train(rows, options)
    seconds = time.perf_counter() - start
    return Entry(scorer.margins(test.values), seconds, details)
