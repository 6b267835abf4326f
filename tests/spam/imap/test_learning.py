"""What `spam imap` learns from and marks, against a real Dovecot."""

from datetime import datetime

import pytest

from mailmargin.spam import Filter, read_message
from mailmargin.spam.results import Verdict
from mailmargin.spam.synthetic import synthetic_mail
from mailmargin.spam.verdicts.marking import mark


def lessons():
    with Filter() as spam_filter:
        return spam_filter.status()[:2]


def test_the_first_run_learns_read_mail_marks_the_rest_and_offers_to_move(new_person):
    person = new_person(junk="Courrier indésirable")
    person.client.create_folder("Éléments envoyés")
    person.receive(b"Message-ID: <mine@home.example>\n\nHello\n", "Éléments envoyés")
    spam, ham = person.receive(person.spam[20]), person.receive(person.ham[20])
    reply = person.receive(b"In-Reply-To: <mine@home.example>\n" + person.spam[21])

    said = person.run()

    assert "Junk: Courrier indésirable" in said and "hide" in said and "--move" in said
    assert lessons() == (20, 20)
    assert person.flags(spam) == [{"MailmarginSpam"}]
    assert person.flags(ham) == person.flags(reply) == [{"MailmarginHam"}]
    assert person.flags(person.ham[0]) == [{"\\Seen"}]
    assert person.flags(person.spam[0], person.junk) == [set()]
    assert person.cli("spam", "imap").output == "Nothing new.\n"
    assert "Moved 1 message" in person.run("--move")
    assert person.flags(spam, person.junk) == [{"MailmarginSpam", "MailmarginMoved"}]


def test_a_dry_run_shows_real_verdicts_and_changes_nothing(new_person, home):
    person = new_person()
    spam = person.receive(person.spam[20])
    said = person.run("--dry-run", "--move")
    assert "Would learn from 20 spam and 20 ham" in said and "Would move 1 message" in said
    assert said.startswith("spam ") and read_message(spam).subject in said
    assert not [command for command in person.relay.commands if command.startswith(("SELECT", "UID STORE", "UID MOVE"))]
    assert person.flags(spam) == [set()]
    assert lessons() == (0, 0) and not (home / "imap").exists()


def test_it_never_learns_from_its_own_verdicts_or_moves(person, home):
    moved = person.receive(person.spam[20])
    person.receive(mark(person.spam[21], Verdict(2.0, 1.0, "spam", "")), "Junk")
    for _ in range(2):
        person.run("--move")
    assert person.flags(moved, "Junk")
    assert lessons() == (20, 20)
    next((home / "imap").glob("*.sqlite")).unlink()
    person.run()
    assert person.taught(moved) is None


def test_the_users_moves_teach_and_junk_to_trash_does_not(person):
    missed = person.receive(person.ham[20])
    person.run()
    person.client.create_folder("Trash")
    person.drag(missed, "INBOX", "Junk")
    person.drag(person.spam[0], "Junk", "INBOX")
    person.drag(person.spam[1], "Junk", "Trash")
    person.run()
    assert [person.taught(raw) for raw in (missed, *person.spam[:2])] == ["spam", "ham", "spam"]
    assert person.flags(missed, "Junk") == [{"MailmarginSpam"}]


def test_what_the_user_rescued_is_never_moved_back(person):
    rescued = person.receive(person.spam[20])
    person.run("--move")
    person.drag(rescued, "Junk", "INBOX")
    person.run("--move")
    assert person.taught(rescued) == "ham"
    assert person.flags(rescued) == [{"MailmarginHam"}]

    person.cli("spam", "learn", "--spam", stdin=rescued)
    person.client.create_folder("Later")
    for source, target in [("INBOX", "Later"), ("Later", "INBOX")]:
        person.drag(rescued, source, target)
        person.run("--move")
    assert person.flags(rescued) and not person.flags(rescued, "Junk")


def test_the_same_spam_sent_again_is_no_rescue(person):
    for day in (1, 2):
        spam = person.receive(person.spam[20], when=datetime(2026, 1, day))
        person.run("--move")
    assert len(person.flags(spam, "Junk")) == 2
    assert person.taught(spam) is None


@pytest.mark.parametrize(
    ("flags", "label"),
    [
        (["$Junk"], "spam"),
        (["Junk"], "spam"),
        (["$NotJunk"], "ham"),
        (["NonJunk"], "ham"),
        (["$Junk", "NonJunk"], None),
    ],
)
def test_junk_flags_teach_in_every_spelling(person, flags, label):
    raw = person.receive(person.spam[20])
    person.run()
    person.client.add_flags(list(person.find(raw)), flags)
    person.run("--move")
    assert person.taught(raw) == label
    assert bool(person.flags(raw, "Junk")) == (label is None)


