from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.bench_orders import cases, ours
from benchmarks.orders_by_hand import by_hand
from mailmargin.campaign.orders import PrepareOptions, prepare_customers
from mailmargin.campaign.orders.numbering import Numbering
from mailmargin.campaign.synthetic import synthetic_orders
from mailmargin.campaign.tables import read_table
from mailmargin.support.errors import InputError

LOG = synthetic_orders(600)
AS_OF = date(2024, 3, 1)


def prepare(log=LOG, customers=None, mailed=None, responders=None, like=None, **options):
    asked = PrepareOptions(**{"id": "customer_id", "date": "date", "as_of": AS_OF, "amount": "amount"} | options)
    return prepare_customers(log, asked, customers, mailed, responders, like)


def test_one_customer_by_hand():
    lines = [
        ("A", "2023-03-10", "1", "Web", 30),
        ("A", "2023-03-10", "1", "web ", 20),
        ("A", "2023-03-10", "1", "web", -10),  # A discount.
        ("A", "2023-03-12", "1", "web", 10),  # Shipped later.
        ("A", "2023-11-02", "2", "shop", 100),
        ("A", "2023-11-20", "2", "shop", -40),  # A return.
        ("A", "2024-02-10", "3", "shop", 25),
        ("A", "2024-02-10", "4", "shop", 15),
        ("A", "2024-03-01", "5", "web", 7),
        ("A", "2024-03-30", "6", "web", 8),
        ("A", "2024-03-31", "7", "web", 999),
        (None, "2024-01-05", "8", "web", 12),
        ("B", "soon", "9", "web", 1),
    ]
    log = pl.DataFrame(lines, ["customer_id", "date", "Order No", "channel", "amount"], orient="row")
    prepared = prepare(log, window=30)
    expected = {
        "days_since_last_order": 20,
        "days_since_first_order": 357,
        "orders": 4,
        "orders_last_30_days": 2,
        "orders_trend": 1,
        "orders_same_season": 1,
        "days_between_orders": 168.5,
        "order_irregularity": pytest.approx(68.5 / 168.5, abs=1e-4),
        "total_spent": 150,
        "average_order": 47.5,
        "last_order_value": 25,
        "spent_same_season": 50,
        "spent_trend": -60,
        "returns": 1,
        "returned_value": 40,
        "share_channel_web": 0.3,
        "different_channel": 2,
        "responded": 1,
        "spent": 15,
    }
    assert prepared.frame().select(*expected).to_dicts() == [expected]
    assert "Left out 1 line with no customer in 'customer_id', worth 12.00." in prepared.notes
    assert "Left out 1 line with no readable date in 'date'." in prepared.notes


def test_the_columns_agree_with_pandas_for_busy_customers_in_any_order():
    log = LOG.drop("order_id").with_columns(pl.col("customer_id").str.tail(1)).sample(fraction=1, shuffle=True, seed=0)
    for own in (log, LOG.drop("order_id")):
        table = prepare(own).frame().sort("customer_id")
        theirs = by_hand(own.to_pandas(), pd.Timestamp(AS_OF))
        pairs = {"days_since_last_order": "recency", "orders": "orders", "total_spent": "spent"}
        pairs |= {"days_between_orders": "mean_gap", "spent_half_life_90": "spent_90", "largest_order": "largest"}
        for name, their_name in pairs.items():
            np.testing.assert_allclose(table[name], theirs[their_name], atol=0.006)


@pytest.mark.parametrize("seed", range(5))
def test_nothing_on_or_after_the_date_changes_a_feature(seed):
    draw = np.random.default_rng(seed)
    as_of = AS_OF - timedelta(int(draw.integers(0, 700)))
    past = LOG.filter(pl.col("date") < as_of)
    future = LOG.sample(3000, with_replacement=True, seed=seed).with_columns(
        customer_id=pl.when(draw.random(3000) < 0.8).then("0" + pl.col("customer_id")).otherwise(pl.lit("new")),
        date=np.datetime64(as_of) + draw.integers(0, 3, 3000) ** 5,
        channel=pl.lit("app"),
        amount=draw.normal(0, 500, 3000),
    )
    with_future = prepare(pl.concat([future, past]), as_of=as_of, window=30).frame()
    assert_frame_equal(with_future.drop("responded", "spent"), prepare(past, as_of=as_of).frame())


