"""Backups, and what is left of the lessons after each kind of accident."""

import gzip
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from benchmarks.data import Unavailable
from mailmargin.spam import Filter, StoreError
from mailmargin.spam.store.sqlite_file import PAGE_BYTES
from tests.spam.mail import margins, odd, trained

NOBODY = 65534


@pytest.fixture
def site():
    """It stays open, as a daemon would."""
    with trained(Filter()) as main:
        main.for_user("ann").learn(odd(1), "spam")
        main.configure(spam_threshold=0.7)
        yield main


@pytest.fixture
def store(home):
    """The file of a closed store with 300 lessons."""
    trained(Filter()).close()
    return home / "lessons.sqlite"


def root_page(store, name):
    with closing(sqlite3.connect(store)) as connection:
        return connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,)).fetchone()[0]


def zero_page(store, page):
    with store.open("r+b") as file:
        file.seek((page - 1) * PAGE_BYTES)
        file.write(bytes(PAGE_BYTES))


def exported_labels(tmp_path):
    with Filter() as damaged, Filter.in_memory() as copy:
        assert damaged.export_lessons(tmp_path / "saved.gz") == copy.import_lessons(tmp_path / "saved.gz").added
        return copy.taught_labels()


def test_a_restore_reaches_a_running_filter_and_keeps_what_it_replaced(site, cli, home, tmp_path):
    before = margins(site)
    assert "301 lessons, of the main model and 1 user" in cli("spam", "backup", tmp_path / "backup").output
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    site.learn(odd(3), "spam")
    site.for_user("bob").learn(odd(5), "spam")
    site.configure(spam_threshold=0.2)

    cli("spam", "restore", tmp_path / "backup")

    np.testing.assert_allclose(margins(site), before, atol=1e-5)
    assert (site.taught(odd(3)), site.settings.spam_threshold) == (None, 0.7)
    assert [site.for_user(name).status().spam for name in ("ann", "bob")] == [1, 0]
    with Filter(next(home.glob("replaced-*"))) as replaced:
        assert replaced.taught(odd(3)) == "spam"


def test_a_restore_replaces_a_damaged_store_under_a_running_filter(site, cli, home, tmp_path):
    cli("spam", "backup", tmp_path / "backup")
    zero_page(home / "lessons.sqlite", 1)
    cli("spam", "backup", tmp_path / "backup", status=1)
    cli("spam", "restore", tmp_path / "backup")
    site.learn(odd(3), "spam")
    with Filter() as fresh:
        assert len(fresh.taught_labels()) == 301


def test_a_backup_has_every_table(site, cli, home, tmp_path):
    def rows(path):
        with closing(sqlite3.connect(path)) as connection:
            tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            return {name: set(connection.execute(f"SELECT * FROM {name}")) for (name,) in tables}

    site.pool.set_policy(None, ["ann"])
    site.for_user("ann").learn(odd(3), "spam")
    site.deliver(odd(4))
    site.deliveries.flush()
    cli("spam", "backup", tmp_path / "backup")
    assert rows(tmp_path / "backup") == rows(home / "lessons.sqlite")
    assert all(rows(tmp_path / "backup")[table] for table in ("pooled", "deliveries", "steps"))


def test_a_store_of_version_1_serves_as_a_backup(cli, tmp_path):
    released = Path(__file__).parents[1] / "store" / "store-v1.sqlite.gz"
    (tmp_path / "backup").write_bytes(gzip.decompress(released.read_bytes()))
    assert "Restored 61 lessons" in cli("spam", "restore", tmp_path / "backup").output


@pytest.mark.parametrize("content", [b"", gzip.compress(b"{}", mtime=0)])
def test_what_is_not_a_backup_changes_nothing(site, cli, tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    assert "not a backup" in cli("spam", "restore", tmp_path / "other", status=1).output
    assert len(site.taught_labels()) == 300


def test_an_empty_home_does_not_overwrite_a_backup(cli, tmp_path):
    (tmp_path / "backup").write_text("last night's")
    assert "nothing to back up" in cli("spam", "backup", tmp_path / "backup", status=1).output
    assert (tmp_path / "backup").read_text() == "last night's"


def test_what_root_restores_belongs_to_the_folders_owner(site, cli, tmp_path):
    if os.geteuid():
        raise Unavailable("needs root")
    cli("spam", "backup", tmp_path / "backup")
    (tmp_path / "daemon").mkdir()
    os.chown(tmp_path / "daemon", NOBODY, NOBODY)
    for _ in range(2):
        cli("spam", "restore", tmp_path / "backup", "--home", tmp_path / "daemon")
    assert {path.stat().st_uid for path in (tmp_path / "daemon").rglob("*")} == {NOBODY}


def test_the_one_file_is_whole_while_the_store_is_open(site, home, tmp_path):
    subprocess.run(["cp", home / "lessons.sqlite", tmp_path], check=True)
    with Filter(tmp_path) as copy:
        assert copy.taught_labels() == site.taught_labels()


def test_an_old_log_is_not_applied_to_a_new_store(store, home):
    crash = (
        "import os, sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('DELETE FROM excerpts');"
        "c.commit(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", crash, store], check=True)
    store.unlink()
    with Filter() as fresh:
        fresh.learn(odd(1), "spam")
        assert len(fresh.taught_labels()) == 1
    assert list(home.glob("old-log-*/*-wal"))


