import polars as pl
import pytest

from benchmarks.browser import chromium
from mailmargin.campaign import ResponseModel
from mailmargin.campaign.synthetic import OUTCOMES, synthetic_customers
from mailmargin.ranking.roc import auc

MARKUP = "<img src=x onerror=alert(1)>"


def marked_up(customers):
    return customers.with_columns(pl.col("channel").replace("catalogue", MARKUP)).rename({"orders": "<b>orders</b>"})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, training = tmp_path_factory.mktemp("report"), marked_up(synthetic_customers(2000))
    later = marked_up(synthetic_customers(1500, seed=1, first_id=5000))
    training.write_csv(folder / "training.csv")
    later.write_csv(folder / "later.csv")
    later.drop(OUTCOMES).with_columns(pl.col("age") + 25).write_csv(folder / "prospects.csv")
    ResponseModel.fit(training, target="responded", id="customer_id", drop=["amount"]).save(folder / "model")
    return folder


@pytest.fixture
def report(cli, folder, tmp_path):
    def write(table, *options):
        cli("campaign", "report", folder / table, "--model", folder / "model", "--out", tmp_path / "r.html", *options)
        return tmp_path / "r.html"

    return write


def test_training_rows_are_judged_by_their_held_out_scores(report, folder):
    held_out = ResponseModel.load(folder / "model").held_out
    page = report("training.csv").read_text(encoding="utf-8")
    assert f"<td>{auc(held_out.truth, held_out.score):.3f} (" in page
    assert "each held out" in page


def test_prospects_get_a_count_and_their_drift(report):
    page = report("prospects.csv", "--cost", 2, "--revenue", 30).read_text(encoding="utf-8")
    assert "of these 1,500 prospects" in page
    assert "age" in page.partition("Check before you mail")[2].partition("</aside>")[0]


def test_the_page_is_self_contained_and_keeps_text_as_text(report):
    path = report("later.csv", "--cost", 2, "--revenue", 30)
    with chromium() as browser:
        page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert page.inner_text("h1").startswith("Mail the best")
        assert page.locator("figure svg").count() == 5
        assert page.locator("img, script").count() == 0
        assert MARKUP in page.inner_text(".drivers")
        assert "<b>orders</b>" in page.inner_text(".drivers")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert requests == [path.as_uri()]
