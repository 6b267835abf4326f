"""The report's charts, as inline SVG. They hold figures only, never the user's text."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from mailmargin.campaign.advice import Advice
from mailmargin.campaign.performance import Performance
from mailmargin.campaign.profit import CURVE_DEPTHS, ProfitCurve
from mailmargin.ranking.calibration import reliability
from mailmargin.ranking.intervals import Estimate
from mailmargin.ranking.lift import gain_intervals, gains
from mailmargin.support.charts import BLUE, GREEN, GREY, ORANGE, chart, svg

SIZE = (4.9, 3.2)
MAILED = "Share of the list mailed, best first"
_SHALLOWEST_LIFT = 3  # In percent. Nearer the top, a handful of responders swings the curve off the chart.


def draw_all(performance: Performance, advice: Advice) -> dict[str, str]:
    judged, true_rate = performance.held_out, performance.true_rate
    reached = np.array(gain_intervals(judged.truth, judged.score, CURVE_DEPTHS, true_rate))
    baseline = gains(judged.truth, judged.baseline, CURVE_DEPTHS, true_rate)
    drawn = {
        "gains": _gains(reached, baseline, advice.depth),
        "lift": _lift(reached, baseline),
        "deciles": _deciles(performance),
        "calibration": _calibration(performance),
    }
    return drawn | {"profit": _profit(performance.profit)} if performance.profit else drawn


def _gains(reached: np.ndarray, baseline: np.ndarray, depth: float) -> str:
    with chart(MAILED, "Share of responders reached", SIZE) as axes:
        _against_rivals(axes, CURVE_DEPTHS, reached, baseline, CURVE_DEPTHS)
        axes.axvline(depth, color=GREEN, linewidth=1, label="Recommended cut")
        axes.yaxis.set_major_formatter(_percent)
        axes.set_ylim(0, 1.02)
        axes.legend(loc="lower right", frameon=True, framealpha=0.9, edgecolor="none")
        return svg(axes)


def _lift(reached: np.ndarray, baseline: np.ndarray) -> str:
    depths, reached, baseline = (curve[_SHALLOWEST_LIFT:] for curve in (CURVE_DEPTHS, reached, baseline))
    with chart(MAILED, "Times the average response", SIZE) as axes:
        _against_rivals(axes, depths, reached / depths[:, None], baseline / depths, np.ones(len(depths)))
        axes.set_ylim(bottom=0)
        axes.legend(loc="upper right")
        return svg(axes)


def _deciles(performance: Performance) -> str:
    rates = [decile.rate for decile in performance.deciles]
    with chart("Decile (1 is the best)", "Response rate", SIZE) as axes:
        whiskers = {"ecolor": "#0f2f55", "linewidth": 1}
        axes.bar(range(1, 11), [rate.value for rate in rates], yerr=_reach(rates), color="#6d9bd1", error_kw=whiskers)
        axes.axhline(performance.response_rate, color=GREY, linestyle="--", linewidth=1.2, label="Whole list")
        axes.set_xticks(range(1, 11))
        axes.xaxis.grid(False)
        axes.yaxis.set_major_formatter(_percent)
        axes.legend(loc="upper right")
        return svg(axes)


def _calibration(performance: Performance) -> str:
    tenths = reliability(performance.held_out.truth, performance.held_out.probability, performance.true_rate)
    predicted, observed = [tenth.predicted for tenth in tenths], [tenth.observed for tenth in tenths]
    top = 1.05 * max(*predicted, *(rate.high for rate in observed))
    with chart("Predicted response rate", "Actual response rate", SIZE) as axes:
        axes.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=1.2, label="Perfect")
        axes.errorbar(
            predicted, [rate.value for rate in observed], _reach(observed), fmt="o", markersize=4, linewidth=1
        )
        axes.set(xlim=(0, top), ylim=(0, top))
        axes.xaxis.set_major_formatter(_percent)
        axes.yaxis.set_major_formatter(_percent)
        axes.legend(loc="upper left")
        return svg(axes)


def _profit(profit: ProfitCurve) -> str:
    with chart(MAILED, "Profit per 1,000 on the list", (10, 3.1)) as axes:
        _band(axes, CURVE_DEPTHS, 1000 * np.array(profit.profits), GREEN, "Profit")
        axes.axhline(0, color=GREY, linewidth=1)
        label = f"Recommended cut: {profit.best_depth:.0%}"
        axes.plot(profit.best_depth, 1000 * profit.best.value, "o", color=ORANGE, markersize=8, label=label)
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.legend()
        return svg(axes)


def _against_rivals(axes: Axes, depths: np.ndarray, ours: np.ndarray, baseline: np.ndarray, chance: np.ndarray) -> None:
    _band(axes, depths, ours, BLUE, "This model")
    axes.plot(depths, baseline, color=ORANGE, linewidth=1.3, linestyle=(0, (4, 1.5)), label="Logistic regression")
    axes.plot(depths, chance, color=GREY, linewidth=1.2, linestyle=":", label="No model")


def _band(axes: Axes, depths: np.ndarray, estimates: np.ndarray, colour: str, label: str) -> None:
    value, low, high = estimates.T
    axes.fill_between(depths, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.plot(depths, value, color=colour, label=label)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(_percent)


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:g}%"


def _reach(estimates: Sequence[Estimate]) -> np.ndarray:
    value, low, high = np.array(estimates).T
    return np.array([value - low, high - value]).clip(min=0)
