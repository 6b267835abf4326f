"""Margins to calibrated log-odds, and the log-odds of several models to one."""

from dataclasses import dataclass

import numpy as np

from mailmargin.campaign.models.additive.fold_svm import AdditiveSvm
from mailmargin.campaign.models.base import losses
from mailmargin.campaign.models.paper.recipes import PreparedModel
from mailmargin.campaign.models.trees.forest import Trees
from mailmargin.campaign.models.uplift.pairwise import PairwiseSvm
from mailmargin.ranking.calibration import fit_sigmoid, logistic

_SHARE_DEVIATION = 0.15  # Of a blend weight's prior. On a weak table, the held-out rows are mostly noise.
_LEAST_SHARE = 0.04  # A smaller blend weight is not worth scoring a whole model for.
_BENDS = (0.0, -0.3, 0.3, -0.6, 0.6, -0.9, 0.9)  # Within 1 either way, the link always rises.
_GROUPS = 200  # Of neighbouring margins. They stand for the rows, so that trying each bend costs nothing.
_BEND_PRICE = 2.0  # The log-likelihood that a bend must gain: about what one more parameter gains by chance 1 in 20.


@dataclass(frozen=True)
class Link:
    """A rising line with one smooth bend. A squared-loss margin is nearer to a probability than to its log-odds."""

    slope: float
    offset: float
    bend: float = 0.0

    def apply(self, margins: np.ndarray) -> np.ndarray:
        return self.slope * (margins + self.bend * np.hypot(margins, 1)) + self.offset

    def times(self, share: float, shift: float = 0.0) -> "Link":
        return Link(self.slope * share, self.offset * share + shift, self.bend)


@dataclass(frozen=True)
class Part:
    scorer: AdditiveSvm | Trees | PreparedModel | PairwiseSvm
    link: Link


@dataclass(frozen=True)
class Blend:
    parts: tuple[Part, ...]

    def margins(self, values: np.ndarray) -> np.ndarray:
        return sum((part.link.apply(part.scorer.margins(values)) for part in self.parts), np.zeros(len(values)))

    def times(self, share: float) -> "Blend":
        return Blend(tuple(Part(part.scorer, part.link.times(share)) for part in self.parts))

    def shifted(self, log_odds: float) -> "Blend":
        first, *others = self.parts
        return Blend((Part(first.scorer, first.link.times(1.0, log_odds)), *others))

    def fits(self, columns: int) -> bool:
        return all(part.scorer.fits(columns) for part in self.parts)


def fit_link(truth: np.ndarray, margins: np.ndarray, weights: np.ndarray | None = None) -> Link:
    """For held-out margins of deviation about 1. It bends only where they clearly ask for it."""
    order = np.argsort(margins)
    ordered_weights = np.ones(len(order)) if weights is None else weights[order]
    starts = np.unique(np.linspace(0, len(order), _GROUPS, endpoint=False).astype(np.intp))
    sizes = np.add.reduceat(ordered_weights, starts)
    responders = np.add.reduceat(ordered_weights * truth[order], starts)
    # Each group stands twice: for its responders, and for its others.
    centres = np.tile(np.add.reduceat(ordered_weights * margins[order], starts) / sizes, 2)
    outcomes = np.repeat([True, False], len(starts))
    counts = np.concatenate([responders, sizes - responders])

    def priced_loss(link: Link) -> float:
        return counts @ losses(outcomes, link.apply(centres)) + (_BEND_PRICE if link.bend else 0)

    links = [Link(*fit_sigmoid(outcomes, Link(1, 0, bend).apply(centres), counts), bend) for bend in _BENDS]
    return min(links, key=priced_loss)


def fit_shares(
    truth: np.ndarray, log_odds: np.ndarray, prior: np.ndarray, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """For a row of held-out log-odds from each model, the shares of least loss: none negative, and near the prior."""
    from scipy.optimize import minimize

    def objective(shares: np.ndarray) -> tuple[float, np.ndarray]:
        blended = shares @ log_odds
        pull = (shares - prior) / _SHARE_DEVIATION**2
        loss = np.sum(weights * losses(truth, blended)) + pull @ (shares - prior) / 2
        return loss, log_odds @ (weights * (logistic(blended) - truth)) + pull

    def scaled(shares: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(shares)
        return value / len(truth) ** 0.5, gradient / len(truth) ** 0.5

    whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    bounds = [(0, 1)] * len(prior)
    best = minimize(scaled, prior, jac=True, method="SLSQP", bounds=bounds, constraints=whole, tol=1e-9).x
    shares = np.where(best < _LEAST_SHARE, 0, best.round(2))
    return shares / shares.sum()
