import datetime
import json
import os
import signal
import subprocess
import time

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.harness import MAILMARGIN
from mailmargin.campaign import ResponseModel
from mailmargin.campaign.tables import read_table
from tests.campaign.mailing.prospects import PROSPECTS, read


def test_the_streamed_list_equals_the_one_made_in_memory(score, model_path):
    twice = pl.concat([PROSPECTS, PROSPECTS])
    score("--keep-repeats", prospects=twice)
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


def test_a_margin_and_a_cost_per_order_come_off_each_sale(score):
    score("--cost", 1, "--margin", "60%", "--order-cost", 3)
    listed = read()
    expected = listed["probability"] * (0.6 * listed["expected_amount"] - 3) - 1
    assert listed["expected_profit"].to_list() == pytest.approx(expected.to_list())
    assert 0 < listed["expected_profit"].min() < 0.05


def test_a_customer_gets_one_piece_from_their_best_row(score):
    keener = PROSPECTS.head(50).with_columns(pl.col("orders") + 3, pl.col("customer_id").str.strip_chars_start("0"))
    nameless = PROSPECTS.head(3).with_columns(customer_id=pl.lit("N/A"))
    everyone = pl.concat([PROSPECTS, keener, nameless])
    score("--keep-repeats", prospects=everyone, out="whole.csv")
    best = read("whole.csv").filter(pl.col("row") <= 650).filter(pl.col("customer_id").cast(int).is_first_distinct())
    assert "50 repeated" in score(prospects=everyone)
    assert set(read()["row"]) == {*best["row"], 651, 652, 653}
    assert read()["rank"].to_list() == list(range(1, 604))
    assert set(read("list-removed.csv")["removed_because"]) == {"A better-ranked row has the same 'customer_id'"}


def test_one_piece_a_household(score):
    homes = PROSPECTS.head(6).with_columns(
        address=pl.Series(["1 High St.", "1 HIGH ST", "1 High St", "2 Low Rd", None, None]),
        zip=pl.Series(["02494", "2494", "60601", "60601", "60601", "60601"]),
    )
    score(prospects=homes, out="whole.csv")
    worse = read("whole.csv").filter(pl.col("row") <= 2)["row"][1]
    score("--one-per", "address+zip", prospects=homes)
    assert set(read()["row"]) == {1, 2, 3, 4, 5, 6} - {worse}


def test_the_mail_house_gets_its_columns_and_separator(score, tmp_path):
    score("--columns", "customer_id=URN,Region", "--columns", "rank", "--out-separator", "|", "--control", 10)
    assert read_table("list.csv").columns == ["URN", "region", "rank"]
    assert (tmp_path / "list.csv").read_text().startswith("URN|region|rank\n")
    assert "probability" in read("list-control.csv").columns


def test_results_can_be_had_of_a_list_that_went_to_the_mail_house(score, cli):
    score("--columns", "customer_id=URN", "--control", 100)
    assert read("list-record.csv")["customer_id"].to_list() == read_table("list.csv")["URN"].to_list()
    PROSPECTS.head(60).select("customer_id").write_csv("responses.csv")
    tables = ["--mailed", "list-record.csv", "--control", "list-control.csv", "--responses", "responses.csv"]
    found = json.loads(cli("campaign", "results", *tables, "--id", "customer_id", "--format", "json").stdout)
    assert (found["mailed"], found["control"], len(found["deciles"])) == (500, 100, 10)
    assert "list-record.csv.stale" in score()


def test_rows_that_a_filter_hides_are_mailed_only_when_asked(cli, model_path, tmp_path):
    PROSPECTS.head(10).write_excel(tmp_path / "filtered.xlsx")
    book = openpyxl.load_workbook(tmp_path / "filtered.xlsx")
    book.active.row_dimensions[3].hidden = True
    book.save(tmp_path / "filtered.xlsx")
    words = ["campaign", "score", tmp_path / "filtered.xlsx", "--model", model_path, "--out", tmp_path / "list.csv"]
    assert "has hidden 1 row. Pass --hidden-rows" in cli(*words, status=1).output
    for choice, left_out in (("use", set()), ("skip", {"0000002"})):
        cli(*words, "--hidden-rows", choice)
        assert set(PROSPECTS["customer_id"][:10]) - set(read(tmp_path / "list.csv")["customer_id"]) == left_out


def test_a_mailing_on_another_day_holds_back_other_people(score):
    def held_back(*options):
        score("--control", "20%", *options)
        return set(read("list-control.csv")["customer_id"])

    spring = held_back("--as-of", "2025-03-01")
    assert held_back("--as-of", "1 March 2025") == spring
    assert len(held_back("--as-of", "2025-09-01") & spring) < 0.4 * len(spring)
    assert held_back("--as-of", "2025-09-01", "--seed", 0) == held_back()


