import json

import numpy as np
import polars as pl
import pytest
from selectolax.lexbor import LexborHTMLParser

from benchmarks.browser import chromium
from benchmarks.data import data_path
from mailmargin.campaign import ResponseModel
from mailmargin.campaign.profit import Prices
from mailmargin.campaign.review import join_mailing, review_mailing
from mailmargin.campaign.tables import read_table
from mailmargin.support.errors import InputError

LIST = pl.DataFrame({"id": [f"{number:04d}" for number in range(1200)]}).with_columns(
    age=20 + pl.int_range(1200) % 47, probability=0.1, rank=1 + pl.int_range(1200), decile=1 + pl.int_range(1200) // 600
)
CONTROL = LIST.gather_every(6)
MAILED = LIST.join(CONTROL, on="id", how="anti")
# 150 of the 1,000 who were mailed respond, and 10 of the 200 who were not.
RESPONSES = pl.concat([MAILED.head(150), CONTROL.head(10)]).select(pl.col("id").cast(pl.Int64), amount=40.0)


@pytest.fixture
def results(cli, tmp_path):
    def run(*words, mailed=MAILED, control=CONTROL, responses=RESPONSES):
        for name, table in {"mailed": mailed, "control": control, "responses": responses}.items():
            if table is not None:
                table.write_csv(tmp_path / f"{name}.csv")
                words += (f"--{name}", tmp_path / f"{name}.csv")
        return cli("campaign", "results", "--id", "id", *words).stdout

    return run


@pytest.mark.parametrize("money", [("--revenue", 40), ("--amount", "amount")])
def test_the_figures_by_hand(results, money):
    found = json.loads(results("--cost", 2, *money, "--format", "json"))
    assert found["extra_responses"]["value"] == pytest.approx(100)
    assert found["profit"]["value"] == pytest.approx(150 * 40 - 2000)
    assert found["extra_profit"]["value"] == pytest.approx(100 * 40 - 2000)
    assert found["extra_profit"]["low"] == pytest.approx(40 * found["extra_responses"]["low"] - 2000)
    assert found["forecast"]["responses"] == pytest.approx(100)
    assert [(own["mailed"], own["responders"], own["control"]) for own in found["deciles"]] == [
        (500, 150, 100),
        (500, 0, 100),
    ]
    assert not found["warnings"]


def test_a_margin_and_a_cost_per_order_come_off(results):
    found = json.loads(
        results("--cost", 2, "--amount", "amount", "--margin", "50%", "--order-cost", 5, "--format", "json")
    )
    assert found["extra_profit"]["value"] == pytest.approx(100 * 15 - 2000)


def test_without_a_control_the_cause_is_unknown(results):
    assert "cause is unknown" in results("--cost", 2, "--revenue", 40, control=None)
    found = json.loads(results("--cost", 2, "--revenue", 40, "--format", "json", control=None))
    assert (found["extra_profit"], found["cause_known"], found["unmatched_responses"]) == (None, False, 10)


def test_revenue_needs_no_cost(results):
    found = json.loads(results("--revenue", 40, "--format", "json"))
    assert (found["extra_revenue"]["value"], found["extra_profit"]) == (pytest.approx(4000), None)


def test_ids_are_no_amounts():
    with pytest.raises(InputError, match="cannot also be the --amount"):
        join_mailing(MAILED, CONTROL, RESPONSES, "id", "ID")


def test_those_who_were_removed_are_no_control_group():
    with pytest.raises(InputError, match="not a random group"):
        join_mailing(MAILED, CONTROL.with_columns(removed_because=pl.lit("On a list")), RESPONSES, "id")


def test_every_odd_line_is_accounted_for():
    odd = pl.DataFrame({"id": [1, 777_777, None, 1199], "amount": [10.0, 99.0, 1.0, -5.0]})
    twice = pl.concat([MAILED, MAILED.head(5)])
    mailing = join_mailing(twice, pl.concat([CONTROL, MAILED.tail(3)]), pl.concat([RESPONSES, odd]), "id", "amount")
    review = review_mailing(mailing, Prices(2))
    overall = review.overall
    assert (overall.mailed, overall.pieces, overall.control, overall.responders) == (1000, 1005, 200, 150)
    assert overall.profit.value == pytest.approx(6010 - 2010)
    assert (review.unmatched_responses, review.unmatched_amount) == (2, 100)
    assert len(review.notes) == 4


def test_a_bare_list_of_responders_keeps_its_first_line():
    bare = pl.DataFrame({"0001": ["0002", "0003"]})
    assert review_mailing(join_mailing(MAILED, CONTROL, bare, "id")).overall.responders == 3


def test_a_control_from_below_the_cut_is_not_random(results):
    assert "does not look random: it ranks lower" in results(mailed=LIST.head(1000), control=LIST.tail(200))


def test_the_page_and_the_next_table(results, tmp_path):
    output = results(
        "--cost", 2, "--amount", "amount", "--out", tmp_path / "r.html", "--next-table", tmp_path / "n.csv"
    )
    page = LexborHTMLParser((tmp_path / "r.html").read_text())
    assert page.css_first("h1").text() == output.splitlines()[0] == "The mailing added a profit of about 2,000."
    assert page.css("svg") and not page.css("script")
    assert "--target responded --amount spent --treated mailed" in output
    model = ResponseModel.fit(read_table(tmp_path / "n.csv"), "responded", id="id", amount="spent", treated="mailed")
    assert model.columns == ["age"]
    assert (model.held_out.arms.mailed.sum(), model.held_out.amount.sum()) == (1000, 6400)


def test_the_page_fits_a_phone(results, tmp_path):
    results("--cost", 20, "--revenue", 4000, "--out", tmp_path / "r.html")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto((tmp_path / "r.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        lines = "th => { const text = new Range(); text.selectNodeContents(th); return text.getClientRects().length; }"
        assert page.locator(".outcome thead th").last.evaluate(lines) == 1


@pytest.mark.parametrize(
    "control, responses, prices, message",
    [
        (MAILED, RESPONSES, None, "Everyone in the control file"),
        (CONTROL, RESPONSES.with_columns(pl.col("id") + 5000), None, "No response has"),
        (CONTROL.drop("id"), RESPONSES, None, "In the control file"),
        (CONTROL, RESPONSES, Prices(2), "either --revenue or --amount"),
    ],
)
def test_what_cannot_be_measured_says_why(control, responses, prices, message):
    with pytest.raises(InputError, match=message):
        review_mailing(join_mailing(MAILED, control, responses, "id"), prices)


def test_hillstroms_womens_email_lost_money():
    table = read_table(data_path("data/experiments/hillstrom.csv.gz")).with_row_index("id")
    groups = [table.filter(segment=arm) for arm in ("Womens E-Mail", "No E-Mail")]
    overall = review_mailing(join_mailing(*groups, table.filter(conversion="1"), "id", "spend"), Prices(0.6)).overall
    assert np.round(1000 * np.array([overall.profit.value, overall.extra_profit.value]) / overall.mailed).tolist() == [
        477,
        -176,
    ]
