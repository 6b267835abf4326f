"""Cells as one country or one program writes them."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from babel.dates import format_date

from mailmargin.campaign import ResponseModel
from mailmargin.campaign.columns.outcome import read_response
from mailmargin.campaign.columns.schema import DATE, Reading, read_quantities
from mailmargin.campaign.synthetic import synthetic_customers

DAYS = [date(2023, month, 2 * month) for month in range(1, 13)]


def days(cells):
    return read_quantities(pl.Series(cells), DATE, Reading("day")).values.tolist()


@pytest.mark.parametrize("language", ["de", "fr", "es", "it", "pt", "nl", "sv", "fi", "pl", "en"])
@pytest.mark.parametrize("pattern", ["d. MMM y", "dd-MMM-yy", "d MMMM y", "d 'de' MMMM 'de' y"])
def test_months_in_other_languages(language, pattern):
    assert days([format_date(day, pattern, language) for day in DAYS]) == days([str(day) for day in DAYS])


def test_windows_german_and_a_time_of_day():
    assert days(["3. Mrz 2024", "1er août 2024", "3. Okt 2024 14:05"]) == days(
        ["2024-03-03", "2024-08-01", "2024-10-03"]
    )


@pytest.mark.parametrize("positive", [(), ("-1",)])
def test_a_response_from_access(positive):
    assert read_response(pl.Series("y", [-1, 0, -1]), positive)[0].tolist() == [1, 0, 1]


def test_flags_from_access_and_zip_plus_four_change_no_score():
    draw = np.random.default_rng(0)
    customers = synthetic_customers(800).select("responded", "club_member")
    shift = 2 * (customers["responded"] == "yes").to_numpy() * (draw.random(800) < 0.5)
    clean = customers.with_columns(zip=pl.Series([f"0249{place}" for place in draw.integers(0, 4, 800) + shift]))
    exported = clean.with_columns(
        pl.col("club_member").replace({"yes": "-1", "no": "0"}),
        pl.col("zip") + pl.Series([f"-{house:04d}" for house in range(800)]),
    )
    models = [ResponseModel.fit(frame, target="responded", method="svm") for frame in (clean, exported)]
    scores = [model.predict(frame).score for model in models for frame in (clean, exported)]
    assert models[1].columns == ["club_member", "zip"]
    assert len(set(scores[0])) > 6
    assert all(np.array_equal(scores[0], other) for other in scores)