def test_next_season_has_this_seasons_columns():
    changed = pl.when(pl.col("date") < AS_OF).then("product").otherwise(pl.lit("sheds"))
    later_lines = LOG.filter(pl.col("date") >= AS_OF).with_columns(product=changed)
    log = pl.concat([LOG.filter(pl.col("date") < AS_OF), *[later_lines] * 60])
    spring = prepare(log).frame().columns
    assert set(prepare(log, as_of="2025-01-01").frame().columns) == {*spring, "share_product_sheds"}
    assert prepare(later_lines, as_of="2025-01-01", like=spring).frame().columns == spring


def test_responders_are_joined_to_who_was_mailed():
    mailed = pl.DataFrame({"Customer ID": [3, 1, 2, 2, 9999]})
    customers = pl.DataFrame({"customer_id": ["00001", "00003"], "town": ["Leeds", "York"], "orders": [7, 8]})
    responders = pl.DataFrame({"customer_id": ["1", "1", "9999", "77"], "amount": ["$5.00", "6.50", "2", "3"]})
    prepared = prepare(customers=customers, mailed=mailed, responders=responders, as_of="2025-01-01")
    assert prepared.frame().select("customer_id", "town", "customer_orders", "responded", "spent").rows() == [
        (3, "York", 8, 0, 0),
        (1, "Leeds", 7, 1, 11.5),
        (2, None, None, 0, 0),
        (9999, None, None, 1, 2),
    ]
    assert prepared.frame()["orders"].to_list()[-1] == 0
    assert "Left out 1 of 4 responses, worth 3.00, that match none of the customers." in prepared.notes


def test_a_customer_table_adds_those_who_never_ordered():
    table = prepare(customers=pl.DataFrame({"customer_id": ["stranger"], "town": ["Leeds"]}), window=90).frame()
    assert table.height == prepare().rows + 1
    assert table.select("town", "orders", "days_since_last_order", "responded").row(-1) == ("Leeds", 0, None, 0)


@pytest.mark.parametrize("pattern, decimal", [("%Y-%m-%dT09:30:00", "."), ("%m/%d/%Y 9:30 AM", "."), ("%d.%m.%y", ",")])
def test_the_command_reads_a_log_as_it_was_saved(cli, tmp_path, pattern, decimal):
    saved = LOG.with_columns(pl.col("date").dt.strftime(pattern))
    saved.write_csv(tmp_path / "log.csv", separator=";", decimal_comma=decimal == ",")
    words = ["--id", "CUSTOMER_ID", "--date", "date", "--amount", "amount", "--as-of", AS_OF, "--window", 90]
    output = cli("campaign", "prepare", tmp_path / "log.csv", *words, "--out", tmp_path / "out.parquet").output
    assert_frame_equal(read_table(tmp_path / "out.parquet"), prepare(window=90).frame())
    assert "the same 'order_id' count as one order" in output


@pytest.mark.parametrize(
    "options, message",
    [
        ({"as_of": "2024-12-01", "window": 120}, r"orders stop on 2024-12-3\d.*--window 3\d"),
        ({"as_of": "2025-06-01", "window": 30}, "no line from 2025-06-01 on"),
        ({"as_of": "2019-01-01"}, "no line before 2019-01-01"),
        ({"as_of": "spring"}, "takes a date"),
        ({"date": "channel"}, "too few dates"),
        ({"amount": "product"}, "not amounts"),
        ({"amount": "date"}, "a column of its own"),
        ({"window": 30, "responders": LOG}, "Give one of them"),
        ({"responders": pl.DataFrame({"customer_id": ["x"]})}, "No response has"),
        ({"mailed": pl.DataFrame({"customer_id": ["x"]})}, "Nobody on the list"),
        ({"customers": pl.DataFrame({"name": ["x"]})}, "In the customer table"),
    ],
)
def test_what_would_mislead_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        prepare(**options)


def test_cells_keep_their_numbers_across_batches():
    cells = pl.Series(np.random.default_rng(0).integers(0, 5000, 20_000)).cast(pl.String).replace("7", None)
    numbering = Numbering()
    numbers = np.concatenate([numbering.number(cells[start : start + 300]) for start in range(0, 20_000, 300)])
    assert numbering.distinct().to_list() == cells.unique(maintain_order=True).to_list()
    assert numbering.distinct().gather(numbers).to_list() == cells.to_list()


def test_a_real_log_is_ranked_better_than_by_rfm_quintiles():
    assert ours(next(cases())) > 0.834
