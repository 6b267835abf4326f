"""How well a model finds the customers whom a mailing persuades: uplift by decile, and the Qini curve."""

from typing import NamedTuple

import numpy as np

from mailmargin.campaign.cause.contrast import Group, difference
from mailmargin.campaign.results import HeldOut
from mailmargin.ranking.intervals import Estimate, normal_interval
from mailmargin.ranking.lift import DECILE_EDGES, Sampling, population_weights, top_totals
from mailmargin.ranking.ties import group_ties

QINI_DEPTHS = np.linspace(0, 1, 51)
# Times the 95% interval's reach. Over folds that share their training rows, a lead of none is skewed downwards.
_TRAILING_REACH = 1.5
_TINY = 1e-12  # Stands in for 0 as a divisor, where a band lacks one of the groups.
UPLIFT_HEADERS = ("Decile", "Mailed", "Responded", "Control", "Responded", "Uplift", "Forecast")


class UpliftBand(NamedTuple):
    """Some of the ranked customers. The counts are of the table's rows, and the rates are the population's."""

    mailed: float
    mailed_rate: float
    control: float
    control_rate: float
    uplift: Estimate | None  # None if one of the groups is empty.
    forecast: float


class _Arm(NamedTuple):
    """The mailed of one band, or its control group."""

    rows: float
    rate: float
    effective_rows: float

    @property
    def group(self) -> Group:
        responses = self.rate * self.effective_rows
        return Group(self.effective_rows, responses, responses, responses)


class UpliftFigures(NamedTuple):
    """Figures are extra responses per customer on the whole list."""

    everyone: UpliftBand
    deciles: list[UpliftBand]
    qini: list[Estimate]  # From mailing down to each of `QINI_DEPTHS`.
    plain_qini: np.ndarray  # The same, for the ranking by response.
    area: Estimate  # Between the Qini curve and mailing at random.
    lead: Estimate  # In that area, over the ranking by response.

    def decile_rows(self) -> list[list[str]]:
        """The cells under `UPLIFT_HEADERS`."""
        digits = 2 if self.everyone.mailed_rate < 0.05 else 1
        return [
            [
                name,
                f"{band.mailed:,.0f}",
                f"{band.mailed_rate:.{digits}%}",
                f"{band.control:,.0f}",
                f"{band.control_rate:.{digits}%}",
                "unknown" if band.uplift is None else f"{band.uplift:+.{digits}%}",
                f"{band.forecast:+.{digits}%}",
            ]
            for name, band in [*zip(map(str, range(1, 11)), self.deciles, strict=True), ("All", self.everyone)]
        ]

    def figures(self) -> dict[str, str]:
        return {
            "Extra responses per 1,000 mailed": f"{self.qini[-1].times(1000):,.1f}",
            "Qini area, per 1,000": f"{self.area.times(1000):.2f}",
            "Lead over the response ranking": f"{self.lead.times(1000):+.2f}",
        }

    @property
    def doubts(self) -> list[str]:
        return _doubts(self.qini[-1], self.area)

    @property
    def verdict(self) -> str:
        if self.lead.low <= 0 <= self.lead.value + _TRAILING_REACH * (self.lead.high - self.lead.value):
            return "The data cannot tell ranking by uplift from ranking by response."
        verb = "beats" if self.lead.value > 0 else "trails"
        return f"Ranking by uplift {verb} ranking by response by more than noise."


