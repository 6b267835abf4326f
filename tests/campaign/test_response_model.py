import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from benchmarks import data
from mailmargin.campaign import ResponseModel
from mailmargin.campaign.synthetic import synthetic_customers
from mailmargin.campaign.tables import read_table
from mailmargin.ranking.roc import auc
from mailmargin.support.errors import InputError

CUSTOMERS, LATER = synthetic_customers(4000), synthetic_customers(8000, seed=1, first_id=5000)


@pytest.fixture(scope="module")
def model():
    return ResponseModel.fit(CUSTOMERS, target="responded", id="customer_id", amount="amount")


def fit_real(name, **options):
    facts = data.table(name)
    given = {option: facts[option] for option in ("target", "positive", "id", "drop")}
    return ResponseModel.fit(read_table(facts["train"]), **given, **options), read_table(facts["test"])


@pytest.mark.parametrize("name, least", [("bank", 0.78), ("coil2000", 0.72)])
def test_the_svm_ranks_real_customers_with_true_probabilities(name, least):
    fitted, test = fit_real(name, method="svm")
    judged = fitted.judge(test)
    assert auc(judged.truth, judged.score) > least
    assert judged.trained_rows == 0
    for tenth in np.array_split(np.argsort(judged.score), 10):
        expected = judged.probability[tenth].sum()
        assert abs(judged.truth[tenth].sum() - expected) < 4 * np.sqrt(expected) + 2


def test_held_out_figures_foretell_a_later_mailing(model):
    later = model.judge(LATER)
    assert auc(later.truth, later.score) > auc(later.truth, later.baseline)
    assert auc(later.truth, later.score) == pytest.approx(auc(model.held_out.truth, model.held_out.score), abs=0.03)
    assert later.probability.mean() == pytest.approx(later.truth.mean(), abs=0.012)


def test_shuffled_labels_look_like_chance():
    areas = []
    for seed in range(5):
        draw = np.random.default_rng(seed)
        noise = pl.DataFrame(draw.normal(size=(4200, 8))).with_columns(y=draw.random(4200) < 0.2)
        held_out = ResponseModel.fit(noise, target="y").held_out
        areas.append(auc(held_out.truth, held_out.score))
    assert np.mean(areas) == pytest.approx(0.5, abs=0.02)


def test_trees_join_when_they_help_and_the_description_says_so():
    draw = np.random.default_rng(0)
    cells = draw.integers(0, 100, (3000, 12))
    corner = (cells[:, 0] > 50) & (cells[:, 1] < 40) & (cells[:, 2] > 30)
    fitted = ResponseModel.fit(pl.DataFrame(cells).with_columns(y=draw.random(3000) < 0.01 + 0.95 * corner), target="y")
    assert fitted.details["svm_weight"] < 0.5
    assert "boosted trees" in fitted.description
    assert "did not help" not in fitted.description


