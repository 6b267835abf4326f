"""What is particular to Maildirs. The rules themselves are tested through Dovecot, in imap/test_both_ways.py."""

import os

import pytest

from mailmargin.ranking.roc import auc
from mailmargin.spam import Filter
from mailmargin.spam.sources import MessageRef
from mailmargin.spam.sync import maildir
from tests.spam.mail import TAUGHT, UNSEEN, is_spam, margins

SPAM, HAM = ([raw for raw, label in TAUGHT if label == wanted] for wanted in ("spam", "ham"))


def fill(folder, messages, flags="S"):
    for holder in ("cur", "new", "tmp"):
        (folder / holder).mkdir(parents=True, exist_ok=True)
    first = len(os.listdir(folder / "cur"))
    files = [folder / "cur" / f"{1_700_000_000 + first + number}.host:2,{flags}" for number in range(len(messages))]
    for file, raw in zip(files, messages, strict=True):
        file.write_bytes(raw)
    return files


def snapshot(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*")}


@pytest.mark.parametrize("layout", [("", ".Junk", ".Archive.2026"), ("INBOX", "[Gmail]/Spam", "Archive/2026")])
def test_an_empty_inbox_and_no_training_give_a_ready_filter(cli, tmp_path, layout):
    root = tmp_path / "Mail"
    for folder, messages in zip(layout, ([], SPAM, HAM), strict=True):
        fill(root / folder, messages)
    before = snapshot(root)
    said = cli("spam", "sync", root).output
    assert "Ham: Archive/2026." in said and "is ready" in said
    assert snapshot(root) == before
    with Filter() as spam_filter:
        assert auc(is_spam(UNSEEN), margins(spam_filter)) > 0.95


def test_a_later_run_reads_only_what_changed(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(maildir, "_CLOCK_TICK_NANOSECONDS", 0)
    root = tmp_path / "Maildir"
    read, unread = fill(root, HAM[:10]), fill(root, HAM[10:12], flags="")
    fill(root / ".Junk", SPAM[:10])
    cli("spam", "sync", root)
    read[0].rename(f"{read[0]}F")
    opened = unread[0].rename(f"{unread[0]}S")
    files, listed, real_read, real_list = [], [], MessageRef.read, maildir.flag_letters
    monkeypatch.setattr(MessageRef, "read", lambda ref: files.append(ref.path) or real_read(ref))
    monkeypatch.setattr(maildir, "flag_letters", lambda path: listed.append(path) or real_list(path))
    assert cli("spam", "sync", root).output == "Learnt from 0 spam and 1 ham.\n"
    assert (files, listed) == ([str(opened)], [str(root)])


def test_a_dry_run_saves_nothing(cli, tmp_path, home):
    fill(tmp_path / "Maildir", HAM[:3])
    assert "Would learn from 0 spam and 3 ham" in cli("spam", "sync", tmp_path / "Maildir", "--dry-run").output
    assert not home.exists()


def test_odd_files_do_not_stop_a_run(cli, tmp_path):
    root = tmp_path / "Maildir"
    fill(root, HAM[:2])
    os.mkfifo(root / "cur" / "pipe:2,S")
    (root / "cur" / "broken:2,S").symlink_to("nowhere")
    (root / ".Loop").symlink_to(".")
    (root / "cur" / os.fsdecode(b"caf\xe9:2,S")).write_bytes(HAM[2])
    fill(root / os.fsdecode(b".Re\xe7us"), HAM[3:4])
    unread = fill(root, SPAM[:1], flags="")
    assert "0 spam and 4 ham" in cli("spam", "sync", root).output
    with Filter() as spam_filter:
        assert spam_filter.taught(unread[0].read_bytes()) is None


def test_a_site_teaches_each_user_alone_and_follows_no_link(cli, tmp_path, caplog):
    ann, bo = (tmp_path / "example.org" / user / "Maildir" for user in ("ann", "bo"))
    secret = fill(ann, HAM[:3])[0]
    fill(bo / ".Junk", SPAM[:2])
    fill(bo, [])
    (bo / ".Anns").symlink_to(ann)
    (bo / "cur" / "1.anns:2,S").symlink_to(secret)
    pattern = tmp_path / "{domain}" / "{user}" / "Maildir"
    assert "bo@example.org: Learnt from 2 spam and 0 ham" in cli("spam", "sync", pattern).output
    (tmp_path / "example.org" / "al").mkdir()
    (tmp_path / "example.org" / "al" / "Maildir").symlink_to(ann)
    fill(ann, HAM[3:4])
    assert "1 of them could not be read" in cli("spam", "sync", pattern, status=1).output
    assert "symbolic link" in caplog.text
    with Filter() as main:
        lessons = {user: main.for_user(f"{user}@example.org").status()[:2] for user in ("ann", "bo", "al")}
        assert lessons == {"ann": (0, 4), "bo": (2, 0), "al": (0, 0)} and main.status()[:2] == (0, 0)


def test_a_path_whose_folders_would_get_wrong_roles_is_refused(cli, tmp_path):
    for folder in ("site/ann/Maildir", "site/ann/Maildir/.Lists", "Mail/INBOX", "Mail/Work", "loose/Spam"):
        fill(tmp_path / folder, HAM[:1])
    for path, advice in [
        ("site", "give a pattern"),
        ("site/ann", "ann/Maildir"),
        ("site/ann/Maildir/.Lists", "only one folder"),
        ("Mail/Work", "only one folder"),
        ("loose/Spam", "does not look like an Inbox"),
        ("nowhere", "does not exist"),
    ]:
        assert advice in cli("spam", "sync", tmp_path / path, status=1).output
    assert "no --user" in cli("spam", "sync", tmp_path / "site/{user}/Maildir", "--user", "ann", status=2).output
