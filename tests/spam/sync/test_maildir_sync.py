"""What is particular to Maildirs. The rules themselves are tested through Dovecot, in imap/test_both_ways.py."""

import os

import pytest

from mailmargin.ranking.roc import auc
from mailmargin.spam import Filter
from mailmargin.spam.imap.account import Account, save_account
from mailmargin.spam.results import Verdict
from mailmargin.spam.sources import MessageRef
from mailmargin.spam.sync import maildir
from mailmargin.spam.verdicts.marking import mark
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


def move(files, folder):
    fill(folder, [])
    return [file.rename(folder / "cur" / f"{file.parts[-3].lstrip('.')}-{file.name}") for file in files]


def labels(messages, user=None):
    with Filter(user=user) as spam_filter:
        return {spam_filter.taught(raw) for raw in messages}


def test_emptying_junk_into_an_unknown_bin_is_no_rescue(cli, tmp_path):
    root = tmp_path / "Maildir"
    fill(root, HAM[:10])
    junk = fill(root / ".Junk", SPAM[:15])
    cli("spam", "sync", root)
    binned = move(junk[:12], root / ".Weg")
    cli("spam", "learn", "--ham", stdin=SPAM[0])  # As a server's hook would.
    assert "Most of Junk was moved to Weg, so those 12" in cli("spam", "sync", root).output
    assert cli("spam", "sync", root).output == "Nothing new.\n"
    move(binned[1:2], root)
    assert "with 1 correction" in cli("spam", "sync", root).output
    cli("spam", "sync", root, "--skip", "Weg")
    assert (labels(SPAM[:1]), labels(SPAM[1:2]), labels(SPAM[2:15])) == ({None}, {"ham"}, {"spam"})


def test_skipping_a_bin_withdraws_what_it_taught_and_is_remembered(cli, tmp_path):
    root = tmp_path / "ann" / "Maildir"
    sync = ["spam", "sync", root, "--user", "ann"]
    fill(root, HAM[:10])
    junk = fill(root / ".Junk", SPAM[:10])
    cli(*sync)
    (truly_rescued,) = move(junk[:1], root)
    cli(*sync)
    binned = move([truly_rescued, *junk[1:4]], root / ".Weg") + fill(root / ".Weg", SPAM[10:12])
    cli(*sync)
    for purged in (binned[1], binned[-1]):
        purged.unlink()
    cli(*sync)
    wrong = SPAM[1:4] + SPAM[10:12]
    assert labels(wrong, "ann") == {"ham"}
    assert "Withdrew 5 lessons" in cli(*sync, "--skip", "Weg").output
    cli(*sync)
    cli("spam", "sync", tmp_path / "{user}" / "Maildir", "--skip", "Other")
    assert (labels(wrong, "ann"), labels(SPAM[:1], "ann")) == ({None}, {"ham"})
    assert "Ham: Weg." in cli(*sync, "--skip", "").output


def test_what_another_filter_put_in_junk_is_no_correction(cli, tmp_path):
    root = tmp_path / "Maildir"
    fill(root, HAM[:10])
    fill(root / ".Junk", SPAM[:10])
    cli("spam", "sync", root)
    passed = [mark(raw, Verdict(-1.0, 0.0, "ham", ""), own_headers=True) for raw in SPAM[10:13]]
    fill(root / ".Junk", [passed[0], *(b"X-Spam-Flag: YES\n" + raw for raw in passed[1:])])
    assert cli("spam", "sync", root).output == "Learnt from 3 spam and 0 ham, with 1 correction.\n"


def test_nothing_in_the_home_names_a_deleted_user_or_their_folders(cli, tmp_path, home):
    cli("spam", "pool", "--agree", "2", "--teacher", "zelda")
    for user in ("zelda", "ann", "bo"):
        fill(tmp_path / user / "Maildir", HAM[:3])
        cli("spam", "learn", "--spam", "--user", user, stdin=SPAM[0])
    fill(tmp_path / "zelda" / "Maildir" / ".Zeldas", HAM[3:5])
    cli("spam", "sync", tmp_path / "{user}" / "Maildir")
    save_account(Account("imap.example.org", "zelda"), home, "zelda")
    cli("spam", "users", "delete", "Zelda")
    assert [file for file in home.rglob("*") if file.is_file() and b"zelda" in file.read_bytes().lower()] == []
    assert cli("spam", "sync", tmp_path / "ann" / "Maildir", "--user", "ann").stdout == "Nothing new.\n"


def test_links_in_a_maildir_of_another_account_are_not_followed(cli, tmp_path, monkeypatch):
    fill(tmp_path / "ann", HAM[:3])
    fill(tmp_path / "bo", HAM[3:4])
    (tmp_path / "bo" / ".Anns").symlink_to(tmp_path / "ann")
    assert "4 ham" in cli("spam", "sync", tmp_path / "bo", "--dry-run").output
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert "1 ham" in cli("spam", "sync", tmp_path / "bo", "--dry-run").output
