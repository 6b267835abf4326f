import csv

import pytest

from mailmargin.ranking.intervals import Estimate
from mailmargin.studies.writer import Plot, Table, prepare_folder, write_study
from mailmargin.support.errors import InputError


def written(folder, *rows):
    parts = [Table("figures", "Figures", ["Name", "Rate", "Count"], rows, digits=2), Plot("curve", "Curve", "<svg/>")]
    report = write_study(folder, "A study", "One.\n\nTwo.", parts).read_text()
    with (folder / "figures.csv").open(newline="") as file:
        return report, list(csv.reader(file))


def test_a_table_is_written_for_people_and_for_programs(tmp_path):
    report, cells = written(tmp_path / "new" / "folder", ["a", Estimate(0.125, 0.1, 0.2), 1200], ["b", None, 0])
    assert "| a | 0.12 (0.10 to 0.20) | 1,200 |\n| b | x | 0 |" in report
    assert "![Curve](curve.svg)" in report
    assert cells == [
        ["Name", "Rate", "Rate, low", "Rate, high", "Count"],
        ["a", "0.125", "0.1", "0.2", "1200"],
        ["b", "x", "", "", "0"],
    ]


def test_a_users_text_stays_text(tmp_path):
    report, cells = written(tmp_path, ["=SUM(A1)|<b>\n[x](y)", -1.0, 1])
    assert r"| =SUM(A1)\|\<b> \[x\](y) | -1.00 | 1 |" in report
    assert cells[1] == ["'=SUM(A1)|<b> [x](y)", "-1", "1"]


def test_the_folder_is_never_a_file_nor_one_whose_input_could_be_replaced(tmp_path):
    (table := tmp_path / "search.csv").touch()
    with pytest.raises(InputError, match="is a file"):
        prepare_folder(table)
    with pytest.raises(InputError, match="could replace"):
        prepare_folder(tmp_path, [table])
    assert prepare_folder(tmp_path, [tmp_path / "index"]) == tmp_path
