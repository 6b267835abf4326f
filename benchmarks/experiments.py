"""Mailings with a random control group: two public ones, and synthetic ones whose effect on each customer is known."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.data import data_path
from mailmargin.ranking.calibration import logistic


class Split(NamedTuple):
    """Both tables have the customers' columns, `mailed` and `responded`."""

    train: pl.DataFrame
    test: pl.DataFrame
    effect: np.ndarray | None = None  # The true uplift of each test row.


def _random_split(table: pl.DataFrame, seed: int) -> Split:
    training = np.random.default_rng(seed).random(table.height) < 0.6
    return Split(table.filter(training), table.filter(~training))


def hillstrom(arm: str, outcome: str, seed: int) -> Split:
    whole = pl.read_csv(data_path("data/experiments/hillstrom.csv.gz"), schema_overrides={"spend": pl.Float64})
    table = whole.filter(pl.col("segment").is_in([arm, "No E-Mail"]))
    table = table.with_columns(mailed=pl.col("segment") == arm, responded=pl.col(outcome) == 1)
    return _random_split(table.drop("segment", "visit", "conversion", "spend"), seed)


def social_pressure(seed: int) -> Split:
    whole = pl.read_csv(data_path("data/experiments/social_pressure.csv.gz"))
    table = whole.filter(pl.col("messages").is_in(["Neighbors", "Control"]))
    table = table.with_columns(mailed=pl.col("messages") == "Neighbors", responded=pl.col("primary2006") == 1)
    return _random_split(table.drop("messages", "primary2006"), seed)


def _chances(effect: str, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each customer's chance of responding without the mailing, and with it."""
    log_odds = -2.2 + 0.8 * x[0] + 0.5 * np.abs(x[1]) - 0.4 * x[2] + 0.3 * x[0] * x[3]
    unmailed = logistic(log_odds)
    mailed = {
        "proportional": np.minimum(1.3 * unmailed, 1),
        "sure things": unmailed + 0.12 * (1 - unmailed) * logistic(-2 * x[0]),
        "other columns": logistic(log_odds + 0.3 + 0.5 * x[4] - 0.4 * np.tanh(2 * x[5])),
        "segments": unmailed + 0.15 * ((x[4] > 0) & (x[1] < 0.5)) - 0.4 * unmailed * (x[5] > 0.8),
        "interaction": logistic(log_odds + 0.3 + 0.6 * x[4] * x[5]),
    }[effect]
    return unmailed, np.clip(mailed, 0, 1)


def synthetic(effect: str, rows: int, mailed_share: float, seed: int) -> Split:
    draw = np.random.default_rng(seed)
    x = draw.normal(size=(12, 2 * rows))
    unmailed_chance, mailed_chance = _chances(effect, x)
    mailed = draw.random(2 * rows) < mailed_share
    responded = draw.random(2 * rows) < np.where(mailed, mailed_chance, unmailed_chance)
    table = pl.DataFrame(x.T).with_columns(mailed=mailed, responded=responded)
    return Split(table.head(rows), table.tail(rows), (mailed_chance - unmailed_chance)[rows:])


EXPERIMENTS: dict[str, Callable[[int], Split]] = {
    "Hillstrom, women's e-mail, visits": partial(hillstrom, "Womens E-Mail", "visit"),
    "Hillstrom, men's e-mail, visits": partial(hillstrom, "Mens E-Mail", "visit"),
    "Hillstrom, women's e-mail, purchases": partial(hillstrom, "Womens E-Mail", "conversion"),
    "Social pressure, neighbours' mailing": social_pressure,
    "Synthetic: uplift in proportion to response": partial(synthetic, "proportional", 20_000, 0.5),
    "Synthetic: the likeliest would buy anyway": partial(synthetic, "sure things", 20_000, 0.5),
    "Synthetic: uplift from other columns, 10% control": partial(synthetic, "other columns", 20_000, 0.9),
    "Synthetic: segments, some put off": partial(synthetic, "segments", 40_000, 0.5),
    "Synthetic: a pure interaction": partial(synthetic, "interaction", 20_000, 0.5),
}
