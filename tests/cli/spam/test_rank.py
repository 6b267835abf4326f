import csv
import io
import json
import re

from mailmargin.cli.spam import rank
from mailmargin.ranking.roc import auc


def rows(cli, *words):
    return [json.loads(line) for line in cli("spam", "rank", *words, "--format", "jsonl").stdout.splitlines()]


def test_the_two_orders_hold_the_same_rows(cli, trained, monkeypatch):
    arrival = rows(cli, trained.later, "--order", "arrival")
    assert list(arrival[0]) == ["source", "margin", "probability", "verdict", "reason", "from", "subject", "date"]
    assert [row["source"] for row in arrival] == [str(trained.later / str(number)) for number in range(60)]
    assert auc([label == "spam" for label in trained.labels], [row["margin"] for row in arrival]) > 0.95
    monkeypatch.setattr(rank, "_SORTED_IN_MEMORY_BYTES", 1000)
    assert rows(cli, trained.later) == sorted(arrival, key=lambda row: row["margin"])


def test_csv_says_what_jsonl_says(cli, trained):
    table = csv.DictReader(io.StringIO(cli("spam", "rank", trained.later, "--format", "csv").stdout))
    assert list(table) == [{name: str(value) for name, value in row.items()} for row in rows(cli, trained.later)]


def test_spam_is_coloured_only_when_colour_is_wanted(cli, trained, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.delenv("NO_COLOR", raising=False)
    plain = cli("spam", "rank", trained.later).output
    assert "\x1b" not in plain and plain.index("-- ham, surest first") < plain.index("-- spam, surest last")
    monkeypatch.setenv("FORCE_COLOR", "1")
    lines = cli("spam", "rank", trained.later, "--order", "arrival").stdout.splitlines()[1:61]
    verdicts = [row["verdict"] for row in rows(cli, trained.later, "--order", "arrival")]
    assert [line.startswith("\x1b[31mspam") for line in lines] == [verdict == "spam" for verdict in verdicts]


def test_hostile_and_broken_messages_are_listed_as_text(cli, trained, tmp_path):
    (folder := tmp_path / "odd").mkdir()
    (folder / "1\x1b[2J\udcff").write_bytes(
        b'From: @SUM(1)\nDate: 1 Jan 999999999999999 00:00\nSubject: =?utf-8?q?=3Dcmd"=1B]0;x=07=C2=9B=0A?=\n\nHi\n'
    )
    (folder / "2").write_bytes(bytes(range(256)) * 10)
    (folder / "3").write_bytes("Subject: 会议通知 ".encode() * 20 + b"\nContent-Transfer-Encoding: base64\n\n!!!")
    for form in ("table", "csv", "jsonl"):
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", cli("spam", "rank", folder, "--format", form).stdout)
    first, *others = csv.DictReader(io.StringIO(cli("spam", "rank", folder, "--format=csv", "--order=arrival").stdout))
    assert first["from"] == "'@SUM(1)" and first["subject"].startswith("'=cmd\"") and len(others) == 2


def test_an_untrained_filter_says_what_it_needs_and_creates_nothing(cli, folders, home):
    result = cli("spam", "rank", folders.later)
    assert "60 unsure" in result.stdout and result.stderr
    assert not home.exists()
