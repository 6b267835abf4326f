"""Each column cut into a few named bands, with the training rows' counts. Screening, drift and reasons all use them."""

from dataclasses import dataclass, replace

import numpy as np

from mailmargin.campaign.columns.schema import CATEGORY, DATE, FLAG, Column
from mailmargin.campaign.models.training_rows import quantile_knots

GAP_LABEL = "(missing)"
OTHER_LABEL = "(other)"
_PARTS = 8  # Bands of about equal size into which a number is cut. More would be too many to read.


@dataclass(frozen=True)
class Bands:
    """A category's bands are its levels. The last band of any column is for gaps."""

    column: str
    cuts: np.ndarray | None  # Where each of a number's bands but the first begins.
    labels: tuple[str, ...]
    rows: np.ndarray
    responders: np.ndarray
    weighted: np.ndarray | None = None  # With sampling weights: those of the others, then of the responders, by band.

    def __post_init__(self) -> None:
        count = len(self.labels)
        if self.cuts is not None and self.cuts.shape != (count - 2,):
            raise ValueError("cuts that do not match the bands")
        if not (self.rows.shape == self.responders.shape == (count,) and (self.rows >= 0).all() and self.rows.any()):
            raise ValueError("counts that do not match the bands")
        if self.weighted is not None and self.weighted.shape != (2, count):
            raise ValueError("weights that do not match the bands")

    def of(self, values: np.ndarray) -> np.ndarray:
        return _band_numbers(values, self.cuts, len(self.labels))

    def population(self, true_rate: float | None) -> tuple[np.ndarray, np.ndarray]:
        """The shares of all customers that are in each band, and that are in it and respond."""
        others, responders = (self.rows - self.responders, self.responders) if self.weighted is None else self.weighted
        rate = true_rate or self.responders.sum() / self.rows.sum()
        responding = rate * responders / responders.sum()
        return responding + (1 - rate) * others / others.sum(), responding


def fit_bands(column: Column, values: np.ndarray, truth: np.ndarray) -> Bands:
    cuts, labels = None, [*column.labels, OTHER_LABEL]
    if column.kind != CATEGORY:
        cuts, labels = _ranges(column, np.sort(values[~np.isnan(values)]))
    count = len(labels) + 1
    band = _band_numbers(values, cuts, count)
    rows, responders = np.bincount(band, minlength=count), np.bincount(band[truth], minlength=count)
    return Bands(column.name, cuts, (*labels, GAP_LABEL), rows, responders)


def weighted_bands(bands: Bands, values: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Bands:
    band = bands.of(values)
    sums = [np.bincount(band[members], weights[members], len(bands.labels)) for members in (~truth, truth)]
    return replace(bands, weighted=np.array(sums))


def _band_numbers(values: np.ndarray, cuts: np.ndarray | None, count: int) -> np.ndarray:
    if cuts is None:
        return np.fmin(values, count - 1).astype(np.uint8)
    band = np.zeros(len(values), dtype=np.uint8)
    for cut in cuts:  # For so few cuts, this is several times faster than a binary search.
        band += values >= cut
    band[np.isnan(values)] = count - 1
    return band


def _ranges(column: Column, ordered: np.ndarray) -> tuple[np.ndarray, list[str]]:
    knots = quantile_knots(ordered, _PARTS)
    starts, ends = np.searchsorted(ordered, knots), np.searchsorted(ordered, knots, side="right")
    # A value that many rows share, such as 0 or 999, is a band by itself. A lone greatest value is not.
    common = ends - starts >= len(ordered) / _PARTS
    if not common[-1] and len(knots) > 2 and ends[-1] - starts[-1] < len(ordered) / 100:
        starts = starts[:-1]
    starts = np.setdiff1d(np.concatenate([starts, ends[common]]), [len(ordered)])
    lows, highs = ordered[starts], ordered[np.append(starts[1:], len(ordered)) - 1]
    if column.kind == FLAG:
        return lows[1:], ["yes" if low else "no" for low in lows]
    spelt = [(_spelt(column, low), _spelt(column, high)) for low, high in zip(lows, highs, strict=True)]
    labels = [low if low == high else f"{low} to {high}" for low, high in spelt]
    if len(labels) > 2:  # The outer bands also take what lies beyond them.
        less, more = ("fewer", "more") if column.before_mailing else ("less", "more")
        labels[0] = labels[0] if lows[0] == highs[0] == 0 else f"{spelt[0][1]} or {less}"
        labels[-1] = f"{spelt[-1][0]} or {more}"
    return lows[1:], [f"{label} days before" for label in labels] if column.before_mailing else labels


def _spelt(column: Column, value: float) -> str:
    if column.kind == DATE:
        return f"{value:,.0f}"
    if column.trained.percent:
        return f"{100 * value:.4g}%"
    if abs(value) < 1000 or abs(value) >= 1e12:
        return f"{value:.4g}"
    return f"{value:.0f}" if abs(value) < 10_000 else f"{value:,.0f}"  # A year takes no comma.