def test_the_control_group_survives_another_cut_and_another_order(score):
    score("--top", 400, "--control", "20%")
    mailed, control = read(), read("list-control.csv")
    assert 55 < control.height < 105
    assert sorted([*mailed["rank"], *control["rank"]]) == list(range(1, 401))
    assert 150 < control["rank"].mean() < 250
    score("--top", 450, "--control", "20%", prospects=PROSPECTS.reverse())
    assert read("list-control.csv").filter(pl.col("rank") <= 400)["customer_id"].equals(control["customer_id"])
    score("--top", 400, "--control", "20%", "--seed", 1)
    assert len(set(read("list-control.csv")["customer_id"]) & set(control["customer_id"])) < 35


def test_a_control_group_of_a_given_size_keeps_people_whole(score):
    assert "too small" in score("--control", 4, "--keep-repeats", prospects=pl.concat([PROSPECTS, PROSPECTS]))
    assert read("list-control.csv")["customer_id"].value_counts()["count"].to_list() == [2, 2]


def test_an_earlier_control_file_is_put_aside(score, tmp_path):
    score("--control", 10)
    earlier = (tmp_path / "list-control.csv").read_bytes()
    assert "list-control.csv was from an earlier list" in score()
    assert not (tmp_path / "list-control.csv").exists()
    assert (tmp_path / "list-control.csv.stale").read_bytes() == earlier


def test_a_repeated_option_is_refused(score):
    assert "--top was given 2 times" in score("--top", 5, "--top=6", status=2)


def test_a_workbook_gets_money_and_dates_that_excel_can_use(score):
    typed = {
        "total": ["3501.69", "190.0"],
        "paid": ["$1,200.50", "$7.00"],
        "joined": ["25/12/2020", "01/02/2021"],
        "phone": ["612.345.678", "612.345.679"],
        "section": ["1.1", "1.10"],
        "zip": ["02494", "60601"],
        "branch": ["20-11-05", "20-11-25"],
    }
    score(prospects=PROSPECTS.head(2).hstack(pl.DataFrame(typed)), out="list.xlsx")
    header, *rows = openpyxl.load_workbook("list.xlsx").active.values
    first = next(dict(zip(header, row, strict=True)) for row in rows if row[0] == "0000001")
    shown = [3501.69, 1200.5, datetime.datetime(2020, 12, 25), "612.345.678", "1.1", "02494", "20-11-05"]
    assert [first[name] for name in typed] == shown


def test_appending_the_list_to_a_log_keeps_the_log(tmp_path, model_path):
    pl.concat([PROSPECTS, PROSPECTS]).write_csv(tmp_path / "prospects.csv")
    (tmp_path / "log").write_text("earlier\n")
    command = [*MAILMARGIN, "campaign", "score", "prospects.csv", "--model", model_path, "--out", "/dev/stdout"]
    with (tmp_path / "log").open("ab") as log:
        subprocess.run(command, stdout=log, stderr=subprocess.DEVNULL, cwd=tmp_path, check=True)
    lines = (tmp_path / "log").read_text().splitlines()
    assert (lines[0], lines[1][:12], len(lines)) == ("earlier", "customer_id,", 602)
    assert sorted(os.listdir(tmp_path)) == ["log", "prospects.csv"]


def test_being_terminated_leaves_no_customers_behind(tmp_path, model_path):
    PROSPECTS.write_csv(tmp_path / "prospects.csv")
    os.mkfifo(tmp_path / "list.csv")  # Nobody reads it, so the command waits with its scored rows on disk.
    (scratch := tmp_path / "scratch").mkdir()
    command = [*MAILMARGIN, "campaign", "score", "prospects.csv", "--model", model_path, "--out", "list.csv"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        while not list(scratch.glob("*/*.arrow")):
            assert process.poll() is None
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert list(scratch.iterdir()) == []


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
        (["--margin", "40%"], {}, "--margin needs --cost"),
        (["--columns", "age,nmae"], {}, "no column 'nmae'"),
        (["--out-separator", ";"], {"out": "list.xlsx"}, "for a text file"),
        (["--suppress", "nowhere.csv"], {}, "no file nowhere.csv"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(score, tmp_path, options, changes, cause):
    output = score(*options, **changes, status=1)
    assert cause in output
    assert output.count("\n") == 1
    assert [file.name for file in tmp_path.iterdir()] == ["prospects.csv"]
