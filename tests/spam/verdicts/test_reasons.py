"""Reasons in plain words, against the weights that they stand for."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.spam import Filter, read_message
from mailmargin.spam.verdicts.reasons import LINKS, SENDER, SENDING, WORDS, in_plain_words, main_causes
from mailmargin.spam.verdicts.senders import Senders
from tests.spam.mail import UNSEEN, message, real, trained

SPAM = next(raw for raw, label in UNSEEN if label == "spam")


def reasons(spam_filter, raw):
    return in_plain_words(spam_filter.judge(), spam_filter.explain(raw))


def mail(sender="ann@example.org", program="Mutt", body="See you on Monday", link="example.org"):
    head = f"From: {sender}\nSubject: Hello\nX-Mailer: {program}\nContent-Type: text/html\n"
    return f'{head}\n{body} <a href="https://{link}/page">here</a>\n'.encode()


@pytest.mark.parametrize(
    ("difference", "topic", "example"),
    [
        ({"body": "Guaranteed"}, WORDS, "“Guaranteed”"),
        ({"sender": "Prizes <winner@lottery.test>"}, SENDER, "winner@lottery.test"),
        ({"link": "user@cheap-pills.test"}, LINKS, "cheap-pills.test"),
        ({"program": "Bulk Blaster 3000 Deluxe"}, SENDING, "the program that wrote it"),
    ],
)
def test_the_one_thing_that_makes_it_spam_is_named(difference, topic, example):
    spam_filter = trained(lessons=[(mail(), "ham"), (mail(**difference) + b" .", "spam")])
    spam_filter.configure(ham_threshold=0, spam_threshold=0)
    sentence, evidence = reasons(spam_filter, mail(**difference) + b" .")
    assert (evidence[0].topic, evidence[0].examples[0]) == (topic, example)
    assert sentence.startswith(f"This looks like spam, mainly because of {topic} ({example})")
    assert main_causes(spam_filter.judge(), read_message(mail(**difference) + b" .")).startswith(topic)


@pytest.fixture(scope="module")
def taught():
    return trained()


@given(st.text(), st.text(), st.sampled_from(["", "http://", "www.", "mailto:"]))
def test_the_evidence_adds_up_and_the_sentence_is_printable(taught, body, sender, scheme):
    raw = mail(sender=sender, body=scheme + body)
    sentence, evidence = reasons(taught, raw)
    assert sum(found.weight for found in evidence) == pytest.approx(taught.classify(raw).margin, abs=1e-4)
    assert not set(sentence) & set("\n\r\x1b\u202e")


def test_unsure_beside_a_high_chance_says_why():
    spam_filter = trained()
    spam_filter.configure(spam_threshold=5)
    assert "probably spam" in reasons(spam_filter, SPAM).sentence
    assert "threshold that you set" in reasons(spam_filter, SPAM).sentence
    assert "too few lessons" in reasons(Filter.in_memory(), SPAM).sentence


def test_a_rule_is_named_in_place_of_the_evidence():
    spam_filter = trained()
    Senders(spam_filter).record_sent([message(headers="Message-ID: <mine@example.org>\n")])
    sentence = reasons(spam_filter, b"In-Reply-To: <mine@example.org>\n" + SPAM).sentence
    assert sentence == "This counts as wanted mail whatever it says, because of a rule: reply to your own mail."


def test_the_cheap_form_names_the_strongest_topic_of_real_spam():
    spam_filter = trained(lessons=real("trec06p", 0, 400))
    junked = [raw for raw, _ in real("trec06p", 400, 550) if spam_filter.classify(raw).label == "spam"]
    causes = [main_causes(spam_filter.judge(), read_message(raw)) for raw in junked]
    agreed = [reasons(spam_filter, raw).evidence[0].topic in named for raw, named in zip(junked, causes, strict=True)]
    assert len(agreed) > 30 and sum(agreed) >= 0.95 * len(agreed)
