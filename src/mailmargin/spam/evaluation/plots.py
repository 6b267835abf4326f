"""The ROC curve as one error against the other, on logarithmic axes: on plain ones a good filter is just a corner."""

import numpy as np

from mailmargin.ranking.roc import RocCurve
from mailmargin.spam.evaluation.measures import Measures
from mailmargin.support.files import StrPath

_DECADES = 4
_FLOOR = 10.0**-_DECADES
_TICKS = ("<=0.01%", "0.1%", "1%", "10%", "100%")
_COLUMNS_A_DECADE = 14  # Characters, so that the plot fits a terminal of 80.
_ROWS_A_DECADE = 3


def text_plot(curve: RocCurve, measures: Measures) -> str:
    """The curve in ASCII, with `O` at the verdicts' own error rates."""
    width, height = _DECADES * _COLUMNS_A_DECADE + 1, _DECADES * _ROWS_A_DECADE + 1
    grid = np.full((height, width), " ")
    missed = np.array([curve.at_false_positive(limit).false_negative for limit in np.geomspace(_FLOOR, 1, width)])
    grid[_cell(missed, _ROWS_A_DECADE), np.arange(width)] = "*"
    grid[_cell(measures.spam_missed.value, _ROWS_A_DECADE), _cell(measures.ham_misfiled.value, _COLUMNS_A_DECADE)] = "O"
    lines = ["Spam missed"]
    for row in reversed(range(height)):
        decade, between = divmod(row, _ROWS_A_DECADE)
        lines.append(f"{'' if between else _TICKS[decade]:>8} |{''.join(grid[row])}")
    lines.append(f"{'':8} +{'-' * width}")
    lines.append(f"{'':4}{''.join(tick.center(_COLUMNS_A_DECADE) for tick in _TICKS)}")
    lines.append(f"{'':10}{'Ham misfiled    (O: the verdicts above)':^{width}}")
    return "\n".join(line.rstrip() for line in lines)


def save_plot(curve: RocCurve, measures: Measures, title: str, path: StrPath) -> None:
    from mailmargin.support import charts

    with charts.error_chart(size=(6.4, 5.2)) as axes:
        label = f"Every threshold (1-AUC {measures.one_minus_auc.value:.3%})"
        charts.plot_errors(axes, curve.false_positive, curve.false_negative, label=label)
        for point, marker, label in [
            ([measures.ham_misfiled.value, measures.spam_missed.value], "o", "The verdicts given"),
            ([measures.equal_error] * 2, "D", f"Equal error ({measures.equal_error:.2%})"),
        ]:
            charts.plot_errors(axes, point[0], point[1], marker, label=label)
        axes.set(title=title)
        axes.legend(loc="upper right")
        charts.save(axes, path)


def _cell(share: np.ndarray | float, cells_a_decade: int) -> np.ndarray:
    return np.rint(np.log10(np.maximum(share, _FLOOR) / _FLOOR) * cells_a_decade).astype(int)
