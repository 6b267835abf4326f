import bz2
import gzip
import importlib
import io
import lzma
import os
import random
import subprocess
import sys
import tarfile

import lz4.frame
import pytest

from benchmarks.harness import program
from mailmargin.spam.sources import MessageRef, formats, read_each, scan
from mailmargin.support.errors import InputError
from tests.spam.sources.test_mbox import ENVELOPE, PLAIN
from tests.spam.sources.test_paths import TWO, sources, write

zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress, lz4.frame.compress]
LONG = PLAIN + random.Random(0).randbytes(100_000).hex().encode() + b"\n"


def emlx(raw, flags=1):
    plist = b'<?xml version="1.0"?>\n<plist><dict>\n\t<key>flags</key>\n\t<integer>%d</integer>\n</dict></plist>\n'
    return b"%-10d\n" % len(raw) + raw + plist % flags


def read_all(*paths):
    return [raw for _, raw in read_each(scan(paths))]


@pytest.mark.parametrize("compress", COMPRESSORS)
@pytest.mark.parametrize(("file", "named"), [("cur/1", "."), ("cur/1", "cur/1"), ("1", "."), ("a.gz", "a.gz")])
def test_a_compressed_message_is_unpacked(tmp_path, compress, file, named):
    write(tmp_path, {file: compress(ENVELOPE + LONG)})
    assert read_all(tmp_path / named) == [ENVELOPE + LONG]


def test_only_a_plain_file_with_a_short_header_is_cut_for_its_head(tmp_path):
    long_header = b"X-Padding: x\n" * 10_000 + LONG
    write(tmp_path, {"plain": LONG, "packed": gzip.compress(LONG), "emlx": emlx(LONG), "header": long_header})
    plain, *others = (MessageRef(str(tmp_path / name)).read_head() for name in ("plain", "packed", "emlx", "header"))
    assert LONG.startswith(plain) and len(PLAIN) < len(plain) < len(LONG)
    assert others == [LONG, LONG, long_header]


@pytest.mark.parametrize("method", ["gz", "bz2", "zstd", "lz4"])
def test_it_reads_what_dovecot_compresses(tmp_path, method):
    write(tmp_path, {"plain": LONG, "dovecot.conf": b"", "cur/.keep": b""})
    command = [program("doveadm"), "-c", tmp_path / "dovecot.conf", "fs", "put", "compress"]
    command += [f"{method}:6:posix:prefix={tmp_path}/cur/", tmp_path / "plain", "1"]
    subprocess.run(command, check=True)
    assert os.path.getsize(tmp_path / "cur/1") != len(LONG)
    assert read_all(tmp_path) == [LONG]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_damaged_file_is_skipped_and_a_swelling_one_is_cut(tmp_path, compress, monkeypatch, caplog):
    monkeypatch.setattr(formats, "MAX_MESSAGE_BYTES", 300_000)
    write(tmp_path, {"cur/1": compress(LONG)[:5000], "cur/2": compress(bytes(1 << 20))})
    assert read_all(tmp_path) == [bytes(300_000)]
    assert "cur/1: It is compressed, and damaged." in caplog.text


def test_files_in_a_folder_that_are_no_single_message_are_never_learnt_as_noise(tmp_path, caplog):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as packed:
        packed.addfile(tarfile.TarInfo("a"))
    others = {"old.gz": gzip.compress(TWO), "a.tgz": archive.getvalue(), "a.msg": b"\xd0\xcf\x11\xe0..."}
    write(tmp_path, {"1": PLAIN, "2": b"CRYPTED\x03\x07...", **others})
    assert read_all(tmp_path) == [PLAIN]
    assert all(reason in caplog.text for reason in ("compressed mbox", "archive", "Outlook", "encrypted"))
    with pytest.raises(InputError, match="archive"):
        scan([tmp_path / "a.tgz"])


@pytest.mark.parametrize("raw", [PLAIN, PLAIN + b"<?xml?><plist></plist>\n"])
def test_an_emlx_file_gives_only_its_message(tmp_path, raw):
    write(tmp_path, {"1.emlx": emlx(raw), "2.emlx": emlx(raw).replace(b"\n", b"\r\n"), "3": emlx(raw)})
    assert read_all(tmp_path) == [raw, raw.replace(b"\n", b"\r\n"), raw]


def test_text_that_begins_with_a_number_is_no_emlx():
    assert formats.unwrap(b"2026\nwas a good year\n", "a") == b"2026\nwas a good year\n"


def test_an_apple_mailbox_is_read_without_its_deleted_messages_or_inner_mailboxes(tmp_path):
    files = {"ID/Data/1/Messages/1000.emlx": emlx(PLAIN), "ID/Data/Messages/9.partial.emlx": emlx(PLAIN)}
    others = {"ID/Data/Messages/8.emlx": emlx(PLAIN, flags=3), "Junk.mbox/ID/Data/Messages/7.emlx": emlx(PLAIN)}
    write(tmp_path / "INBOX.mbox", files | others | {"Info.plist": b""})
    assert sources(tmp_path / "INBOX.mbox") == [*files][::-1]
