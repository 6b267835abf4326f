import numpy as np
import pytest

from mailmargin.campaign.advice import advise
from mailmargin.campaign.performance import measure
from mailmargin.campaign.profit import Prices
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
    curve = measure(held_out, prices=Prices(2, revenue)).profit
    brings = revenue or held_out.expected_amount
    mailed, earned = held_out.probability * brings > 2, held_out.truth * brings - 2
    assert curve.best_depth == pytest.approx(mailed.mean())
    best = curve.cut.profit
    assert best.value == pytest.approx((earned * mailed).mean())
    assert curve.profits[-1].value == pytest.approx(earned.mean())
    assert best.high - best.low == pytest.approx(3.92 * (earned * mailed).std() / 5000**0.5, rel=0.15)


def test_oversampling_does_not_inflate_profit(held_out):
    repeats = np.where(held_out.truth, 4, 1)
    oversampled = HeldOut(*(np.repeat(column, repeats) for column in held_out[:6]), 0)
    restored = measure(oversampled, held_out.truth.mean(), Prices(2, 20)).profit
    plain = measure(held_out, prices=Prices(2, 20)).profit
    assert restored.cut.instead == plain.cut.instead
    assert restored.cut.profit.value == pytest.approx(plain.cut.profit.value)


@pytest.mark.parametrize(
    ("cost", "headline"),
    [(2, "Mail the best 38% of the list."), (0.01, "Mail the whole list."), (30, "Do not mail this list.")],
)
def test_the_headline_follows_the_prices(held_out, cost, headline):
    assert advise(measure(held_out, prices=Prices(cost, 20))).headline == headline


def test_a_ranking_no_better_than_chance_is_not_recommended(held_out):
    shuffled = held_out._replace(truth=np.random.default_rng(1).permutation(held_out.truth))
    assert advise(measure(shuffled)).headline.startswith("Do not choose")


def test_a_cut_that_surely_lost_money_is_not_recommended(held_out):
    too_hopeful = measure(held_out._replace(probability=held_out.probability * 3), prices=Prices(4, 20))
    assert too_hopeful.profit.cut.profit.high < 0
    advice = advise(too_hopeful)
    assert advice.headline == "Do not mail this list."
    assert "estimated loss" in advice.sentences[1]
    assert too_hopeful.profit.best_depth == 0


def test_a_cut_that_surely_trails_mailing_everyone_is_not_recommended(held_out):
    too_timid = measure(held_out._replace(probability=held_out.probability / 10), prices=Prices(0.3, 20))
    assert 0 < too_timid.profit.cut.depth < 0.5
    assert advise(too_timid).headline == "Mail the whole list."


@pytest.mark.parametrize("true_rate", [None, 0.02])
def test_the_decile_table_adds_up(held_out, true_rate):
    performance = measure(held_out, true_rate)
    deciles = performance.counted_deciles()
    assert sum(decile.responders for decile in deciles) == held_out.truth.sum()
    assert sum(decile.rows for decile in deciles) == (5000 if true_rate is None else round(held_out.truth.sum() / 0.02))
    assert [decile.responders for decile in deciles] == pytest.approx([d.rate.value * d.rows for d in deciles], abs=1.1)


def test_deciles_follow_the_ranking_of_the_list(held_out):
    best = np.argsort(-held_out.probability * held_out.expected_amount)[:500]
    performance = measure(held_out, prices=Prices(2))
    assert performance.deciles[0].responders == pytest.approx(held_out.truth[best].sum())
    assert performance.lifts[0.1].value == pytest.approx(held_out.truth[best].mean() / held_out.truth.mean())


def test_knowing_who_spends_is_better_than_chance(held_out):
    blind = held_out._replace(score=np.zeros(5000), probability=np.full(5000, 0.1))
    assert not measure(blind).beats_chance
    assert measure(blind, prices=Prices(2)).beats_chance


def test_probabilities_that_no_longer_hold_are_pointed_out(held_out):
    assert "fit it again" not in advise(measure(held_out)).sentences[-1]
    assert "fit it again" in advise(measure(held_out._replace(probability=held_out.probability / 2))).sentences[-1]
