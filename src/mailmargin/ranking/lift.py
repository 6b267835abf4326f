"""Lift, gains and deciles. A depth is the share of the list that is mailed, best first; decile 1 is the best.

Rows with equal scores share their responses evenly, so a cut through a tie is neither lucky nor unlucky.
`true_rate` restores the population of a file in which responders were oversampled. For any other sample, give
each row's sampling weight in its place.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mailmargin.ranking.intervals import Estimate, proportion_interval, resampled_interval
from mailmargin.ranking.ties import Ties, both_classes, group_ties

RESAMPLES = 500  # Bootstrap draws: enough to place the ends of a 95% interval within a few per cent of its width.
BANDS = 1000  # Groups of neighbouring scores that are drawn together, so that a draw costs the same on any list.
DECILE_EDGES = np.linspace(0, 1, 11)

Sampling = float | np.ndarray | None


class Decile(NamedTuple):
    number: int
    rows: float  # Rows and responders count the file's own rows; ties make them fractional.
    responders: float
    rate: Estimate
    lift: float
    cumulative_lift: float
    gain: float  # The share of all responders reached by the end of this decile.


def population_weights(truth: ArrayLike, true_rate: Sampling = None) -> np.ndarray:
    """A weight for each row, of mean 1, under which responders make up `true_rate` of the whole."""
    positive = both_classes(truth)
    if true_rate is None:
        return np.ones(len(positive))
    if isinstance(true_rate, np.ndarray):
        return true_rate / true_rate.mean()
    return np.where(positive, true_rate / positive.mean(), (1 - true_rate) / (1 - positive.mean()))


def top_totals(values: ArrayLike, scores: ArrayLike, depths: ArrayLike, weights: np.ndarray) -> np.ndarray:
    """The sum of `values` down to each depth, per row of the whole list."""
    return _top_totals(np.asarray(values), group_ties(scores), depths, weights)


def resampled_top_totals(
    values: ArrayLike, rankings: Sequence[ArrayLike], depths: ArrayLike, weights: np.ndarray
) -> np.ndarray:
    """`top_totals` under a Bayesian bootstrap, indexed by ranking, draw and depth. The rankings share each draw."""
    amounts = np.asarray(values)
    bands = [_bands(group_ties(scores)) for scores in rankings]
    # Rows that are alike in every way are drawn as one: a sum of exponential weights is a gamma weight.
    kind = np.zeros(len(amounts), dtype=np.int64)
    for trait in (amounts, weights, *(band.group for band in bands)):
        distinct, position = np.unique(trait, return_inverse=True)
        kind = kind * len(distinct) + position
    _, first, counts = np.unique(kind, return_index=True, return_counts=True)
    amounts, weights = amounts[first], weights[first]
    bands = [Ties(band.scores, band.group[first]) for band in bands]
    random = np.random.default_rng(0)
    draws = (weights * random.standard_gamma(counts) for _ in range(RESAMPLES))
    return np.stack([[_top_totals(amounts, band, depths, draw) for band in bands] for draw in draws], axis=1)


def gains(truth: ArrayLike, scores: ArrayLike, depths: ArrayLike, true_rate: Sampling = None) -> np.ndarray:
    """The share of all responders reached at each depth."""
    reached = top_totals(both_classes(truth), scores, np.append(depths, 1), population_weights(truth, true_rate))
    return reached[:-1] / reached[-1]


def gain_intervals(
    truth: ArrayLike, scores: ArrayLike, depths: ArrayLike, true_rate: Sampling = None
) -> list[Estimate]:
    resamples = _resampled_gains(truth, [scores], depths, true_rate)[0]
    return list(map(resampled_interval, gains(truth, scores, depths, true_rate), resamples.T))


def lift(truth: ArrayLike, scores: ArrayLike, depth: float, true_rate: Sampling = None) -> float:
    """The response rate down to `depth`, over the rate of the whole list."""
    return float(gains(truth, scores, [depth], true_rate)[0] / depth)


def lift_interval(truth: ArrayLike, scores: ArrayLike, depth: float, true_rate: Sampling = None) -> Estimate:
    return gain_intervals(truth, scores, [depth], true_rate)[0].times(1 / depth)


def paired_lift_interval(
    truth: ArrayLike, scores: ArrayLike, rival: ArrayLike, depth: float, true_rate: Sampling = None
) -> Estimate:
    """How far the lift of `scores` leads that of `rival` on the same rows. A lead that covers 0 is noise."""
    lead = lift(truth, scores, depth, true_rate) - lift(truth, rival, depth, true_rate)
    ours, theirs = _resampled_gains(truth, [scores, rival], [depth], true_rate)
    return resampled_interval(lead, (ours - theirs) / depth)


def decile_table(truth: ArrayLike, scores: ArrayLike, true_rate: Sampling = None) -> list[Decile]:
    positive, weights = both_classes(truth), population_weights(truth, true_rate)
    reached = gains(positive, scores, DECILE_EDGES, true_rate)
    ties = group_ties(scores)

    def sums(values: np.ndarray) -> np.ndarray:
        return np.diff(_top_totals(values / weights, ties, DECILE_EDGES, weights)) * len(weights)

    def effective_rows(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By decile, Kish's count of equally weighted rows that would tell as much, and the weight of one."""
        own = np.where(members, weights, 0)
        total = sums(own)
        each = np.divide(sums(own**2), total, out=np.full(10, weights[members].mean()), where=total > 1e-9)
        return total / each, each

    hits, hit_weights = effective_rows(positive)
    misses, miss_weights = effective_rows(~positive)

    def rate(tenth: int) -> Estimate:
        sampled = proportion_interval(hits[tenth], hits[tenth] + misses[tenth])
        odds_factor = float(hit_weights[tenth] / miss_weights[tenth])
        return Estimate(*(share * odds_factor / (share * odds_factor + 1 - share) for share in sampled))

    rows = sums(np.ones(len(weights)))
    responders = sums(positive)
    return [
        Decile(
            number=tenth + 1,
            rows=float(rows[tenth]),
            responders=float(responders[tenth]),
            rate=rate(tenth),
            lift=float(10 * (reached[tenth + 1] - reached[tenth])),
            cumulative_lift=float(reached[tenth + 1] / DECILE_EDGES[tenth + 1]),
            gain=float(reached[tenth + 1]),
        )
        for tenth in range(10)
    ]


