"""What drives a model, and why it likes a customer.

Whatever the model, its log-odds, or its uplift, are approximated by a sum with one term for each column's band. The
terms say what each band adds with the other columns held still, and looking them up costs far less than scoring does.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mailmargin.campaign.columns.bands import Bands
from mailmargin.campaign.models.base import Scorer
from mailmargin.campaign.models.training_rows import some_rows, take_rows
from mailmargin.campaign.results import Driver, Level

_ROWS_A_BAND = 10  # Sampled for the regression. Its target has no noise, so few will do.
_FEWEST_ROWS = 4000  # However few the bands, so that rare ones are met.
_MOST_ROWS = 20_000  # However many, so that the regression stays a small part of a fit.
_PRIOR_ROWS = 5  # Each band is drawn toward no effect as if by this many more rows.
LEAST_REASON = 0.01  # In log-odds. A smaller effect is not worth giving as a reason.


def fit_effects(scorer: Scorer, columns: Sequence[Bands], values: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each column, the effect of each band against the average training row."""
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import lsqr

    starts = np.cumsum([0, *(len(bands.labels) for bands in columns)])
    wanted = int(np.clip(_ROWS_A_BAND * starts[-1], _FEWEST_ROWS, _MOST_ROWS))
    sample = take_rows(values, some_rows(len(values), wanted))
    members = np.array([bands.of(cells) for bands, cells in zip(columns, sample.T, strict=True)]).T + starts[:-1]
    # Scaling each band by its size lets a few iterations do.
    scales = (np.bincount(members.ravel(), minlength=starts[-1]) + _PRIOR_ROWS) ** -0.5
    row_starts = np.arange(0, members.size + 1, len(columns))
    design = csr_array((scales[members.ravel()], members.ravel(), row_starts), shape=(len(sample), starts[-1]))
    log_odds = scorer.margins(sample)
    terms = scales * lsqr(design, log_odds - log_odds.mean(), damp=0.15, atol=1e-3, btol=1e-3, iter_lim=40)[0]
    return tuple(
        np.where(bands.rows > 0, own - np.average(own, weights=bands.rows), 0)
        for bands, own in zip(columns, np.split(terms, starts[1:-1]), strict=True)
    )


def drivers(columns: Sequence[Bands], effects: Sequence[np.ndarray], true_rate: float | None) -> list[Driver]:
    """Strongest first. A column's importance is the spread of its effect over the customers."""
    found = []
    for bands, own in zip(columns, effects, strict=True):
        shares, responding = bands.population(true_rate)
        levels = [
            Level(bands.labels[at], int(bands.rows[at]), float(responding[at] / shares[at]), float(own[at]))
            for at in np.flatnonzero(bands.rows)
        ]
        found.append(Driver(bands.column, float(np.sqrt(shares @ own**2)), levels))
    total = sum(driver.importance for driver in found) or 1.0
    shared_out = [driver._replace(importance=driver.importance / total) for driver in found]
    return sorted(shared_out, key=lambda driver: -driver.importance)


def reasons(
    columns: Sequence[Bands], effects: Sequence[np.ndarray], values: np.ndarray, count: int, least: float
) -> pl.DataFrame:
    """The bands that raise each row's score most, as "column: band". A row with fewer has empty cells."""
    words = pl.Series([f"{bands.column}: {label}" for bands in columns for label in bands.labels])
    best = np.full((count, len(values)), least)
    chosen = np.full((count, len(values)), -1)
    start = 0
    for bands, own, cells in zip(columns, effects, values.T, strict=True):
        band = bands.of(cells).astype(np.intp)
        effect = own[band]
        word = start + band
        for place in range(count):  # An insertion sort, on every row at once.
            higher = effect > best[place]
            best[place], effect = np.where(higher, effect, best[place]), np.where(higher, best[place], effect)
            chosen[place], word = np.where(higher, word, chosen[place]), np.where(higher, chosen[place], word)
        start += len(own)
    words = words.extend_constant(None, 1)
    return pl.DataFrame({f"reason_{place + 1}": words.gather(chosen[place] % len(words)) for place in range(count)})
