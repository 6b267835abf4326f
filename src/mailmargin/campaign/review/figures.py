"""A mailing's total and extra responses and profit, overall and by decile, beside what was forecast."""

from typing import NamedTuple

import numpy as np

from mailmargin.campaign.cause.contrast import Group, difference
from mailmargin.campaign.profit import Prices, check_price
from mailmargin.campaign.review.mailing import Mailing
from mailmargin.ranking.intervals import Estimate
from mailmargin.ranking.ties import group_ties
from mailmargin.support.errors import InputError
from mailmargin.support.text import count

_UNLIKE_ERRORS = 3.5  # Standard errors between the groups' mean scores. Random groups pass it 1 time in 2,000.
_TELLING_SHARE = 0.2  # Of all the money. One customer who brought this much is named, if there are many.
_MANY_RESPONDERS = 20  # Among fewer, such a share is no surprise.


class Forecast(NamedTuple):
    """What the list's own columns expected of those who were mailed. Each is None where the list does not say."""

    responses: float | None
    profit: float | None  # Counting every response, as `Figures.profit` does.
    extra_responses: float | None
    extra_profit: float | None


class Figures(NamedTuple):
    """For some of the customers. Totals are for those of them who were mailed."""

    mailed: int
    pieces: int
    responders: int
    response_rate: Estimate | None
    revenue: float | None
    profit: Estimate | None  # Counting every response, caused or not.
    control: int
    control_responders: int
    control_response_rate: Estimate | None
    extra_responses: Estimate | None
    extra_revenue: Estimate | None
    extra_profit: Estimate | None
    forecast: Forecast


class Review(NamedTuple):
    overall: Figures
    deciles: dict[int, Figures]
    unmatched_responses: int
    unmatched_amount: float | None
    warnings: list[str]
    notes: list[str]


class _Customers(NamedTuple):
    """An entry for each customer, or None where it is not known."""

    mailed: np.ndarray
    pieces: np.ndarray
    responded: np.ndarray
    revenue: np.ndarray | None
    gross: np.ndarray | None  # What the customer brought, before the cost of the piece.
    forecasts: list[np.ndarray | None]  # In the order of `Forecast`'s fields.


def review_mailing(mailing: Mailing, prices: Prices | None = None, each: float | None = None) -> Review:
    """`each` is the revenue from one response, where there are no `prices` to give it."""
    if prices is not None:
        each = prices.revenue
    if (prices is not None or each is not None) and (each is None) != mailing.has_amounts:
        raise InputError("Give either --revenue or --amount, the responses' column of what was spent.")
    check_price("revenue", each)
    responded = mailing.responses.responded
    notes = list(mailing.notes)
    warnings = _unlike_groups(mailing)
    revenue = None
    if mailing.has_amounts:
        revenue = _amounts(mailing.responses.spent, responded, notes, warnings)
    elif each is not None:
        revenue = np.where(responded, each, 0.0)
    gross = None if prices is None else prices.profit(responded, revenue) + prices.cost
    customers = _Customers(mailing.mailed, mailing.pieces, responded, revenue, gross, _forecasts(mailing, prices))
    cost = 0.0 if prices is None else prices.cost
    decile = _deciles(mailing)
    deciles = (
        {} if decile is None else {int(own): _figures(customers, decile == own, cost) for own in np.unique(decile)}
    )
    overall = _figures(customers, np.ones(len(responded), dtype=bool), cost)
    unmatched_amount = mailing.responses.unmatched_amount if mailing.has_amounts else None
    return Review(overall, deciles, mailing.responses.unmatched, unmatched_amount, warnings, notes)


