"""`spam imap`, and `spam sync` on the same Dovecot's files, draw the same lessons from what a mail client does."""

from datetime import datetime

import pytest

from mailmargin.spam import Filter
from mailmargin.spam.results import Verdict
from mailmargin.spam.verdicts.marking import mark

READ = ["\\Seen"]


@pytest.fixture(params=["run", "sync"])
def owner(request, new_person):
    person = new_person()
    person.learn = getattr(person, request.param)
    for folder in ("Receipts", "Papierkorb", "Entwürfe", "Envoyés"):
        person.client.create_folder(folder)
    return person


def test_where_mail_lies(owner):
    places = [
        ("INBOX", ["\\Answered"], "ham"),
        ("INBOX", [], None),
        ("INBOX", ["\\Seen", "\\Deleted"], None),
        ("INBOX", ["\\Seen", "$Junk"], "spam"),
        ("Receipts", [], "ham"),
        ("Junk", READ, "spam"),
        *[(folder, READ, None) for folder in ("Papierkorb", "Entwürfe", "Envoyés")],
    ]
    mail = [owner.receive(raw, folder, flags) for raw, (folder, flags, _) in zip(owner.ham[20:], places, strict=False)]
    owner.receive(b"Message-ID: <mine@home.example>\n\nHello\n", "Envoyés")
    assert "Not learnt from: " in owner.learn()
    assert [owner.taught(raw) for raw in mail] == [label for *_, label in places]
    with Filter() as spam_filter:
        assert spam_filter.classify(b"In-Reply-To: <mine@home.example>\n" + owner.spam[0]).label == "ham"
    assert owner.learn() == "Nothing new.\n"


def test_moves_and_flags(owner):
    unread = owner.receive(owner.ham[20])
    owner.learn()
    for raw, target in zip(owner.spam, ["INBOX", "Receipts", "Papierkorb"], strict=False):
        owner.drag(raw, "Junk", target)
    owner.drag(owner.ham[0], "INBOX", "Junk")
    owner.drag(owner.ham[1], "INBOX", "Papierkorb")
    owner.drag(owner.ham[2], "INBOX", "Receipts")
    owner.client.add_flags(list(owner.find(owner.ham[3])), ["Junk"])
    owner.client.add_flags(list(owner.find(unread)), READ)
    assert "Learnt from 2 spam and 3 ham, with 4 corrections" in owner.learn()
    assert [owner.taught(raw) for raw in owner.spam[:3]] == ["ham", "ham", "spam"]
    assert [owner.taught(raw) for raw in (*owner.ham[:4], unread)] == ["spam", "ham", "ham", "spam", "ham"]


def test_mail_that_is_read_and_then_thrown_away_was_not_kept(owner):
    owner.learn()
    binned, filed = (owner.receive(raw, flags=READ) for raw in (owner.spam[20], owner.ham[20]))
    owner.learn()
    owner.drag(binned, "INBOX", "Papierkorb")
    owner.drag(filed, "INBOX", "Receipts")
    assert "Withdrew 1 lesson" in owner.learn()
    assert (owner.taught(binned), owner.taught(filed)) == (None, "ham")


def test_a_persons_lesson_outranks_the_folder(owner):
    owner.cli("spam", "learn", "--spam", stdin=owner.ham[0])
    owner.learn()
    assert owner.taught(owner.ham[0]) == "spam"


def test_mail_in_junk_and_elsewhere_too_is_spam(owner):
    when = datetime(2026, 1, 1)
    for folder in ("Junk", "Receipts"):
        owner.receive(owner.spam[20], folder, when=when)
    owner.receive(b"Received: by mx.example\n" + owner.spam[0], flags=READ)
    owner.learn()
    assert owner.taught(owner.spam[20]) == owner.taught(owner.spam[0]) == "spam"


def test_a_verdict_at_delivery_tells_a_drag_from_our_own_filing(owner):
    owner.learn()
    filed = owner.receive(mark(owner.spam[20], Verdict(2.0, 1.0, "spam", "")), "Junk")
    dragged = owner.receive(mark(owner.spam[21], Verdict(-1.0, 0.0, "ham", "")), "Junk")
    assert "1 correction" in owner.learn()
    assert (owner.taught(filed), owner.taught(dragged)) == (None, "spam")


def test_all_mail_teaches_only_what_lies_nowhere_else(owner):
    everything = "[Gmail].All Mail"
    owner.client.create_folder(everything)
    mine, unread = owner.receive(owner.ham[20], "Envoyés", READ), owner.receive(owner.ham[21])
    binned, archived = owner.receive(owner.spam[20], "Papierkorb", READ), owner.ham[22]
    for raw in (*owner.ham[:20], mine, binned, archived):
        owner.receive(raw, everything, READ)
    owner.receive(unread, everything)
    assert "20 spam and 21 ham" in owner.learn()
    assert [owner.taught(raw) for raw in (mine, unread, binned, archived)] == [None, None, None, "ham"]

    owner.client.add_flags(list(owner.find(unread, everything)), READ)
    for raw in (unread, owner.ham[0]):  # Archiving only takes a message out of the Inbox.
        owner.client.delete_messages(list(owner.find(raw)))
        owner.client.expunge()
    owner.drag(owner.spam[0], "Junk", everything)
    assert "0 spam and 2 ham, with 1 correction" in owner.learn()
    assert owner.taught(unread) == owner.taught(owner.spam[0]) == "ham"


def test_skipping_a_folder_takes_back_what_it_taught(owner):
    owner.client.create_folder("Receipts.Old")
    raw = owner.receive(owner.spam[20], "Receipts.Old")
    owner.learn()
    assert "no folder 'Recipes'" in owner.learn("--skip", "Recipes", status=1)
    assert "Withdrew 1 lesson" in owner.learn("--skip", "receipts")
    assert owner.taught(raw) is None


def test_a_store_that_has_lost_its_lessons_is_taught_again(owner, home):
    owner.learn()
    owner.receive(mark(owner.spam[20], Verdict(2.0, 1.0, "spam", "")), "Junk")
    assert owner.learn() == "Nothing new.\n"
    for file in home.glob("lessons*"):
        file.unlink()
    assert "21 spam and 20 ham" in owner.learn()


def test_a_view_that_appears_later_and_repeats_junk_rescues_nothing(owner):
    when = datetime(2026, 1, 1)
    spam = owner.receive(owner.spam[20], "Junk", READ, when)
    owner.learn()
    owner.client.create_folder("All Mail")
    owner.receive(spam, "All Mail", READ, when)
    assert owner.learn().startswith("Ham if read, and in no other folder: All Mail.")
    assert owner.taught(spam) == "spam"


def test_a_digest_of_spam_is_not_ham(owner):
    digest = owner.receive(b"Message-ID: <1@mailmargin.invalid>\nSubject: Junk\n\nCheap pills\n", flags=READ)
    owner.learn()
    assert owner.taught(digest) is None
