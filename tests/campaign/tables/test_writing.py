import datetime

import openpyxl
import polars as pl
import pytest

from mailmargin.campaign.tables import read_table, writing
from mailmargin.support.errors import InputError

FRAME = pl.DataFrame(
    {
        "id": ["1001", "1002"],
        "postcode": ["02494", "10001"],
        "phone": ["+44 20 7946 0000", "2079460000123"],
        "change": ["-12.5", None],
        "=note": ["=1+1", "https://example.com"],
    }
)


def write(frame, path, **options):
    return writing.write_table(frame.iter_slices(1), path, path, **options)


@pytest.mark.parametrize("name", ["list.csv", "list.TSV", "list.csv.gz"])
def test_text_files_change_only_formulas_and_count_them(tmp_path, name):
    assert write(FRAME, tmp_path / name) == 2
    escaped = FRAME.drop("=note").with_columns(pl.Series("'=note", ["'=1+1", "https://example.com"]))
    assert read_table(tmp_path / name).equals(escaped)


def test_parquet_changes_nothing(tmp_path):
    write(FRAME, tmp_path / "list.parquet")
    assert pl.read_parquet(tmp_path / "list.parquet").equals(FRAME)


def test_excel_gets_numbers_only_where_they_show_as_typed(tmp_path):
    typed = FRAME.with_columns(card=pl.Series([4111111111111111111, 1]), joined=datetime.date(2020, 1, 2))
    write(typed, tmp_path / "list.xlsx", text_columns=["id"])
    header, first, second = openpyxl.load_workbook(tmp_path / "list.xlsx").active.rows
    expected = ["1001", "02494", "+44 20 7946 0000", -12.5, "=1+1", "4111111111111111111"]
    assert [cell.value for cell in first] == [*expected, datetime.datetime(2020, 1, 2)]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in (*header, *first, *second))


def test_what_a_sheet_would_cut_short_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="too long for Excel"):
        write(pl.DataFrame({"note": ["x" * 40_000]}), tmp_path / "list.xlsx")
    monkeypatch.setattr(writing, "EXCEL_ROWS", 1)
    with pytest.raises(InputError, match="--top"):
        write(FRAME, tmp_path / "list.xlsx")
