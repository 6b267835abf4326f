"""`spam compare` and `spam digest`."""

import email
import email.policy
import json
import os
import re
import time

import pytest

from mailmargin.spam import Filter, Verdict
from mailmargin.spam.verdicts.marking import mark
from mailmargin.spam.verdicts.senders import Senders

SPAMASSASSIN = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=9.1 required=5.0 tests=A\n"


def put(maildir, folder, raw, flags="S", days_ago=0):
    for name in ("", folder):
        (maildir / name / "cur").mkdir(parents=True, exist_ok=True)
    holder = maildir / folder / "cur"
    (holder / f"{time.time() - 86400 * days_ago:.0f}.{len(list(holder.iterdir()))}:2,{flags}").write_bytes(raw)


def marked(label, other=b"", subject="Hello"):
    raw = other + f"From: a@example.org\nSubject: {subject}\n\nText\n".encode()
    return mark(raw, Verdict(0.0, 0.5, label, ""), own_headers=True)


def test_the_folders_say_which_filter_was_right(cli, tmp_path):
    ann, bob = tmp_path / "mail/ann/Maildir", tmp_path / "mail/bob/Maildir"
    put(ann, "", marked("ham"))
    put(ann, "", marked("spam", subject="A \x1b[2J false alarm"))
    put(ann, "", b"Subject: from before the trial\n\n")
    put(ann, "", marked("spam"), days_ago=40)
    put(ann, ".Receipts", marked("unsure", b"X-Spam: Yes\n"))
    put(ann, ".Sent", marked("spam"))
    put(bob, ".Junk", marked("spam", SPAMASSASSIN))
    put(bob, ".Junk", marked("spam", b"X-Spam-Status: No, score=1 tests=A\n"))
    put(bob, ".Junk", marked("ham", b"X-Bogosity: Spam, tests=bogofilter\n"), flags="")
    put(bob, ".Junk", marked("ham"))
    put(bob, ".Papierkorb", marked("ham", SPAMASSASSIN))
    pattern = tmp_path / "mail/{user}/Maildir"

    found = json.loads(cli("spam", "compare", pattern, "--format", "json").stdout)
    assert sorted((row["user"], row["folder"], row["right"]) for row in found.pop("disagreements")) == [
        ("ann", "INBOX", "other"),
        ("ann", "Receipts", "mailmargin"),
        ("bob", "Junk", "mailmargin"),
        ("bob", "Junk", "other"),
        ("bob", "Papierkorb", "unknown"),
    ]
    assert found.pop("right") == {"mailmargin": 2, "other": 2, "unknown": 1}
    assert found == {"compared": 8, "not_compared": 1, "both_spam": 1, "neither_spam": 2, "both_wrong": 1}
    table = cli("spam", "compare", ann, bob).stdout
    assert re.search(r"Only the other said spam +3 +1 +1 \(1 unread\) +1", table)
    assert "false alarm" in table and "\x1b" not in table


def test_a_pattern_follows_no_users_link_into_anothers_mail(cli, tmp_path, caplog):
    put(tmp_path / "mail/ann/Maildir", ".Junk", marked("spam"))
    (tmp_path / "mail/al").mkdir()
    (tmp_path / "mail/al/Maildir").symlink_to(tmp_path / "mail/ann/Maildir")
    found = json.loads(cli("spam", "compare", tmp_path / "mail/{user}/Maildir", "--format", "json").stdout)
    assert (found["compared"], [row["user"] for row in found["disagreements"]]) == (1, ["ann"])
    assert "Skipped al" in caplog.text


def test_comparing_unmarked_or_missing_mail_says_what_to_do(cli, tmp_path):
    put(tmp_path / "Maildir", "", SPAMASSASSIN + b"\n")
    assert "--own-headers" in cli("spam", "compare", tmp_path / "Maildir", status=1).output
    assert "does not exist" in cli("spam", "compare", tmp_path / "nothing", status=1).output