def test_without_lightgbm_the_default_is_the_svm_and_says_why(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert "libgomp1" in ResponseModel.fit(CUSTOMERS.head(500), target="responded").description


def test_a_score_never_depends_on_the_other_rows(model):
    together = model.predict(LATER)
    for part in (slice(0, 1), slice(77, 90), slice(1000, 2300)):
        alone = model.predict(LATER[part])
        np.testing.assert_array_equal(alone.score, together.score[part])
        np.testing.assert_array_equal(alone.amount, together.amount[part])
    assert model.score(LATER.head(0)).height == model.reasons(LATER.head(0)).height == 0


def test_the_true_rate_undoes_oversampling():
    everyone = synthetic_customers(12_000, seed=2)
    responders = everyone.filter(responded="yes")
    sample = pl.concat([responders, everyone.filter(responded="no").head(responders.height)])
    rate = responders.height / everyone.height
    fitted = ResponseModel.fit(sample, target="responded", true_rate=rate, method="svm")
    assert fitted.predict(LATER).probability.mean() == pytest.approx(rate, rel=0.1)
    assert not fitted.drift(LATER)


def test_amounts_are_learnt(model):
    later = model.judge(LATER)
    spent, expected = later.amount[later.truth], later.expected_amount[later.truth]
    assert np.corrcoef(spent, expected)[0, 1] > 0.45
    assert expected.mean() == pytest.approx(spent.mean(), rel=0.08)
    assert not later.amount[~later.truth].any()


def test_training_rows_are_never_judged_by_the_model_that_saw_them(model):
    np.testing.assert_array_equal(model.judge(CUSTOMERS.reverse()).score, model.held_out.score)
    mixed = model.judge(pl.concat([CUSTOMERS.head(1000), LATER.head(1000)]))
    assert 1000 <= mixed.trained_rows < 1005
    assert np.mean(mixed.score[:1000] == model.held_out.score[:1000]) > 0.99
    assert model.judge(LATER).trained_rows == 0


def test_drivers_and_reasons_follow_the_true_causes(model):
    drivers = {driver.column: driver for driver in model.drivers}
    assert list(drivers)[-1] == "region"
    assert sum(driver.importance for driver in drivers.values()) == pytest.approx(1)
    assert max(drivers["channel"].levels, key=lambda level: level.effect).label == "catalogue"
    keen = LATER.head(1).with_columns(
        orders=12, months_since_order=36, age=18, channel=pl.lit("catalogue"), club_member=pl.lit("no"), income=30_000
    )
    first, second = model.reasons(keen, count=2).row(0)
    assert first.startswith("orders: ")
    assert first.endswith(" or more")
    assert second == "channel: catalogue"


def test_drift_is_reported_column_by_column(model):
    assert not model.drift(LATER)
    assert not model.drift(LATER.head(60))
    shifted = LATER.with_columns(pl.col("age") + 15, pl.col("channel").replace("web", "app"))
    drifts = model.drift(shifted)
    assert [drift.column for drift in drifts] == ["channel", "age"]
    assert "new or rare values" in drifts[0].message


def test_a_real_later_period_drifts():
    fitted, test = fit_real("bank_time", method="svm")
    drifted = {drift.column for drift in fitted.drift(test)}
    assert {"euribor3m", "month", "nr.employed"} <= drifted
    assert "marital" not in drifted


def test_pandas_comes_back_as_pandas_with_its_index_and_types(model):
    frame = LATER.head(50).to_pandas().astype({"region": "category", "orders": "Int64"}).set_index("customer_id")
    scored, expected = model.score(frame), model.score(LATER.head(50))
    pd.testing.assert_frame_equal(scored[frame.columns].sort_index(), frame)
    assert scored.index.tolist() == expected["customer_id"].to_list()
    assert scored["score"].tolist() == expected["score"].to_list()
    assert scored["rank"].tolist() == list(range(1, 51))


def test_fit_works_on_the_class_or_an_instance():
    unfitted = ResponseModel(method="svm")
    with pytest.raises(InputError, match="not fitted"):
        unfitted.score(LATER)
    assert unfitted.fit(CUSTOMERS.head(500), "responded") is unfitted
    assert unfitted.options.method == "svm"
    with pytest.raises(InputError, match="no option 'tagret'"):
        ResponseModel.fit(CUSTOMERS, tagret="responded")
    with pytest.raises(InputError, match="Polars or pandas"):
        ResponseModel.fit("customers.csv", target="responded")


def test_scoring_imports_no_fitting_library(model, tmp_path):
    model.save(tmp_path / "model")
    script = (
        "import sys; from mailmargin.campaign import ResponseModel, synthetic;"
        "ResponseModel.load(sys.argv[1]).score(synthetic.synthetic_customers(5));"
        "print({'sklearn', 'lightgbm', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"], text=True) == "set()\n"


@pytest.mark.parametrize(
    "column",
    [
        [0, 1] * 20,
        [None] * 39 + [1.0],
        [5.0, None] * 20,
        [1e300, -1e300, 0.0, 1e-300] * 10,
        [1e9 + 0.5 * row for row in range(40)],
        ["a"] * 37 + ["b", "c", None],
    ],
    ids=["flag", "one value", "only gaps differ", "huge", "float32 cannot tell them apart", "rare levels"],
)
@pytest.mark.parametrize("method", ["auto", "paper-svm", "logistic"])
def test_a_tiny_odd_table_still_gives_probabilities(column, method, tmp_path):
    table = pl.DataFrame({"x": column, "y": [row % 3 == 0 for row in range(40)]})
    ResponseModel.fit(table, target="y", method=method).save(tmp_path / "model")
    probabilities = ResponseModel.load(tmp_path / "model").predict(table).probability
    assert np.isfinite(probabilities).all()
    assert np.median(probabilities) == pytest.approx(0.35, abs=0.1)
