"""Seeded synthetic customers for the demo, the examples and tests."""

from datetime import date

import numpy as np
import polars as pl

from mailmargin.ranking.calibration import logistic

OUTCOMES = ("responded", "amount")
_FIRST_DAY = date(2022, 1, 1)
_DAYS = 1096  # Of the order log: three years.
_PRICES = {"seeds": 9, "bulbs": 16, "tools": 38}  # The usual price of a line.


def synthetic_customers(rows: int, seed: int = 0, first_id: int = 1) -> pl.DataFrame:
    """Customers of one population, with what they did after a mailing in `OUTCOMES`. About one in nine responds."""
    draw = np.random.default_rng(seed)
    age = draw.normal(48, 14, rows).clip(18, 90).round()
    income = (draw.lognormal(10.8, 0.45, rows) / 100).round() * 100
    months = draw.integers(1, 37, rows)
    orders = draw.poisson(2.5, rows)
    channel = draw.choice(["catalogue", "shop", "web"], rows, p=[0.25, 0.3, 0.45])
    member = draw.random(rows) < 0.3
    log_odds = (
        -2.3
        - 0.055 * months
        + 0.3 * orders
        - ((age - 55) / 22) ** 2
        + 0.7 * (channel == "catalogue")
        + 0.9 * member * (income > 50_000)
    )
    responded = draw.random(rows) < logistic(log_odds)
    amount = draw.lognormal(3.4 + 0.6 * np.log(income / 50_000), 0.35).round(2)
    return pl.DataFrame(
        {
            "customer_id": [f"{number:07d}" for number in range(first_id, first_id + rows)],
            "age": age.astype(int),
            "income": pl.Series(np.where(draw.random(rows) < 0.08, np.nan, income), nan_to_null=True).cast(pl.Int64),
            "region": draw.choice(["north", "east", "south", "west"], rows),
            "channel": channel,
            "club_member": np.where(member, "yes", "no"),
            "orders": orders,
            "months_since_order": months,
            "responded": np.where(responded, "yes", "no"),
            "amount": amount * responded,
        }
    )


def synthetic_orders(customers: int, seed: int = 0) -> pl.DataFrame:
    """A garden shop's order lines from 2022 to 2024. Each customer orders at their own rate, until they leave."""
    draw = np.random.default_rng(seed)
    joined = draw.integers(0, _DAYS - 120, customers)
    active_days = np.minimum(draw.exponential(900, customers), _DAYS - 1 - joined)
    orders = 1 + draw.poisson(draw.gamma(1.2, 1 / 280, customers) * active_days)
    buyer = np.repeat(np.arange(customers), orders)
    is_first = np.diff(buyer, prepend=-1) > 0
    day = joined[buyer] + np.where(is_first, 0, draw.random(len(buyer)) * active_days[buyer]).astype(int)
    by_day = np.argsort(day, kind="stable")
    buyer = buyer[by_day]
    day = day[by_day]
    by_catalogue = draw.random(len(buyer)) < draw.choice([0.05, 0.95], customers, p=[0.6, 0.4])[buyer]
    order = np.repeat(np.arange(len(buyer)), 1 + draw.poisson(0.2, len(buyer)))
    product = draw.integers(0, len(_PRICES), len(order))
    wealth = draw.lognormal(0.4, 0.3, customers)[buyer[order]]
    amount = wealth * np.array([*_PRICES.values()])[product] * draw.lognormal(0, 0.25, len(order))
    return pl.DataFrame(
        {
            "order_id": order + 10_001,
            "customer_id": [f"{number:05d}" for number in buyer[order] + 1],
            "date": np.datetime64(_FIRST_DAY) + day[order],
            "channel": np.where(by_catalogue[order], "post", "web"),
            "product": np.array([*_PRICES])[product],
            "amount": amount.round(2),
        }
    )


def synthetic_responses(prepared: pl.DataFrame, mailed: np.ndarray, seed: int = 0) -> pl.DataFrame:
    """What that shop's customers order after a mailing. It sways those who order by post; web buyers come anyway."""
    draw = np.random.default_rng(seed)
    habit, by_post, usual = (
        prepared[name].cast(pl.Float64).to_numpy()
        for name in ("orders_half_life_365", "share_channel_post", "average_order")
    )
    chance = logistic(-2.2 + 0.9 * np.log(habit) - by_post) + np.where(mailed, 0.25 * by_post, 0)
    amount = usual * draw.lognormal(0, 0.25, len(usual))
    responses = pl.DataFrame({"customer_id": prepared["customer_id"], "amount": amount.round(2)})
    return responses.filter(draw.random(len(chance)) < chance)