def test_another_filters_flag_on_unread_mail_is_no_lesson(person):
    raw = person.receive(person.ham[20], flags=["$Junk"])
    for _ in range(2):
        person.run()
    assert person.taught(raw) is None


def test_a_changed_uidvalidity_repeats_nothing_and_misses_nothing(person):
    moved, rescued = person.receive(person.spam[20]), person.receive(person.spam[21])
    person.run("--move")
    person.drag(rescued, "Junk", "INBOX")
    read = person.receive(person.ham[20], flags=["\\Seen"])
    person.run("--move")
    before = person.client.folder_status("INBOX")[b"UIDVALIDITY"]
    person.client.logout()
    for folder in (person.server.maildir(person.login), person.server.maildir(person.login) / ".Junk"):
        (folder / "dovecot-uidlist").write_text("3 V12345 N1\n")
        for index in folder.glob("dovecot*.index*"):
            index.unlink()
    with person.server.client(person.login) as person.client:
        assert person.client.folder_status("INBOX")[b"UIDVALIDITY"] != before
        new = person.receive(person.ham[21])
        assert person.run("--move") == "Marked 1 ham, 0 unsure, 0 spam.\n"
        assert person.flags(new) == person.flags(rescued) == [{"MailmarginHam"}]
        assert [person.taught(raw) for raw in (moved, rescued, read)] == [None, "ham", "ham"]


def test_new_mail_counts_as_delivered_and_the_first_runs_backlog_does_not(new_person):
    person = new_person()
    person.receive(person.ham[20])
    person.run()
    person.receive(person.ham[21])
    for _ in range(2):
        person.run("--move")
    with Filter() as spam_filter:
        assert spam_filter.status().recent.delivered == 1


def test_reading_what_we_marked_as_spam_does_not_make_it_ham(person):
    spam, ham = person.receive(person.spam[20]), person.receive(person.ham[20])
    person.run()
    person.client.add_flags([*person.find(spam), *person.find(ham)], ["\\Seen"])
    person.run()
    assert (person.taught(spam), person.taught(ham)) == (None, "ham")


def test_a_rescue_to_another_folder_saves_the_next_bill(person):
    bill = b"From: bills@northvale.example\nSubject: Your water bill for month %d\n\nYour bill of %d4.20 is ready.\n"
    first = person.receive(bill % (1, 1), "Junk")
    person.run("--move")
    person.client.create_folder("Receipts")
    person.drag(first, "Junk", "Receipts")
    second = person.receive(bill % (2, 2))
    person.run("--move")
    assert person.flags(second) == [{"MailmarginHam"}]


def test_unread_spam_that_arrives_flagged_as_not_junk_is_moved(person):
    spam = person.receive(person.spam[20], flags=["NonJunk"])
    for _ in range(2):
        person.run("--move")
    assert person.flags(spam, "Junk") and person.taught(spam) is None


def test_another_inbox_is_filtered_as_well_as_the_real_one(person):
    person.client.create_folder("Archive")
    person.run("--inbox", "Archive")
    spam = [person.receive(person.spam[20]), person.receive(person.spam[21], "Archive")]
    person.run("--move")
    assert all(person.flags(raw, "Junk") for raw in spam)


def test_moving_holds_back_until_the_filter_is_fit(person):
    person.cli("spam", "settings", "--ham-threshold", "auto", "--spam-threshold", "auto")
    spam = person.receive(b"Received: by mx.example\n" + person.spam[0])
    said = person.run("--move")
    assert "Nothing is moved yet" in said and "Teach it" in said
    assert person.flags(spam) == [{"MailmarginSpam"}]
    more = synthetic_mail(300, seed=4)
    person.client.multiappend("Junk", [raw for raw, label in more if label == "spam"])
    person.client.multiappend("INBOX", [{"msg": raw, "flags": ["\\Seen"]} for raw, label in more if label == "ham"])
    assert "Moved 1 message" in person.run("--move")


def test_one_message_that_the_server_cannot_read_does_not_stop_the_run(person, caplog):
    files = person.server.fill(person.login, person.spam[20:24], flags="")
    person.client.select_folder("INBOX")
    files[1].chmod(0)
    assert "Marked 0 ham, 0 unsure, 3 spam" in person.run()
    assert "Skipped message" in caplog.text


def test_a_server_that_keeps_no_keywords_is_told_none(new_person):
    person = new_person()
    person.relay.rewrite = (b" \\*)]", b")]")
    spam = person.receive(person.spam[20])
    assert "keeps no keywords" in person.run()
    for _ in range(2):
        person.run("--move")
    assert person.flags(spam, "Junk") == [set()]
    assert person.taught(spam) is None
