"""What real tables bring: samples, repeated rows, one huge gift, leaks of two columns, and other scores."""

import numpy as np
import polars as pl
import pytest

from mailmargin.campaign import FitOptions, ResponseModel
from mailmargin.campaign.fit.against import compare_against
from mailmargin.campaign.fit.dataset import prepare
from mailmargin.campaign.fit.large_amounts import limit_pull
from mailmargin.campaign.performance import measure
from mailmargin.campaign.profit import Prices
from mailmargin.campaign.synthetic import synthetic_customers
from mailmargin.ranking import lift, roc
from mailmargin.support.errors import InputError

CUSTOMERS = synthetic_customers(3000)
RESPONDED = (CUSTOMERS["responded"] == "yes").to_numpy()


def fit(table, **options):
    return ResponseModel.fit(table, **{"target": "responded", "id": "customer_id", "method": "svm"} | options)


def said(table, **options):
    return " ".join(finding.message for finding in prepare(table, FitOptions("responded", **options)).findings)


@pytest.mark.parametrize("method", ["auto", "logistic"])
def test_weights_undo_a_sample_by_outcome_and_channel(method):
    everyone = synthetic_customers(24_000, seed=3).drop("amount")
    web = (everyone["channel"] == "web").to_numpy()
    chance = np.where(everyone["responded"] == "yes", 0.6, np.where(web, 0.04, 0.3))
    sample = everyone.with_columns(stands_for=1 / chance).filter(np.random.default_rng(0).random(24_000) < chance)
    model = fit(sample, weight="stands_for", method=method)
    predicted, actual = model.predict(everyone).probability, (everyone["responded"] == "yes").to_numpy()
    for members in (web, ~web):
        assert predicted[members].mean() == pytest.approx(actual[members].mean(), rel=0.15)
    assert "stands_for" not in model.columns
    assert not model.drift(everyone)


def test_weighted_measures_are_those_of_repeated_rows():
    draw = np.random.default_rng(0)
    truth, times = draw.random(500) < 0.3, draw.integers(1, 5, 500)
    scores = (truth + draw.normal(size=500)).round(1)
    repeated = np.repeat(truth, times), np.repeat(scores, times)
    assert roc.auc(truth, scores, times) == pytest.approx(roc.auc(*repeated))
    for weighted, plain in zip(lift.decile_table(truth, scores, times), lift.decile_table(*repeated), strict=True):
        assert (weighted.rate.value, weighted.gain) == pytest.approx((plain.rate.value, plain.gain))
        assert weighted.rate.low < plain.rate.low or plain.rate.low == 0


def test_a_weight_column_is_used_and_half_responding_is_questioned():
    others = CUSTOMERS.filter(~RESPONDED).head(RESPONDED.sum())
    sample = pl.concat([CUSTOMERS.filter(RESPONDED), others])
    assert "Were responders oversampled?" in said(sample)
    assert "oversampled" not in said(sample, true_rate=0.1) + said(CUSTOMERS)
    weighted = sample.with_columns(Weight=pl.when(pl.col("responded") == "yes").then(1).otherwise(9))
    assert "'Weight' is taken as a sampling weight, which makes the true response rate 10.00%" in said(weighted)
    np.testing.assert_allclose(fit(weighted).held_out.score, fit(sample, true_rate=0.1).held_out.score)
    assert "sampling" not in said(CUSTOMERS.with_columns(weight=pl.col("age") + 30))
    with pytest.raises(InputError, match="not numbers above 0"):
        said(CUSTOMERS, weight="income")


@pytest.mark.parametrize("options", [{"id": "customer_id"}, {}], ids=str)
def test_rows_that_a_join_copied_count_once(options):
    joined = CUSTOMERS[np.repeat(np.arange(3000), np.where(RESPONDED, 3, 1))]
    prepared = prepare(joined, FitOptions("responded", amount="amount", **options))
    assert prepared.rows.truth.tolist() == RESPONDED.tolist()
    assert prepared.amounts.sum() == pytest.approx(CUSTOMERS["amount"].sum())
    assert "3,000 are left" in said(joined, **options)


def test_rows_that_differ_are_kept_and_counted():
    twice = pl.concat([CUSTOMERS, CUSTOMERS.with_columns(pl.col("age") + 1)])
    assert "6,000 rows belong to 3,000 customers" in said(twice, id="customer_id")
    assert "make the table one row a customer" in said(twice, id="customer_id")


def test_one_huge_gift_is_named_and_hardly_moves_the_forecast():
    table, row = CUSTOMERS.clone(), int(np.flatnonzero(RESPONDED)[7])
    table[row, "amount"] = 25_000
    usual, pulled = (fit(each, amount="amount") for each in (CUSTOMERS, table))
    assert pulled.predict(CUSTOMERS).amount.mean() == pytest.approx(usual.predict(CUSTOMERS).amount.mean(), rel=0.02)
    assert f"One row holds {25_000 / table['amount'].sum():.0%}" in said(table, amount="amount")
    assert f"25,000.00 in row {row + 1}" in said(table, amount="amount")
    assert prepare(table, FitOptions("responded", amount="amount", amount_cap=30_000)).amounts.max() == 25_000


def test_ordinary_skewed_amounts_keep_their_total():
    kept = []
    for seed in range(50):
        amounts = np.random.default_rng(seed).lognormal(3, 1.2, 400)
        kept.append(limit_pull("gift", amounts, np.arange(400), None)[0].sum() / amounts.sum())
    assert np.mean(kept) > 0.99


def test_a_leak_of_two_columns_raises_the_alarm():
    table = CUSTOMERS.drop("amount").with_columns(orders_today=pl.col("orders") + RESPONDED.astype(int))
    alarm = fit(table).findings[-1]
    assert (alarm.kind, "too good to trust" in alarm.message) == ("suspicious", True)
    assert "'orders_today'" in alarm.message and "'orders'" in alarm.message


def test_a_refit_leaves_out_our_columns_and_keeps_the_users():
    theirs = CUSTOMERS.drop("amount").with_columns(score=pl.col("age") % 7)
    model = fit(theirs)
    assert "score" in model.columns
    assert prepare(model.score(theirs), model.options).schema.names == model.columns


@pytest.mark.parametrize("sign", [1, -1])
def test_the_model_is_compared_with_the_analysts_score(cli, tmp_path, sign):
    table = CUSTOMERS.drop("amount").with_columns(rfm=sign * pl.col("months_since_order"))
    model = fit(table, against="rfm")
    against = compare_against("rfm", model.held_out, None, [0.1])
    assert "rfm" not in model.columns
    assert against.low_is_best == (sign == 1)
    assert against.matches[0].theirs.value == pytest.approx(roc.auc(RESPONDED, -CUSTOMERS["months_since_order"]))
    table.write_csv(tmp_path / "past.csv")
    words = ["--target", "responded", "--against", "rfm", "--method", "svm", "--model", tmp_path / "model"]
    assert "The model leads 'rfm' by more than noise." in cli("campaign", "fit", tmp_path / "past.csv", *words).output


def test_the_comparison_uses_the_lists_own_ranking():
    model = fit(CUSTOMERS, amount="amount", against="orders")
    performance = measure(model.held_out, prices=Prices(2), depths=[0.1])
    _, top_lift, profit = compare_against("orders", model.held_out, None, [0.1], Prices(2)).matches
    assert top_lift.ours == performance.lifts[0.1]
    assert profit.ours.value == pytest.approx(1000 * performance.profit.profits[10].value)
    assert profit.lead.value == pytest.approx(profit.ours.value - profit.theirs.value)
