import gzip
import os
import pickle

import pytest

from mailmargin.spam.sources import paths, read_each, read_index, refs, scan
from mailmargin.support.errors import InputError
from tests.spam.sources.test_mbox import ENVELOPE, PLAIN, mboxrd

TWO = mboxrd([PLAIN, PLAIN.upper()])


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def sources(root, *names, **options):
    return [os.path.relpath(ref.source, root) for ref in scan([root / path for path in names or ["."]], **options)]


def test_a_folder_is_read_in_natural_order_without_its_bookkeeping(tmp_path):
    names = ["10", "9", "m10.txt", "m9.txt", ".DS_Store", "Inbox.msf", ",8", "dovecot.index", "Junk/1"]
    write(tmp_path, dict.fromkeys(names, PLAIN) | {"saved": TWO, "one": ENVELOPE + PLAIN})
    assert sources(tmp_path) == ["9", "10", "m9.txt", "m10.txt", "one", "saved:1", "saved:2"]


def test_in_a_crowded_folder_an_mbox_is_known_by_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "MAX_MBOXES", 2)
    write(tmp_path, dict.fromkeys(["1", "2019.mbox", "inmail.1", "saved"], TWO))
    assert sources(tmp_path) == ["1", "2019.mbox:1", "2019.mbox:2", "inmail.1", "saved:1", "saved:2"]


@pytest.mark.parametrize(("file", "named"), [("a.EML", "a.EML"), ("a.eml", "."), ("cur/1", "."), ("cur/1", "cur/1")])
def test_eml_and_maildir_files_are_one_message_whatever_their_first_line(tmp_path, file, named):
    write(tmp_path, {file: TWO})
    assert [ref.read() for ref in scan([tmp_path / named])] == [TWO]


def test_a_maildir_is_read_in_order_of_arrival_without_its_subfolders(tmp_path):
    order = ["cur/1700000009.c:2,S", "new/1700000001.M9.a", "cur/1700000001.M10.b:2,", "new/1700000002.d"]
    write(tmp_path, dict.fromkeys([*order, "tmp/1", ".Junk/cur/1", "dovecot-uidlist"], PLAIN))
    os.utime(tmp_path / order[0], (1_600_000_000, 1_600_000_000))
    assert sources(tmp_path) == order
    assert sources(tmp_path, newest_first=True) == order[::-1]
    assert sources(tmp_path, ".Junk") == [".Junk/cur/1"]


def test_a_reference_follows_a_renamed_file_and_a_vanished_one_is_skipped(tmp_path, caplog):
    write(tmp_path, {"new/1.a": b"first", "new/1.ab": b"second", "cur/.keep": b""})
    found = pickle.loads(pickle.dumps(list(scan([tmp_path]))))
    (tmp_path / "new/1.ab").rename(tmp_path / "cur/1.ab:2,S")
    (tmp_path / "new/1.a").unlink()
    assert [raw for _, raw in read_each(found)] == [b"second"]
    assert "1.a: No such file" in caplog.text


def test_a_rewritten_mbox_is_noticed(tmp_path):
    write(tmp_path, {"box": TWO})
    second = list(scan([tmp_path / "box"]))[1]
    write(tmp_path, {"box": mboxrd([PLAIN + b"longer\n", PLAIN])})
    with pytest.raises(OSError, match="rewritten"):
        second.read()


def test_a_source_can_be_named_again(tmp_path):
    write(tmp_path, {"box": TWO})
    assert [ref.read() for ref in scan([f"{tmp_path}/box:2"])] == [PLAIN.upper()]


def test_a_huge_message_is_read_only_up_to_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(refs, "MAX_MESSAGE_BYTES", 100)
    write(tmp_path, {"file": PLAIN * 50, "box": mboxrd([PLAIN * 50, PLAIN])})
    assert [len(ref.read()) for ref in scan([tmp_path])] == [100 - len(ENVELOPE), len(PLAIN), 100]


@pytest.mark.parametrize(
    ("path", "problem"),
    [
        ("gone", "does not exist"),
        ("empty", "no messages"),
        ("outer", "try .*inner"),
        ("box.gz", "Unpack it"),
        ("mac", "line ends"),
    ],
)
def test_a_path_that_gives_no_mail_is_refused_before_any_is_read(tmp_path, path, problem):
    write(tmp_path, {"good": PLAIN, "empty": b"", "outer/inner/1": PLAIN, "box.gz": gzip.compress(TWO)})
    write(tmp_path, {"mac": TWO.replace(b"\n", b"\r")})
    with pytest.raises(InputError, match=problem):
        scan([tmp_path / "good", tmp_path / path])


@pytest.mark.parametrize(
    "text",
    [
        b"spam data/a 1\nham data/2\n",
        b"\xef\xbb\xbfSPAM\tdata/a 1 \r\n\r\n# a note\r\nHam  data\\2",
        b'label,path\n"spam","data/a 1"\nham;data/2\n',
        "spam data/a 1\nham data/2\n".encode("utf-16"),
    ],
)
def test_an_index_as_people_save_it(tmp_path, text):
    write(tmp_path, {"index": text, "data/a 1": b"one", "data/2": b"two"})
    assert [(label, ref.read()) for label, ref in read_index(tmp_path)] == [("spam", b"one"), ("ham", b"two")]


@pytest.mark.parametrize(
    ("text", "problem"), [(b"ham a\njunk b\n", "Line 2"), (b"\n", "lists no messages"), (b"ham gone\n", "None of")]
)
def test_a_bad_index_is_refused(tmp_path, text, problem):
    write(tmp_path, {"index": text})
    with pytest.raises(InputError, match=problem):
        read_index(tmp_path / "index")
