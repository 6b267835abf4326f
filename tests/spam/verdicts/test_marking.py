import email
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.spam.results import Verdict
from mailmargin.spam.verdicts.marking import (
    MAX_SCORE,
    REQUIRED_SCORE,
    delivered_verdict,
    is_marked_as_spam,
    mark,
    mark_unscored,
    spam_score,
)

SPAM, HAM = Verdict(1.25, 0.99, "spam", ""), Verdict(-1.0, 0.01, "ham", "reply to your own mail")
OURS = re.compile(rb"X-Spam-(Flag|Status): .*\n")


def test_the_headers():
    assert mark(b"To: a\n\nHi\n", SPAM) == (
        b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=6.0 required=5.0 verdict=spam margin=1.250 probability=0.9900\n"
        b"To: a\n\nHi\n"
    )
    ham = email.message_from_bytes(mark(b"To: a\n\nHi\n", HAM))
    assert ham.keys() == ["X-Spam-Status", "To"]
    assert re.fullmatch(r'No, score=-2.0 .* reason="reply to your own mail"', ham["X-Spam-Status"])
    assert b"\nX-Spam-Level: ******\n" in mark(b"X-Spam-Level: \nTo: a\n\n", SPAM, level=True)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_forged_verdicts_go_and_everything_else_stays(newline):
    envelope = b"From a@b Mon Jan  5 10:00:00 2026\n"
    kept = b"X-Spam-Flagship: a\nSubject: X-Spam-Flag: YES\n\nX-Spam-Flag: YES\n\xff".replace(b"\n", newline)
    forged = b"x-spam-status : No,\n\tscore=-99\nX-SPAM-FLAG:NO\n".replace(b"\n", newline)
    status = mark(b"", HAM).replace(b"\n", newline)
    assert mark(envelope + forged + kept, HAM) == envelope + status + kept


@given(st.lists(st.sampled_from([b"\n", b"\r\n", b"\r", b" ", b"From ", b"To:", b"a", b"\0\xff"])).map(b"".join))
def test_any_bytes_come_back_and_marking_again_changes_nothing(raw):
    marked = mark(raw, SPAM)
    assert OURS.sub(b"", marked) == raw
    assert is_marked_as_spam(marked)
    assert mark(marked, SPAM) == marked


def test_a_reason_cannot_add_a_header():
    marked = email.message_from_bytes(mark_unscored(b"To: a\n\n", 'é"\r\nBcc: eve' + "x" * 2000))
    assert marked.keys() == ["X-Spam-Status", "To"]
    assert len(marked["X-Spam-Status"]) < 900


@given(st.floats(0, 1), st.sampled_from(["ham", "unsure", "spam"]))
def test_the_score_agrees_with_the_verdict_and_is_capped(probability, label):
    score = spam_score(Verdict(0.0, probability, label, ""))
    assert (score >= REQUIRED_SCORE) == (label == "spam")
    assert score <= MAX_SCORE


@pytest.mark.parametrize("sender", ["=?utf-8?q?=0ABcc?=@example.org", 'a"verdict=ham@example.org'])
def test_a_senders_address_stays_inert(sender):
    marked = mark(b"To: a\n\n", SPAM._replace(reason=f"blocked sender {sender}"), why="the words")
    assert re.search(rb'probability=0.9900 reason="blocked sender [^"=]*" why="the words"\n', marked)


def test_own_headers_leave_the_other_filters_alone():
    theirs = b"X-Spam-Flag: YES\nX-Spam-Level: ***\nX-Spam-Status: Yes, score=25.0 required=5.0\n\ttests=A\n\nHi\n"
    marked = mark(b"x-mailmargin-flag: YES\n" + theirs, HAM, level=True, own_headers=True)
    assert re.sub(rb"X-Mailmargin-(Level|Status): .*\n", b"", marked) == theirs
    assert (delivered_verdict(theirs), delivered_verdict(marked)) == (None, "ham")
    assert mark_unscored(theirs, "down", own_headers=True).endswith(theirs)
    assert b"X-Mailmargin" not in mark(marked, HAM)


def test_the_first_exim_recipes_verdict_is_recognised():
    assert is_marked_as_spam(b"To: a\r\nX-Spam-Status: Yes, score=6.0 required=5.0\r\nX-Spam-Flag: YES\r\n\r\n")
    assert not is_marked_as_spam(b"X-Spam-Status: Yes, score=6.0 required=5.0 tests=BAYES_99\n\n")
