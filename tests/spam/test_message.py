import random
import time
from email.message import EmailMessage

import pytest

from mailmargin.spam import read_message
from mailmargin.spam.reading.excerpt import END, MAX_EXCERPT_BYTES, SECTIONS
from mailmargin.support.errors import InputError
from tests.spam.mail import html, message

RELAY = "Received: from a.example by b.example with ESMTP id 7; Mon, 5 Jan 2026 10:00:00 +0000\n"


def multipart():
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "Zoë <z@example.org>", "Größe 中文"
    mail.set_content("a decoy")
    mail.add_alternative('<style>.a{display:none}</style><p style="color:red">Grüße <a href=x>a&amp;b</a>', "html")
    mail.add_attachment(b"\0" * 90, "application", "pdf", filename="bill.pdf")
    return mail.as_bytes()


def test_a_multipart_message_is_read_as_a_reader_shows_it():
    read = read_message(multipart())
    assert (read.sender, read.subject, read.text.strip()) == ("Zoë <z@example.org>", "Größe 中文", "Grüße a&b")
    assert (read.attachments, read.unreadable) == (["bill.pdf"], False)


def test_text_may_follow_the_subject_with_no_empty_line():
    assert read_message(b"Subject: hi\nfirst line\nnote: second\n\nthird").text == "first line\nnote: second\n\nthird"


def test_a_broken_header_line_does_not_end_the_header():
    read = read_message(b"From a@b Mon Jan 5\nX-A: one\ntwo\nSubject: hi\n\nbody")
    assert (read.subject, read.text) == ("hi", "body")


@pytest.mark.parametrize(
    "change",
    [
        lambda raw: raw.replace(b"\n", b"\r\n"),
        lambda raw: b"\xef\xbb\xbf" + raw.replace(b"\n", b"\r"),
        lambda raw: (
            b"From x@example.org Mon Jan  5 10:00:00 2026\n" + raw.replace(b"\nFrom here", b"\n>From here") + b"\n"
        ),
        lambda raw: RELAY.encode() + b"Delivered-To: me\nX-Spam-Flag: YES\nStatus: RO\n" + raw,
        lambda raw: raw.replace(b"Subject: A long", b"Subject: ***SPAM*** A\n long"),
        lambda raw: raw.replace(b"Subject: A long", b"subject: =?utf-8?q?A_long?="),
    ],
)
def test_identity_survives_delivery(change):
    raw = message("One\nFrom here on", "A long subject")
    assert read_message(change(raw)).identity == read_message(raw).identity


def test_identity_covers_sender_subject_and_the_whole_body():
    raw = message("x" * 100_000 + "middle" + "x" * 100_000, headers="Message-ID: <1@a>\n")
    changed = [raw.replace(*change) for change in [(b"a@ex", b"b@ex"), (b"Test", b"Text"), (b"middle", b"muddle")]]
    assert len({read_message(each).identity for each in [raw, *changed]}) == 4


@pytest.mark.parametrize(
    "tag", ["[SPAM] ", "*** SPAM *** ", "{Spam?} ", "SPAM: ", "[Possible junk]", "***SPAM*** (5.2) "]
)
def test_verdicts_and_statuses_stay_out_of_the_excerpt(tag):
    added = (
        "X-Spam-Status: Yes\nX-Bogosity: Spam\nX-Any-New-Filter: junk\nStatus: RO\nX-Mozilla-Status: 1\nX-Keywords: J\n"
    )
    assert read_message(message(subject=f"{tag}Test", headers=added)).excerpt == read_message(message()).excerpt


@pytest.mark.parametrize(
    "padded",
    [
        lambda text: message(text, headers="X-Pad: filler\n" * 20_000 + "To: " + "a@b.example, " * 9000 + "\n"),
        lambda text: html("<style>" + "p{color:red}" * 800_000 + "</style>" + text),
        lambda text: html('<div style="display:none">' + "<p>filler</p>" * 50_000 + "</div>" + text + " ." * 900),
        lambda text: html("&nbsp;&zwnj;\u034f\u2800" * 20_000 + text + "\u200b " * 20_000),
        lambda text: message("ordinary filler " * 700_000 + text),
    ],
)
def test_padding_does_not_hide_the_text(padded):
    assert b"Cheap pills here" in read_message(padded("Cheap pills here")).excerpt


def assert_is_read(raw):
    read = read_message(raw)
    assert read.excerpt.count(END) == SECTIONS
    assert len(read.excerpt) <= MAX_EXCERPT_BYTES
    assert len(read.identity) == 16
    assert all(isinstance(value, str) for value in (read.subject, read.sender, read.date, read.text))


def test_mutated_messages_are_read():
    draw, seeds = random.Random(0), [multipart(), RELAY.encode() + html("<p class=a id='b'>x<!-- y --></p><style>a{")]
    pieces = [
        b"\n",
        b"\r",
        b"\0",
        b"\f",
        b"\xff",
        b"\xe2\x80",
        b"=?",
        b"?=",
        b"<",
        b">",
        b'"',
        b"--",
        b":",
        b";",
        b"&#",
    ]
    for _ in range(4000):
        raw = bytearray(draw.choice(seeds))
        for _ in range(draw.randrange(1, 8)):
            at = draw.randrange(len(raw) + 1)
            raw[at : at + draw.choice([0, 1, 5, 50, 5000])] = draw.choice([*pieces, b"", draw.randbytes(3)])
        assert_is_read(bytes(raw))


@pytest.mark.parametrize(
    "unit",
    ["<div>", "</b>", "<!--", "<a b='", "<style></", "&#1", "<p style=a:b;>", "{", "=?a?q?", "\n--x\n", "[", "\n "],
)
def test_floods_are_read_in_linear_time(unit):
    """A quadratic reader would take hours on these."""
    flood, started = unit * (400_000 // len(unit)), time.process_time()
    assert_is_read(html(flood))
    assert_is_read(html("<style>" + flood))
    assert_is_read(message(flood, flood, "Content-Type: multipart/mixed; boundary=x\n"))
    assert time.process_time() - started < 20


def test_text_is_refused_with_advice():
    with pytest.raises(InputError, match="binary mode"):
        read_message("Subject: x")