def caused(held_out: HeldOut, values: np.ndarray, usual: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, a noisy estimate of how much of `values` a piece causes. Over many rows, its mean is right.

    `usual` is a forecast of the values that knows nothing of who was mailed. Taking it off removes much noise.
    The mean over all rows is the plain difference between the groups, so that a reader can check it.
    """
    mailed, balanced = _groups(held_out, weights)
    estimates = np.where(mailed, 1, -1) * balanced / weights * (values - usual)
    plain = np.mean(np.where(mailed, 1, -1) * balanced * values)
    return estimates + plain - np.average(estimates, weights=weights)


def measure_uplift(
    held_out: HeldOut, true_rate: Sampling = None, merit: np.ndarray | None = None, rival: np.ndarray | None = None
) -> UpliftFigures:
    """For held-out rows with a control group, ranked by `merit` and by `rival`: by default, uplift and response."""
    assert held_out.arms is not None
    merit = held_out.arms.uplift if merit is None else merit
    rival = held_out.arms.chance if rival is None else rival
    weights = population_weights(held_out.truth, true_rate if held_out.weight is None else held_out.weight)
    effects = caused(held_out, held_out.truth.astype(np.float64), held_out.arms.chance, weights)
    ours = _standing(merit, weights)
    theirs = _standing(rival, weights)
    return UpliftFigures(
        everyone=_bands(held_out, merit, weights, np.array([0, 1]))[0],
        deciles=_bands(held_out, merit, weights, DECILE_EDGES),
        qini=_qini(effects, merit, weights),
        plain_qini=top_totals(effects, rival, QINI_DEPTHS, weights),
        area=_area(effects, ours, weights),
        lead=_area(effects, ours - theirs, weights),
    )


def qini_area(effects: np.ndarray, merit: np.ndarray, weights: np.ndarray) -> Estimate:
    """`UpliftFigures.area` alone. `effects` are the responses that were `caused`."""
    return _area(effects, _standing(merit, weights), weights)


def uplift_doubts(effects: np.ndarray, merit: np.ndarray, weights: np.ndarray) -> list[str]:
    """`UpliftFigures.doubts` alone. `effects` are the responses that were `caused`."""
    return _doubts(_qini(effects, merit, weights)[-1], qini_area(effects, merit, weights))


def _doubts(whole_effect: Estimate, area: Estimate) -> list[str]:
    sentences = []
    if whole_effect.covers(0):
        sentences.append("On the whole list, the mailing's effect cannot be told from none.")
    if area.low <= 0:
        sentences.append("The data does not show that this ranking finds the persuadable better than chance.")
    return sentences


def _qini(effects: np.ndarray, merit: np.ndarray, weights: np.ndarray) -> list[Estimate]:
    totals = top_totals(effects, merit, QINI_DEPTHS, weights)
    squares = top_totals(weights * effects**2, merit, QINI_DEPTHS, weights)
    errors = np.sqrt(np.maximum(squares - totals**2, 0) / len(weights))
    return list(map(normal_interval, totals, errors))


def _groups(held_out: HeldOut, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Who was mailed, and weights under which each group stands for the whole list (Hajek's estimator)."""
    assert held_out.arms is not None
    mailed = held_out.arms.mailed
    inverse = weights / np.where(mailed, held_out.arms.propensity, 1 - held_out.arms.propensity)
    return mailed, inverse * len(mailed) / np.where(mailed, inverse[mailed].sum(), inverse[~mailed].sum())


def _bands(held_out: HeldOut, merit: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> list[UpliftBand]:
    assert held_out.arms is not None
    mailed, balanced = _groups(held_out, weights)
    ties = group_ties(merit)
    depths = ties.running_sums(weights) / len(weights)

    def sums(values: np.ndarray) -> np.ndarray:
        return np.diff(np.interp(edges, depths, ties.running_sums(values)))

    def groups(members: np.ndarray) -> list[_Arm]:
        rows = sums(members)
        own = np.where(members, balanced, 0)
        totals = sums(own)
        rates = sums(own * held_out.truth) / np.maximum(totals, _TINY)
        yes = sums(own**2 * held_out.truth)
        no = sums(own**2 * ~held_out.truth)
        # As many unweighted rows as would give the rate this variance (Korn and Graubard's effective sample size).
        odds = np.where((yes > _TINY) & (no > _TINY), rates / np.maximum(1 - rates, _TINY), 1)
        sizes = totals**2 / np.maximum(yes / odds + no * odds, _TINY)
        return list(map(_Arm, rows, rates, sizes))

    forecasts = sums(weights * held_out.arms.uplift) / sums(weights)
    bands = []
    for ours, theirs, forecast in zip(groups(mailed), groups(~mailed), forecasts, strict=True):
        uplift = difference(ours.group, theirs.group) if min(ours.rows, theirs.rows) >= 1 else None
        bands.append(UpliftBand(ours.rows, ours.rate, theirs.rows, theirs.rate, uplift, float(forecast)))
    return bands


def _standing(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's share of the list that ranks below it, less a half. Its mean product with the effect is the area."""
    ties = group_ties(scores)
    above = ties.running_sums(weights) / weights.sum()
    return 0.5 - ((above[:-1] + above[1:]) / 2)[ties.group]


def _area(effects: np.ndarray, standing: np.ndarray, weights: np.ndarray) -> Estimate:
    products = weights * (effects - np.average(effects, weights=weights)) * standing
    return normal_interval(products.mean(), products.std() / np.sqrt(len(products)))
