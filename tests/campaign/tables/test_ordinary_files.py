"""Workbooks, reports and data lakes as their programs really write them."""

import datetime
import decimal
import logging

import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from mailmargin.campaign.tables import ReadOptions, open_table, read_table
from mailmargin.support.errors import InputError

HEADER = "id,name,city,total,gifts\n"
ROWS = "C1,Ann,Leeds,5,1\nC2,Bob,York,7,2\nC3,Cy,Hull,9,3\n"


@pytest.fixture
def workbook(tmp_path):
    """Three customers, and then whatever `finish` writes."""

    def save(finish):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["id", "name", "value"])
            for row in (1, 2, 3):
                sheet.write_row(row, 0, [f"C{row}", "Ann", row])
            finish(sheet, lambda form: book.add_format({"num_format": form}))
        return open_table(tmp_path / "book.xlsx")

    return save


@pytest.mark.parametrize(
    ("form", "values", "shown"),
    [
        ("00000", [2494, "K1A 0B1", 60601], ["02494", "K1A 0B1", "60601"]),
        ("00000\\-0000", [24941234, 606010001, 5], ["02494-1234", "60601-0001", "00000-0005"]),
        ("hh:mm", [1 / 24, 0.5, 0.75], ["01:00:00", "12:00:00", "18:00:00"]),
        ("[h]:mm:ss", [1 / 24, 1.5, "none"], ["01:00:00", "36:00:00", "none"]),
        ("0", [6011000012345670, 17, None], ["6.01100001234567E+15", "17", None]),
        ("0.00", [1.5, 2, 3], [1.5, 2, 3]),
    ],
)
def test_cells_are_read_as_excel_shows_them(workbook, form, values, shown):
    table = workbook(lambda sheet, style: sheet.write_column(1, 2, values, style(form)))
    assert table.read()["value"].to_list() == shown


@pytest.mark.parametrize("error", ["#NAME?", "#REF!", "#N/A"])
def test_an_error_cell_is_a_gap_and_is_named(workbook, error):
    table = workbook(lambda sheet, _: sheet.write_formula("C3", "=A1", None, error))
    assert table.read()["value"].to_list() == [1, None, 3]
    assert "C3" in table.notes[0]


def test_a_far_cell_is_named_and_a_near_one_is_no_customer(workbook):
    with pytest.raises(InputError, match="XFD1048576"):
        workbook(lambda sheet, _: sheet.write("XFD1048576", "oops")).read()
    assert workbook(lambda sheet, style: sheet.write_blank("XFD1048576", None, style("0"))).read().shape == (3, 3)
    assert workbook(lambda sheet, _: sheet.write("H40", "oops")).read().shape == (3, 3)


def test_a_long_sheet_whose_later_rows_begin_further_left(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("C3", ["id", *range(300)])
        sheet.write("A280", "check this one")
    frame = read_table(tmp_path / "book.xlsx")
    assert frame["id"].to_list() == list(range(300))
    assert frame["column 1"].count() == 1


def test_a_workbook_with_only_a_header_has_no_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet().write_row("A1", ["id", "name"])
    with pytest.raises(InputError, match="no data rows"):
        read_table(tmp_path / "book.xlsx")
    assert [batch.columns for batch in open_table(tmp_path / "book.xlsx").parts[0].batches()] == [["id", "name"]]


def test_an_empty_column_is_read_in_silence(workbook, monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])  # As outside pytest.
    assert workbook(lambda sheet, _: sheet.write("D1", "note")).read()["note"].count() == 0
    assert not capsys.readouterr().err


def test_hidden_rows_are_counted_aloud(workbook):
    table = workbook(lambda sheet, _: [sheet.set_row(row, options={"hidden": True}) for row in (2, 9)])
    assert table.read().height == 3
    assert "Used 1 hidden row of" in table.notes[0]
    visible = open_table(table.path, ReadOptions(hidden_rows="skip"))
    assert visible.read()["id"].to_list() == ["C1", "C3"]
    assert "Left out 1 hidden row of" in visible.notes[0]


