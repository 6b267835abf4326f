"""Limits and refusals as hosted providers word them, put in a real Dovecot's mouth by the relay."""

import math
from datetime import datetime, timedelta
from email.message import EmailMessage
from types import SimpleNamespace

import pytest

from mailmargin.spam import Filter, read_message
from mailmargin.spam.imap import mailbox, session, watch
from mailmargin.spam.sync.keys import OPENING_BYTES
from mailmargin.spam.sync.mailbox import Allowance

THROTTLED = "NO Request is throttled. Suggested Backoff Time: %d milliseconds"


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each pause, none of which is really made."""
    seconds = []
    monkeypatch.setattr(session, "time", SimpleNamespace(sleep=seconds.append))
    return seconds


def test_a_short_throttle_is_waited_out(new_person, waits):
    person = new_person()
    person.relay.refusal = ("BODY", THROTTLED % 3000, 3)
    assert "20 spam and 20 ham" in person.run()
    assert waits == [3, 3, 4] and person.relay.connections == 1


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (THROTTLED % 299_910, "again in 5 minutes"),
        ("NO [OVERQUOTA] Account exceeded command or bandwidth limits.", "OVERQUOTA"),
        ("BAD User is authenticated but not connected.", "not connected"),
        ("NO [UNAVAILABLE] Server error", "UNAVAILABLE"),
        ("NO Wording that nobody foresaw", "Could not read"),
        (None, "socket error"),
    ],
)
def test_a_lasting_refusal_fails_the_run_and_loses_nothing(new_person, waits, words, said):
    person = new_person()
    person.relay.refusal = ("BODY", words, math.inf)
    assert said in person.run(status=1)
    assert person.relay.connections <= (1 if words else 5) and sum(waits) <= 60
    assert len([command for command in person.relay.commands if "BODY" in command]) <= 8
    person.relay.refusal = None
    assert "20 spam and 20 ham" in person.run()


def test_a_throttled_run_keeps_what_it_read_and_the_next_goes_on(new_person, waits):
    person = new_person()
    person.client.create_folder("Sent")
    person.receive(b"Message-ID: <mine@home.example>\n\nHello\n", "Sent")
    person.receive(person.ham[20], flags=["\\Seen"])
    person.relay.refusal = ("20,21 (FLAGS", THROTTLED % 299_910, math.inf)  # Only the Inbox has 21 messages.
    said = person.run(status=1)
    assert "20 spam and 0 ham" in said and "1 sent message" in said
    person.relay.refusal = None
    assert "0 spam and 21 ham" in person.run()


@pytest.mark.parametrize("words", ["NO [ALERT] Too many simultaneous connections.", "NO [AUTHENTICATIONFAILED] Nope."])
def test_watching_outlasts_a_refused_login_and_quotes_the_server(person, monkeypatch, caplog, words):
    pauses = []

    def pause(seconds):
        pauses.append(seconds)
        if len(pauses) == 1:
            person.relay.refusal = ("AUTHENTICATE", words, 2)
            person.relay.cut = ("IDLE", "before")
            person.receive(person.spam[20])
        if len(pauses) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(watch, "time", SimpleNamespace(sleep=pause))
    person.relay.cut = ("IDLE", "before")
    assert "Moved 1 message" in person.run("--watch", "--move")
    assert pauses == [1, 2, 4, 8] and words.removeprefix("NO ") in caplog.text


def test_a_first_login_that_is_refused_ends_the_watch(person):
    person.relay.refusal = ("AUTHENTICATE", "NO [ALERT] Application-specific password required", 1)
    assert "Application-specific" in person.run("--watch", status=1)


def test_the_first_run_takes_the_newest_mail_and_never_the_rest(new_person, monkeypatch):
    monkeypatch.setattr(mailbox, "NEWEST_MESSAGES", 15)
    monkeypatch.setitem(mailbox.ALLOWANCES, "ham", Allowance(17, math.inf))
    person = new_person()
    person.client.create_folder("Archive")
    for days, raw in enumerate(person.ham[20:25]):
        person.receive(raw, "Archive", when=datetime(2020, 1, 1) - timedelta(days))
    assert "15 spam and 17 ham" in person.run()
    assert [person.taught(raw) for raw in (*person.spam[4:6], *person.ham[21:23])] == [None, "spam", "ham", None]
    person.client.add_flags(list(person.find(person.ham[23], "Archive")), ["\\Flagged"])
    person.client.add_flags(list(person.find(person.spam[0], "Junk")), ["\\Seen"])
    person.relay.commands.clear()
    assert person.run() == "Nothing new.\n"
    assert not [command for command in person.relay.commands if "FETCH" in command]


def test_attachments_are_not_downloaded_and_a_correction_leaves_one_lesson(new_person):
    person = new_person()
    letter = EmailMessage()
    letter["Subject"] = "Plans"
    letter.set_content("The plans are attached.")
    letter.add_attachment(bytes(3 << 20), "application", "pdf", filename="plans.pdf")
    raw = person.receive(letter.as_bytes(), flags=["\\Seen"])
    person.run()
    assert person.relay.downloaded < 2 * OPENING_BYTES
    assert read_message(raw[:OPENING_BYTES]).excerpt == read_message(raw).excerpt
    person.drag(raw, "INBOX", "Junk")
    person.run()
    with Filter() as spam_filter:
        assert spam_filter.taught(raw) == "spam" and spam_filter.status()[:2] == (21, 20)


def test_an_unchanged_folder_is_not_searched(person):
    person.run()
    person.relay.commands.clear()
    person.run()
    assert not [command for command in person.relay.commands if "SEARCH" in command or "FETCH" in command]
