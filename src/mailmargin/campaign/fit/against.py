"""The model beside the score that the analyst uses now, on the same held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.cause.uplift import measure_uplift
from mailmargin.campaign.columns.outcome import read_numbers
from mailmargin.campaign.columns.survey import Habits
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


class Against(NamedTuple):
    column: str
    low_is_best: bool  # As in a rank or a decile.
    matches: list[Match]  # The first decides the verdict.

    @property
    def headers(self) -> list[str]:
        return ["", "This model", self.column, "Lead"]

    def rows(self) -> list[list[str]]:
        return [
            [match.measure, f"{match.ours:.3f}", f"{match.theirs:.3f}", f"{match.lead:+.3f}"] for match in self.matches
        ]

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


def compare_against(column: str, held_out: HeldOut, true_rate: float | None, depths: Sequence[float]) -> Against:
    """For held-out rows that carry the analyst's score."""
    assert held_out.rival is not None
    truth = held_out.truth
    ours = held_out.score
    weights = held_out.weight
    low_is_best = roc.auc(truth, held_out.rival, weights) < 0.5
    theirs = -held_out.rival if low_is_best else held_out.rival
    if held_out.arms is not None:
        model = measure_uplift(held_out, true_rate, rival=theirs)
        figures = (model.area, measure_uplift(held_out, true_rate, theirs).area, model.lead)
        return Against(column, low_is_best, [Match("Qini area, per 1,000", *(own.times(1000) for own in figures))])
    areas = [roc.auc_interval(truth, scores, weights) for scores in (ours, theirs)]
    matches = [Match("AUC", areas[0], areas[1], roc.paired_auc_interval(truth, ours, theirs, weights))]
    sampled = true_rate if weights is None else weights
    for depth in depths:
        lifts = [lift.lift_interval(truth, scores, depth, sampled) for scores in (ours, theirs)]
        lead = lift.paired_lift_interval(truth, ours, theirs, depth, sampled)
        matches.append(Match(f"Lift in the top {100 * depth:g}%", lifts[0], lifts[1], lead))
    return Against(column, low_is_best, matches)
