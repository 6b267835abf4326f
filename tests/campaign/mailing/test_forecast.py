import numpy as np
import polars as pl
import pytest

from mailmargin.campaign.mailing import control
from mailmargin.campaign.mailing.forecast import Forecaster
from mailmargin.campaign.profit import Prices, past_rows
from mailmargin.campaign.results import HeldOut
from mailmargin.ranking.calibration import logistic

PRICES = Prices(2)


def mailing(draw, rows):
    score, expected = draw.normal(-2.5, 1, rows), draw.uniform(10, 40, rows)
    truth = draw.random(rows) < logistic(score)
    spent = truth * expected * draw.gamma(4, 1 / 4, rows)
    return past_rows(HeldOut(truth, score, logistic(score), score, spent, expected, 0), PRICES, None)


def test_the_range_holds_the_real_result_when_the_level_was_learnt_from_the_past():
    draw, held = np.random.default_rng(0), []
    for _ in range(400):
        past, future = mailing(draw, 3000), mailing(draw, 3000)
        before, mailed = past.merit > 0, future.merit > 0
        level = (past.profit[before] + 2).sum() / (past.merit[before] + 2).sum()
        expected = (level * (future.merit[mailed] + 2) - 2).sum()
        held.append(Forecaster(past, PRICES, 0).profit(expected, mailed.sum()).covers(future.profit[mailed].sum()))
    assert 0.91 < np.mean(held) < 0.98


def test_lots_are_even_and_owe_nothing_to_the_order_of_the_ids():
    lots = control.draw_lots(pl.int_range(100_000, eager=True).cast(pl.String), seed=0)
    assert np.histogram(lots, 10, (0, 1))[0] == pytest.approx(10_000, rel=0.04)
    assert abs(np.corrcoef(lots[1:], lots[:-1])[0, 1]) < 0.01


def test_the_advised_control_group_shows_the_effect_four_times_in_five():
    size = int(control.control_advice(50_000, 0, 2500).partition("--control ")[2].split()[0])
    draw = np.random.default_rng(0)
    mailed, held = draw.binomial(50_000 - size, 0.05, 4000) / (50_000 - size), draw.binomial(size, 0.0375, 4000) / size
    error = np.sqrt(mailed * (1 - mailed) * (1 / size + 1 / (50_000 - size)))
    assert np.mean(mailed - held > 1.96 * error) == pytest.approx(0.8, abs=0.05)