def test_no_lesson_is_acknowledged_into_a_deleted_store(site, home):
    before = margins(site)
    shutil.rmtree(home)
    with pytest.raises(StoreError, match="deleted"):
        site.learn(odd(3), "spam")
    assert (margins(site) == before).all()
    with Filter() as other:
        other.learn(odd(2), "ham")
        time.sleep(0.01)
        site.learn(odd(3), "spam")
        assert len(other.taught_labels()) == 2


def test_a_bad_page_costs_only_the_excerpts_on_it(store, tmp_path):
    whole, labels = store.read_bytes(), trained().taught_labels()
    for page in range(1, len(whole) // PAGE_BYTES + 1):
        store.write_bytes(whole)
        zero_page(store, page)
        on_page = whole[(page - 1) * PAGE_BYTES : page * PAGE_BYTES].count(b"\nSubject: ")
        saved = exported_labels(tmp_path)
        assert saved.items() <= labels.items()
        assert len(saved) >= len(labels) - on_page, page


def test_a_flipped_bit_costs_few_lessons(store, tmp_path):
    whole, draw = store.read_bytes(), random.Random(0)
    used = [at for at in draw.sample(range(len(whole)), 5000) if whole[at]]
    page_headers = [page * PAGE_BYTES + draw.randrange(12) for page in draw.sample(range(len(whole) // PAGE_BYTES), 10)]
    for at in [whole.index(b"\n\f", whole.index(b"\nSubject: ")) + 1, *used[:20], *page_headers]:
        store.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << draw.randrange(8)]) + whole[at + 1 :])
        assert len(exported_labels(tmp_path)) >= (250 if at in page_headers else 299), at


def test_a_store_that_was_cut_short_is_repaired(store, cli, home):
    os.truncate(store, store.stat().st_size - PAGE_BYTES)
    assert "spam repair" in cli("spam", "status", status=1).output
    assert "Saved 300 lessons" in cli("spam", "repair").output
    with Filter() as repaired:
        assert repaired.status().ready
        assert abs(margins(repaired) - margins(trained())).max() < 0.1
    assert list(home.glob("damaged-*/lessons.sqlite"))


def test_lost_lessons_are_counted(store, cli):
    whole = store.read_bytes()
    zero_page(store, whole.rindex(b"\nSubject: ") // PAGE_BYTES + 1)
    output = cli("spam", "repair").output
    with Filter() as repaired:
        assert f" {300 - len(repaired.taught_labels())} lessons could not be read" in output


def test_a_bad_page_of_weights_costs_nothing(store):
    zero_page(store, root_page(store, "snapshots"))
    with Filter() as spam_filter:
        assert abs(margins(spam_filter) - margins(trained())).max() < 0.1
        assert spam_filter.learn(odd(1), "spam")
    with closing(sqlite3.connect(store)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("change", ["SELECT 1", "DELETE FROM snapshots", "version 1", "in the log"])
def test_a_disk_that_takes_no_writes_can_be_scored_from_and_exported(store, change):
    lessons = 300
    if change == "version 1":
        store.write_bytes(gzip.decompress((Path(__file__).parents[1] / "store" / "store-v1.sqlite.gz").read_bytes()))
        lessons = 60
    else:
        sql = "UPDATE lessons SET taught = taught + 1" if change == "in the log" else change
        end = "os._exit(0)" if change == "in the log" else "c.close()"
        code = f"import os, sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('{sql}'); c.commit(); {end}"
        subprocess.run([sys.executable, "-c", code, store], check=True)
        Path(f"{store}-shm").unlink(missing_ok=True)

    def run(*words, stdin=b""):
        command = ["prlimit", "--fsize=0", sys.executable, "-m", "mailmargin", "spam", *words]
        return subprocess.run(command, input=stdin, capture_output=True)

    assert b"margin=" in run("filter", stdin=odd(1)).stdout
    assert gzip.decompress(run("export", "/dev/stdout").stdout).count(b'"label"') == lessons
    assert b"Cannot write the store" in run("learn", "--spam", stdin=odd(1)).stderr
