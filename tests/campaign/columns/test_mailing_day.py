"""Dates are days before the mailing, so the calendar alone never moves a score."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from mailmargin.campaign import FitOptions, ResponseModel
from mailmargin.campaign.fit.dataset import prepare
from mailmargin.support.errors import InputError

MAILED = date(2024, 3, 1)


def customers(rows, seed, mailed=MAILED):
    draw = np.random.default_rng(seed)
    idle = np.append(1, draw.integers(1, 500, rows - 1))
    return pl.DataFrame(
        {
            "last_order": [str(mailed - timedelta(int(days))) for days in idle],
            "born": [str(mailed - timedelta(int(days))) for days in draw.integers(7000, 30_000, rows)],
            "responded": draw.random(rows) < 0.5 * np.exp(-idle / 150),
        }
    )


def fit(table, **options):
    return ResponseModel.fit(table, target="responded", method="svm", **options)


@pytest.fixture(scope="module")
def model():
    return fit(customers(2000, 0), as_of=MAILED)


@pytest.mark.parametrize("days_on", [60, 182, 3000])
def test_the_same_people_get_the_same_scores_later(model, days_on):
    later = MAILED + timedelta(days_on)
    expected = model.score(customers(1000, 1), as_of=MAILED)["score"].to_list()
    assert model.score(customers(1000, 1, later), as_of=later)["score"].to_list() == expected
    assert model.score(customers(1000, 1, later))["score"].to_list() == expected
    assert model.score(customers(1000, 1), as_of=later)["score"].mean() < np.mean(expected)


def test_the_assumed_day_is_said_and_ignores_a_typing_error(caplog):
    table = customers(2000, 0)
    table[5, "last_order"], table[6, "last_order"] = "2042-01-01", "9999-12-31"
    assumed = fit(table)
    assert any("mailing on 2024-03-01, assumed" in finding.message for finding in assumed.findings)
    assert any("2 dates of 'last_order' fall after" in finding.message for finding in assumed.findings)
    assert assumed.judge(table).trained_rows == 2000
    assumed.score(customers(1000, 1, date(2025, 1, 1)))
    assert "mailing on 2025-01-01, assumed from the latest 'last_order'" in caplog.text


def test_the_day_is_worked_out_from_every_batch(model):
    table = customers(1000, 1).sort("last_order")
    spelling = model.spelling(table.head(100), whole=table.iter_slices(100))
    assert "mailing on 2024-03-01" in model.assumptions(spelling)[0]
    assert "rough guide" in model.assumptions(model.spelling(table.head(5)))[0]


def test_a_date_that_leaks_does_not_set_the_day():
    table = customers(2000, 0).with_columns(ordered=pl.when("responded").then(pl.lit("2024-04-20")))
    assert "mailing on 2024-03-01" in prepare(table, FitOptions("responded")).findings[-1].message


def test_a_column_gives_each_row_its_own_mailing(model, tmp_path):
    autumn = date(2024, 10, 20)
    halves = [customers(2000, 0, day).with_columns(sent=pl.lit(day.strftime("%d/%m/%Y"))) for day in (MAILED, autumn)]
    table = pl.concat([halves[0].head(1000), halves[1].tail(1000)])
    fit(table, as_of="SENT").save(tmp_path / "model")
    stacked = ResponseModel.load(tmp_path / "model")
    assert stacked.columns == ["last_order", "born"]
    np.testing.assert_array_equal(stacked.held_out.score, model.held_out.score)
    np.testing.assert_array_equal(stacked.predict(table).score, model.predict(customers(2000, 0)).score)
    assert stacked.drivers[0].levels[0].label.endswith(" or fewer days before")


@pytest.mark.parametrize(
    "as_of, message",
    [
        ("spring", "is neither"),
        ("45000", "is neither"),
        ("responded", "holds no dates"),
        ("01/02/2024", "--date-order"),
    ],
)
def test_an_unclear_day_is_refused(model, as_of, message):
    with pytest.raises(InputError, match=message):
        model.score(customers(50, 1), as_of=as_of)
