import pytest

from mailmargin.support.errors import InputError
from mailmargin.support.files import atomic_output
from mailmargin.support.text import printable, spreadsheet_text


def test_a_failed_write_leaves_the_old_file_and_no_scratch(tmp_path):
    target = tmp_path / "list.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_output(target) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_input_is_never_overwritten_even_through_a_link(tmp_path):
    source = tmp_path / "customers.csv"
    source.write_text("rows")
    (tmp_path / "link.csv").symlink_to(source)
    with pytest.raises(InputError, match="also an input"), atomic_output(tmp_path / "link.csv", [source]):
        pass


@pytest.mark.parametrize("cell", ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3+cmd", "\t=1"])
def test_formulas_are_escaped(cell):
    assert spreadsheet_text(cell) == "'" + cell


@pytest.mark.parametrize("cell", ["-12.5", "-1e-5", "+44 (0)20 7946-0000", "02494", "a=b", "-"])
def test_numbers_and_phone_numbers_are_not(cell):
    assert spreadsheet_text(cell) == cell


def test_control_characters_become_spaces():
    assert printable("a\x1b[2J\x9b\u202e\nb é") == "a [2J   b é"
