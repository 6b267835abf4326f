import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.campaign.columns.identity import id_keys, match_ids, refuse_rounded
from mailmargin.support.errors import InputError


def keys(ids):
    return id_keys(pl.Series(ids)).to_list()


def test_an_id_is_the_same_however_it_was_saved():
    saved = ["1001", "0001001", " 1001 ", "'1001", '="01001"', "1001.0", "1001.00", "1001,00", "１００１", "\u200b1001"]
    assert set(keys(saved)) == set(keys([1001])) == set(keys([1001.0])) == {"1001"}
    assert keys(["1e+05", "Ann@Example.org"]) == ["100000", "ann@example.org"]


def test_different_people_keep_different_keys():
    ids = ["aB1", "Ab1", "1-23", "12-3", "1.1", "1.10", "1,000", "1", "12E45"]
    assert keys(ids) == ids


def test_a_gap_is_nobody():
    assert keys(["", " ", "NULL", "n/a", None]) == [None] * 5


@given(st.lists(st.text("01a-+. '", max_size=5), min_size=1))
def test_a_key_does_not_depend_on_the_other_rows(ids):
    assert keys(ids) == [keys([cell])[0] for cell in ids]


def test_case_counts_only_where_it_tells_people_apart():
    ours = pl.Series(["aB1", "Ab1", "xY2", "1001", "Qq3", "qQ3", None])
    theirs = pl.Series(["aB1", "XY2", "1,001.00", "QQ3", "nobody", None])
    assert match_ids(ours, theirs).rows() == [(0, 0), (2, 1), (3, 2), (4, 3), (5, 3)]


@pytest.mark.parametrize("ids", [["6.011E+15"], ["1,23457E+11"], [f"60110000123456{last}0" for last in range(6)]])
def test_rounded_ids_are_refused(ids):
    with pytest.raises(InputError, match="Excel has rounded the long IDs in 'card'"):
        refuse_rounded(pl.Series("card", ["17", *ids]), "cards.csv")


def test_long_ids_may_end_in_zero():
    refuse_rounded(pl.Series([f"60110000123456{last:02d}" for last in range(100)]), "cards.csv")
    refuse_rounded(pl.Series(["6011000012345670", "1e+05", "+44 20 7946 0000"]), "cards.csv")
