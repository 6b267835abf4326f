import numpy as np
import polars as pl
import pytest
from selectolax.lexbor import LexborHTMLParser

from benchmarks.bench_uplift import qini_area
from benchmarks.data import data_path
from benchmarks.experiments import hillstrom, synthetic
from mailmargin.campaign import ResponseModel
from mailmargin.campaign.advice import MAIL_NOBODY, NO_BETTER_THAN_CHANCE, advise, share
from mailmargin.campaign.cause.uplift import measure_uplift
from mailmargin.campaign.performance import measure
from mailmargin.campaign.profit import Prices
from mailmargin.campaign.tables import read_table
from mailmargin.support.errors import InputError

SURE_THINGS = synthetic("sure things", 20_000, 0.5, 0)


def fit(table, **options):
    return ResponseModel.fit(table, **{"target": "responded", "treated": "mailed"} | options)


def warnings(model):
    return " ".join(finding.message for finding in model.findings if finding.kind == "suspicious")


@pytest.mark.parametrize("effect", ["sure things", "interaction", "segments"])
def test_a_known_effect_is_found_and_foretold(effect, tmp_path):
    split = synthetic(effect, 20_000, 0.5, 0)
    fit(split.train).save(tmp_path / "model")
    model = ResponseModel.load(tmp_path / "model")
    prediction, figures = model.predict(split.test), measure_uplift(model.held_out)
    assert qini_area(split, prediction.uplift) > 0.8 * qini_area(split, split.effect)
    assert figures.area.times(1000).covers(qini_area(split, prediction.uplift))
    assert "uplift beats ranking by response" in figures.verdict
    mailed = split.test["mailed"].to_numpy()
    assert prediction.probability[mailed].mean() == pytest.approx(
        split.test["responded"].filter(mailed).mean(), abs=0.01
    )
    assert prediction.uplift.mean() == pytest.approx(split.effect.mean(), abs=0.012)
    assert not warnings(model)


def test_without_evidence_the_ranking_is_by_response_and_no_lead_is_claimed():
    claims, agreements, verdicts = 0, [], []
    for seed in range(12):
        table = synthetic("proportional", 3000, 0.5, seed).train.with_columns(pl.col("mailed").shuffle(seed))
        model = fit(table)
        figures, arms = measure_uplift(model.held_out), model.held_out.arms
        claims += figures.area.low > 0 or figures.lead.low > 0
        verdicts.append(figures.verdict)
        agreements.append(np.corrcoef(model.predict(table).uplift, arms.chance)[0, 1])
    assert claims <= 1
    assert np.median(agreements) > 0.7
    assert verdicts.count("The data cannot tell ranking by uplift from ranking by response.") >= 10


def test_the_deciles_add_up_to_the_plain_difference():
    figures = measure_uplift(fit(SURE_THINGS.train).held_out)
    rates = dict(SURE_THINGS.train.group_by("mailed").agg(pl.col("responded").mean()).rows())
    assert figures.qini[-1].value == pytest.approx(rates[True] - rates[False])
    assert figures.everyone.uplift.value == pytest.approx(rates[True] - rates[False])
    responders = sum(band.mailed * band.mailed_rate + band.control * band.control_rate for band in figures.deciles)
    assert responders == pytest.approx(SURE_THINGS.train["responded"].sum())


def test_a_weighted_sample_is_no_surer_than_its_rows():
    table = SURE_THINGS.train.filter(pl.col("responded").cast(bool) | (pl.int_range(pl.len()) % 4 == 0))
    weighted = table.with_columns(weight=pl.when(pl.col("responded").cast(bool)).then(1).otherwise(4))
    whole, sample = (
        measure_uplift(model.held_out).everyone.uplift
        for model in (fit(SURE_THINGS.train), fit(weighted, weight="weight"))
    )
    assert 1.05 < (sample.high - sample.low) / (whole.high - whole.low) < 2


def test_a_mailing_that_shows_no_effect_gets_no_cut_and_no_forecast(cli, tmp_path):
    table = synthetic("proportional", 3000, 0.5, 1).train.with_columns(pl.col("mailed").shuffle(1))
    table.write_csv(tmp_path / "past.csv")
    model = fit(table)
    assert advise(measure(model.held_out)).headline == NO_BETTER_THAN_CHANCE
    model.save(tmp_path / "model")
    words = ["campaign", "score", tmp_path / "past.csv", "--model", tmp_path / "model", "--out", tmp_path / "list.csv"]
    priced = cli(*words, "--cost", 0.1, "--revenue", 50).output
    assert "wrote 0 " in priced
    assert "profit of" not in priced
    assert f"wrote {table.height:,} " in cli(*words).output


def test_those_whom_a_piece_puts_off_are_never_advised():
    held_out = fit(SURE_THINGS.train.with_columns(~pl.col("mailed"))).held_out
    depth = share(np.mean(held_out.uplift > 0))
    assert held_out.uplift.mean() < 0
    assert advise(measure(held_out)).headline in (MAIL_NOBODY, f"Mail the best {depth} of the list.")


