import subprocess
import sys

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


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_is_appended_to_when_the_shell_says_so(tmp_path, name):
    log = tmp_path / "log"
    log.write_text("old\n")
    code = f"import mailmargin.support.files as f\nwith f.atomic_output('{name}') as out: out.write_text('new')"
    with log.open("a") as appended:
        subprocess.run([sys.executable, "-c", code], stdout=appended, check=True)
    assert log.read_text() == "old\nnew"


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
