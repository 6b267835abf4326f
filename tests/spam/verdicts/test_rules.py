import pytest

from mailmargin.spam import Filter
from mailmargin.spam.verdicts.rules import GTUBE
from mailmargin.spam.verdicts.senders import Senders

PROVED = "Authentication-Results: mx.home.example; dmarc=pass\n"


def mail(sender, headers="", body="Hello"):
    return f"{headers}From: {sender}\nSubject: Hi\n\n{body}\n".encode()


@pytest.fixture
def site():
    """It has no lessons, so whatever no rule decides is unsure."""
    with Filter.in_memory() as main:
        senders = Senders(main)
        senders.block(["pest@example.org", "bulk.example", "*.junk.example"])
        senders.trust(["mx.home.example"])
        yield main


@pytest.mark.parametrize(
    ("sender", "label"),
    [
        ("Pest <PEST@example.org>", "spam"),
        ("anyone@bulk.example", "spam"),
        ("anyone@a.b.junk.example", "spam"),
        ("other@example.org, pest@example.org", "spam"),
        ("other@example.org\nFrom: <pest@example.org", "spam"),
        ("other@example.org", "unsure"),
        ("anyone@sub.bulk.example", "unsure"),
        ('"pest@example.org" <other@example.org>', "unsure"),
    ],
)
def test_a_blocked_sender_is_spam_for_everyone(site, sender, label):
    assert site.classify(mail(sender)).label == label
    assert next(site.for_user("ann").classify_many([mail(sender)])).verdict.label == label


def test_a_users_own_entry_wins_and_then_the_narrowest(site):
    ann = site.for_user("ann")
    Senders(ann).allow(["example.org"])
    Senders(site).allow(["news@bulk.example"])
    assert ann.classify(mail("pest@example.org", PROVED)).label == "ham"
    assert ann.classify(mail("pest@example.org")).label == "unsure"
    assert site.for_user("bob").classify(mail("pest@example.org", PROVED)).reason == "blocked sender pest@example.org"
    assert site.classify(mail("news@bulk.example", PROVED)).label == "ham"


def test_a_sender_is_on_one_list_at_most(site):
    senders = Senders(site)
    senders.allow(["pest@example.org"])
    assert (senders.accepted(), senders.blocked()) == (["pest@example.org"], ["*.junk.example", "bulk.example"])
    senders.block(["pest@example.org"])
    assert senders.remove(["pest@example.org", "nobody@example.org"]) == ["pest@example.org"]
    assert site.classify(mail("pest@example.org", PROVED)).label == "unsure"


def test_gtube_is_spam_even_from_an_accepted_sender(site):
    Senders(site).allow(["friend@example.org"])
    verdict = site.classify(mail("friend@example.org", PROVED, GTUBE.decode()))
    assert (verdict.label, verdict.reason) == ("spam", "GTUBE test message")


def test_an_exempt_recipient_gets_everything(site):
    Senders(site).exempt(["Abuse@", "desk@home.example"])
    spam = mail("pest@example.org", "To: abuse@home.example\n", GTUBE.decode())
    names = ["abuse@home.example", "abuse", "desk@home.example", "desk@other.example", "ann"]
    assert [site.for_user(name).classify(spam).label for name in names] == ["ham", "ham", "ham", "spam", "spam"]
