"""The usual mistakes: IDs, leaks, too few responders."""

import numpy as np
import polars as pl
import pytest

from benchmarks import data
from mailmargin.campaign import FitOptions
from mailmargin.campaign.fit.dataset import prepare
from mailmargin.campaign.models.base import fold_numbers
from mailmargin.campaign.synthetic import synthetic_customers
from mailmargin.campaign.tables import read_table
from mailmargin.support.errors import InputError

CUSTOMERS = synthetic_customers(2000)


def found(table, target="responded", **options):
    return {finding.column: finding.kind for finding in prepare(table, FitOptions(target, **options)).findings}


def test_ids_and_leaks_are_left_out_and_named():
    draw, responded = np.random.default_rng(0), (CUSTOMERS["responded"] == "yes").to_numpy()
    table = CUSTOMERS.with_columns(
        account=draw.permutation(2000) * 3 + 500,
        email=pl.format("person{}@example.org", "customer_id"),
        surname=draw.integers(0, 1500, 2000).astype(str) + "son",
        order_date=np.where(responded & (draw.random(2000) < 0.6), "2024-04-03", ""),
        status=np.where(responded, "buyer", draw.choice(["cold", "warm"], 2000)),
        visited=responded | (draw.random(2000) < 0.1),
        country=pl.lit("UK"),
        blank=pl.lit("NA"),
    )
    expected = dict.fromkeys(["customer_id", "account", "email"], "id") | {"surname": "text"}
    expected |= dict.fromkeys(["amount", "order_date", "status", "visited"], "leak")
    assert found(table) == expected | {"country": "constant", "blank": "constant"}
    assert prepare(table, FitOptions("responded")).schema.names == CUSTOMERS.columns[1:-2]
    assert {"account", "visited"} < set(
        prepare(table, FitOptions("responded", keep=["account", "visited"])).schema.names
    )


@pytest.mark.parametrize(
    "name, expected",
    [
        ("bank", {"duration": "suspicious"}),
        ("hillstrom", {"visit": "leak", "spend": "leak"}),
        ("hillstrom_visit", {"conversion": "leak", "spend": "leak"}),
        ("donors", {"ID": "id", "Donation.Amount": "leak"}),
        ("donors_raw", {"ID": "id", "TARGET_D": "leak", "TARGET_B": "suspicious"}),
        ("charles", {"Seq#": "id", "ID#": "id", "Yes_Florence": "leak", "No_Florence": "leak"}),
        ("tayko", {"sequence_number": "id", "Spending": "leak", "Freq": "suspicious", "Purchase": "suspicious"}),
        ("insurance_offer", {"UNIQUE_ID": "id", "TREATMENT": "constant"}),
        ("coil2000", {}),
        ("adult", {}),
    ],
)
def test_real_tables_need_no_help(name, expected):
    facts = data.table(name)
    assert found(read_table(facts["train"]), facts["target"], positive=facts["positive"]) == expected


@pytest.mark.parametrize("options", [{"id": "Customer_ID"}, {}, {"drop": "customer_id"}], ids=str)
def test_a_customer_stays_in_one_fold(options):
    other_mailing = CUSTOMERS.with_columns(pl.col("responded").shuffle(0))
    table = pl.concat([CUSTOMERS, CUSTOMERS, other_mailing]).drop("amount")
    rows = prepare(table, FitOptions("responded", **options)).rows
    folds = fold_numbers(rows, 5, 0).reshape(3, -1)
    assert (folds == folds[0]).all()
    assert len(set(folds[0])) == 5


def test_rows_without_an_outcome_are_counted():
    table = CUSTOMERS.with_columns(responded=pl.when(pl.int_range(2000) >= 7).then("responded"))
    prepared = prepare(table, FitOptions("RESPONDED"))
    assert len(prepared.rows.truth) == 1993
    assert "Left out 7 rows whose 'responded' is empty." in [finding.message for finding in prepared.findings]


@pytest.mark.parametrize(
    "table, options, message",
    [
        (CUSTOMERS.head(30), {}, r"Too few responders: 'responded' shows \d responders in 30 rows"),
        (CUSTOMERS.filter(responded="no"), {}, "No row of 'responded' is a response"),
        (CUSTOMERS.filter(responded="yes"), {}, "Every row of 'responded' is a response"),
        (CUSTOMERS.head(0), {}, "no rows"),
        (CUSTOMERS, {"drop": "agee"}, "no column 'agee'. Did you mean 'age'"),
        (CUSTOMERS, {"id": "region"}, "4 different responders"),
        (CUSTOMERS, {"amount": "region"}, "'region' shows no money"),
        (CUSTOMERS, {"amount": "responded"}, "is the target"),
        (CUSTOMERS.select("customer_id", "responded"), {}, "No column is left.*'customer_id'"),
        (CUSTOMERS.select("responded"), {}, "No column is left"),
        (CUSTOMERS, {"true_rate": 5}, "between 0 and 1"),
        (CUSTOMERS, {"method": "svm", "features": "pca"}, "--method paper-svm"),
    ],
)
def test_what_cannot_be_fitted_says_why(table, options, message):
    with pytest.raises(InputError, match=message):
        prepare(table, FitOptions("responded", **options))