def test_groups_that_were_chosen_are_named_and_adjusted_for():
    table = synthetic("proportional", 30_000, 0, 0).train  # Nobody was really mailed, so the effect is none.
    chosen = np.random.default_rng(1).random(table.height) < 1 / (1 + np.exp(-table["column_0"].to_numpy()))
    model = fit(table.with_columns(mailed=chosen, offer=np.where(chosen, "A", "")))
    assert "do not look random: they differ in 'column_0'" in warnings(model)
    assert "Left out 'offer': it tells who was mailed" in warnings(model)
    assert table["responded"].filter(chosen).mean() - table["responded"].filter(~chosen).mean() > 0.06
    assert abs(measure_uplift(model.held_out).qini[-1].value) < 0.015


def test_oversampled_responders_leave_the_uplift_at_its_true_size():
    table = SURE_THINGS.train
    sample = table.filter(pl.col("responded") | (pl.int_range(pl.len()) % 3 == 0))
    model = fit(sample, true_rate=table["responded"].mean())
    assert model.predict(table).uplift.mean() == pytest.approx(SURE_THINGS.effect.mean(), abs=0.015)


def test_groups_may_be_named_by_their_values():
    table = SURE_THINGS.train.head(3000)
    named = table.with_columns(mailed=pl.when("mailed").then(pl.lit("Letter")).otherwise(pl.lit("nothing")))
    third = pl.concat([named, SURE_THINGS.test.head(500).with_columns(mailed=pl.lit("postcard"))])
    expected = fit(table).held_out.arms.uplift
    marked = table.with_columns(mailed=pl.when("mailed").then(pl.lit("Y")))
    for own, options in [(named, {}), (third, {"control": "nothing"}), (marked, {"treated": "mailed"})]:
        np.testing.assert_array_equal(fit(own, **{"treated": "mailed=letter"} | options).held_out.arms.uplift, expected)
    refusals = [
        (named, {}, "Say who was mailed"),
        (third, {"treated": "mailed=letter"}, "'nothing', 'postcard'. Name the control"),
        (named, {"treated": "mailed=leter"}, "No row of 'mailed' is 'leter'"),
        (table.filter("mailed"), {}, "no control group"),
        (table, {"method": "trees"}, "an SVM of its own"),
    ]
    for own, options, message in refusals:
        with pytest.raises(InputError, match=message):
            fit(own, **options)


def test_the_womens_email_sways_those_who_buy_womens_goods():
    split = hillstrom("Womens E-Mail", "visit", 0)
    model = fit(split.train)
    assert model.drivers[0].column in ("womens", "mens")
    assert measure_uplift(model.judge(split.test)).area.low > 0


def test_the_list_is_cut_by_extra_profit_and_the_page_agrees(cli, tmp_path):
    SURE_THINGS.train.with_columns(old="column_0").write_csv(tmp_path / "past.csv")
    SURE_THINGS.test.drop("mailed", "responded").write_csv(tmp_path / "prospects.csv")
    SURE_THINGS.test.write_csv(tmp_path / "later.csv")
    words = ["--model", tmp_path / "model", "--cost", 1, "--revenue", 20]
    fitted = cli(
        "campaign",
        "fit",
        tmp_path / "past.csv",
        "--target",
        "responded",
        "--treated",
        "mailed",
        "--against",
        "old",
        *words,
    )
    assert "Extra profit per 1,000" in fitted.output
    assert "The model leads 'old' by more than noise" in fitted.output

    scored = cli("campaign", "score", tmp_path / "prospects.csv", *words, "--out", tmp_path / "list.csv").output
    chosen = pl.read_csv(tmp_path / "list.csv")
    np.testing.assert_allclose(chosen["expected_profit"], 20 * chosen["uplift"] - 1, atol=1e-9)
    true_profits = 20 * SURE_THINGS.effect - 1
    made = true_profits[chosen["row"] - 1].sum()
    assert made > 0.8 * true_profits.clip(min=0).sum() > 3 * true_profits.sum()
    assert f"an extra profit of {chosen['expected_profit'].sum():,.0f}" in scored

    for table in ("prospects.csv", "later.csv"):
        cli("campaign", "report", tmp_path / table, *words, "--out", tmp_path / "page.html")
        page = LexborHTMLParser((tmp_path / "page.html").read_text())
        assert f"Mail the best {chosen.height:,} of" in page.css_first("h1").text()
        assert page.css("figure.qini svg") and page.css("figure.uplift svg") and not page.css("figure.gains")


def test_mailing_all_of_hillstroms_list_is_a_loss():
    table = read_table(data_path("data/experiments/hillstrom.csv.gz")).drop("visit")
    options = {"treated": "segment=Womens E-Mail", "control": "No E-Mail", "amount": "spend", "amount_cap": 1000}
    profit = measure(fit(table, target="conversion", **options).held_out, prices=Prices(0.6)).profit
    assert round(1000 * profit.cut.everyone.value) == -176
    assert profit.best_depth < 0.5