def _figures(customers: _Customers, members: np.ndarray, cost: float) -> Figures:
    mailed = members & customers.mailed
    control = members & ~customers.mailed
    size = int(mailed.sum())
    pieces = int(customers.pieces[mailed].sum())

    def mean(values: np.ndarray | None, group: np.ndarray) -> Estimate | None:
        if values is None or not group.any():
            return None
        return Group.of(values[group]).mean(Group.of(values).typical)

    def extra(values: np.ndarray | None) -> Estimate | None:
        if values is None or not mailed.any() or not control.any():
            return None
        return difference(Group.of(values[mailed]), Group.of(values[control]), Group.of(values).typical).times(size)

    gross = mean(customers.gross, mailed)
    extra_gross = extra(customers.gross)
    return Figures(
        mailed=size,
        pieces=pieces,
        responders=int(customers.responded[mailed].sum()),
        response_rate=mean(customers.responded, mailed),
        revenue=None if customers.revenue is None else float(customers.revenue[mailed].sum()),
        profit=None if gross is None else gross.times(size).plus(-cost * pieces),
        control=int(control.sum()),
        control_responders=int(customers.responded[control].sum()),
        control_response_rate=mean(customers.responded, control),
        extra_responses=extra(customers.responded),
        extra_revenue=extra(customers.revenue),
        extra_profit=None if extra_gross is None else extra_gross.plus(-cost * pieces),
        forecast=Forecast(*(None if own is None else float(own[mailed].sum()) for own in customers.forecasts)),
    )


def _amounts(spent: np.ndarray, responded: np.ndarray, notes: list[str], warnings: list[str]) -> np.ndarray:
    unknown = np.isnan(spent)
    if not (responded & ~unknown).any():
        raise InputError("No response of these customers has an amount. Give --revenue in place of --amount.")
    if unknown.any():
        average = spent[responded & ~unknown].mean()
        notes.append(
            f"Taken to spend the average of {average:,.2f}: {count(int(unknown.sum()), 'responder')} with no amount."
        )
        spent = np.where(unknown, average, spent)
    share = spent.max() / (np.abs(spent).sum() or 1)
    if share >= _TELLING_SHARE and responded.sum() >= _MANY_RESPONDERS:
        warnings.append(f"One customer's {spent.max():,.2f} is {share:.0%} of the money. It counts in full here.")
    return spent


def _forecasts(mailing: Mailing, prices: Prices | None) -> list[np.ndarray | None]:
    """Profit is worked out again at these prices where the list allows, since it may have been cut at others."""
    probability = mailing.scored("probability")
    if probability is not None and not ((probability >= 0) & (probability <= 1)).all():
        probability = None
    uplift = mailing.scored("uplift")
    amount = mailing.scored("expected_amount")

    def profit(chance: np.ndarray | None) -> np.ndarray | None:
        if chance is None or prices is None or (prices.revenue is None and amount is None):
            return None
        return prices.profit(chance, amount)

    total = profit(probability)
    extra = profit(uplift)
    if prices is not None and uplift is None and total is None:
        total = mailing.scored("expected_profit")
    elif prices is not None and uplift is not None and extra is None:
        extra = mailing.scored("expected_profit")
    return [probability, total, uplift, extra]


def _merit(mailing: Mailing) -> np.ndarray | None:
    """Higher for those whom the list put first."""
    rank = mailing.scored("rank")
    if rank is not None:
        return -rank
    return next((own for own in map(mailing.scored, ("score", "probability")) if own is not None), None)


def _deciles(mailing: Mailing) -> np.ndarray | None:
    """The list's own deciles, or else tenths of its ranking. Equal scores share a decile."""
    decile = mailing.scored("decile")
    if decile is not None and np.isin(decile, np.arange(1, 11)).all():
        return decile
    merit = _merit(mailing)
    if merit is None:
        return None
    ties = group_ties(merit)
    return ties.running_sums(np.ones(len(merit)))[ties.group] * 10 // len(merit) + 1


def _unlike_groups(mailing: Mailing) -> list[str]:
    """A control group that was drawn from the cut list ranks as the mailed group does."""
    merit = _merit(mailing)
    if merit is None or mailing.mailed.all():
        return []
    ours = merit[mailing.mailed]
    theirs = merit[~mailing.mailed]
    gap = ours.mean() - theirs.mean()
    if abs(gap) <= _UNLIKE_ERRORS * merit.std() * np.sqrt(1 / len(ours) + 1 / len(theirs)) + 1e-12:
        return []
    return [
        f"The control group does not look random: it ranks {'lower' if gap > 0 else 'higher'} than those who were "
        "mailed. The extra figures are then not all the mailing's doing."
    ]
