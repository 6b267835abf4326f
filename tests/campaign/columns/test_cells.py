from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.campaign.columns.outcome import read_response
from mailmargin.campaign.columns.schema import DATE, FLAG, NUMBER, Reading, read_quantities
from mailmargin.campaign.options import FitOptions
from mailmargin.support.errors import InputError

APRIL_THIRD = (date(2024, 4, 3) - date(1970, 1, 1)).days


def read(cells, kind=NUMBER, **reading):
    return read_quantities(pl.Series(cells), kind, Reading("column", **reading))


def test_numbers_in_their_usual_spellings():
    spellings = {
        "$1,234 ": 1234, "1.234,5": 1234.5, "(12.50)": -12.5, "12 %": 0.12, "-$5": -5, "$-5": -5, " $ -  ": 0,
        "1\u202f234\u00a0567,5": 1234567.5, ".5": 0.5, "1E3": 1000, "12,5 €": 12.5, "1'234.5": 1234.5, "5-": -5,
        "−7": -7, "12,34,567": 1234567, "USD 10": 10, "($1,000.25)": -1000.25, "１２": 12, "0,125": 0.125,
    }  # fmt: skip
    values, unreadable = read(list(spellings))
    assert dict(zip(spellings, values, strict=True)) == spellings
    assert unreadable == 0


def test_the_decimal_mark_decides_only_what_is_ambiguous():
    cells = ["1,234", "1.234", "1.5", "1,5"]
    assert read(cells, decimal=".").values.tolist() == [1234, 1.234, 1.5, 1.5]
    assert read(cells, decimal=",").values.tolist() == [1.234, 1234, 1.5, 1.5]


def test_gaps_are_not_counted_as_unreadable():
    values, unreadable = read(["NA", " ? ", ".", "", None, "#N/A", "NaN", "inf", "None", "seven", "1,2,3"])
    assert np.isnan(values).all()
    assert unreadable == 2


def test_flags_in_any_spelling():
    assert read(["YES", " no", "True", "F", "1", "0.0"], FLAG).values.tolist() == [1, 0, 1, 0, 1, 0]


def test_dates_in_their_usual_spellings():
    cells = [
        "2024-04-03", "3/4/2024", "03.04.24", "Apr 3, 2024", "3rd April 2024", "03APR2024", "2024-04-03T23:59:00Z",
        "3/4/24 1:05 PM", "Wed, 3 Apr 2024", "3-Apr-24", "2024/4/3", "20240403", "45385", "2024-04-03 00:00:00.000",
    ]  # fmt: skip
    assert read(cells, DATE, date_order="dmy").values.tolist() == [APRIL_THIRD] * len(cells)
    assert read(["4/3/2024", "Apr 3 2024"], DATE, date_order="mdy").values.tolist() == [APRIL_THIRD] * 2
    for typed in (date(2024, 4, 3), datetime(2024, 4, 3, 23, 59), 20240403):
        assert read([typed], DATE).values.tolist() == [APRIL_THIRD]
    assert read(["31/02/2024", "soon"], DATE).unreadable == 2


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=20))
def test_any_amount_reads_the_same_in_both_conventions(cents):
    english = [f"{amount / 100:,.2f}" for amount in cents]
    german = [cell.translate(str.maketrans(".,", ",.")) for cell in english]
    expected = [amount / 100 for amount in cents]
    assert read(english).values.tolist() == read(german).values.tolist() == expected


@given(st.lists(st.text("0123456789.,-+eE%$() /:apr\x00İ", max_size=14), min_size=1), st.sampled_from([NUMBER, DATE]))
def test_no_text_fails_or_gives_an_infinity(cells, kind):
    assert not np.isinf(read(cells, kind).values.astype(np.float32)).any()


@pytest.mark.parametrize(
    "cells, positive",
    [
        (["Yes", "NO", " yes "], None),
        ([True, False, True], None),
        ([1.0, 0.0, 1.0], None),
        ([1, -1, 1], None),
        (["TRUE", "false", "1"], "yes"),
        (["1", "", "1"], None),
        (["x", None, "X"], "x"),
        ([">50K.", "<=50K.", " >50k"], ">50K"),
        ([0, 1, 0], "0"),
        ([2, 1, 2], "2"),
        (["Gift", "refused", "pledge"], ["gift", "Pledge"]),
    ],
)
def test_who_responded(cells, positive):
    assert read_response(pl.Series("y", cells), FitOptions("y", positive).positive)[0].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "cells, positive, message",
    [
        (["buyer", "other"], None, "holds 'buyer', 'other'.*--positive"),
        ([1, 2], None, "--positive"),
        (["yes", "no"], "maybe", "No row of 'y' is 'maybe'"),
        (["gift", "no"], ["gift", "plege"], "No row of 'y' is 'plege'"),
        (list(range(50)), None, "50 different values.*--amount"),
        (["", "NA"], None, "is empty"),
    ],
)
def test_an_unclear_response_is_refused(cells, positive, message):
    with pytest.raises(InputError, match=message):
        read_response(pl.Series("y", cells), FitOptions("y", positive).positive)
