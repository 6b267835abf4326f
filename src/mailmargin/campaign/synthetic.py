"""Seeded synthetic customers for the demo, the examples and tests."""

import numpy as np
import polars as pl

from mailmargin.ranking.calibration import logistic

OUTCOMES = ("responded", "amount")


def synthetic_customers(rows: int, seed: int = 0, first_id: int = 1) -> pl.DataFrame:
    """Customers of one population, with what they did after a mailing in `OUTCOMES`. About one in nine responds."""
    draw = np.random.default_rng(seed)
    age = draw.normal(48, 14, rows).clip(18, 90).round()
    income = (draw.lognormal(10.8, 0.45, rows) / 100).round() * 100
    months, orders = draw.integers(1, 37, rows), draw.poisson(2.5, rows)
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
