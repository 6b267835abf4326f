"""Which columns of a new table differ from the training rows, by the population stability index."""

from collections.abc import Sequence

import numpy as np

from mailmargin.campaign.columns.bands import GAP_LABEL, OTHER_LABEL, Bands
from mailmargin.campaign.results import Drift
from mailmargin.campaign.tables.names import listed

_SHIFTED = 0.1  # The index at which credit scoring speaks of a shift.
_SHIFTED_A_LOT = 0.25  # And of a large one.
DRIFT_ROWS = 20_000  # A sample of this many shows any shift that matters.
_MOST_DESCRIBED = 5  # Columns. Those made from one order log shift together, and a sentence for each buries the rest.
_FEWEST_ROWS = 30  # Fewer show only noise.
_PLAIN_WORDS = {GAP_LABEL: "missing or unreadable", OTHER_LABEL: "new or rare values"}


def find_drift(columns: Sequence[Bands], values: np.ndarray, true_rate: float | None) -> list[Drift]:
    """The columns that have shifted by more than chance explains, worst first."""
    if len(values) < _FEWEST_ROWS:
        return []
    drifts = [_drift(bands, cells, true_rate) for bands, cells in zip(columns, values.T, strict=True)]
    return sorted(filter(None, drifts), key=lambda drift: -drift.stability)


def drift_sentences(drift: Sequence[Drift]) -> list[str]:
    """The worst shifts in full, and the names of the others."""
    others = [shift.column for shift in drift[_MOST_DESCRIBED:]]
    rest = [f"Shifted less: {listed(others)}."] if others else []
    return [*(shift.message for shift in drift[:_MOST_DESCRIBED]), *rest]


def _drift(bands: Bands, cells: np.ndarray, true_rate: float | None) -> Drift | None:
    now = np.bincount(bands.of(cells), minlength=len(bands.labels)) / len(cells)
    noise = 1 / len(cells) + 1 / bands.rows.sum()
    # An oversampled table may be followed by another like it, or by the whole population.
    before = min((bands.population(rate)[0] for rate in (None, true_rate)), key=lambda old: _index(old, now, noise))
    stability = _index(before, now, noise)
    # Without a shift, the index is `noise` times a chi-squared variable with these degrees of freedom.
    freedom = np.count_nonzero(before + now) - 1
    beyond_chance = noise * (freedom + 5 * np.sqrt(2 * freedom) + 5)
    if stability < max(_SHIFTED + noise * freedom, beyond_chance):
        return None
    band = int(np.argmax(now - before))
    label = _PLAIN_WORDS.get(bands.labels[band], repr(bands.labels[band]))
    shifted = "shifted a lot" if stability >= _SHIFTED_A_LOT else "shifted"
    message = (
        f"{bands.column!r} has {shifted}: {now[band]:.0%} of these rows are "
        f"{label}, against {before[band]:.0%} of the training rows."
    )
    return Drift(bands.column, stability, message)


def _index(before: np.ndarray, now: np.ndarray, noise: float) -> float:
    """Half a row in each band keeps an empty one finite."""
    return float((now - before) @ np.log((now + noise / 2) / (before + noise / 2)))