@pytest.mark.parametrize("path", ["Maildir", "Maildir/.Junk", "by-the-postmaster"])
def test_a_digest_does_not_follow_a_users_link_to_what_another_owns(cli, trained, tmp_path, monkeypatch, path):
    (tmp_path / "Maildir").symlink_to("/usr")
    (tmp_path / "by-the-postmaster").symlink_to("Maildir")
    if os.geteuid() == 0:
        os.lchown(tmp_path / "Maildir", 1, 1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert "symbolic link to another's" in cli("spam", "digest", tmp_path / path, status=1).output


@pytest.mark.parametrize("detours", [0, 28])
def test_a_digest_follows_a_link_of_ones_own(cli, trained, tmp_path, detours):
    put(tmp_path / "Maildir", ".Junk", trained.new_spam)
    (tmp_path / "here").symlink_to(".")
    (tmp_path / "link").symlink_to("here/" * detours + "Maildir")
    assert "Subject:" in cli("spam", "digest", tmp_path / "link", "--to", "ann@example.org").stdout


@pytest.mark.parametrize("folder", ["", ".Junk"])
def test_a_digest_puts_likely_ham_first_and_is_not_junked(cli, trained, tmp_path, folder):
    def titled(raw, subject):
        return re.sub(rb"(?m)^Subject: .*", f"Subject: {subject}".encode(), raw, count=1)

    maildir = tmp_path / "Maildir"
    dragged = titled(trained.new_spam, "Dragged") + b"and more"
    put(maildir, ".Junk", titled(trained.new_spam, "=?utf-8?q?Win=0ABcc=3A_x_at_http://evil.example/a_=C3=A9?="))
    put(maildir, ".Junk", titled(trained.new_ham, "Minutes"))
    put(maildir, ".Junk", titled(trained.new_ham, "Blocked").replace(b"From: ", b"From: pest@example.org\nX: ", 1))
    put(maildir, ".Junk", titled(trained.new_ham, "Old"), days_ago=2)
    put(maildir, ".Junk", dragged)
    put(maildir, "", titled(trained.new_ham, "In the Inbox"))
    with Filter(user="ann@example.org") as ann:
        ann.learn(dragged, "spam")
        Senders(ann).block(["pest@example.org"])
        raw = cli("spam", "digest", maildir / folder, "--user", ann.user).stdout_bytes
        assert ann.classify(raw).reason == "reply to your own mail"
    digest = email.message_from_bytes(raw, policy=email.policy.default)
    assert (digest["To"], digest["Subject"], digest["Bcc"]) == ("ann@example.org", "3 messages in Junk", None)
    subjects = re.findall(r"(?m)^ \d\. (.*)", digest.get_content())
    assert subjects == ["Minutes", "Win Bcc: x at http[:]//evil[.]example/a é", "Blocked"]


def test_no_junk_of_the_users_own_is_no_digest(cli, trained, tmp_path):
    put(tmp_path / "Maildir", "", trained.new_ham)
    assert "no Junk folder" in cli("spam", "digest", tmp_path / "Maildir", status=1).output
    put(tmp_path / "Maildir", ".Junk", trained.new_spam, days_ago=2)
    put(tmp_path / "other", "", trained.new_ham)
    (tmp_path / "Maildir/.Spam").symlink_to(tmp_path / "other")
    (tmp_path / "Maildir/.Junk/new").symlink_to(tmp_path / "other/cur")
    (tmp_path / "Maildir/.Junk/cur/link").symlink_to(next((tmp_path / "other/cur").iterdir()))
    assert cli("spam", "digest", tmp_path / "Maildir").output == ""


def test_a_digest_lists_junk_that_sync_has_only_inferred_to_be_spam(cli, trained, tmp_path):
    put(tmp_path / "Maildir", ".Junk", SPAMASSASSIN + trained.new_ham, flags="")
    cli("spam", "sync", tmp_path / "Maildir")
    assert "1 message in Junk" in cli("spam", "digest", tmp_path / "Maildir").output
