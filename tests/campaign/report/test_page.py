import re

import numpy as np
import polars as pl
import pytest
from selectolax.lexbor import LexborHTMLParser

from benchmarks.browser import chromium
from mailmargin.campaign import ResponseModel
from mailmargin.campaign.report.drivers import groups_shown
from mailmargin.campaign.results import Driver, Level
from mailmargin.campaign.synthetic import OUTCOMES, synthetic_customers
from mailmargin.ranking.roc import auc

MARKUP = "<img src=x onerror=alert(1)>"
LONG_NAME = "The Worshipful Company of Shopkeepers and Allied Trades, northern branch"
HEBREW = "תל אביב"


def marked_up(customers):
    return customers.with_columns(
        pl.col("channel").replace({"catalogue": MARKUP, "shop": LONG_NAME, "web": HEBREW})
    ).rename({"orders": "<b>orders</b>"})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, training = tmp_path_factory.mktemp("report"), marked_up(synthetic_customers(2000))
    later = marked_up(synthetic_customers(1500, seed=1, first_id=5000))
    training.write_csv(folder / "training.csv")
    later.write_csv(folder / "later.csv")
    later.drop(OUTCOMES).with_columns(pl.col("age") + 25).write_csv(folder / "prospects.csv")
    later.with_columns(responded=(pl.col("responded") == "yes") & (pl.int_range(1500) % 4 == 0)).write_csv(
        folder / "poor.csv"
    )
    noise = training.with_columns(pl.col("responded").shuffle(seed=2))
    options = {"target": "responded", "id": "customer_id", "drop": ["amount"], "method": "svm"}
    ResponseModel.fit(noise, **options).save(folder / "blind")
    ResponseModel.fit(training, true_rate=0.09, **options).save(folder / "oversampled")
    ResponseModel.fit(training, target="responded", id="customer_id", drop=["amount"]).save(folder / "model")
    return folder


@pytest.fixture
def report(cli, folder, tmp_path):
    def write(table, *options, model="model"):
        cli("campaign", "report", folder / table, "--model", folder / model, "--out", tmp_path / "r.html", *options)
        return tmp_path / "r.html"

    return write


def text(path, selector):
    return " ".join(" ".join(node.text() for node in LexborHTMLParser(path.read_text("utf-8")).css(selector)).split())


def test_training_rows_are_judged_by_their_held_out_scores(report, folder):
    held_out = ResponseModel.load(folder / "model").held_out
    page = report("training.csv").read_text(encoding="utf-8")
    assert f"<td>{auc(held_out.truth, held_out.score):.3f} (" in page
    assert "each held out" in page


@pytest.mark.parametrize("options", [[], ["--budget", 200], ["--top", "5%", "--control", 10]])
def test_the_page_recommends_what_score_writes(report, cli, folder, tmp_path, options):
    (tmp_path / "stop.csv").write_text("customer_id,email\n5001,\n5002,\n,ann@example.org\n")
    options = [*options, "--cost", 2, "--revenue", 30, "--suppress", tmp_path / "stop.csv"]
    page = report("prospects.csv", *options)
    words = ["campaign", "score", folder / "prospects.csv", "--model", folder / "model", "--out", tmp_path / "l.csv"]
    said = cli(*words, *options).output
    listed = pl.read_csv(tmp_path / "l.csv")
    assert text(page, "h1") == f"Mail the best {listed.height} of these 1,500 prospects."
    assert f"Expected profit{listed['expected_profit'].sum():,.0f} " in text(page, ".cards")
    assert text(page, ".lede") in " ".join(said.split())
    warnings = re.findall("^- (.*)", said.partition("Check before you mail")[2], re.MULTILINE)
    assert len(warnings) == 2
    assert all(warning in text(page, "aside") for warning in warnings)
    assert "has no column 'responded'" in text(page, ".basis")
    assert text(page, ".past h2") == "Past evidence: the training rows"
    assert "cut" not in text(page, ".past")


def test_a_later_mailing_is_taken_at_face_value(report):
    prices = ["--cost", 2, "--revenue", 25]
    page = report("poor.csv", *prices, model="oversampled")
    assert text(page, "h1") == "Do not mail this list."
    assert "estimated loss" in text(page, ".lede")
    assert "restored" not in text(page, ".basis")
    assert "restored" in text(report("poor.csv", *prices, "--true-rate", "9%", model="oversampled"), ".basis")
    assert "restored" in text(report("training.csv", model="oversampled"), ".basis")


def test_a_model_no_better_than_chance_gets_no_cut_drivers_or_profit(report, cli, folder, tmp_path):
    prices = ["--cost", 2, "--revenue", 18]
    page = report("prospects.csv", *prices, model="blind")
    assert text(page, "h1") == "Do not choose customers with this model."
    assert text(page, ".drivers, figure.profit") == ""
    assert "profit" not in text(page, ".cards")
    words = ["campaign", "score", folder / "prospects.csv", "--model", folder / "blind", "--out", tmp_path / "l.csv"]
    said = cli(*words, *prices).output
    assert "Do not choose" in said
    assert "a profit of" not in said
    listed = pl.read_csv(tmp_path / "l.csv")
    assert (listed.height, "expected_profit" in listed) == (1500, False)


def test_small_groups_that_respond_best_are_shown():
    rates = np.random.default_rng(0).uniform(0.15, 0.21, 40)
    levels = [Level(f"state {number}", 300 - number, rate, 0) for number, rate in enumerate(rates)]
    levels += [Level("Vermont", 40, 0.6, 0), Level("Wyoming", 35, 0.54, 0)]
    shown = groups_shown(Driver("state", 1, levels))
    assert [level.label for level in shown[:2]] == ["Vermont", "Wyoming"]
    assert (len(shown), sum(level.rows for level in shown)) == (13, sum(level.rows for level in levels))


def test_a_pdf_is_refused(cli, folder, tmp_path):
    words = ["campaign", "report", folder / "later.csv", "--model", folder / "model", "--out", tmp_path / "r.pdf"]
    assert "print the page" in cli(*words, status=1).output


# The elements that stick out of their card or the page, and the height of the smallest text in a chart.
MEASURE = """() => {
    const sticksOut = element => {
        const range = document.createRange();
        range.selectNodeContents(element);
        const limit = (element.closest(".cards div") || document.body).getBoundingClientRect().right;
        return range.getBoundingClientRect().right > limit;
    };
    const scale = matrix => Math.hypot(matrix.a, matrix.b);
    const height = text => parseFloat(getComputedStyle(text).fontSize) * scale(text.getScreenCTM());
    return [
        [...document.querySelectorAll("dd, td, th, h1, p")].filter(sticksOut).map(element => element.innerText),
        Math.min(...[...document.querySelectorAll("svg text")].map(height)),
    ];
}"""


def test_the_page_is_self_contained_keeps_text_as_text_and_fits_phones_and_paper(report):
    path = report("later.csv", "--cost", 2e6, "--revenue", 3e7)
    with chromium() as browser:
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert page.inner_text("h1").startswith("Mail the best")
        assert page.locator("figure svg").count() == 5
        assert page.locator("img, script").count() == 0
        assert {MARKUP, LONG_NAME, HEBREW, "<b>orders</b>"} <= set(page.locator(".drivers bdi").all_inner_texts())
        for media, width in (("screen", 390), ("print", 688)):  # A4 within its margins.
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            sticking_out, smallest_text = page.evaluate(MEASURE)
            assert sticking_out == []
            assert smallest_text >= 10
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 4
    assert requests == [path.as_uri()]
