import numpy as np
import pytest

from mailmargin.support.arrays import ArrayFile, load_arrays, save_arrays
from mailmargin.support.errors import InputError

CONTENTS = ArrayFile(2, {"name": "é"}, {"weights": np.arange(6.0).reshape(2, 3)})


def test_a_newer_version_or_another_kind_is_refused(tmp_path):
    save_arrays(tmp_path / "file", "model", CONTENTS)
    with pytest.raises(InputError, match="newer Mailmargin"):
        load_arrays(tmp_path / "file", "model", 1)
    with pytest.raises(InputError, match="not a filter file"):
        load_arrays(tmp_path / "file", "filter", 2)


def test_no_damaged_byte_changes_what_is_read(tmp_path):
    path = tmp_path / "file"
    save_arrays(path, "model", CONTENTS)
    whole, refused = path.read_bytes(), 0
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x11]) + whole[position + 1 :])
        try:
            read = load_arrays(path, "model", 2)
        except InputError:
            refused += 1
        else:
            assert read.facts == CONTENTS.facts
            assert all(np.array_equal(array, CONTENTS.arrays[name]) for name, array in read.arrays.items())
    assert len(whole) / 2 < refused < len(whole)
