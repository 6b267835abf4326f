"""How well a model ranks customers that it has not seen."""

from collections.abc import Sequence
from typing import NamedTuple

from mailmargin.campaign.profit import Prices, ProfitCurve, profit_curve
from mailmargin.campaign.results import HeldOut
from mailmargin.ranking import lift, roc
from mailmargin.ranking.intervals import Estimate

DEPTHS = (0.1, 0.5)  # The usual top decile, and Pion and Hamel's top half.
DECILE_HEADERS = ("Decile", "Customers", "Responders", "Response rate", "Lift", "Cumulative lift", "Gain")


class Performance(NamedTuple):
    held_out: HeldOut
    true_rate: float | None
    auc: Estimate
    baseline_auc: Estimate
    lead: Estimate  # In AUC, over the logistic baseline.
    lifts: dict[float, Estimate]  # By depth.
    deciles: list[lift.Decile]
    correlation: Estimate
    profit: ProfitCurve | None

    @property
    def response_rate(self) -> float:
        return self.true_rate or float(self.held_out.truth.mean())

    @property
    def beats_chance(self) -> bool:
        return self.auc.low > 0.5

    @property
    def basis(self) -> str:
        """A sentence on which rows were judged."""
        rows, trained = len(self.held_out.truth), self.held_out.trained_rows
        judged = f"Judged on {rows:,} customers, of whom {self.held_out.truth.sum():,} responded"
        if not trained:
            judged += ", none of them used in training."
        elif trained == rows:
            judged += ", each held out from the model that scored them."
        else:
            judged += f"; the {trained:,} that were used in training have their held-out scores."
        return judged + (f" Rates are restored to a true rate of {self.true_rate:.2%}." if self.true_rate else "")

    @property
    def against_baseline(self) -> str:
        if self.lead.covers(0):
            return "The difference from plain logistic regression is within noise."
        return f"The model {'leads' if self.lead.value > 0 else 'trails'} plain logistic regression by more than noise."

    def decile_rows(self) -> list[tuple[str, ...]]:
        """The cells under `DECILE_HEADERS`."""
        specs = ("d", ",.0f", ",.0f", ".2%" if self.response_rate < 0.05 else ".1%", ".2f", ".2f", ".0%")
        return [tuple(map(format, decile, specs)) for decile in self.deciles]

    def figures(self) -> dict[str, str]:
        return {
            **{f"Lift in the top {100 * depth:g}%": f"{figure:.2f}" for depth, figure in self.lifts.items()},
            "Correlation of decile with response": f"{self.correlation:.2f}",
            "AUC": f"{self.auc:.3f}",
            "AUC of plain logistic regression": f"{self.baseline_auc:.3f}",
            "Lead over it": f"{self.lead:+.3f}",
        }


def measure(
    held_out: HeldOut, true_rate: float | None = None, prices: Prices | None = None, depths: Sequence[float] = ()
) -> Performance:
    """Deciles, lift, AUC and profit, with 95% intervals."""
    truth, score = held_out.truth, held_out.score
    return Performance(
        held_out=held_out,
        true_rate=true_rate,
        auc=roc.auc_interval(truth, score),
        baseline_auc=roc.auc_interval(truth, held_out.baseline),
        lead=roc.paired_auc_interval(truth, score, held_out.baseline),
        lifts={depth: lift.lift_interval(truth, score, depth, true_rate) for depth in depths or DEPTHS},
        deciles=lift.decile_table(truth, score, true_rate),
        correlation=lift.decile_correlation(truth, score, true_rate),
        profit=profit_curve(held_out, prices, true_rate) if prices else None,
    )