def test_a_workbook_s_footer_is_no_customer(workbook):
    table = workbook(lambda sheet, _: sheet.write("A7", "Printed on 1 May"))
    assert table.read()["id"].to_list() == ["C1", "C2", "C3"]
    assert "Printed on 1 May" in table.notes[0]


def test_a_header_merged_over_two_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:B3", "id")
        sheet.merge_range("C2:C3", "city")
        sheet.merge_range("D2:E2", "Giving")
        sheet.write_row("D3", ["total", "gifts"])
        sheet.write_row("B4", ["C1", "Leeds", 5, 1])
    assert read_table(tmp_path / "book.xlsx").to_dicts() == [{"id": "C1", "city": "Leeds", "total": 5, "gifts": 1}]
    (tmp_path / "book.csv").write_text("id,city,Giving,\n,,total,gifts\nC1,Leeds,5,1\n")
    saved_as_csv = read_table(tmp_path / "book.csv", ReadOptions(expected=("city", "total")))
    assert saved_as_csv.columns == ["id", "city", "total", "gifts"]


@pytest.mark.parametrize(
    "footer",
    [
        "\n(3 rows affected)\n",
        '\n\n"Donors"\n"Copyright (c) Example, inc."\n"Generated by: Ann 1/5/2024"\n',
        "Total records:,3\nConfidential\n,,,,\n",
        "Report run on 1 May,,,,\nRows:,3,,,\n",
        "  \n3 rows selected.",
    ],
)
@pytest.mark.parametrize("title", ["", "Donors\n\n"])
def test_a_report_s_footer_is_left_out_aloud(tmp_path, title, footer):
    (tmp_path / "report.csv").write_text(title + HEADER + "\n" + ROWS * 3 + footer)
    table = open_table(tmp_path / "report.csv")
    assert table.read()["id"].to_list() == ["C1", "C2", "C3"] * 3
    assert "footer" in table.notes[0]


@pytest.mark.parametrize("rows", [ROWS + "Flat 2\nC4,Di,Bath,1,1\n", ROWS + "C4,Di", ROWS + "C4"])
def test_a_broken_row_is_no_footer(tmp_path, rows):
    (tmp_path / "report.csv").write_text(HEADER + rows)
    with pytest.raises(InputError, match="cells where the header has 5"):
        read_table(tmp_path / "report.csv")


def test_an_address_of_two_lines_is_one_cell(tmp_path):
    address = "Flat 2, Rose Court, 12 High St\nLeeds, West Yorkshire, UK"
    (tmp_path / "list.csv").write_text(f'id,address,total,gifts\nC1,"{address}",5,1\nC2,York,7,2\n')
    assert read_table(tmp_path / "list.csv")["address"].to_list() == [address, "York"]


def test_parquet_with_an_offset_zone_and_wide_decimals(tmp_path):
    late = datetime.datetime(2024, 4, 2, 20, tzinfo=datetime.UTC)
    columns = {
        "when": pa.array([late], pa.timestamp("us", "+05:30")),
        "narrow": pa.array([decimal.Decimal("12.50")], pa.decimal256(10, 2)),
        "wide": pa.array([decimal.Decimal("12.50")], pa.decimal256(60, 2)),
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "table.parquet")
    local = datetime.datetime(2024, 4, 3, 1, 30)
    assert read_table(tmp_path / "table.parquet").rows() == [(local, decimal.Decimal("12.50"), "12.50")]


@pytest.mark.parametrize("named", ["lake", "lake/year=2024"])
def test_a_delta_table_is_refused_since_its_files_keep_deleted_rows(tmp_path, named):
    (tmp_path / "lake/_delta_log").mkdir(parents=True)
    (tmp_path / "lake/year=2024").mkdir()
    pl.DataFrame({"id": ["C1"]}).write_parquet(tmp_path / "lake/year=2024/part-0.parquet")
    with pytest.raises(InputError, match="Delta Lake"):
        read_table(tmp_path / named)
