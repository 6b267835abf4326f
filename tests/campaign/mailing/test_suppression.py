import polars as pl
import pytest
import xlsxwriter

from tests.campaign.mailing.prospects import PROSPECTS, read

NUMBER = pl.int_range(1, pl.len() + 1)
PEOPLE = PROSPECTS.head(250).with_columns(
    name=pl.format("Zoë O'Neill{}", NUMBER % 100),
    email=pl.format("person{}@example.org", NUMBER),
    phone=pl.format("020 7946 {}", NUMBER + 1000),
    zip=pl.format("0{}-{}", NUMBER // 2 + 2000, NUMBER + 1000),
)


@pytest.fixture
def suppress(score, tmp_path):
    """The rows that a list removes, and what the command said."""

    def run(content, *options, prospects=PEOPLE, status=0):
        if content is not None:
            (tmp_path / "stop.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        output = score("--suppress", "stop.csv", *options, prospects=prospects, status=status)
        if status:
            assert not (tmp_path / "list.csv").exists()
            return None, output
        assert read()["rank"].to_list() == list(range(1, read().height + 1))
        return set(range(1, prospects.height + 1)) - set(read()["row"]), output

    return run


@pytest.mark.parametrize(
    "content",
    [
        "customer_id\n0000007\n0000212\n",
        "7\n212.00\n",
        "Opt-outs;;\n\nwhen;CUSTOMER ID;why\nMay; 7;moved\nJune;212;asked\n",
        "Constituent ID,region,reason\n7,north,died\n212,north,asked\n",
        "customer_id,E-mail Address\n7,\n, Person212@Example.ORG\n",
        "customer_id,contact\n,Ann <person7@example.org>\n212,\n9001,\n9002,\n9003,\n",
        "person7@example.org\n212\n",
        "customer_id\nperson7@example.org\n212\n",
        "email\nperson7@example.org\nperson212@example.org\n",
        "Telephone,why\n+44 (0)20 7946 1007,asked\n+442079461212,asked\n+1 617 946 1013,asked\n",
        "name,Postal Code\nZOE ONEILL7,2003\nzoë o’neill12,02106-1212\n",
        "zip\n02003-1007\n021061212\n",
    ],
)
def test_an_entry_is_used_on_any_key_that_it_has(suppress, content):
    removed, output = suppress(content)
    assert removed == {7, 212}
    assert "2 suppressed" in output
    assert "Check before you mail" not in output


def test_a_first_entry_that_looks_like_units_and_a_last_like_totals_are_kept(suppress):
    odd = PEOPLE.with_columns(pl.col("customer_id").replace({"0000001": "ABC", "0000002": "Total"}))
    assert suppress("customer_id\nABC\n9001\n9002\n9003\n9004\nTotal\n", prospects=odd)[0] == {1, 2}


def test_a_postcode_covers_its_zip_plus_four(suppress):
    assert suppress("zip\n2003\n")[0] == {6, 7}


def test_a_list_of_nothing_but_regions_removes_them_only_when_asked(suppress):
    assert "pass --suppress-on 'region'" in suppress("Region\n NORTH \n", status=1)[1]
    suppress("Region\n NORTH \n", "--suppress-on", "region")
    assert set(read()["region"]) == {"east", "south", "west"}


def test_entries_without_a_key_are_counted_aloud(suppress):
    removed, output = suppress("customer_id,email\n7,\n,person9@example.org\n", prospects=PEOPLE.drop("email"))
    assert removed == {7}
    assert "Not used: 1 entry of stop.csv, with nothing to match on 'customer_id'. The first is entry 2." in output


@pytest.mark.parametrize("content", ["ref,region\n7,north\n", "id,zip\n7,02003\n", "a@example.org\nb@example.org\n"])
def test_a_list_with_no_personal_key_is_refused(suppress, content):
    assert "--suppress-on" in suppress(content, prospects=PEOPLE.drop("email"), status=1)[1]


@pytest.mark.parametrize(
    ("keys", "removed"),
    [
        (["customer_id"], {7}),
        (["customer_id=1"], {7}),
        (["customer_id=ref", "name+zip=who+where"], {7, 9}),
    ],
)
def test_named_keys_may_differ_in_name_and_repeat(suppress, keys, removed):
    options = [word for key in keys for word in ("--suppress-on", key)]
    assert suppress("ref,who,where\n7,,\n,Zoe O'Neill9,02004\n", *options)[0] == removed


def test_ids_of_other_things_are_no_keys(suppress):
    prospects = PEOPLE.head(8).with_columns(id=NUMBER, region_id=NUMBER % 4)
    assert suppress("id,region_id,customer_id\n1,3,7\n", prospects=prospects)[0] == {7}


def test_a_placeholder_that_a_crowd_shares_is_not_matched(suppress):
    crowd = PEOPLE.with_columns(email=pl.when(NUMBER % 5 == 0).then(pl.lit("none@example.org")).otherwise("email"))
    removed, output = suppress("customer_id,email\n5,none@example.org\n", prospects=crowd)
    assert removed == {5}
    assert "'none@example.org'" in output


def test_ids_that_differ_by_case_are_different_people(suppress):
    cased = PEOPLE.with_columns(pl.col("customer_id").replace({"0000001": "aB1", "0000240": "Ab1", "0000003": "xY2"}))
    assert suppress("customer_id\naB1\nXY2\n", prospects=cased)[0] == {1, 3}


def test_a_customer_who_opted_out_by_email_is_not_mailed_from_another_row(suppress):
    twice = pl.concat([PEOPLE, PEOPLE[6].with_columns(email=None)], how="vertical_relaxed")
    assert suppress("email\nperson7@example.org\n", prospects=twice)[0] == {7, 251}
    because = read("list-removed.csv").sort("row")["removed_because"]
    assert because.to_list() == ["On stop.csv, by 'email'", "Another row of this customer is on a do-not-mail list"]


def test_ids_that_excel_has_rounded_are_an_error(suppress):
    cards = PEOPLE.with_columns(customer_id=(6011000012340001 + 1111 * NUMBER).cast(pl.String))
    for rounded in ("6.011E+15", "6011000012341110"):
        assert "Excel has rounded" in suppress(f"customer_id\n{rounded}\n", prospects=cards, status=1)[1]
    assert (
        "Excel has rounded" in suppress("7\n", prospects=cards.with_columns(customer_id=pl.lit("6E+15")), status=1)[1]
    )
    assert suppress("customer_id\n6011000012350000\n", prospects=cards)[0] == {9}


def test_every_sheet_is_used_or_named(suppress, tmp_path):
    sheets = {"Opt-outs": [["customer_id"], [7]], "Deceased": [["URN"], [9]], "Odd": [["a", "b"], [1, 2]], "Empty": []}
    with xlsxwriter.Workbook(tmp_path / "stop.csv") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for position, row in enumerate(rows):
                sheet.write_row(position, 0, row)
    removed, output = suppress(None)
    assert removed == {7, 9}
    assert "Not used: all 1 entry of stop.csv (sheet 'Odd')" in output
    removed, output = suppress(None, "--sheet", "Deceased")
    assert removed == {9}
    assert "Not used: sheet 'Opt-outs', 'Odd'" in output


def test_encoding_reaches_the_list_and_leaves_unicode_prospects_alone(suppress):
    assert suppress("customer_id;причина\n7;умерла\n".encode("cp1251"), "--encoding", "cp1251")[0] == {7}
    assert read()["name"].str.starts_with("Zoë").all()


def test_an_empty_list_removes_nobody(suppress):
    assert suppress("customer_id,why\n")[0] == set()
