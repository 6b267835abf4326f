import numpy as np
import pytest

from mailmargin.campaign.advice import advise
from mailmargin.campaign.performance import measure
from mailmargin.campaign.profit import Prices, profit_curve
from mailmargin.campaign.results import HeldOut
from mailmargin.ranking.calibration import logistic


@pytest.fixture
def held_out():
    draw = np.random.default_rng(0)
    score, amount = draw.normal(-2.5, 1, 5000), draw.uniform(5, 40, 5000)
    truth = draw.random(5000) < logistic(score)
    return HeldOut(truth, score, logistic(score), score + draw.normal(size=5000), amount * truth, amount, 0)


@pytest.mark.parametrize("revenue", [20, None])
def test_the_best_depth_mails_those_expected_to_repay_the_piece(held_out, revenue):
    curve = profit_curve(held_out, Prices(2, revenue))
    brings = revenue or held_out.expected_amount
    mailed, earned = held_out.probability * brings > 2, held_out.truth * brings - 2
    assert curve.best_depth == pytest.approx(mailed.mean())
    assert curve.best.value == pytest.approx((earned * mailed).mean())
    assert curve.profits[-1].value == pytest.approx(earned.mean())
    assert curve.best.high - curve.best.low == pytest.approx(3.92 * (earned * mailed).std() / 5000**0.5, rel=0.15)


def test_oversampling_does_not_inflate_profit(held_out):
    repeats = np.where(held_out.truth, 4, 1)
    oversampled = HeldOut(*(np.repeat(column, repeats) for column in held_out[:-1]), 0)
    restored = profit_curve(oversampled, Prices(2, 20), true_rate=held_out.truth.mean())
    assert restored.best.value == pytest.approx(profit_curve(held_out, Prices(2, 20)).best.value)


@pytest.mark.parametrize(
    ("cost", "headline"),
    [(2, "Mail the best 38% of the list."), (0.01, "Mail the whole list."), (30, "Do not mail this list.")],
)
def test_the_headline_follows_the_prices(held_out, cost, headline):
    assert advise(measure(held_out, prices=Prices(cost, 20))).headline == headline


def test_a_ranking_no_better_than_chance_is_not_recommended(held_out):
    shuffled = held_out._replace(truth=np.random.default_rng(1).permutation(held_out.truth))
    assert advise(measure(shuffled)).headline.startswith("Do not choose")


def test_probabilities_that_no_longer_hold_are_pointed_out(held_out):
    assert "fit it again" not in advise(measure(held_out)).sentences[-1]
    assert "fit it again" in advise(measure(held_out._replace(probability=held_out.probability / 2))).sentences[-1]
