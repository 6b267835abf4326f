"""Local mail that arrives, moves and goes while the page is open."""

import errno
import random

import pytest

from mailmargin.spam.inbox.mail.base import Gone
from mailmargin.spam.inbox.mail.local import LocalMail
from tests.spam.inbox.serving import letter, until, write_maildir, write_mbox


def test_a_maildirs_message_keeps_its_row_through_renaming_and_moving(serve, tmp_path):
    inbox_folder, junk = tmp_path / "Maildir", tmp_path / "Maildir" / ".Junk"
    write_maildir(junk, [])
    read, moved, deleted = write_maildir(inbox_folder, [letter("read"), letter("moved"), letter("deleted")])
    inbox = serve(mail=[inbox_folder, junk], lessons=[])
    ids = {name: inbox.find(f'"{name}"')["id"] for name in ("read", "moved", "deleted")}
    read.rename(inbox_folder / "cur" / f"{read.name}:2,S")
    moved.rename(junk / "cur" / "1800000000.other:2,")
    deleted.unlink()
    write_maildir(inbox_folder, [letter("fresh")])
    until(lambda: sorted(inbox.subjects()) == ["fresh", "moved", "read"] and inbox.find("moved")["in_junk"])
    assert inbox.find("read")["id"] == ids["read"] and inbox.content("read")["text"]
    assert "moved or deleted" in inbox.get(f"messages/{ids['deleted']}")["problem"]
    assert sorted(inbox.subjects(view="train")) == ["fresh", "moved", "read"]


def test_a_rewritten_mbox_never_teaches_the_wrong_message(serve, tmp_path):
    path = write_mbox(tmp_path / "small", [letter("aaa"), letter("bbb")])
    inbox = serve(mail=[path], lessons=[])
    rows = [inbox.find(subject)["id"] for subject in ("aaa", "bbb")]
    write_mbox(path, [letter("ccc"), letter("bbb", headers="Status: RO\n")])
    inbox.post("mark", rows=rows[:1], label="spam")
    assert [inbox.filter.taught(letter(name)) for name in ("aaa", "bbb", "ccc")] == ["spam", None, None]
    until(lambda: inbox.subjects() == ["ccc", "bbb"])
    assert inbox.find("bbb")["id"] == rows[1] and inbox.content("bbb")["text"]


def test_an_empty_mbox_fills_and_a_removed_one_empties(serve, tmp_path):
    path = write_mbox(tmp_path / "spool", [])
    inbox = serve(mail=[path], lessons=[])
    for subjects in (["one"], ["one", "two"]):
        write_mbox(path, map(letter, subjects))
        until(lambda subjects=subjects: inbox.subjects() == subjects[::-1])
    path.unlink()
    until(lambda: inbox.subjects() == [])
    assert not inbox.settled()["problem"]


@pytest.mark.parametrize("kind", ["mbox", "folder"])
def test_the_news_always_adds_up_to_the_mailbox(tmp_path, kind):
    draw, held = random.Random(0), {}
    path = write_mbox(tmp_path / "mbox", [letter("0"), letter("0")])
    mail = LocalMail([str(path if kind == "mbox" else tmp_path)])
    raws = [letter("0"), letter("0")]
    for size in range(3, 30):
        for item in mail.news():
            if isinstance(item, Gone):
                del held[item.key]
            else:
                assert item.key not in held
                held[item.key] = item.raw
        assert sorted(held.values()) == sorted(raws)
        assert all(mail.read(key) == raw for key, raw in held.items())
        raws = [letter(str(draw.randrange(8))) for _ in range(size)]
        write_mbox(path, raws)


def test_a_copy_that_is_marked_as_gone_in_place_goes(serve, tmp_path):
    def mail(status):
        return [letter("dead", headers=f"X-Mozilla-Status: {status}\n"), letter("alive")]

    inbox = serve(mail=[write_mbox(tmp_path / "Inbox", mail("0001"))], lessons=[])
    write_mbox(tmp_path / "Inbox", mail("0009"))
    until(lambda: inbox.subjects() == ["alive"])


def test_a_full_temporary_disk_is_reported_and_what_was_read_stays(serve, tmp_path, monkeypatch):
    def refuse(pieces):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_maildir(tmp_path / "Maildir", [letter("early")])
    inbox = serve(mail=[tmp_path / "Maildir"], lessons=[])
    monkeypatch.setattr(inbox.review.catalog.heads, "extend", refuse)
    write_maildir(tmp_path / "Maildir", [letter("late")])
    until(lambda: "No space left" in inbox.settled()["problem"])
    assert inbox.subjects() == ["early"] and inbox.content("early")["text"]
