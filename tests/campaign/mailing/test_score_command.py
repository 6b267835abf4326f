import polars as pl
import pytest
from polars.testing import assert_frame_equal

from mailmargin.campaign import ResponseModel
from mailmargin.campaign.synthetic import OUTCOMES, synthetic_customers
from mailmargin.campaign.tables import delimited, read_table, source

PROSPECTS = synthetic_customers(600, seed=1).drop(OUTCOMES)


@pytest.fixture
def score(cli, tmp_path, model_path, monkeypatch):
    """Runs `campaign score` in batches of about 100 rows, so that every test crosses their borders."""
    monkeypatch.setattr(source, "BATCH_CELLS", 0)
    monkeypatch.setattr(source, "LEAST_BATCH_ROWS", 100)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    monkeypatch.chdir(tmp_path)

    def run(*options, prospects=PROSPECTS, out="list.csv", status=0):
        prospects.write_csv("prospects.csv")
        words = ["campaign", "score", "prospects.csv", "--model", model_path, "--out", out, *options]
        return cli(*words, status=status).output

    return run


def read(path="list.csv"):
    return pl.read_csv(path, schema_overrides={"customer_id": pl.String})


def test_the_streamed_list_equals_the_one_made_in_memory(score, model_path):
    twice = pl.concat([PROSPECTS, PROSPECTS])
    score(prospects=twice)
    listed = read()
    assert_frame_equal(listed, ResponseModel.load(model_path).score(twice), check_dtypes=False)
    assert listed.sort("row").select(twice.columns).equals(twice)
    assert listed["score"].is_sorted(descending=True)
    assert listed["rank"].to_list() == list(range(1, 1201))
    assert listed["decile"].value_counts()["count"].to_list() == [120] * 10


@pytest.mark.parametrize(
    ("options", "rows"),
    [(["--top", "150"], 150), (["--top", "7%"], 42), (["--top", "100%"], 600), (["--top", "1"], 1)],
)
def test_top_keeps_the_head_of_the_whole_list(score, options, rows):
    score(out="whole.csv")
    assert f"wrote {rows} " in score(*options)
    assert read().equals(read("whole.csv").head(rows))


def test_profit_and_budget_cuts(score):
    score(out="whole.csv")
    whole = read("whole.csv")
    score("--cost", 2, "--revenue", 10)
    assert read()["row"].equals(whole.filter(pl.col("probability") > 0.2)["row"])
    score("--cost", 2)
    assert set(read()["row"]) == set(whole.filter(pl.col("probability") * pl.col("expected_amount") > 2)["row"])
    assert read()["expected_profit"].is_sorted(descending=True)
    score("--cost", 0.1, "--budget", 0.3)
    assert read().height == 3
    assert "600 below the cut" in score("--cost", 20, "--revenue", 10, "--reasons")
    assert read().height == 0


@pytest.mark.parametrize(
    "content",
    [
        "customer_id\n0000007\n0000012\n",
        "7\n12.0\n",
        "Opt-outs;;\n\nwhen;CUSTOMER ID;why\nMay; 7;moved\nJune;12;asked\n",
    ],
)
def test_suppression_survives_a_spreadsheet(score, tmp_path, content):
    (tmp_path / "stop.csv").write_text(content)
    assert "2 suppressed" in score("--suppress", "stop.csv")
    assert set(range(1, 601)) - set(read()["row"]) == {7, 12}
    assert read()["rank"].to_list() == list(range(1, 599))


def test_suppression_on_another_column(score, tmp_path):
    (tmp_path / "stop.csv").write_text("Region\n NORTH \n")
    score("--suppress", "stop.csv")
    assert set(read()["region"]) == {"east", "south", "west"}


def test_the_control_group_is_apart_seeded_and_keeps_people_whole(score):
    twice = pl.concat([PROSPECTS, PROSPECTS])
    score("--top", 400, "--control", "10%", prospects=twice)
    mailed, control = read(), read("list-control.csv")
    assert (mailed.height, control.height) == (360, 40)
    assert sorted([*mailed["rank"], *control["rank"]]) == list(range(1, 401))
    assert not set(mailed["customer_id"]) & set(control["customer_id"])
    assert 120 < control["rank"].mean() < 280
    score("--top", 400, "--control", "10%", prospects=twice)
    assert read("list-control.csv").equals(control)


def test_input_columns_are_never_overwritten_or_run(score):
    output = score("--reasons", prospects=PROSPECTS.with_columns(score=pl.lit("=A1"), rank=pl.lit("Major")))
    listed = read()
    assert set(listed.select("score", "rank").rows()) == {("'=A1", "Major")}
    assert listed["mailmargin_rank"].to_list() == list(range(1, 601))
    assert "600 cells" in output
    assert any(name in listed[0, "reason_1"] for name in PROSPECTS.columns)


@pytest.mark.parametrize("out", ["list.xlsx", "list.parquet", "list/"])
def test_other_formats_hold_the_same_list(score, out):
    score()
    score(out=out)
    assert read_table(out)["customer_id"].equals(read()["customer_id"])


def test_drifted_prospects_are_named_by_column(score):
    assert "differ" not in score()
    output = score(prospects=PROSPECTS.with_columns(pl.col("age") + 25))
    assert "age" in output.partition("differ from the training rows")[2]


@pytest.mark.parametrize(
    ("options", "changes", "cause"),
    [
        ([], {"out": "prospects.csv"}, "also an input"),
        ([], {"out": "list.pdf"}, ".csv, .tsv, .xlsx or .parquet"),
        ([], {"prospects": PROSPECTS.drop("orders")}, "'orders'"),
        (["--budget", 100], {}, "--budget needs --cost"),
        (["--revenue", 100], {}, "--revenue needs --cost"),
        (["--control", 600], {}, "would hold back all"),
        (["--suppress", "nowhere.csv"], {}, "no file nowhere.csv"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(score, tmp_path, options, changes, cause):
    output = score(*options, **changes, status=1)
    assert cause in output
    assert output.count("\n") == 1
    assert [file.name for file in tmp_path.iterdir()] == ["prospects.csv"]
