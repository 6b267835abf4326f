"""The model beside the score that the analyst uses now, on the same held-out rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.cause.uplift import measure_uplift, qini_area
from mailmargin.campaign.columns.outcome import read_numbers
from mailmargin.campaign.columns.survey import Habits
from mailmargin.campaign.profit import Past, Prices, past_rows
from mailmargin.campaign.results import HeldOut
from mailmargin.ranking import lift, roc
from mailmargin.ranking.intervals import Estimate
from mailmargin.support.errors import InputError


class Match(NamedTuple):
    """One measure of both rankings."""

    measure: str
    ours: Estimate
    theirs: Estimate
    lead: Estimate  # Paired, so it is surer than either figure.
    digits: int = 2

    def cells(self) -> list[str]:
        spec = f",.{self.digits}f"
        return [self.measure, f"{self.ours:{spec}}", f"{self.theirs:{spec}}", f"{self.lead:+{spec}}"]


class Against(NamedTuple):
    column: str
    low_is_best: bool  # As in a rank or a decile.
    matches: list[Match]  # The first decides the verdict.

    @property
    def headers(self) -> list[str]:
        return ["", "This model", self.column, "Lead"]

    def rows(self) -> list[list[str]]:
        return [match.cells() for match in self.matches]

    @property
    def verdict(self) -> str:
        lead = self.matches[0].lead
        direction = f" Its {'lowest' if self.low_is_best else 'highest'} values were taken as its best."
        if lead.covers(0):
            return f"The difference from {self.column!r} is within noise.{direction}"
        return f"The model {'leads' if lead.value > 0 else 'trails'} {self.column!r} by more than noise.{direction}"


def read_rival(column: pl.Series, decimal: str | None, habits: Habits) -> np.ndarray:
    """The analyst's score. Those who have none are given the median, which is right whichever end is the best."""
    scores, unreadable = read_numbers(column, Habits(decimal), habits)
    known = scores[~np.isnan(scores)]
    if unreadable > len(known) or len(np.unique(known)) < 2:
        raise InputError(f"{column.name!r} does not rank the customers. --against takes a column of numbers.")
    return np.where(np.isnan(scores), np.median(known), scores)


def compare_against(
    column: str, held_out: HeldOut, true_rate: float | None, depths: Sequence[float], prices: Prices | None = None
) -> Against:
    """For held-out rows that carry the analyst's score. Apart from AUC, ours is the list's own ranking."""
    assert held_out.rival is not None
    truth = held_out.truth
    past = past_rows(held_out, prices, true_rate)
    weights = held_out.weight
    low_is_best = roc.auc(truth, held_out.rival, weights) < 0.5
    theirs = -held_out.rival if low_is_best else held_out.rival
    if held_out.arms is not None:
        model = measure_uplift(held_out, true_rate, past.merit, theirs)
        their_area = qini_area(past.responses, theirs, past.weights)
        area = Match("Qini area, per 1,000", model.area.times(1000), their_area.times(1000), model.lead.times(1000))
        return Against(column, low_is_best, [area, *_profits(past, theirs, depths)])
    areas = [roc.auc_interval(truth, scores, weights) for scores in (held_out.score, theirs)]
    lead = roc.paired_auc_interval(truth, held_out.score, theirs, weights)
    matches = [Match("AUC", areas[0], areas[1], lead, digits=3)]
    for depth in depths:
        lifts = [lift.lift_interval(truth, scores, depth, past.sampling) for scores in (past.merit, theirs)]
        lead = lift.paired_lift_interval(truth, past.merit, theirs, depth, past.sampling)
        matches.append(Match(f"Lift in the top {100 * depth:g}%", lifts[0], lifts[1], lead))
    return Against(column, low_is_best, [*matches, *_profits(past, theirs, depths)])


def _profits(past: Past, theirs: np.ndarray, depths: Sequence[float]) -> Iterator[Match]:
    """A ranking by profit may give up responders to find money, which lift alone would count against it."""
    if past.profit is None:
        return
    for depth in depths:
        made = [1000 * past.profit * own.down_to(depth) for own in (past, past._replace(merit=theirs))]
        name = f"{past.kind}profit per 1,000 at {100 * depth:g}%".capitalize()
        yield Match(name, past.mean(made[0]), past.mean(made[1]), past.mean(made[0] - made[1]), digits=0)
