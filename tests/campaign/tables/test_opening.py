import contextlib
import csv
import datetime
import gzip
import io
import random

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.campaign.tables import ReadOptions, open_table, read_table
from mailmargin.support.errors import InputError

HEADER = ["id", "name", "postcode", "spend"]
ROWS = [("001", "Café £ Noir", "02494", "12.50"), ("002", "Acme, Inc", "10001", None), ("003", '5" disks', "501", "NA")]


def text(separator=",", line_end="\n", rows=ROWS, **dialect):
    written = io.StringIO()
    csv.writer(written, delimiter=separator, lineterminator=line_end, **dialect).writerows([HEADER, *rows])
    return written.getvalue()


SAVED_AS = {
    "clean": text().encode(),
    "semicolons": text(";").encode(),
    "pipes": text("|").encode(),
    "old Mac": text(line_end="\r").encode(),
    "all quoted": text(quoting=csv.QUOTE_ALL).encode(),
    "Excel CSV": text(line_end="\r\n").encode("cp1252"),
    "Excel CSV UTF-8": text(line_end="\r\n").encode("utf-8-sig"),
    "Excel Unicode text": text("\t", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(text().encode(), mtime=0),
    "sep line": ("sep=;\n" + text(";")).encode(),
    "title": ("Spring mailing, 2026\n\n" + text()).encode(),
    "padded title": ("Spring mailing,,,\n,,,\nWho,,What,\n" + text()).encode(),
    "empty rows": text().replace("\n002", "\n\n,,,\n  \n002").encode() + b",,,\n\n",
    "trailing separators": text().replace("\n", ",\n").encode(),
    "trailing separators on rows": text().replace("\n", ",\n").replace(",\n", "\n", 1).encode(),
    "spaces after commas": text().replace(",", ", ").replace(",  Inc", ", Inc").encode(),
    "bare inch mark": text().replace('"5"" disks"', '5" disks').encode(),
    "units": text().replace("\n001", "\n,,(US),$\n001").encode(),
    "totals": (text() + "Total,,,12.50\n").encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="customers.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_cells(saved, form):
    frame = read_table(saved(SAVED_AS[form]))
    assert (frame.columns, frame.rows()) == (HEADER, ROWS)


def test_a_totals_row_is_reported_but_a_customer_called_total_is_kept(saved):
    table = open_table(saved(SAVED_AS["totals"]))
    assert table.read().height == 3
    assert "totals" in table.notes[0]
    assert read_table(saved(text() + "004,Total,75001,NA\n")).height == 4


def test_a_first_customer_of_gaps_is_no_row_of_units(saved):
    assert read_table(saved(text(rows=[("NA", "NA", "?", "NA"), *ROWS]))).height == 4


def test_an_accent_far_down_a_file_settles_its_encoding(saved):
    content = text(rows=[("1", "plain", "2", "3")] * 60_000 + ROWS).encode("cp1252")
    assert read_table(saved(content)).rows()[-3:] == ROWS


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Московская область", "cp1251"),
        ("Łucja Próbna Żółć", "cp1250"),
        ("Dvořák Černý", "cp1250"),
        ("試験 太郎", "cp932"),
    ],
)
def test_another_code_page_is_refused_until_it_is_named(saved, name, encoding):
    path = saved(text(rows=[("1", name, "2", "3")] * 10).encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read_table(path)
    assert read_table(path, ReadOptions(encoding=encoding))[0, "name"] == name


@pytest.mark.parametrize("cell", ["£12.50", "12,50 €", "Peña", "São Paulo", "Søren Kjær", "O’Brien", "Michèle"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_western_text_needs_no_option(saved, cell, encoding):
    assert read_table(saved(text(rows=[("1", cell, "2", "3")] * 10).encode(encoding)))[0, "name"] == cell


def test_an_encoding_meant_for_another_file_does_not_garble_unicode(saved):
    assert read_table(saved(text()), ReadOptions(encoding="cp1251")).rows() == ROWS


def test_repeated_and_missing_names_keep_their_columns(saved):
    assert read_table(saved(",a,a\n0,1,2\n")).to_dicts() == [{"column 1": "0", "a": "1", "a 3": "2"}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b,c", "no data rows"),
        ("a,b,c\n\n,,\n", "no data rows"),
        ("a,b,c\n1,2,3\n4,5,6,7\n8,9,0\n", "line 3 .* 4 cells where the header has 3"),
        ('a,b,c,d\n1,2,3,"4\n5,6,7,8\n', "quote in column 'd'"),
        ('a,b,c,d\n1,",3,4\n5,",7,8\n1,2,3,4\n', "quote in column 'b'"),
        ("a,b,\n" + "1,2,\n" * 300 + "1,2,3\n", "column 3 has values but no name"),
        (gzip.compress(text().encode(), mtime=0)[:-12], "unfinished gzip"),
        (b"PK\x03\x04 and then nothing", "not a workbook"),
        (b"PAR1\x15 and then nothing", "not a whole Parquet"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_file_that_would_lose_rows_is_refused_by_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(content))


@given(st.lists(st.tuples(*[st.text("ab é;\t'\"=", min_size=1).map("x{}".format)] * 4), min_size=1))
def test_cells_come_through_exactly(tmp_path, rows):
    (tmp_path / "any.csv").write_text(text(rows=rows), encoding="utf-8")
    assert read_table(tmp_path / "any.csv", ReadOptions(expected=("spend",))).rows() == rows


def test_damage_gives_a_table_or_a_message(saved, tmp_path):
    pl.DataFrame(ROWS, HEADER, orient="row").write_parquet(tmp_path / "whole.parquet")
    draw, read = random.Random(0), 0
    for _ in range(400):
        content = bytearray(draw.choice([*SAVED_AS.values(), (tmp_path / "whole.parquet").read_bytes()]))
        for _ in range(draw.randint(1, 4)):
            content[draw.randrange(len(content))] = draw.choice(b'\0\n\r",; \xff\xe9a')
        with contextlib.suppress(InputError):
            read += read_table(saved(bytes(content))).height > 0
    assert 50 < read < 400


@pytest.fixture
def workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Exported for the spring mailing")
        sheet, day = book.add_worksheet("Customers"), book.add_format({"num_format": "dd/mm/yyyy"})
        sheet.write(2, 1, "Customers")
        sheet.write_row(4, 1, ["id", "postcode", "share", "joined"])
        for row, postcode in ((5, "02494"), (7, 10001)):
            sheet.write_row(row, 1, [row, postcode, row / 3])
            sheet.write_datetime(row, 4, datetime.date(2020, 1, row), day)
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize("options", [{"sheet": "customers"}, {"sheet": "2"}, {"expected": ("Share",)}])
def test_a_workbook_keeps_text_numbers_and_dates(workbook, options):
    assert read_table(workbook, ReadOptions(**options)).rows() == [
        (5, "02494", pytest.approx(5 / 3, rel=1e-14), datetime.date(2020, 1, 5)),
        (7, "10001", pytest.approx(7 / 3, rel=1e-14), datetime.date(2020, 1, 7)),
    ]


@pytest.mark.parametrize(("sheet", "cause"), [(None, "Pass --sheet"), ("Orders", "Choose from: Notes, Customers")])
def test_an_unclear_sheet_is_asked_for(workbook, sheet, cause):
    with pytest.raises(InputError, match=cause):
        read_table(workbook, ReadOptions(sheet=sheet))


def test_partitions_come_in_order_with_their_keys_as_text(tmp_path):
    (tmp_path / "postcode=02494").mkdir()
    (tmp_path / "_SUCCESS").touch()
    for number in (10, 2):
        pl.DataFrame({"part": [number]}).write_parquet(tmp_path / "postcode=02494" / f"part.{number}.parquet")
    assert read_table(tmp_path).rows() == [(2, "02494"), (10, "02494")]
