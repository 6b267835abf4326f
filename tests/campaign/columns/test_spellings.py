"""The same customers, spelt differently, give the same model and the same scores."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from mailmargin.campaign import FitOptions, ResponseModel
from mailmargin.campaign.fit.dataset import prepare
from mailmargin.campaign.synthetic import synthetic_customers
from mailmargin.support.errors import InputError


def customers(rows=600, seed=0):
    draw = np.random.default_rng(seed)
    return (
        synthetic_customers(rows, seed)
        .drop("amount")
        .with_columns(
            joined=pl.Series([date(2015, 1, 1) + timedelta(int(days)) for days in draw.integers(0, 3000, rows)]),
            balance=draw.normal(900, 2000, rows).round(2),
            discount=draw.integers(0, 40, rows) / 100,
            postcode=draw.choice([2494, 1002, 10001, 94110], rows),
        )
    )


def respelt(frame, gap, **spellings):
    def spell(column):
        return [gap if cell is None else spellings.get(column.name, str)(cell) for cell in column]

    return pl.DataFrame({column.name: spell(column) for column in frame})


def german(number, pattern):
    return format(number, pattern).translate(str.maketrans(".,", ",."))


SPELLINGS = {
    "plain text": lambda frame: respelt(frame, ""),
    "american": lambda frame: respelt(
        frame,
        "NA",
        income=lambda income: f"${income:,} ",
        balance=lambda balance: f"${balance:,.2f}" if balance >= 0 else f"(${-balance:,.2f})",
        discount=lambda share: f"{share:.0%}",
        joined=lambda day: f"{day.month}/{day.day}/{day.year}",
        postcode=lambda code: f"{code:05d}",
        club_member=lambda member: str(member == "yes").upper(),
        responded=lambda answer: answer[0].upper(),
        channel=lambda channel: f" {channel.title()}",
    ),
    "german": lambda frame: respelt(
        frame,
        "?",
        income=lambda income: german(income, ","),
        balance=lambda balance: german(balance, ",.2f") + " €",
        discount=lambda share: german(share, ""),
        joined=lambda day: day.strftime("%d.%m.%y"),
        club_member={"yes": "Ja", "no": "Nein"}.get,
        region=str.upper,
    ),
    "pandas": lambda frame: frame.with_columns(
        pl.col("club_member", "responded") == "yes", pl.col("region").cast(pl.Categorical), pl.col("postcode") * 1.0
    ).to_pandas(),
}


@pytest.fixture(scope="module")
def clean():
    return ResponseModel.fit(customers(), target="responded", method="svm")


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_the_same_model_and_scores(clean, spell):
    prospects = customers(100, seed=1)
    model, expected = ResponseModel.fit(spell(customers()), target="responded", method="svm"), clean.predict(prospects)
    np.testing.assert_array_equal(model.held_out.score, clean.held_out.score)
    for scorer, table in ((model, prospects), (model, spell(prospects)), (clean, spell(prospects))):
        prediction = scorer.predict(table)
        np.testing.assert_array_equal(prediction.score, expected.score)
        assert not prediction.unreadable


def test_a_row_alone_is_read_as_in_its_table():
    model = ResponseModel.fit(SPELLINGS["german"](customers()), target="responded", method="svm")
    prospects = SPELLINGS["german"](customers(15, seed=1))
    alone = [model.score(prospects[row], as_of="2023-04-01")["score"][0] for row in range(15)]
    assert alone == model.score(prospects, as_of="2023-04-01").sort("row")["score"].to_list()


def test_columns_may_be_reordered_renamed_in_case_or_extra(clean):
    prospects = customers(50, seed=1)
    other = prospects.select(*reversed(prospects.columns), extra=1).rename(lambda name: name.upper().replace("_", " "))
    np.testing.assert_array_equal(clean.predict(other).score, clean.predict(prospects).score)


def test_missing_and_misaligned_columns_are_named(clean):
    with pytest.raises(InputError, match="lacks 'age', 'joined'"):
        clean.score(customers().drop("age", "joined"))
    with pytest.raises(InputError, match=r"'age' held numbers.*'"):
        clean.score(customers().with_columns(age="region"))


def test_new_categories_and_stray_words_are_scored_and_counted(clean):
    prospects = respelt(customers(3), "").with_columns(region=pl.lit("offshore"), age=pl.Series(["40", "old", "?"]))
    prediction = clean.predict(prospects)
    assert np.isfinite(prediction.score).all()
    assert prediction.unreadable == {"age": 1}


def test_percentages_match_plain_numbers_on_either_scale():
    def spelt(seed, suffix):
        return respelt(customers(seed=seed), "", discount=lambda share: f"{100 * share:.0f}{suffix}")

    for trained, scored in (("%", ""), ("", "%")):
        model = ResponseModel.fit(spelt(0, trained), target="responded", method="svm")
        np.testing.assert_allclose(model.predict(spelt(1, scored)).score, model.predict(spelt(1, trained)).score, 1e-5)


def test_an_ambiguous_date_names_the_option_that_settles_it(clean):
    monthly = customers().with_columns(pl.col("joined").dt.month_start())
    spelt = respelt(monthly, "", joined=lambda day: day.strftime("%m/%d/%Y"))
    for action in (lambda: prepare(spelt, FitOptions("responded")), lambda: clean.score(spelt)):
        with pytest.raises(InputError, match=r"'joined'.*--date-order dmy.*--date-order mdy"):
            action()
    assert clean.score(spelt, date_order="mdy")["score"].equals(clean.score(monthly)["score"])


def test_an_ambiguous_point_names_the_option_that_settles_it(clean):
    whole = customers().drop("balance", "discount")
    spelt = respelt(whole, "", income=lambda income: german(income, ","))
    with pytest.raises(InputError, match=r"'income'.*--decimal"):
        prepare(spelt, FitOptions("responded"))
    settled, expected = prepare(spelt, FitOptions("responded", decimal=",")), prepare(whole, FitOptions("responded"))
    np.testing.assert_array_equal(settled.rows.values, expected.rows.values)
    # A column that had no fractions settles it for a later table.
    later, _ = expected.labelled(spelt)
    np.testing.assert_array_equal(later.values, expected.rows.values)


def test_codes_are_categories_and_counts_are_not():
    table = respelt(customers(), "", postcode=lambda code: f"{code:05d}").rename({"postcode": "area"})
    data = prepare(table, FitOptions("responded", categorical="ORDERS"))
    kinds = {column.name: column.kind for column in data.schema.columns}
    assert [kinds[name] for name in ("area", "orders", "age", "joined", "club_member")] == [
        *("category", "category", "number", "date", "flag")
    ]


def test_letter_codes_are_not_flags_and_thousands_of_postcodes_are_numbers():
    draw = np.random.default_rng(0)
    postcodes = draw.integers(1000, 1400, 600) * 20
    table = customers().with_columns(status=draw.choice(["N", "F", "T"], 600), postcode=postcodes)
    padded = prepare(table.with_columns(pl.col("postcode").cast(pl.String).str.zfill(6)), FitOptions("responded"))
    assert [column.kind for column in padded.schema.columns[-2:]] == ["number", "category"]
    np.testing.assert_array_equal(padded.rows.values[:, -2], postcodes)
