import mailbox

import pytest

from mailmargin.spam.sources import scan
from tests.spam.sources.test_mbox import PLAIN, mboxrd
from tests.spam.sources.test_paths import sources, write


def marks(tmp_path, fields, line_end=b"\n"):
    write(tmp_path, {"box": mboxrd([fields.encode() + b"\n" + PLAIN, PLAIN]).replace(b"\n", line_end)})
    return next(scan([tmp_path / "box"], with_gone=True)).marks


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("fields", "is_gone"),
    [
        ("X-Mozilla-Status: 0009", True),
        ("X-UIDL: 7\nX-Mozilla-Status: 801b", True),
        ("X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000", True),
        ("Status: RO\nX-Status: AD", True),
        ("X-Mozilla-Status: 8011\nX-Mozilla-Status2: 10000008", False),
        ("X-Mozilla-Status: none", False),
        ("X-Status: Delivered", False),
        # What a sender wrote lies below the mail program's own marks, or in the body.
        ("X-Mozilla-Status: 0001\nX-Mozilla-Status: 0008\nX-Status: D", False),
        ("X-Gmail-Labels: Spam\nX-Mozilla-Status: 0008", False),
        ("To: a\n\nX-Mozilla-Status: 0008", False),
    ],
)
def test_marks_of_deletion(tmp_path, fields, is_gone, line_end):
    assert marks(tmp_path, fields, line_end).is_gone == is_gone


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("labels", "role"),
    [
        ("Inbox,Important,Category Updates", "filed"),
        ("", "filed"),
        ("Unread,Category\n Promotions, Spam", "junk"),
        ("Sent,Spam", "junk"),
        ("Geöffnet,Papierkorb", "bin"),
        ("=?UTF-8?Q?Ge=C3=B6ffnet,Entw=C3=BCrfe?=", "drafts"),
        ("Opened,Sent", "sent"),
        ('Inbox,"Bills,Sent"', "filed"),
        ("Spam\nX-Gmail-Labels: Inbox", "junk"),
    ],
)
def test_gmails_labels(tmp_path, labels, role, line_end):
    assert marks(tmp_path, f"X-GM-THRID: 1\nX-Gmail-Labels: {labels}", line_end).gmail_role == role


def test_dead_copies_in_an_mbox_are_skipped_but_keep_their_numbers(tmp_path):
    box = mailbox.mbox(tmp_path / "box")
    for flags in ("R", "RD", ""):
        message = mailbox.mboxMessage(PLAIN)
        message.set_flags(flags)
        box.add(message)
    box.close()
    assert sources(tmp_path, "box") == ["box:1", "box:3"]
    assert sources(tmp_path, "box:2") == ["box:2"]


def test_a_trashed_maildir_file_is_read_only_when_named_alone(tmp_path):
    kept, trashed = "cur/1.HOST:2,S", "cur/2.host:2,ST"
    write(tmp_path, {kept: PLAIN, trashed: PLAIN})
    assert sources(tmp_path) == sources(tmp_path, kept, trashed) == [kept]
    assert sources(tmp_path, trashed) == [trashed]
