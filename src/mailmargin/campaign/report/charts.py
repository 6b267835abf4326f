"""The report's charts, as inline SVG. They hold figures only, never the user's text."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from mailmargin.campaign.cause.uplift import QINI_DEPTHS, UpliftFigures
from mailmargin.campaign.mailing import ListPlan
from mailmargin.campaign.performance import Performance
from mailmargin.campaign.profit import CURVE_DEPTHS, merit_of
from mailmargin.ranking.calibration import logistic, reliability
from mailmargin.ranking.intervals import Estimate
from mailmargin.ranking.lift import gain_intervals, gains
from mailmargin.support.charts import BLUE, GREEN, GREY, ORANGE, chart, svg

SIZE = (4.2, 2.9)  # In inches. On a phone's 390 px, its 10-point text is then over 11 px high.
MAILED = "Share of the list mailed, best first"
DECILES = "Decile (1 is the best)"
_SHALLOWEST_LIFT = 3  # In percent. Nearer the top, a handful of responders swings the curve off the chart.


def past_charts(performance: Performance) -> dict[str, str]:
    if performance.uplift is not None:
        return _uplift_charts(performance.uplift)
    judged = performance.held_out
    past = performance.past
    by_baseline = judged._replace(score=judged.baseline, probability=logistic(judged.baseline))
    baseline_merit = merit_of(by_baseline, performance.profit.prices if performance.profit else None)
    reached = np.array(gain_intervals(judged.truth, past.merit, CURVE_DEPTHS, past.sampling))
    baseline = gains(judged.truth, baseline_merit, CURVE_DEPTHS, past.sampling)
    return {
        "gains": _gains(reached, baseline),
        "lift": _lift(reached, baseline),
        "deciles": _deciles(performance),
        "calibration": _calibration(performance),
    }


def past_profit(performance: Performance, cut_name: str) -> dict[str, str]:
    if performance.profit is None:
        return {}
    cut = performance.profit.cut
    with chart(MAILED, "Profit per 1,000 on the list", SIZE) as axes:
        _band(axes, CURVE_DEPTHS, 1000 * np.array(performance.profit.profits), GREEN, "Profit")
        _share_axis(axes)
        return {"profit": _with_cut(axes, cut.depth, 1000 * cut.profit.value, cut_name)}


def expected_profit(plan: ListPlan) -> dict[str, str]:
    summary = plan.summary
    if summary.forecast.profit is None or not summary.eligible:
        return {}
    lengths, profits = plan.profit_by_depth()
    with chart("Prospects on the list, best first", "Expected profit", SIZE) as axes:
        _band(axes, lengths, np.array(profits), GREEN, "Forecast")
        axes.set_xlim(0, summary.eligible)
        axes.locator_params(axis="x", nbins=5, integer=True)
        axes.xaxis.set_major_formatter(_short_number)
        return {"profit": _with_cut(axes, summary.eligible - summary.cut, summary.forecast.profit.value, "The cut")}


def by_decile(label: str, measured: Mapping[int, Estimate], forecast: Mapping[int, float]) -> str:
    """Rates that may be below zero, with a mark for each one's forecast."""
    with chart(DECILES, label, SIZE) as axes:
        _decile_bars(axes, measured)
        axes.axhline(0, color=GREY, linewidth=1)
        if forecast:
            axes.plot([*forecast], [*forecast.values()], "D", color=ORANGE, markersize=4, label="Forecast")
            axes.legend(loc="upper right")
        return svg(axes)


def _uplift_charts(figures: UpliftFigures) -> dict[str, str]:
    deciles = dict(enumerate(figures.deciles, 1))
    measured = {number: band.uplift for number, band in deciles.items() if band.uplift is not None}
    bars = by_decile("Uplift", measured, {number: band.forecast for number, band in deciles.items()})
    qini = 1000 * np.array(figures.qini)
    with chart(MAILED, "Extra responses per 1,000 listed", SIZE) as axes:
        at_random = QINI_DEPTHS * qini[-1, 0]
        _against_rivals(axes, QINI_DEPTHS, qini, 1000 * figures.plain_qini, at_random, "Ranked by response")
        axes.legend()
        return {"qini": svg(axes), "uplift": bars}