def decile_correlation(truth: ArrayLike, scores: ArrayLike, true_rate: Sampling = None) -> Estimate:
    """Pion and Hamel's correlation of decile with response rate: +1 when response rises evenly towards the best."""
    observed = _correlation(gains(truth, scores, DECILE_EDGES, true_rate))
    resamples = _resampled_gains(truth, [scores], DECILE_EDGES, true_rate)[0]
    return resampled_interval(observed, [_correlation(reached) for reached in resamples])


def _correlation(reached: np.ndarray) -> float:
    shares = np.diff(reached)
    return float(np.corrcoef(-np.arange(10), shares)[0, 1]) if np.ptp(shares) > 1e-12 else 0.0


def _resampled_gains(
    truth: ArrayLike, rankings: Sequence[ArrayLike], depths: ArrayLike, true_rate: Sampling
) -> np.ndarray:
    weights = population_weights(truth, true_rate)
    reached = resampled_top_totals(both_classes(truth), rankings, np.append(depths, 1), weights)
    return reached[..., :-1] / reached[..., -1:]


def _bands(ties: Ties) -> Ties:
    """Neighbouring scores merged into at most `BANDS` ties."""
    rows_above = ties.running_sums(np.ones(len(ties.group)))[:-1]
    _, first, band = np.unique(rows_above * BANDS // len(ties.group), return_index=True, return_inverse=True)
    return Ties(ties.scores[first], band[ties.group])


def _top_totals(values: np.ndarray, ties: Ties, depths: ArrayLike, weights: np.ndarray) -> np.ndarray:
    mailed = ties.running_sums(weights)
    return np.interp(np.asarray(depths) * mailed[-1], mailed, ties.running_sums(weights * values)) / mailed[-1]
