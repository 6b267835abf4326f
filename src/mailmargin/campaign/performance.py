"""How well a model ranks customers that it has not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.cause.uplift import UpliftFigures, measure_uplift, qini_area
from mailmargin.campaign.profit import Past, Prices, ProfitCurve, merit_of, past_rows, profit_curve, try_cut
from mailmargin.campaign.results import HeldOut
from mailmargin.ranking import lift, roc
from mailmargin.ranking.intervals import Estimate

DEPTHS = (0.1, 0.5)  # The usual top decile, and Pion and Hamel's top half.
DECILE_HEADERS = ("Decile", "Customers", "Responders", "Response rate", "Lift", "Cumulative lift", "Gain")
_SURE_ERRORS = 3  # Standard errors, for a second way to beat chance. Two would let through twice as many flukes.


class Performance(NamedTuple):
    held_out: HeldOut
    past: Past
    beats_chance: bool
    auc: Estimate
    baseline_auc: Estimate
    lead: Estimate  # In AUC, over the logistic baseline.
    lifts: dict[float, Estimate]  # By depth.
    deciles: list[lift.Decile]
    correlation: Estimate
    profit: ProfitCurve | None
    uplift: UpliftFigures | None  # With a control group. The figures of response are then for both groups together.

    @property
    def response_rate(self) -> float:
        return self.past.share(self.held_out.truth)

    @property
    def customers(self) -> int:
        """The rows, or for a sample, the size of a real list that would hold as many responders."""
        return round(self.held_out.truth.sum() / self.response_rate)

    @property
    def basis(self) -> str:
        """A sentence or two on which rows were judged, and in what order."""
        rows = len(self.held_out.truth)
        trained = self.held_out.trained_rows
        judged = f"Judged on {rows:,} customers, of whom {self.held_out.truth.sum():,} responded"
        if not trained:
            judged += ", none of them used in training."
        elif trained == rows:
            judged += ", each held out from the model that scored them."
        else:
            judged += f"; the {trained:,} that were used in training have their held-out scores."
        if self.past.sampling is not None:
            rate = self.response_rate
            judged += f" Figures are restored to a true rate of {rate:.2%}, as on a list of {self.customers:,}."
        if self.profit and self.profit.prices.revenue is None:
            judged += f" They are ranked by expected {self.past.kind}profit."
        if self.profit and self.uplift is None:
            judged += " Profit counts every response, also those that would have come without the mailing."
        return judged

    @property
    def against_baseline(self) -> str:
        if self.uplift is not None:
            return self.uplift.verdict
        if self.lead.covers(0):
            return "The difference from plain logistic regression is within noise."
        return f"The model {'leads' if self.lead.value > 0 else 'trails'} plain logistic regression by more than noise."

    @property
    def rate_format(self) -> str:
        return ".2%" if self.response_rate < 0.05 else ".1%"

    def counted_deciles(self) -> list[lift.Decile]:
        """With whole counts that add up to the totals, and that give each decile's rate."""
        customers = np.diff(np.round(lift.DECILE_EDGES * self.customers))
        reached = np.array([0, *(decile.gain for decile in self.deciles)])
        responders = np.diff(np.round(reached * self.held_out.truth.sum()))
        counts = zip(self.deciles, customers, responders, strict=True)
        return [decile._replace(rows=rows, responders=responded) for decile, rows, responded in counts]

    def decile_rows(self) -> list[tuple[str, ...]]:
        """The cells under `DECILE_HEADERS`."""
        specs = ("d", ",.0f", ",.0f", self.rate_format, ".2f", ".2f", ".0%")
        return [tuple(map(format, decile, specs)) for decile in self.counted_deciles()]

    def figures(self) -> dict[str, str]:
        if self.uplift is not None:
            return self.uplift.figures()
        return {
            **{f"Lift in the top {100 * depth:g}%": f"{figure:.2f}" for depth, figure in self.lifts.items()},
            "Correlation of decile with response": f"{self.correlation:.2f}",
            "AUC": f"{self.auc:.3f}",
            "AUC of plain logistic regression": f"{self.baseline_auc:.3f}",
            "Lead over it": f"{self.lead:+.3f}",
        }


def measure(
    held_out: HeldOut,
    true_rate: float | None = None,
    prices: Prices | None = None,
    depths: Sequence[float] = (),
    cut: float | None = None,
) -> Performance:
    """Deciles, lift, AUC and profit, with 95% intervals. `cut` is a depth to try in place of the model's own."""
    truth = held_out.truth
    past = past_rows(held_out, prices, true_rate)
    return Performance(
        held_out=held_out,
        past=past,
        beats_chance=beats_chance(held_out, past),
        auc=roc.auc_interval(truth, held_out.score, held_out.weight),
        baseline_auc=roc.auc_interval(truth, held_out.baseline, held_out.weight),
        lead=roc.paired_auc_interval(truth, held_out.score, held_out.baseline, held_out.weight),
        lifts={depth: lift.lift_interval(truth, past.merit, depth, past.sampling) for depth in depths or DEPTHS},
        deciles=lift.decile_table(truth, past.merit, past.sampling),
        correlation=lift.decile_correlation(truth, past.merit, past.sampling),
        profit=profit_curve(past, prices, cut) if prices else None,
        uplift=_uplift_figures(held_out, prices, true_rate),
    )


def _uplift_figures(held_out: HeldOut, prices: Prices | None, true_rate: float | None) -> UpliftFigures | None:
    """Beside the list that the same prices would give if every response counted."""
    if held_out.arms is None:
        return None
    return measure_uplift(
        held_out, true_rate, merit_of(held_out, prices), merit_of(held_out._replace(arms=None), prices)
    )


def beats_chance(held_out: HeldOut, past: Past) -> bool:
    """Whether the ranking surely finds responders, or else surely finds money, as it may by knowing who spends."""
    if past.is_caused:
        return _shows_an_effect(past)
    if roc.auc_interval(held_out.truth, held_out.score, held_out.weight).low > 0.5:
        return True
    if past.profit is None:
        return False
    surplus = past.profit - past.mean(past.profit).value
    best_half_lead = past.weights * surplus * (past.down_to(0.5) - 0.5)
    return bool(best_half_lead.sum() > _SURE_ERRORS * np.linalg.norm(best_half_lead))


def _shows_an_effect(past: Past) -> bool:
    """A sure effect on the whole list is enough, since uplift then shrinks to the ranking by response."""
    if past.mean(past.responses).low > 0 or (past.profit is not None and try_cut(past).profit.low > 0):
        return True
    return qini_area(past.responses, past.chance, past.weights).low > 0