def _decile_bars(axes: Axes, rates: Mapping[int, Estimate]) -> None:
    whiskers = {"ecolor": "#0f2f55", "linewidth": 1}
    heights = [rate.value for rate in rates.values()]
    axes.bar([*rates], heights, yerr=_reach([*rates.values()]), color="#6d9bd1", error_kw=whiskers)
    axes.set_xticks(range(1, 11))
    axes.set_xlim(0.3, 10.7)
    axes.xaxis.grid(False)
    axes.yaxis.set_major_formatter(_percent)


def _with_cut(axes: Axes, depth: float, profit: float, name: str) -> str:
    axes.axhline(0, color=GREY, linewidth=1)
    axes.plot(depth, profit, "o", color=ORANGE, markersize=8, clip_on=False)
    side = "left" if depth < axes.get_xlim()[1] / 2 else "right"
    axes.annotate(name, (depth, profit), (0, 8), textcoords="offset points", ha=side, fontweight="bold")
    axes.yaxis.set_major_formatter(_short_number)
    return svg(axes)


def _gains(reached: np.ndarray, baseline: np.ndarray) -> str:
    with chart(MAILED, "Share of responders reached", SIZE) as axes:
        _against_rivals(axes, CURVE_DEPTHS, reached, baseline, CURVE_DEPTHS)
        axes.yaxis.set_major_formatter(_percent)
        axes.set_ylim(0, 1.02)
        axes.legend(loc="lower right")
        return svg(axes)


def _lift(reached: np.ndarray, baseline: np.ndarray) -> str:
    depths, reached, baseline = (curve[_SHALLOWEST_LIFT:] for curve in (CURVE_DEPTHS, reached, baseline))
    with chart(MAILED, "Times the average response", SIZE) as axes:
        _against_rivals(axes, depths, reached / depths[:, None], baseline / depths, np.ones(len(depths)))
        axes.set_ylim(bottom=0)
        axes.legend(loc="upper right")
        return svg(axes)


def _deciles(performance: Performance) -> str:
    with chart(DECILES, "Response rate", SIZE) as axes:
        _decile_bars(axes, {decile.number: decile.rate for decile in performance.deciles})
        axes.axhline(performance.response_rate, color=GREY, linestyle="--", linewidth=1.2, label="Whole list")
        axes.legend(loc="upper right")
        return svg(axes)


def _calibration(performance: Performance) -> str:
    past = performance.past
    tenths = reliability(performance.held_out.truth, performance.held_out.probability, past.sampling, past.merit)
    predicted = [tenth.predicted for tenth in tenths]
    observed = [tenth.observed for tenth in tenths]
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


def _against_rivals(
    axes: Axes,
    depths: np.ndarray,
    ours: np.ndarray,
    baseline: np.ndarray,
    chance: np.ndarray,
    rival: str = "Logistic regression",
) -> None:
    _band(axes, depths, ours, BLUE, "This model")
    axes.plot(depths, baseline, color=ORANGE, linewidth=1.3, linestyle=(0, (4, 1.5)), label=rival)
    axes.plot(depths, chance, color=GREY, linewidth=1.2, linestyle=":", label="No model")
    _share_axis(axes)


def _band(axes: Axes, depths: np.ndarray, estimates: np.ndarray, colour: str, label: str) -> None:
    value, low, high = estimates.T
    axes.fill_between(depths, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.plot(depths, value, color=colour, label=label)


def _share_axis(axes: Axes) -> None:
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(_percent)


def _percent(share: float, _position: float) -> str:
    return f"{round(100 * share, 6):g}%"


def _short_number(number: float, _position: float) -> str:
    for size, unit in ((1e9, "bn"), (1e6, "m")):
        if abs(number) >= size:
            return f"{number / size:,g}{unit}"
    return f"{number:,g}"


def _reach(estimates: Sequence[Estimate]) -> np.ndarray:
    value, low, high = np.reshape(estimates, (-1, 3)).T
    return np.array([value - low, high - value]).clip(min=0)
