"""One look for every Matplotlib chart. Labels are plain text, never mathematics, and SVG keeps them as text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, atomic_output

BLUE = "#1f5fa8"
ORANGE = "#d1600f"
GREEN = "#1b7f5c"
GREY = "#8a93a0"
INK = "#1f2733"
_ERROR_TICKS = {0.0001: "≤0.01%", 0.001: "0.1%", 0.01: "1%", 0.1: "10%", 1: "100%"}
FORMATS = ("svg", "png", "pdf")

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, "#8a4fb0", "#b8921a", "#3aa5c9", "#c2436d", GREY]),
    "axes.axisbelow": True,
    "axes.edgecolor": "#c5cbd3",
    "axes.grid": True,
    "axes.labelcolor": "#4a5565",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "font.size": 10,
    "grid.color": "#e9ecf0",
    "legend.frameon": False,
    "lines.linewidth": 2,
    "svg.fonttype": "none",
    "svg.hashsalt": "mailmargin",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": "#4a5565",
    "ytick.color": "#4a5565",
}


@contextmanager
def chart(x_label: str = "", y_label: str = "", size: tuple[float, float] = (6.4, 4.0)) -> Iterator[Axes]:
    """Axes in the house style. Draw, and call `svg` or `save`, inside the block. Log axes need a plain formatter."""
    with matplotlib.rc_context(_STYLE):
        axes = Figure(figsize=size, layout="constrained").subplots()
        axes.set(xlabel=x_label, ylabel=y_label)
        yield axes


@contextmanager
def error_chart(size: tuple[float, float]) -> Iterator[Axes]:
    """A ROC chart of one error against the other. The axes are logarithmic: on plain ones a good filter is a corner."""
    with chart("Ham misfiled", "Spam missed", size) as axes:
        axes.set(xscale="log", yscale="log", xlim=(min(_ERROR_TICKS), 1), ylim=(min(_ERROR_TICKS), 1))
        axes.set_xticks(list(_ERROR_TICKS), _ERROR_TICKS.values())
        axes.set_yticks(list(_ERROR_TICKS), _ERROR_TICKS.values())
        axes.minorticks_off()
        yield axes


def plot_errors(axes: Axes, ham_misfiled: ArrayLike, spam_missed: ArrayLike, *form: str, **style: Any) -> None:
    """Draw on an `error_chart`. A rate of zero lies on the edge."""
    floor = min(_ERROR_TICKS)
    axes.plot(np.maximum(ham_misfiled, floor), np.maximum(spam_missed, floor), *form, clip_on=False, **style)


def svg(axes: Axes) -> str:
    """The chart as an `<svg>` element for a page."""
    drawn = io.BytesIO()
    _draw(axes, drawn, "svg")
    text = drawn.getvalue().decode()
    return text[text.index("<svg") :]


def chart_format(path: StrPath) -> str:
    """The format that a file name asks for. Call it before long work."""
    ending = Path(path).suffix.lower().removeprefix(".")
    if ending not in FORMATS:
        raise InputError(f"Cannot draw a chart into {path}. End the name in .svg, .png or .pdf.")
    return ending


def save(axes: Axes, path: StrPath) -> None:
    with atomic_output(path) as scratch, scratch.open("wb") as file:
        _draw(axes, file, chart_format(path))


def _draw(axes: Axes, file: BinaryIO, ending: str) -> None:
    figure = axes.get_figure(root=True)
    assert figure is not None
    metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"]) if ending == "svg" else None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The reader's fonts draw SVG text, not ours.
        figure.savefig(file, format=ending, dpi=150, metadata=metadata)
